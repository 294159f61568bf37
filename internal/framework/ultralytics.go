package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/trace/stack"
)

var ultralytics = Record{
	Signs: stack.Framework{
		Name:     "ultralytics",
		Packages: []string{"ultralytics"},
		Modules:  []string{"ultralytics/engine/", "ultralytics/nn/"},
		Frames: []stack.FrameRule{
			stack.In("ultralytics/engine/trainer.py", stack.Training, "_do_train"),
			stack.In("ultralytics/engine/validator.py", stack.Evaluating),
			stack.In("ultralytics/engine/predictor.py", stack.Evaluating),
		},
	},
	Checked: "the source of 8.4.25",
	Advice: Advice{
		Rewords: map[*Remedy]*Remedy{
			// Its models have BatchNorm, so the accumulation that it does by itself does not keep the results.
			SmallerBatch: Changing(Batch, LowerTheBatch+" ultralytics accumulates up to nbs by itself, and on one "+
				"GPU batch=-1 has it choose. A lower imgsz also saves memory.",
				edit.Argument("train", "batch").DividedBy(Divisor).From(OwnBatch)),
			SmallerEvaluationBatch: Keeping(Batch, SmallerEvaluationBatch.Text+" That is the argument batch. "+
				"train() usually validates at twice its own. For predict(), stream=True keeps one result at a time."),
		},
		// It builds its own model, loss and optimizer, and no setting of its own makes these changes.
		Vetoes: []Veto{{When: FailedInside("ultralytics"), Changes: []Change{Checkpointing, Loss, Optimizer, Shard}}},
	},
}
