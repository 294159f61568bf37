package analyze_test

import (
	"testing"

	"gpumem/internal/testkit"
)

func TestTensorRTLLMIsAdvisedByThePartThatFailed(t *testing.T) {
	const started = "[TensorRT-LLM][INFO] Allocated 1.01 GiB for max tokens in paged KV cache (16416).\n" +
		"[03/04/2026-10:11:40] [TRT-LLM] [I] max_seq_len=4096, max_num_tokens=16384\n"
	failed := func(part string) string {
		return "RuntimeError: Executor creation failed due to insufficient GPU memory.\n\n" +
			"The following component could not be created: " + part + "\nTotal GPU memory (GiB): 80.00\n"
	}
	const trial = "Additional executor resources (temporary for KV cache size estimation)"
	const engine = "[TensorRT-LLM][ERROR] [defaultAllocator.cpp::allocate::31] Error Code 1: Cuda Runtime (out of " +
		"memory)\n[TensorRT-LLM][WARNING] Requested amount of GPU memory (32212254720 bytes) could not be " +
		"allocated.\n[TensorRT-LLM][ERROR] Assertion failed: Failed to deserialize cuda engine.\n"
	for log, want := range map[string]string{
		failed("Model"):    "The weights leave no room",
		failed("KV cache"): "--kv_cache_free_gpu_memory_fraction",
		engine:             "The weights leave no room",

		started + failed(trial):                                  "--max_num_tokens 8192",
		started + message(1, 79, 80) + "\n" + failed(trial):      "--max_num_tokens 8192",
		started + failed("Model resources created during usage"): "the cache's share",

		"trtllm-serve m --max_batch_size 512\n" + failed("Sampler"): "--max_batch_size 256",
		"[TRT-LLM] [I] Loading weights\n" + message(1, 79, 80):      "--max_batch_size",
	} {
		testkit.Contains(t, lead(t, log), "1 tensorrt-llm", want)
	}
}

func TestWhatWasFreeIsReadInEachProgramsUnits(t *testing.T) {
	for log, want := range map[string]string{
		"Cannot allocate 2.000000MB memory on GPU 0, 15.750000GB memory has been allocated and available memory " +
			"is only 704.000000kB.": "704 KiB free",
		"gpu_async_0 cuMemAllocAsync failed to allocate 4294967296 bytes: CUDA_ERROR_OUT_OF_MEMORY\n" +
			" Reported by CUDA: Free memory/Total memory: 2147483648/42298834944\n" +
			"XlaRuntimeError: Out of memory while trying to allocate 4294967296 bytes.": "2.00 GiB free",
	} {
		testkit.Contains(t, analysis(t, []byte(log), "-").Reports[0].Summary, want)
	}
}

func TestMetalsLimitOnOneBufferIsNotTakenForPyTorchsOwn(t *testing.T) {
	for _, size := range []string{"14.40 GB", "14.40 GiB"} {
		report := analysis(t, []byte("RuntimeError: Invalid buffer size: "+size+"\n"), "-").Reports[0]
		if report.Verdict != "limit" || len(report.Fixes) != 1 {
			t.Fatalf("%s, with %+v", report.Verdict, report.Fixes)
		}
		testkit.Contains(t, lead(t, "RuntimeError: Invalid buffer size: "+size), "tensor of 14.40 GiB")
	}
	// Audio libraries use the same words.
	const others = "Invalid buffer size: 4096 bytes\nInvalid buffer size: -2\n"
	if got, want := lead(t, others+message(1, 79, 80)), lead(t, message(1, 79, 80)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
