package advise

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/allocator"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/framework"
	"gpumem/internal/judge"
	"gpumem/internal/trace/stack"
	"slices"
	"strings"
)

const expandable, maxSplit = "expandable_segments:True", "max_split_size_mb:128"

// shorterContext is for any verdict under which a chat's history keeps growing.
var shorterContext = Changing(Length, "The prompt grows with every turn, so any setting only puts the failure off. "+
	"Keep just the end of the history.")

var fewerStreams = Keeping(Pools, "Reuse one or two streams instead of making many, or call "+
	"torch.cuda.empty_cache() between phases that use different ones.")

var (
	manyStreams = All(Fragmentation, streamsAreTheJobs)
	promptGrows = All(In(stack.Generation), Found(judge.RisingDemand))
	// untested is a log of an allocator that reads PyTorch's settings.
	untested     = All(Fragmentation, Either(readsSettings, onlyReadings))
	cannotExpand = Either(Told(logged.Windows), Told(logged.NoExpandable),
		Hint(logged.Predates), Hint(logged.PredatesSettings))
	canExpand      = Not(cannotExpand, expandsAlready)
	expandsAlready = All(Not(cannotExpand),
		Either(Told(logged.Expandable), Hint(logged.ExpandableOn), Hint(logged.PastReserve), showsExpandable))
)

func showsExpandable(c *Case) bool { return strings.Contains(c.Said().Conf, expandable) }

func readsSettings(c *Case) bool { return c.Said().Form == logged.Caching && c.Said().Backend != "NPU" }

func onlyReadings(c *Case) bool { return c.Series != nil && c.Message == nil }

var fragmentationRules = Only(InPyTorch, []Rule{
	{
		When: All(poolsToShare, Not(Shows(stack.CompiledGraphs))),
		Offer: Keeping(Pools, "Let CUDA graphs that never run at once share one pool: pass each torch.cuda.graph the "+
			"same pool=, from torch.cuda.graph_pool_handle(). Capture the largest first, and capture fewer shapes."),
	},
	{When: All(manyStreams, Not(replayCures)), Offer: fewerStreams},
	{
		When: All(Either(Fragmentation, Healthy), Found(judge.PendingFrees)),
		Offer: Keeping(Other, "Keep the CPU from running far ahead of the side stream: in place of record_stream, "+
			"have the current stream wait for it, with wait_stream, before the tensor is dropped."),
	},
	{When: All(Fragmentation, promptGrows), Offer: shorterContext},
	untestedRule(All(untested, canExpand), expandable,
		"Let PyTorch join its free pieces. Untested: a log cannot be replayed. {notes}"),
	untestedRule(All(untested, cannotExpand, Not(Hint(logged.PredatesSettings))), maxSplit,
		"Keep large blocks from being split. Untested, and it makes some jobs worse. Expandable segments are better, "+
			"but take Linux and PyTorch 2.1. {notes}"),
	{
		When: All(untested, Hint(logged.PredatesSettings)),
		Offer: Keeping(Allocator, "This PyTorch is too old to have allocator settings. Upgrade to 2.1 or later, which "+
			"has expandable segments. Until then, keep input sizes steady, or run the largest batch first."),
	},
	{
		When: All(untested, Failed, expandsAlready),
		Offer: Changing(Batch, "Expandable segments are already on, so no setting is left to try. Lower the batch a "+
			"little, or keep input sizes steady."),
	},
	replayRule(0, "Start the job with this setting. {replay} {notes}"),
	replayRule(1, "Or with this one. {replay} {notes}"),
	{When: manyStreams, Offer: fewerStreams},
	{When: All(Fragmentation, inPasses, Found(judge.RisingDemand), Not(onlyReadings)), Offer: capLength},
	{
		When: All(Fragmentation, pinnedForGood),
		Offer: Keeping(Other, "Tensors from {site} outlive their neighbours, and keep the gaps between them from "+
			"joining. Move those that stay to the CPU until they are needed, or make fewer at once."),
		Values: SiteOf(judge.PinnedSegments),
	},
	{
		When: All(Fragmentation, Found(judge.VaryingSizes)),
		Offer: Reordering(Length, "Pad inputs to a few fixed sizes, such as multiples of 512, so that freed memory "+
			"fits the next step. Or run the largest batch first."),
	},
	{
		When:   All(Fragmentation, Found(judge.PinnedSegments), Not(Found(judge.VaryingSizes))),
		Offer:  Keeping(Other, "Create long-lived tensors, such as those from {site}, before the short-lived ones."),
		Values: SiteOf(judge.PinnedSegments),
	},
})

