package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

var tensorrtLLM = Record{
	Signs: stack.Framework{Name: "tensorrt-llm", Packages: []string{"tensorrt_llm"}},
	Checked: "NVIDIA/TensorRT-LLM 000f4ba (trtllm-serve), 000429d (the executor), 0e62604 (the runtime's error), " +
		"1100b26 (engines) and 008591e (Triton), and reports from 0.7 on",
	Wording: &tensorrtLLMWording,
	Advice: Advice{
		Vetoes: notTraining("tensorrt-llm"),
		Rules: Only(All(FailedInside("tensorrt-llm"), Either(MayBeShort, Fragmentation)), []Rule{
			{
				When: Told(logged.ForWeights),
				Offer: Keeping(Shard, "The weights leave no room. Spread them over more GPUs, with a higher "+
					"--tp_size, or quantize them."),
			},
			{
				When: All(Told(sizingCache), canHalve(tokensAtOnce)),
				Offer: Keeping(Length, "It failed in the trial run that sizes the cache. Read fewer tokens at once. "+
					"A longer prompt then needs --enable_chunked_prefill. {notes}",
					edit.Flag("--max_num_tokens").To(N)),
				Values: halved(tokensAtOnce, usualTensorRTTokens),
			},
			{
				When:  All(Either(Told(cacheSized), Told(logged.ForCache)), Not(Told(sizingCache))),
				Offer: smallerTensorRTCache,
			},
			{
				When: canHalve(logged.Batch),
				Offer: Keeping(Batch, "Its buffers are sized for the largest batch. Lower that where the engine is "+
					"built or served, and --max_num_tokens too. {notes}", edit.Flag("--max_batch_size").To(N)),
				Values: halved(logged.Batch, usualRequests),
			},
			{When: Not(Told(logged.ForWeights)), Offer: smallerTensorRTCache},
			{When: Not(Told(logged.ForWeights)), Offer: Changing(Precision,
				"If the weights nearly fill the card, quantize them, or raise --tp_size.")},
		}),
	},
}

const (
	usualTensorRTTokens = 8192
	// sizingCache is the PyTorch backend's trial run. It has a small cache of its own, and prints that one's size too.
	sizingCache logged.Fact = "sizing cache"
)

var smallerTensorRTCache = Keeping(Cap, "Lower the cache's share of what is free, which is 0.9 unless set: "+
	"--kv_cache_free_gpu_memory_fraction for trtllm-serve, kv_cache_free_gpu_mem_fraction under Triton, and "+
	"free_gpu_memory_fraction in a KvCacheConfig.")

// component leads up to the name of the part that the PyTorch backend had no room for.
const component, componentTriggers = `following component could not be created: `, "following component|be created"

var tensorrtLLMWording = logged.Wording{Kind: logged.OnPyTorch, FailsOnce: true, Clauses: []logged.Clause{
	logged.Fails(logged.Refused, "[TensorRT-LLM][ERROR]|CUDA runtime error in",
		`\[TensorRT-LLM\]\[ERROR\] CUDA runtime error in …: out of memory`),
	// TensorRT's own error, as an engine is loaded or run. trtexec's settings are of no use then.
	logged.Fails(logged.Refused, "[TensorRT-LLM][ERROR]|Cuda Runtime|OutOfMemory",
		`\[TensorRT-LLM\]\[ERROR\] … `+tensorrtError),
	logged.Says(logged.Sequel, "Failed to deserialize|cuda engine", `Failed to deserialize cuda engine`,
		logged.ForWeights),
	logged.Fails(logged.Refused, "Executor creation|insufficient GPU",
		`Executor creation failed due to insufficient GPU memory`),
	logged.Says(logged.Sequel, componentTriggers, component+`(Model Total|Draft model)`, logged.ForWeights),
	logged.Says(logged.Sequel, componentTriggers, component+`KV cache`, logged.ForCache),
	logged.Says(logged.Sequel, componentTriggers, component+`[A-Za-z]+ \(temporary for KV`, sizingCache),
	logged.Says(logged.Sequel, "Total GPU memory", `Total GPU memory \(GiB\): {total:GiB}`),
	logged.Option("max_num_tokens", tokensAtOnce),
	logged.Says(logged.Setting, "--max_batch_size", `--max_batch_size =? {batch}`),
	logged.Says(logged.Setting, "[TRT-LLM]", "", logged.OwnWords),
	logged.Says(logged.Setting, "maxBatchSize", `maxBatchSize: {batch}`, logged.OwnWords),
	logged.Says(logged.Setting, "in paged KV cache", "", cacheSized, logged.OwnWords),
}}
