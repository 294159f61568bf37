package analyze

import (
	"fmt"

	"gpumem/internal/allocator"
	"gpumem/internal/diagnose"
	"gpumem/internal/stack"
	"gpumem/internal/units"
)

// advice is what choosing fixes needs beyond the report, kept so that the timeline need not be.
type advice struct {
	variable                      allocator.Variable
	notebook, vllm, checkpointing bool
	trains, callsModel            bool
	leakInModel                   bool
	needsRecording                bool
	// crowded says that the request would have fitted outside the allocator's room. ownOutside is how much of that is
	// known to be this process's, when it is the most.
	crowded    bool
	ownOutside int64
	// failedIn is what a log's traceback shows the job was doing.
	failedIn stack.Trait
	// kinds fill the moment that was judged.
	kinds  []KindBytes
	trials *trials
	// first holds fixes that a log's wording calls for, and untested a setting that no replay backs.
	first    []Fix
	untested string
}

func (r *Report) suggest(text string, paste ...string) {
	r.Fixes = append(r.Fixes, Fix{Text: text, Paste: paste})
}

// rankFixes lists what to change, the most promising first.
func (r *Report) rankFixes() {
	r.Fixes = append(r.Fixes, r.advice.first...)
	switch r.Verdict {
	case diagnose.Leak:
		r.fixLeak()
	case diagnose.Fragmentation:
		r.fixFragmentation()
	case diagnose.Shortfall:
		r.fixShortfall()
	case diagnose.Limit:
		if len(r.advice.first) > 0 {
			break
		}
		r.suggest("Raise or remove the cap: look for set_per_process_memory_fraction in the job, or per_process_memory_fraction in " + string(r.advice.variable) + ".")
		r.suggest("If the cap must stay, lower the batch size.")
	case diagnose.Healthy:
		r.fixUnreachable()
		r.suggestSettings()
	}
	if r.advice.crowded {
		r.fixOutside()
	}
	if leak := r.Finding(diagnose.LeakCode); leak != nil && r.Verdict != diagnose.Leak && (r.Verdict == diagnose.Healthy || *leak.BytesPerStep >= diagnose.MaterialRate) {
		r.fixLeak()
	}
	if r.Finding(diagnose.CacheFlushes) != nil {
		r.suggest("Take empty_cache() out of the loop. It frees no tensors and slows every step; call it only between phases.")
	}
	if r.advice.vllm && r.OOM != nil {
		r.suggest("vLLM fills its own share of the card at start-up. Lower that share, or max_model_len and max_num_seqs.", "--gpu-memory-utilization 0.85")
	}
	if r.advice.notebook && r.OOM != nil {
		r.suggest("Restart the kernel before trying again: a notebook's saved traceback and outputs still hold the tensors.")
	}
	if r.advice.needsRecording {
		r.suggestRecording()
	}
}

func (r *Report) fixOutside() {
	if own := r.advice.ownOutside; own > 0 {
		r.suggest(fmt.Sprintf("This process itself holds %s outside PyTorch's allocator. Look for another library on the GPU, such as JAX, TensorFlow, "+
			"ONNX Runtime or NCCL, and limit what it takes.", units.Bytes(own)))
		return
	}
	r.suggest("Find what else holds the card, and stop it or move this job with CUDA_VISIBLE_DEVICES. It may be other ranks that touch this GPU, "+
		"or another library in this process.", "gpumem watch --once")
}

func (r *Report) suggestRecording() {
	if r.Message != nil && r.advice.notebook {
		r.suggest("To see which lines hold the memory, run the first line before the work, and the second after the error:", recordLine, dumpLine)
		return
	}
	if r.Message != nil {
		r.suggest("To see which lines hold the memory, and how it grew, record a run:", "gpumem run -- python train.py")
		return
	}
	r.suggest("Record the history: start the job with gpumem run, or add these lines and dump while recording is still on.", recordLine, dumpLine)
}

const (
	recordLine = `torch.cuda.memory._record_memory_history(stacks="python")`
	dumpLine   = `torch.cuda.memory._dump_snapshot("snapshot.pickle")`
)

