package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

var tensorrt = Record{
	Signs:   stack.Framework{Name: "tensorrt"},
	Checked: "NVIDIA/TensorRT 6e50a4c and 9f2c85b for trtexec. The library is closed, so its errors are from reports",
	Wording: &tensorrtWording,
	Advice: Advice{Rules: []Rule{
		{
			When: Not(External),
			Offer: Changing(Batch, "Lower the largest shapes of the optimization profile: --maxShapes for trtexec, "+
				"with --optShapes no larger."),
		},
		{
			When: Not(External),
			Offer: Keeping(Cap, "Lower the workspace, so that the builder passes over tactics that need more. The "+
				"size is in MiB. In code, setMemoryPoolLimit takes bytes.",
				edit.Flag("--memPoolSize=workspace:2048").Given()),
		},
	}},
}

const tensorrtError = `Error Code \d+: (Cuda Runtime \((In…)? out of memory|OutOfMemory \()`

var tensorrtWording = logged.Wording{FailsOnce: true, Clauses: []logged.Clause{
	logged.Fails(logged.Refused, "Requested amount|be allocated",
		`Requested amount of (GPU)? memory \({requested}\) could not be allocated`),
	logged.Fails(logged.Refused, "Cuda Runtime|OutOfMemory", tensorrtError),
	logged.Says(logged.Sequel, "Skipping tactic", "", logged.Retried),
	logged.Says(logged.Sequel, "any implementation|could not be created|&&&& FAILED", "", logged.Ended),
	logged.Says(logged.Setting, "Device Global Memory", `Device Global Memory: {total}`),
}}
