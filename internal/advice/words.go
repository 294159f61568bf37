package advice

// words say a remedy. A {name} in them is filled by the rule that offers it.
type words struct {
	text  string
	paste []string
}

func say(text string, paste ...string) words { return words{text, paste} }

const (
	recordLine = `torch.cuda.memory._record_memory_history(stacks="python")`
	dumpLine   = `torch.cuda.memory._dump_snapshot("snapshot.pickle")`
)

// plainWords are for a job whose frameworks have none of their own.
var plainWords = map[remedy]words{
	"check shapes": say(
		"Print the shapes on the failing line, and look for a negative, overflowed or uninitialised size."),
	"stop rejecting": say(
		"Take throw_on_cudamalloc_oom out of the allocator's settings. PyTorch then empties its cache first, " +
			"and if it still fails, its message has the figures."),
	"raise reserve": say(
		"Raise expandable_segments_reserve, or expandable_segments_reserve_by_class, in the allocator's settings, " +
			"or take it out."),
	"ask the pool": say(
		"Look just above the error for that allocator's own message, and raise its limit."),
	"watch the card": say(
		"See who holds the card just before the job starts, and while it runs:",
		"gpumem watch"),
	"drop graph in inference": say(
		"An output or a loss is kept with its whole autograd graph. Run the model without gradients, "+
			"or keep only the number.",
		"with torch.no_grad(): ...",
		"losses.append(loss.item())"),
	"drop graph": say(
		"An output or a loss is kept with its whole autograd graph. Keep the number, or a detached copy, "+
			"and evaluate under torch.no_grad().",
		"total += loss.item()"),
	"find keeper": say(
		"Find what keeps the tensors from {line}: a list, a dict or a logger. Drop them, or keep them off the GPU.",
		"kept.append(x.detach().cpu())  # or x.item() for one number"),
	"share pools": say(
		"Let CUDA graphs that never run at once share one pool, capture the largest first, and capture fewer shapes.",
		"pool = torch.cuda.graph_pool_handle()",
		"with torch.cuda.graph(graph, pool=pool): ..."),
	"fewer streams": say(
		"Reuse one or two streams instead of making many, or call torch.cuda.empty_cache() between phases that use " +
			"different ones."),
	"wait for stream": say(
		"Keep the CPU from running far ahead of the side stream: in place of record_stream, "+
			"wait for that stream before the tensor is dropped.",
		"torch.cuda.current_stream().wait_stream(side)"),
	"try expandable": say(
		"Let PyTorch join its free pieces, unless this is already set or the job runs on Windows. "+
			"Untested: a message cannot be replayed. {notes}",
		"{line}"),
	"try max split": say(
		"Keep large blocks from being split. Untested, and it makes some jobs worse; "+
			"from PyTorch 2.1, expandable_segments:True is better. {notes}",
		"{line}"),
	"best setting": say(
		"Start the job with this setting. {replay} {notes}",
		"{line}"),
	"next setting": say(
		"Or with this one. {replay} {notes}",
		"{line}"),
	"pad inputs": say(
		"Pad inputs to a few fixed sizes, so that freed memory fits the next step, or run the largest batch first.",
		"length = -(-length // 512) * 512  # round up"),
	"long lived first": say(
		"Create long-lived tensors, such as those from {site}, before the short-lived ones."),
	"steady sizes": say(
		"Keep tensor sizes the same from step to step, and lower the batch size a little. To compare more settings:",
		"gpumem whatif SNAPSHOT"),
	"shrink tensor": say(
		"Shrink that one {size} tensor: check its shape, work in chunks, or, if it holds attention scores, " +
			"use scaled_dot_product_attention."),
	"cap length": say(
		"Step sizes vary, and the largest do not fit. Cap the input length, or batch by token count."),
	"smaller batch": say(
		"Lower the batch size or the input length: activations and temporaries are {share} of live memory. " +
			"Gradient accumulation keeps the effective batch."),
	"checkpoint": say(
		"When training, recompute activations instead of keeping them; when not, run under torch.no_grad().",
		"x = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)"),
	"shard": say(
		"Weights, gradients and optimizer state are {share} of live memory, so a smaller batch will not do. " +
			"Shard them (FSDP, ZeRO), use an 8-bit optimizer, or train fewer parameters (LoRA)."),
	"lighter weights": say(
		"The model's weights are {share} of live memory. Load them in lower precision, or spread them over more GPUs."),
	"fewer tokens": say(
		"The key-value cache is {share} of live memory. Generate fewer tokens, or fewer sequences at once."),
	"free sooner": say(
		"Tensors that the job's own code holds are {share} of live memory. Free them sooner, or keep them on the CPU."),
	"load lighter": say(
		"It failed while loading the model, so a smaller batch will not do. " +
			"Load it in lower precision, or spread it over more GPUs."),
	"lighter optimizer": say(
		"It failed in the optimizer, so a smaller batch will seldom do. Shard its state (FSDP, ZeRO), " +
			"use an 8-bit optimizer, or train fewer parameters (LoRA)."),
	"less of anything": say(
		"Lower the batch size or the input length. If the model itself fills the card, " +
			"load it in lower precision or shard it."),
	"raise cap": say(
		"Raise or remove the cap: look for set_per_process_memory_fraction in the job, " +
			"or per_process_memory_fraction in {variable}."),
	"fit the cap": say(
		"If the cap must stay, lower the batch size."),
	"limit library": say(
		"This process itself holds {size} outside PyTorch's allocator. Look for another library on the GPU, " +
			"such as JAX, TensorFlow, ONNX Runtime or NCCL, and limit what it takes."),
	"find neighbour": say(
		"Find what else holds the card, and stop it or move this job with CUDA_VISIBLE_DEVICES. "+
			"It may be other ranks that touch this GPU, or another library in this process.",
		"gpumem watch --once"),
	"stop flushing": say(
		"Take empty_cache() out of the loop. It frees no tensors and slows every step; call it only between phases."),
	"lower share": say(
		"vLLM fills its own share of the card at start-up. Lower that share, or max_model_len and max_num_seqs.",
		"--gpu-memory-utilization 0.85"),
	"restart kernel": say(
		"Restart the kernel before trying again: a notebook's saved traceback and outputs still hold the tensors."),
	"record run": say(
		"To see which lines hold the memory, and how it grew, record a run:",
		"gpumem run -- python train.py"),
	"record history": say(
		"Record the history: start the job with gpumem run, or add these lines and dump while recording is still on.",
		recordLine,
		dumpLine),
}
