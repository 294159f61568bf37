package analyze

import (
	"fmt"
	"maps"
	"slices"

	"gpumem/internal/diagnose"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

func (e *exam) add(finding diagnose.Finding) { e.report.Findings = append(e.report.Findings, finding) }

// addFindings goes from what most often explains a verdict to what is only worth knowing.
func (e *exam) addFindings() {
	t, r := e.timeline, e.report
	if r.Verdict == diagnose.Leak {
		e.addLeaks()
	}
	if f := e.evidence.Failure; f != nil {
		r.addLargeRequest(f)
	}
	e.addCachedApart()
	if !t.Usable || r.Verdict == diagnose.Inconclusive {
		return
	}
	if r.Verdict == diagnose.Fragmentation || r.Verdict == diagnose.Shortfall {
		e.addVaryingSizes()
	}
	if r.Verdict == diagnose.Fragmentation {
		e.addPinned()
	}
	if r.Verdict != diagnose.Leak {
		e.addLeaks()
	}
	e.addPending()
	e.addCaught()
	e.addReleases()
}

// addLargeRequest passes over a request that is large only beside the little room that others left.
func (r *Report) addLargeRequest(f *diagnose.Failure) {
	if finding, large := diagnose.LargeRequestFinding(siteOrUnknown(r.OOM.Site), f.Requested, f.Allowed()); large && r.Verdict != diagnose.External {
		r.Findings = append(r.Findings, finding)
	}
}

func siteOrUnknown(site *stack.Site) stack.Site {
	if site == nil {
		return stack.Site{}
	}
	return *site
}

func (e *exam) addLeaks() {
	history := e.evidence.History
	total, material := history.Leaked()
	for i, growth := range history.Leaks {
		stepsToFull := int64(-1)
		if room := e.card.Room(); i == 0 && material && room > 0 && e.evidence.Failure == nil {
			stepsToFull = max(room-history.PeakAllocated, 0) / total.PerStep
		}
		e.add(diagnose.LeakFinding(growth, stepsToFull))
	}
}

func (e *exam) addCachedApart() {
	t, moment := e.timeline, timeline.Start
	switch {
	case e.report.OOM != nil:
		moment = *e.report.OOM.Event
	case t.Usable:
		moment = t.Fullest
	}
	cached, reserved := cachedApart(e.report.Places, e.placeOf(moment)), e.layout.Usage().Reserved
	if diagnose.Material(cached.private, reserved) {
		e.add(diagnose.PrivatePoolsFinding(cached.private, cached.pools))
	}
	if diagnose.Material(cached.otherStreams, reserved) {
		e.add(diagnose.StreamsFinding(cached.otherStreams, cached.streams))
	}
}

func (e *exam) addPinned() {
	live, stranded := map[timeline.SiteID]int64{}, map[timeline.SiteID]int64{}
	eachPin(e.layout, func(piece timeline.Piece, share int64) {
		// A large block with a sliver beside it pins nothing to speak of, and would only swell the figure.
		if share*10 >= piece.Size {
			live[piece.Site] += piece.Size
		}
		stranded[piece.Site] += share
	})
	usage := e.layout.Usage()
	if sites := byFalling(stranded, identity); len(sites) > 0 && live[sites[0]] > 0 && usage.Stranded > usage.CachedUnused/5 {
		e.add(diagnose.PinnedFinding(e.timeline.Sites[sites[0]], live[sites[0]], stranded[sites[0]]))
	}
}

// addVaryingSizes compares each site's largest request from step to step, since one line serves many sizes within a step.
func (e *exam) addVaryingSizes() {
	t := e.timeline
	type history struct {
		step    int
		largest int64
		sizes   map[int64]bool
	}
	sites, step := map[stack.Site]*history{}, -1
	note := func(site stack.Site, moment int32, size int64) {
		for step+1 < len(t.Steps.Bounds) && moment > t.Steps.Bounds[step+1] {
			step++
		}
		h := sites[site]
		if h == nil {
			h = &history{step: step, sizes: map[int64]bool{}}
			sites[site] = h
		}
		if h.largest > 0 && (h.step != step || t.Steps.Count() == 0) {
			h.sizes[h.largest], h.largest = true, 0
		}
		h.step, h.largest = step, max(h.largest, size)
	}
	worthNoting := max(t.PeakAllocated/200, units.MiB)
	for _, block := range t.Blocks[t.OlderBlocks:] {
		if block.Requested >= worthNoting && !t.Snapshot.Stacks.Info(block.Stack).Has(stack.Setup|stack.Optimizer) {
			note(t.Sites[block.Site], block.Born, block.Requested)
		}
	}
	if t.Fatal >= 0 {
		note(t.SiteOf(t.Fatal), int32(t.Fatal), t.Event(t.Fatal).Size)
	}

	leastSizes := 3
	if t.Steps.Count() == 0 {
		leastSizes = 10
	}
	var best diagnose.Finding
	var widest int64
	for _, site := range slices.SortedFunc(maps.Keys(sites), stack.Site.Compare) {
		h := sites[site]
		h.sizes[h.largest] = true
		sizes := slices.Sorted(maps.Keys(h.sizes))
		// The backward pass only mirrors the sizes of the forward pass, where the line to change is.
		if span := sizes[len(sizes)-1] - sizes[0]; len(sizes) >= leastSizes && span > widest && !site.Inferred {
			best, widest = diagnose.VaryingFinding(site, len(sizes), sizes[0], sizes[len(sizes)-1]), span
		}
	}
	if widest > 0 {
		e.add(best)
	}
}

// addPending looks for the moment with the most memory waiting on other streams, which is seldom the peak.
func (e *exam) addPending() {
	t := e.timeline
	changes, bySite := map[int32]int64{}, map[timeline.SiteID]int64{}
	for i := range t.Blocks {
		if block := &t.Blocks[i]; block.Released != timeline.Never && block.Freed > block.Released+1 {
			changes[block.Released] += block.Size
			changes[block.Freed] -= block.Size
			bySite[block.Site] += block.Size
		}
	}
	var waiting, most int64
	for _, moment := range slices.Sorted(maps.Keys(changes)) {
		waiting += changes[moment]
		most = max(most, waiting)
	}
	if diagnose.Material(most, t.PeakReserved) {
		e.add(diagnose.PendingFinding(most, t.Sites[byFalling(bySite, identity)[0]]))
	}
}

func (e *exam) addCaught() {
	t, r := e.timeline, e.report
	if len(t.Caught) == 0 {
		return
	}
	worst := slices.MaxFunc(t.Caught, func(a, b int) int { return int(t.Event(a).Size - t.Event(b).Size) })
	failure := e.failureAt(worst, t.At(worst))
	e.caughtCause = diagnose.Judge(diagnose.Evidence{Card: e.card, Failure: failure, History: &diagnose.History{}}).Verdict
	finding := diagnose.CaughtFinding(len(t.Caught), failure, e.caughtCause, t.SiteOf(worst))

	const often = 3
	last := t.Caught[len(t.Caught)-1]
	if len(t.Caught) < often || last < t.Len()*3/4 || t.Fatal >= 0 {
		e.add(finding)
		return
	}
	r.Findings = slices.Insert(r.Findings, 0, finding)
	r.Summary = fmt.Sprintf("The job keeps running out of memory and catching the error: %d times, right to the end, the worst from %s. Otherwise: %s",
		len(t.Caught), e.caughtCause, r.Summary)
	r.Doubt(diagnose.Low, "")
}

func (e *exam) addReleases() {
	t := e.timeline
	var flushes, retries int
	var flushSite stack.Site
	steps := map[int]bool{}
	for _, release := range t.Releases {
		step := t.Steps.StepOf(int32(release.First))
		switch {
		case release.Cause == timeline.Retry && !release.Failed:
			retries++
		case release.Cause == timeline.Flush && step >= 0 && t.Steps.Count() > 0 && !t.Info(release.First).Has(stack.GraphCapture):
			flushes, steps[step], flushSite = flushes+1, true, t.Info(release.First).Site
		}
	}
	// A flush now and then is between phases; one in every few steps is in the loop.
	if len(steps) >= 3 && len(steps)*10 >= t.Steps.Count() {
		e.add(diagnose.FlushesFinding(flushes, flushSite))
	}
	if retries > 0 {
		e.add(diagnose.RetriesFinding(retries))
	}
}
