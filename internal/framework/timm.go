package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/trace/stack"
)

var timm = Record{
	Signs: stack.Framework{
		Name:     "timm",
		Packages: []string{"timm"},
		Modules:  []string{"timm/models/", "timm/layers/"},
	},
	Checked: "the source of 1.0.27, run on a CPU",
	Advice: Advice{Rewords: map[*Remedy]*Remedy{
		Checkpoint: Keeping(Checkpointing, Recompute+" Call the model's set_grad_checkpointing(). Some, such as "+
			"HRNet and Inception, refuse it."),
	}},
}
