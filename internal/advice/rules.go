package advice

import (
	"slices"

	"gpumem/internal/diagnose"
	"gpumem/internal/oomlog"
	"gpumem/internal/stack"
	"gpumem/internal/units"
	"gpumem/internal/workload"
)

// rules are in the order that their fixes are offered.
var rules = slices.Concat(wordingRules, leakRules(leak), fragmentationRules, shortfallRules, limitRules, sideRules)

var wordingRules = []rule{
	{remedy: "check shapes", when: form(oomlog.SizeBug)},
	{remedy: "stop rejecting", when: all(inconclusive, form(oomlog.Rejected))},
	{remedy: "raise reserve", when: all(limit, hint(oomlog.PastReserve))},
	{remedy: "ask the pool", when: all(inconclusive, hint(oomlog.PoolRefused))},
	{remedy: "watch the card", when: form(oomlog.Runtime, oomlog.Library, oomlog.Vague)},
}

func leakRules(leaks condition) []rule {
	return []rule{
		{remedy: "drop graph in inference", when: all(leaks, keepsGraph, not(shows(stack.Backward)))},
		{remedy: "drop graph", when: all(leaks, keepsGraph, shows(stack.Backward))},
		{remedy: "find keeper", when: all(leaks, not(keepsGraph)), values: siteOf(diagnose.LeakCode)},
	}
}

var untested = all(fragmentation, form(oomlog.Caching), tunable)

var fragmentationRules = []rule{
	{remedy: "share pools", when: poolsToShare},
	{remedy: "fewer streams", when: all(fragmentation, finding(diagnose.Streams))},
	{remedy: "wait for stream", when: all(either(fragmentation, healthy), finding(diagnose.PendingFrees))},
	{remedy: "try expandable", when: all(untested, hint(oomlog.NoHint)), values: setting("expandable_segments:True")},
	{remedy: "try max split", when: all(untested, hint(oomlog.Predates)), values: setting("max_split_size_mb:128")},
	{remedy: "best setting", when: replayHelped(0), values: replayedSetting(0)},
	{remedy: "next setting", when: replayHelped(1), values: replayedSetting(1)},
	{remedy: "pad inputs", when: all(fragmentation, finding(diagnose.VaryingSizes))},
	{
		remedy: "long lived first",
		when:   all(fragmentation, finding(diagnose.PinnedSegments), not(finding(diagnose.VaryingSizes))),
		values: siteOf(diagnose.PinnedSegments),
	},
	{remedy: "steady sizes", when: fragmentation, lastResort: true},
}

var tooMuch = all(shortfall, not(finding(diagnose.LargeRequest)))

var (
	batchKinds = []workload.Kind{workload.Activations, workload.Temporaries}
	modelKinds = []workload.Kind{workload.Parameters, workload.Gradients, workload.OptimizerState}
)

var shortfallRules = []rule{
	{remedy: "shrink tensor", when: all(shortfall, finding(diagnose.LargeRequest)), values: requestSize},
	{remedy: "cap length", when: all(tooMuch, finding(diagnose.VaryingSizes))},
	{remedy: "smaller batch", when: all(tooMuch, fills(batchKinds...)), values: shareOf(batchKinds...)},
	{
		remedy: "checkpoint",
		when:   all(tooMuch, fills(batchKinds...), shows(stack.ModuleCall), not(shows(stack.Checkpointing))),
	},
	{remedy: "shard", when: all(tooMuch, fills(modelKinds...), shows(stack.Backward)), values: shareOf(modelKinds...)},
	{
		remedy: "lighter weights",
		when:   all(tooMuch, fills(modelKinds...), not(shows(stack.Backward))),
		values: shareOf(modelKinds...),
	},
	{remedy: "fewer tokens", when: all(tooMuch, fills(workload.KVCache)), values: shareOf(workload.KVCache)},
	{remedy: "free sooner", when: all(tooMuch, fills(workload.Kept)), values: shareOf(workload.Kept)},
	{remedy: "load lighter", when: all(shortfall, failedIn(stack.Load)), lastResort: true},
	{remedy: "lighter optimizer", when: all(shortfall, failedIn(stack.OptimizerStep)), lastResort: true},
	{remedy: "less of anything", when: shortfall, lastResort: true},
}

var capped = all(limit, not(hint(oomlog.PastReserve)))

var limitRules = []rule{
	{remedy: "raise cap", when: capped, values: func(c *Case) values { return values{"variable": string(c.Variable)} }},
	{remedy: "fit the cap", when: capped},
}

// sideRules apply whatever the verdict.
var sideRules = slices.Concat([]rule{
	{remedy: "limit library", when: all(crowded, holdsOutside), values: ownOutside},
	{remedy: "find neighbour", when: all(crowded, not(holdsOutside))},
}, leakRules(lesserLeak), []rule{
	{remedy: "stop flushing", when: finding(diagnose.CacheFlushes)},
	{remedy: "lower share", when: all(failed, uses("vllm"))},
	{remedy: "restart kernel", when: all(failed, uses("notebook"))},
	{remedy: "record run", when: all(needsRecording, fromLog)},
	{remedy: "record history", when: all(needsRecording, not(fromLog))},
})

func (c *Case) share(kinds ...workload.Kind) (part, total int64) {
	for _, held := range c.Kinds {
		total += held.Bytes
		if slices.Contains(kinds, held.Kind) {
			part += held.Bytes
		}
	}
	return part, total
}

// fills holds when the kinds are a quarter of live memory or more.
func fills(kinds ...workload.Kind) condition {
	return func(c *Case) bool {
		part, total := c.share(kinds...)
		return part > 0 && part >= total/4
	}
}

func shareOf(kinds ...workload.Kind) func(*Case) values {
	return func(c *Case) values { return values{"share": units.Percent(c.share(kinds...))} }
}

func siteOf(code diagnose.Code) func(*Case) values {
	return func(c *Case) values {
		if site := c.Findings.First(code).Site; site != nil {
			return values{"site": site.String(), "line": site.Frame.String()}
		}
		return values{"site": stack.Site{}.String(), "line": "each step"}
	}
}

func requestSize(c *Case) values {
	return values{"size": units.Bytes(*c.Findings.First(diagnose.LargeRequest).Bytes)}
}

func ownOutside(c *Case) values { return values{"size": units.Bytes(c.OwnOutside)} }
