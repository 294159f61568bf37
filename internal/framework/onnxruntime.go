package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

var onnxruntime = Record{
	Signs:   stack.Framework{Name: "onnxruntime"},
	Checked: "the strings of 1.26.0's CPU library, and microsoft/onnxruntime b57f388 and 0521eb9",
	Wording: &onnxruntimeWording,
	Advice: Advice{Rules: []Rule{
		{
			When:  Limit,
			Offer: Keeping(Cap, "Raise gpu_mem_limit in the CUDA provider's options, or take it out."),
		},
		{
			When: Not(External),
			Offer: Keeping(Batch, "Lower the batch or the input's size. "+
				"If the session runs on the CPU, it is RAM that ran out: the words are the same."),
		},
		{
			When: Not(External),
			Offer: Keeping(Allocator, "Have the arena grow only by what is asked for, not by doubling.",
				edit.Config("the CUDA provider's options", "arena_extend_strategy").To("kSameAsRequested")),
		},
	}},
}

var onnxruntimeWording = logged.Wording{Clauses: []logged.Clause{
	logged.Fails(logged.Refused, "Available memory of|requested bytes",
		`Available memory of \d+ is smaller than requested bytes of {requested}`, logged.OwnLimit),
	logged.Fails(logged.Refused, "allocate memory for|requested buffer|buffer of size",
		`Failed to allocate memory for requested buffer of size {requested}`),
	// Outside the arena, as for the weights or a library's handle.
	logged.Fails(logged.Refused, "CUDA failure|hostname=", `CUDA failure 2: out of memory ; GPU={device} ; hostname=`),
}}
