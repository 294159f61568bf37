package analyze

import (
	"fmt"

	"gpumem/internal/diagnose"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

// fixShortfall fits the fix to what fills the card.
func (r *Report) fixShortfall() {
	if large := r.Finding(diagnose.LargeRequest); large != nil {
		r.suggest(fmt.Sprintf("Shrink that one %s tensor: check its shape, work in chunks, or, if it holds attention scores, use scaled_dot_product_attention.",
			units.Bytes(*large.Bytes)))
		return
	}
	if r.Finding(diagnose.VaryingSizes) != nil {
		r.suggest("Step sizes vary, and the largest do not fit. Cap the input length, or batch by token count.")
	}
	var total int64
	held := map[timeline.Kind]int64{}
	for _, k := range r.advice.kinds {
		kind := k.Kind
		switch kind {
		case timeline.Temporaries:
			kind = timeline.Activations
		case timeline.Gradients, timeline.OptimizerState:
			kind = timeline.Parameters
		}
		held[kind] += k.Bytes
		total += k.Bytes
	}
	before := len(r.Fixes)
	for _, kind := range byFalling(held, identity) {
		if held[kind] >= total/4 {
			r.shrink(kind, fmt.Sprintf("%s of live memory", units.Percent(held[kind], total)))
		}
	}
	switch {
	case len(r.Fixes) > before || len(r.advice.first) > 0:
	case r.advice.failedIn&stack.Setup != 0:
		r.suggest("It failed while loading the model, so a smaller batch will not do. Load it in lower precision, or spread it over more GPUs.")
	case r.advice.failedIn&stack.Optimizer != 0:
		r.suggest("It failed in the optimizer, so a smaller batch will seldom do. Shard its state (FSDP, ZeRO), use an 8-bit optimizer, or train fewer parameters (LoRA).")
	default:
		r.suggest("Lower the batch size or the input length. If the model itself fills the card, load it in lower precision or shard it.")
	}
}

func (r *Report) shrink(kind timeline.Kind, share string) {
	switch kind {
	case timeline.Activations:
		r.suggest(fmt.Sprintf("Lower the batch size or the input length: activations and temporaries are %s. Gradient accumulation keeps the effective batch.", share))
		if r.advice.callsModel && !r.advice.checkpointing {
			r.suggest("When training, recompute activations instead of keeping them; when not, run under torch.no_grad().",
				"x = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)")
		}
	case timeline.Parameters:
		if !r.advice.trains {
			r.suggest(fmt.Sprintf("The model's weights are %s. Load them in lower precision, or spread them over more GPUs.", share))
			return
		}
		r.suggest(fmt.Sprintf("Weights, gradients and optimizer state are %s, so a smaller batch will not do. "+
			"Shard them (FSDP, ZeRO), use an 8-bit optimizer, or train fewer parameters (LoRA).", share))
	case timeline.KVCache:
		r.suggest(fmt.Sprintf("The key-value cache is %s. Generate fewer tokens, or fewer sequences at once.", share))
	case timeline.Kept:
		r.suggest(fmt.Sprintf("Tensors that the job's own code holds are %s. Free them sooner, or keep them on the CPU.", share))
	}
}
