package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpumem/internal/diagnose"
	"gpumem/internal/snapshot"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

// exam is the analysis of one device.
type exam struct {
	timeline *timeline.Timeline
	report   *Report
	// given is the card as the user described it, and card that or what the snapshot knows.
	given, card units.Card
	// layout is the moment that is judged: the fatal request, or else the fullest, or else the end.
	layout      timeline.Layout
	evidence    diagnose.Evidence
	leaks       []leak
	leaking     map[timeline.SiteID]bool
	caughtCause diagnose.Verdict
}

func examine(source string, t *timeline.Timeline, card units.Card) *exam {
	e := &exam{timeline: t, report: newReport(source), given: card, card: card, layout: t.End()}
	if card.Capacity == 0 {
		e.card.Capacity = t.Device.Capacity
	}
	r := e.report
	r.Device, r.End, r.Rank = new(t.Device.Index), new(e.layout.Usage()), rankIn(source)
	if job := t.Snapshot.Job; job != nil && job.Rank >= 0 {
		r.Rank, r.worldSize = new(job.Rank), job.WorldSize
	}
	if t.Snapshot.Settings != nil {
		r.Conf = new(t.Settings.Conf())
	}
	e.evidence.Card = e.card
	if t.Usable {
		e.examineTrace()
	} else if t.Len() == 1 && t.Event(0).Action == snapshot.OOM && t.Snapshot.Cut <= snapshot.CutAfterTrace {
		// A trace of one entry still shows a failure when the snapshot was taken right at it.
		e.describeFailure(0)
	}
	if !t.Usable {
		r.EndSites = e.liveSites(e.layout)
	}
	r.Places, r.CachedSizes = places(e.layout), cachedSizes(e.layout)
	e.judge()
	e.addFindings()
	e.addWarnings()
	r.advice = advice{
		variable: t.Variable(),
		notebook: t.Shows(stack.Notebook), vllm: t.Shows(stack.VLLM), checkpointing: t.Shows(stack.Checkpointing),
		trains: t.Shows(stack.Backward), callsModel: t.Shows(stack.ModuleCall), leakInModel: e.leaksInModel(),
		needsRecording: !t.Usable || t.Contradicted(), crowded: e.evidence.Failure != nil && e.evidence.Failure.Crowded(e.card),
	}
	if t.Usable {
		r.advice.kinds = sortedKinds(t.Kinds(e.layout))
	}
	return e
}

func (e *exam) examineTrace() {
	t, r := e.timeline, e.report
	e.layout = t.At(t.Peak)
	r.Peak = &Peak{t.PeakAllocated, t.PeakReserved, t.Peak, e.layout.Usage(), e.liveSites(e.layout), sortedKinds(t.Kinds(e.layout))}
	r.Steps = new(t.Steps.Count())
	history := &diagnose.History{
		PeakAllocated: t.PeakAllocated, PeakReserved: t.PeakReserved, Steps: t.Steps.Count(),
		Guessed: !t.Steps.Annotated, Partial: t.OlderBlocks > 0, LateGrowth: e.lateGrowth(),
	}
	if t.Fullest != t.Peak {
		e.layout = t.At(t.Fullest)
	}
	apart := cachedApart(places(e.layout), e.placeOf(t.Fullest))
	history.HeldApart = apart.private + apart.otherStreams
	e.evidence.History = history
	e.findLeaks()
	if t.Fatal < 0 {
		return
	}
	if t.Contradicted() && t.Fatal == t.Len()-1 {
		e.layout = t.End()
	} else {
		e.layout = t.At(t.Fatal)
	}
	e.describeFailure(t.Fatal)
}

// lateGrowth is how far reserved rose above its height in the first steps, which are warm-up.
func (e *exam) lateGrowth() int64 {
	t := e.timeline
	if t.Steps.Count() == 0 {
		return 0
	}
	var early int64
	t.Walk(func(moment int, _, reserved int64) {
		if moment <= int(t.Steps.Bounds[1]) {
			early = max(early, reserved)
		}
	})
	return t.PeakReserved - early
}

// placeOf returns the stream and pool of the request at a moment.
func (e *exam) placeOf(moment int) snapshot.Place {
	if moment == timeline.Start {
		return snapshot.Place{}
	}
	return e.timeline.Snapshot.Places[e.timeline.Event(moment).Place]
}

// failureAt gathers the evidence of the oom event at a moment, whose layout is given.
func (e *exam) failureAt(moment int, layout timeline.Layout) *diagnose.Failure {
	event, usage, place := e.timeline.Event(moment), layout.Usage(), e.placeOf(moment)
	failure := &diagnose.Failure{
		Requested: event.Size, Segment: e.timeline.Settings.SegmentSize(event.Size),
		Allocated: usage.Allocated, Reserved: usage.Reserved, DeviceFree: int64(event.Address),
		Cap: int64(e.timeline.Settings.Fraction * float64(e.card.Capacity)), Unreachable: usage.PendingFree,
	}
	for _, segment := range layout {
		for _, size := range segment.Holes() {
			if segment.Place == place {
				failure.LargestFree = max(failure.LargestFree, size)
			} else {
				failure.Unreachable += size
			}
		}
	}
	return failure
}

