package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

var tensorflow = Record{
	Signs:   stack.Framework{Name: "tensorflow", Packages: []string{"tensorflow"}},
	Checked: "the strings of 2.19.1's CPU library, and openxla/xla 80c095f and 001918b",
	Wording: &xlaWording,
	Advice: Advice{Rules: []Rule{
		{
			When: All(Told(logged.ForInput), Not(External)),
			Offer: Keeping(Other, "An array that is given to fit or predict is copied to the GPU whole, at any batch "+
				"size. Feed it a batch at a time, from a keras.utils.Sequence or a tf.data.Dataset that is made "+
				`under tf.device("CPU").`),
		},
		{
			When: All(outsideThePool, Not(Told(growsPool))),
			Offer: Keeping(Cap, "TensorFlow takes nearly all of the card at the start, and kernels and other "+
				"libraries need the rest. Have it take only what it uses.",
				edit.Env("TF_FORCE_GPU_ALLOW_GROWTH").To("true")),
		},
		{
			When: External,
			Offer: Keeping(Neighbour, "If the other process is TensorFlow too, start it so that it takes only what it "+
				"uses. If this job sets a memory_limit, raise it.", edit.Env("TF_FORCE_GPU_ALLOW_GROWTH").To("true")),
		},
		{
			When: Fragmentation,
			Offer: Keeping(Allocator, "Use the driver's own pool, which can join free pieces.",
				edit.Env("TF_GPU_ALLOCATOR").To("cuda_malloc_async")),
		},
		{
			When: All(Either(MayBeShort, Fragmentation), Not(Told(logged.ForInput))),
			Offer: Changing(Batch, "Lower the batch: halve it until it fits. It is usually the failed tensor's first "+
				"dimension."),
		},
		{
			When: MayBeShort,
			Offer: Changing(Precision, "Keep activations in 16 bits. Before building the model:",
				edit.Statement(`keras.mixed_precision.set_global_policy("mixed_float16")`)),
		},
	}},
}
