package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/trace/stack"
)

var mmdet = Record{
	Signs: stack.Framework{
		Name:     "mmdet",
		Packages: []string{"mmdet"},
		Modules:  []string{"mmdet/models/", "mmdet/core/", "mmdet/structures/"},
		Frames:   []stack.FrameRule{stack.In("max_iou_assigner.py", stack.BoxAssignment)},
	},
	Checked: "the source of 3.3.0, and public copies of 2.x's max_iou_assigner.py",
	Advice: Advice{
		Traps: []Rule{{
			When: All(Either(Shortfall, Fragmentation), At(stack.BoxAssignment)),
			Offer: Keeping(Other, "The assigner compares every anchor with every true box of one image, whatever the "+
				"batch. Have it use the CPU for images with many boxes. The count is a guess.",
				edit.Argument("each MaxIoUAssigner of train_cfg", "gpu_assign_thr").To(100)),
		}},
		Rewords: map[*Remedy]*Remedy{
			SmallerBatch: Changing(Batch,
				LowerTheBatch+" That is train_dataloader.batch_size, or samples_per_gpu before 3.0."),
			Checkpoint: Keeping(Checkpointing, Recompute+" ResNet and Swin have this setting. CSPNeXt and the "+
				"Darknets do not.", edit.Argument("the model's backbone", "with_cp").To(true)),
		},
	},
}