func (e *exam) describeFailure(moment int) {
	t, f := e.timeline, e.failureAt(moment, e.layout)
	e.evidence.Failure = f
	site := t.Info(moment).Site
	if t.Usable {
		site = t.SiteOf(moment)
	}
	oom := &OOM{
		Requested: &f.Requested, Allocated: &f.Allocated, Reserved: &f.Reserved, DeviceFree: &f.DeviceFree,
		LargestFreeBlock: &f.LargestFree, Site: site.OrNil(), Event: &moment, Usage: new(e.layout.Usage()),
	}
	if time := t.Event(moment).Time; time != 0 {
		oom.TimeUS = &time
	}
	oom.placeOnCard(f, e.card, -1)
	e.report.OOM = oom
}

// placeOnCard fills in where the card's memory was. own is all that the process held, or negative when unknown.
func (o *OOM) placeOnCard(f *diagnose.Failure, card units.Card, own int64) {
	o.Card = []CardPart{}
	if card.Capacity == 0 {
		return
	}
	o.Capacity, o.Outside = &card.Capacity, new(f.Outside(card))
	rest := card.Capacity - f.Room()
	if rest < 0 {
		return
	}
	context, contextName, othersName := min(card.Overhead, rest), "context and libraries (assumed)", "other processes or libraries"
	if own >= 0 {
		context, contextName, othersName = min(max(own-f.Reserved, 0), rest), "the rest of this process", "other processes and the driver"
	}
	o.Card = []CardPart{{"tensors", f.Allocated}, {"cached, unused", f.Cached()}, {contextName, context}, {othersName, rest - context}, {"free", f.DeviceFree}}
}

func (e *exam) judge() {
	t, r := e.timeline, e.report
	r.Diagnosis = diagnose.Judge(e.evidence)
	switch {
	case t.Usable && t.Contradicted() && t.Fatal < 0:
		r.Diagnosis = diagnose.Diagnosis{
			Verdict: diagnose.Inconclusive, Confidence: diagnose.Low,
			Summary: "The trace contradicts the recorded memory, so its history cannot be trusted.",
		}
	case t.Usable && t.Contradicted():
		r.Doubt(diagnose.Low, "The trace contradicts the recorded memory, so the figures may be off.")
	case t.Snapshot.Cut == snapshot.CutInTrace && r.Verdict == diagnose.Healthy:
		r.Verdict, r.Confidence = diagnose.Inconclusive, diagnose.Low
		r.Summary = "Nothing is wrong in the part of the trace that was saved, but the newest events, where a failure would be, are missing."
	case t.Snapshot.Cut == snapshot.CutInTrace:
		r.Doubt(diagnose.Low, "")
	case t.Conflicts.Count > 0:
		r.Doubt(diagnose.Medium, "")
	}
	if r.Verdict == diagnose.Inconclusive && !t.Usable && t.Snapshot.Cut >= snapshot.CutInTrace {
		r.Summary = "The file is cut short, and what is left holds no history to judge by. Copy it again, or dump it again."
	} else if r.Verdict == diagnose.Inconclusive && !t.Usable {
		r.Summary = fmt.Sprintf("This snapshot has no history: %s is in use, of %s reserved. %s", units.Bytes(r.End.Allocated), units.Bytes(r.End.Reserved), r.Summary)
	}
}

func (e *exam) liveSites(layout timeline.Layout) []SiteBytes {
	totals := map[timeline.SiteID]*SiteBytes{}
	for piece := range layout.Live() {
		if totals[piece.Site] == nil {
			totals[piece.Site] = &SiteBytes{Site: e.timeline.Sites[piece.Site].OrNil()}
		}
		totals[piece.Site].Bytes += piece.Size
		totals[piece.Site].Blocks++
	}
	sites := []SiteBytes{}
	for _, id := range byFalling(totals, func(s *SiteBytes) int64 { return s.Bytes }) {
		sites = append(sites, *totals[id])
	}
	return sites
}

func sortedKinds(totals map[timeline.Kind]int64) []KindBytes {
	kinds := []KindBytes{}
	for _, kind := range byFalling(totals, identity) {
		kinds = append(kinds, KindBytes{kind, totals[kind]})
	}
	return kinds
}

// byFalling returns a map's keys by falling weight, and by key among equals.
func byFalling[K cmp.Ordered, V any](items map[K]V, weight func(V) int64) []K {
	return slices.SortedFunc(maps.Keys(items), func(a, b K) int {
		return cmp.Or(cmp.Compare(weight(items[b]), weight(items[a])), cmp.Compare(a, b))
	})
}

func identity(n int64) int64 { return n }
