package advise

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/units"
)

// wordingRules are for messages that name their own cause.
var wordingRules = []Rule{
	{
		When: All(Hint(logged.BlockTooLarge), Form(logged.MPS)),
		Offer: Keeping(Other, "Work that tensor of {size} out in chunks, as with sliced attention or tiles, or lower "+
			"the batch, the length or the resolution. No setting lifts Metal's limit on one buffer."),
		Values: func(c *Case) Values { return Values{"size": units.Bytes(c.Said().Requested)} },
	},
	{
		When: All(Hint(logged.BlockTooLarge), Not(Form(logged.MPS))),
		Offer: Keeping(Other, "Keep each tensor under {size}: work that one out in chunks, as with sliced attention "+
			"or tiles, or lower the batch or the resolution."),
		Values: func(c *Case) Values { return Values{"size": units.Bytes(c.Said().Cap)} },
	},
	{
		When: Form(logged.SizeBug),
		Offer: Looking(Other,
			"Print the shapes on the failing line, and look for a negative, overflowed or uninitialised size."),
	},
	{
		When: All(Inconclusive, Form(logged.Rejected)),
		Offer: Keeping(Other, "Take throw_on_cudamalloc_oom out of the allocator's settings. PyTorch then empties its "+
			"cache first, and if it still fails, its message has the figures."),
	},
	{
		When:  All(Inconclusive, Hint(logged.PoolRefused)),
		Offer: Looking(Pools, "Look just above the error for that allocator's own message, and raise its limit."),
	},
}

var limitRules = Only(All(Limit, InPyTorch), []Rule{
	{
		When: Hint(logged.PastReserve),
		Offer: Keeping(Cap, "Raise expandable_segments_reserve, or expandable_segments_reserve_by_class, in the "+
			"allocator's settings, or take it out."),
	},
	{
		When: All(hasFigures, Told(logged.Windows), namesNoCap),
		Offer: Keeping(Cap, "Enlarge the page file, or close what takes RAM. Windows gives a process no GPU memory "+
			"that it cannot also commit there."),
	},
	{
		When: All(hasFigures, Not(Hint(logged.PastReserve))),
		Offer: Keeping(Cap, "Raise or remove the cap: look for set_per_process_memory_fraction in the job, "+
			"or per_process_memory_fraction in {variable}."),
		Values: func(c *Case) Values { return Values{"variable": c.Variable} },
	},
})

func namesNoCap(c *Case) bool { return c.Failure != nil && c.Failure.Cap == 0 }

func hasFigures(c *Case) bool { return c.Failure != nil }
