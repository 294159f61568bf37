package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/trace/stack"
)

var diffusers = Record{
	Signs: stack.Framework{
		Name:     "diffusers",
		Packages: []string{"diffusers"},
		Modules:  []string{"diffusers/models/", "diffusers/pipelines/"},
		Frames: []stack.FrameRule{
			stack.In("diffusers/pipelines/", stack.Pipeline),
			stack.In("diffusers/models/autoencoder", stack.ImageDecoder, "decode", "_decode"),
		},
	},
	Checked: "the source of 0.35.2, run on a CPU",
	Advice: Advice{
		Rules: Only(Shortfall, []Rule{
			{
				When: All(inPipeline, At(stack.ImageDecoder)),
				Offer: Changing(Other, "It failed while decoding the image. Decode it in tiles: call the pipeline's "+
					"vae.enable_tiling(), which most VAEs have. Pixels along the tiles' edges change slightly."),
			},
			{
				When: All(Not(inPipeline), At(stack.ImageDecoder)),
				Offer: Changing(Other, "It failed while decoding the image. Decode it in tiles: call the VAE's "+
					"enable_tiling(), which most have. Pixels along the tiles' edges change slightly."),
			},
			{
				When: All(inPipeline, At(stack.OffloadHook)),
				Offer: Keeping(Shard, "The pipeline is already offloaded, and one part of it is too large. Move a "+
					"layer at a time, with its enable_sequential_cpu_offload() in place of "+
					"enable_model_cpu_offload(). Or quantize that part."),
			},
			{
				When: All(inPipeline, Not(At(stack.OffloadHook))),
				Offer: Keeping(Shard, "Keep only the working part of the pipeline on the GPU: call its "+
					`enable_model_cpu_offload() in place of .to("cuda").`),
			},
			{
				When:  All(inPipeline, Not(In(stack.Load))),
				Offer: Changing(Batch, "Make fewer images at once, or lower the height, width or frames."),
			},
		}),
		Rewords: map[*Remedy]*Remedy{
			Checkpoint: Keeping(Checkpointing, Recompute+" If the job trains the model, call its "+
				"enable_gradient_checkpointing(). diffusers' own scripts take --gradient_checkpointing."),
			LoadLighter: Changing(Precision, WhileLoading+" Load in half precision.",
				edit.Argument("from_pretrained", "torch_dtype").To(edit.Expression("torch.bfloat16"))),
		},
		// A pipeline does not train, so it has no loss to divide and no activations to recompute.
		Vetoes: []Veto{{When: inPipeline, Changes: []Change{Batch, Checkpointing, Loss, Optimizer}}},
	},
}

// inPipeline tells inference from training, whose loops call the models themselves.
var inPipeline = At(stack.Pipeline)