func (r *Report) fixLeak() {
	where := "each step"
	if site := r.Finding(diagnose.LeakCode).Site; site != nil {
		where = site.Frame.String()
	}
	switch {
	case r.advice.leakInModel && !r.advice.trains:
		r.suggest("An output or a loss is kept with its whole autograd graph. Run the model without gradients, or keep only the number.",
			"with torch.no_grad(): ...", "losses.append(loss.item())")
	case r.advice.leakInModel:
		r.suggest("An output or a loss is kept with its whole autograd graph. Keep the number, or a detached copy, and evaluate under torch.no_grad().",
			"total += loss.item()")
	default:
		r.suggest(fmt.Sprintf("Find what keeps the tensors from %s: a list, a dict or a logger. Drop them, or keep them off the GPU.", where),
			"kept.append(x.detach().cpu())  # or x.item() for one number")
	}
}

func (r *Report) fixFragmentation() {
	r.fixUnreachable()
	r.suggestSettings()
	if r.Finding(diagnose.VaryingSizes) != nil {
		r.suggest("Pad inputs to a few fixed sizes, so that freed memory fits the next step, or run the largest batch first.", "length = -(-length // 512) * 512  # round up")
	} else if pinned := r.Finding(diagnose.PinnedSegments); pinned != nil {
		r.suggest(fmt.Sprintf("Create long-lived tensors, such as those from %s, before the short-lived ones.", siteOrUnknown(pinned.Site)))
	}
	if len(r.Fixes) == 0 {
		r.suggest("Keep tensor sizes the same from step to step, and lower the batch size a little. To compare more settings:", "gpumem whatif SNAPSHOT")
	}
}

func (r *Report) fixUnreachable() {
	if pools := r.Finding(diagnose.PrivatePools); pools != nil && (pools.Count != 1 || r.Verdict != diagnose.Healthy) {
		r.suggest("Let CUDA graphs that never run at once share one pool, capture the largest first, and capture fewer shapes.",
			"pool = torch.cuda.graph_pool_handle()", "with torch.cuda.graph(graph, pool=pool): ...")
	}
	if r.Finding(diagnose.Streams) != nil && r.Verdict != diagnose.Healthy {
		r.suggest("Reuse one or two streams instead of making many, or call torch.cuda.empty_cache() between phases that use different ones.")
	}
	if r.Finding(diagnose.PendingFrees) != nil {
		r.suggest("Keep the CPU from running far ahead of the side stream: in place of record_stream, wait for that stream before the tensor is dropped.",
			"torch.cuda.current_stream().wait_stream(side)")
	}
}

func (r *Report) suggestSettings() {
	if conf := r.advice.untested; conf != "" {
		text := "Let PyTorch join its free pieces, unless this is already set or the job runs on Windows. Untested: a message cannot be replayed."
		if conf != expandable {
			text = "Keep large blocks from being split. Untested, and it makes some jobs worse; from PyTorch 2.1, expandable_segments:True is better."
		}
		r.suggestConf(conf, text)
	}
	if t := r.advice.trials; t != nil {
		for i, run := range t.helpful {
			lead := "Start the job with this setting. "
			if i > 0 {
				lead = "Or with this one. "
			}
			r.suggestConf(run.Conf, lead+t.evidence(run, r))
		}
	}
}

const expandable = "expandable_segments:True"

func (r *Report) suggestConf(conf, text string) {
	paste := r.advice.variable.ShellLines(conf)
	if r.advice.notebook {
		text += " Restart the kernel, and run this before importing torch."
		paste = []string{fmt.Sprintf("import os; os.environ[%q] = %q", r.advice.variable, conf)}
	}
	if settings, _ := allocator.Parse(conf); r.advice.vllm && settings.Expandable {
		text += " It can break vLLM's sleep mode."
	}
	if settings, _ := allocator.Parse(conf); r.advice.variable == allocator.HIPVariable && settings.Expandable {
		text += " " + allocator.ROCmCaveat
	}
	r.Fixes = append(r.Fixes, Fix{Text: text, Conf: &conf, Paste: paste})
}
