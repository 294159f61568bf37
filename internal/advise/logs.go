package advise

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/judge"
	"gpumem/internal/trace/stack"
)

// sceneRules go by what the rest of a log shows of a failure. They come before the general advice for its verdict.
var sceneRules = Only(InPyTorch, []Rule{
	{
		When: All(Shortfall, Told(logged.Resumed), Not(In(stack.Load), Uses("trainer", "lightning", "deepspeed"))),
		Offer: Keeping(Release, "It failed just after resuming. A checkpoint that is loaded to the GPU stays there "+
			"beside the model. Load it on the CPU, and del the checkpoint once load_state_dict has copied it.",
			edit.Argument("torch.load", "map_location").To("cpu")),
	},
	{
		When: All(MayBeShort, Found(judge.GrowthCode)),
		Offer: Keeping(Release, "Memory grew for a long time, so a smaller batch may only put the failure off. Look "+
			"for what keeps tensors from step to step: a list, a dict or a logger. If nothing does, cap the input's "+
			"size."),
		ClearsTheWay: true,
	},
	{
		When: All(Inconclusive, Form(logged.Runtime), underWay),
		Offer: Changing(Batch, "Leave the driver more room: lower the batch. If memory grew from step to step, look "+
			"for a leak instead."),
		ClearsTheWay: true,
	},
	{
		When: All(Inconclusive, Form(logged.Warned)),
		Offer: Changing(Batch, "If the warning keeps coming, lower the batch: each retry empties the cache, and slows "+
			"the job."),
	},
})

// secondThoughts are for what a log leaves open. They come after the advice for its verdict.
var secondThoughts = []Rule{
	untestedRule(All(Shortfall, readsSettings, canExpand, cacheWouldServe, FailedInside(logged.PyTorch),
		Not(muchMoreToCome)), expandable,
		"It was close: the cache and the free memory together would have held this request. With its free pieces "+
			"joined, the job may just fit. Untested. {notes}"),
	untestedRule(All(Inconclusive, Form(logged.Async), hasFigures, canExpand), expandable,
		"If the job is alone on the card, the driver's pool was in pieces. Use PyTorch's own allocator in place of "+
			"backend:cudaMallocAsync. Untested. {notes}"),
	{
		When: All(Form(logged.MPS), Either(MayBeShort, Limit), Not(Hint(logged.BlockTooLarge))),
		Offer: Keeping(Cap, "The limit is PyTorch's own. If the Mac has RAM to spare, lift it. A job that then takes "+
			"too much can freeze the system.", edit.Env("PYTORCH_MPS_HIGH_WATERMARK_RATIO").To("0.0")),
	},
	{When: All(Not(Failed), Found(judge.RisingDemand), onlyReadings), Offer: capLengthAhead},
	{When: All(onlyReadings, Either(Not(Healthy), LesserLeak), OnNVIDIA), Offer: RecordRun},
	{
		When: Found(judge.GrowthCode),
		Offer: Looking(Recording, "In a PyTorch job, print memory_allocated() and max_memory_allocated(), of "+
			"torch.cuda, at the same point of each step, and analyze that log."),
	},
}

var capLengthAhead = Changing(Length, "Cap the input length, or run the largest batch first to see that it fits.")

// muchMoreToCome holds where getting past one request would not help.
var muchMoreToCome = Either(In(stack.Load), At(stack.OptimizerInit|stack.EvalOutputConcat))

func underWay(c *Case) bool { return c.Said().WasUnderWay() }

func cacheWouldServe(c *Case) bool {
	return c.Failure != nil && c.Failure.Allocated+c.Failure.Requested < c.Failure.RoomAtLeast() &&
		c.Failure.Cached() > c.Failure.Requested/2
}
