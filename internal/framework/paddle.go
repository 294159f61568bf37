package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

var paddle = Record{
	Signs:   stack.Framework{Name: "paddle"},
	Checked: "PaddlePaddle/Paddle 61a4b08, 06dc365 and 3472d9e",
	Wording: &paddleWording,
	Advice: Advice{Rules: []Rule{
		{
			When: Limit,
			Offer: Keeping(Cap, "Raise Paddle's limit past {least}.",
				edit.Env("FLAGS_gpu_memory_limit_mb").To(edit.Ref("mib"))),
			Values: higherLimit,
		},
		{
			When:  Not(External),
			Offer: Changing(Batch, "Lower the batch: halve it until it fits."),
		},
	}},
}

// paddleSize captures a size, whose smallest units Paddle writes as kB and B. The bytes may follow in brackets.
func paddleSize(fact logged.Fact) string {
	return `({` + string(fact) + `:KiB} kB|{` + string(fact) + `} B?) (\([\d.]+B\))?`
}

var paddleWording = logged.Wording{Clauses: []logged.Clause{
	logged.Fails(logged.Refused, "Cannot allocate|available memory",
		`Cannot allocate `+paddleSize(logged.Requested)+` memory on GPU (Virtual Memory)? {device}, `+
			`(`+paddleSize(logged.Used)+` memory has been allocated and)? available memory is only `+
			paddleSize(logged.Free)),
	logged.Says(logged.Sequel, "Currently `|the maximum GPU",
		`Currently .FLAGS_gpu_memory_limit_mb. is {cap:MiB} (, so the maximum GPU)?`, logged.OwnLimit),
}}