// pinnedForGood holds when the gaps round one line's tensors would serve the failed request, and no setting joins them.
// Expandable segments cure what sizes that vary do, so those are not the cause.
func pinnedForGood(c *Case) bool {
	pinned := c.Unused.Pinned
	return c.Failure != nil && c.Failure.NoSettingFits && pinned.Stranded >= max(c.Failure.Requested, pinned.Live)
}

// streamsAreTheJobs passes over the one stream on which torch.compile warms its CUDA graphs up.
func streamsAreTheJobs(c *Case) bool {
	streams := c.Findings.First(judge.Streams)
	return streams != nil && (streams.Count != 1 || !Shows(stack.CompiledGraphs)(c))
}

// replayCures holds when a setting gets a failed job past its request. That takes no edit, and has been checked.
func replayCures(c *Case) bool { return c.Failed() && len(c.Replays) > 0 }

// poolsToShare passes over the one pool of a healthy job.
func poolsToShare(c *Case) bool {
	pools := c.Findings.First(judge.PrivatePools)
	return pools != nil && (Fragmentation(c) || Healthy(c) && pools.Count != 1)
}

// replayRule offers the setting that came in this place among those that helped.
func replayRule(place int, text string) Rule {
	helped := func(c *Case) bool { return len(c.Replays) > place }
	return settingRule(helped, func(c *Case) Replay { return c.Replays[place] }, text)
}

// untestedRule adds one option to the settings that a log shows, unless they have it.
func untestedRule(when Condition, option, text string) Rule {
	name, _, _ := strings.Cut(option, ":")
	lacksIt := func(c *Case) bool {
		return !strings.Contains(c.Said().Conf, name) || strings.Contains(c.Said().Conf, name+":False")
	}
	return settingRule(All(when, lacksIt), func(c *Case) Replay {
		options := slices.DeleteFunc(strings.Split(c.Said().Conf, ","), func(own string) bool {
			// Only the native allocator has expandable segments.
			inTheWay := option == expandable && strings.HasPrefix(own, "backend:")
			return own == "" || strings.HasPrefix(own, name) || inTheWay
		})
		return Replay{Conf: strings.Join(append(options, option), ",")}
	}, text)
}

// settingRule offers a whole value of the allocator's settings.
func settingRule(when Condition, setting func(*Case) Replay, text string) Rule {
	return Rule{
		When: when, Offer: Keeping(Allocator, text),
		Values: func(c *Case) Values {
			s := setting(c)
			return Values{"conf": s.Conf, "replay": s.Outcome, "notes": settingNotes(c, s.Conf)}
		},
		MoreEdits: func(c *Case) []edit.Edit { return c.Variable.Edits(setting(c).Conf) },
	}
}

func settingNotes(c *Case, conf string) string {
	var notes []string
	if Uses("notebook")(c) {
		notes = append(notes, "Restart the kernel, and run this before importing torch.")
	}
	if len(c.Replays) == 0 && c.Said().Conf == "" {
		notes = append(notes, "This overrides your allocator options, in PYTORCH_ALLOC_CONF too: append any that "+
			"you need.")
	}
	settings, _ := allocator.Parse(conf) // an option that it does not know needs no note
	for _, record := range framework.Of(c) {
		if settings.Expandable && record.AgainstExpandable != "" {
			notes = append(notes, record.AgainstExpandable)
		}
	}
	if settings.Expandable && c.Variable == allocator.HIPVariable {
		notes = append(notes, allocator.ROCmCaveat)
	}
	return strings.Join(notes, " ")
}
