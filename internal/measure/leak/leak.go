// Package leak finds the lines whose memory grows from step to step.
package leak

import (
	"cmp"
	"maps"
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// Line is a site that leaks, with the floors that show it.
type Line struct {
	evidence.Growth
	ID     timeline.SiteID
	Traits stack.Trait
	// Moments has the floor of each step, and Changes what the site's part of them did.
	Moments []int32
	Changes []evidence.FloorDelta
}

// Search is what one timeline shows of leaks. The zero Search found none.
type Search struct {
	// Lines are in falling order of rate.
	Lines []Line

	timeline *timeline.Timeline
	leaking  map[timeline.SiteID]bool
}

// Find searches a usable timeline, and puts what it finds in the job's history.
func Find(t *timeline.Timeline, history *evidence.History) Search {
	s := Search{timeline: t, leaking: map[timeline.SiteID]bool{}}
	floors := t.Floors(t.Steps)
	history.FloorRate = LateRate(floors.Totals)
	s.add(linesIn(t, t.Steps, floors, t.LastRequest()))

	// One pass of validation may gather its outputs by design. It leaks if that ends the job, or if they stay for good.
	tailEnd := t.Len()
	if t.Fatal >= 0 {
		tailEnd = t.Fatal
	}
	later := linesIn(t, t.Tail, t.Floors(t.Tail), tailEnd)
	for i := range later {
		later[i].Later = true
	}
	if s.add(later) {
		history.Guessed = true
	}
	slices.SortStableFunc(s.Lines, func(a, b Line) int { return cmp.Compare(b.PerStep, a.PerStep) })
	for _, line := range s.Lines {
		history.Leaks = append(history.Leaks, line.Growth)
	}
	if findInJobsFloor(t, history) {
		s = Search{}
	}
	nameHolders(t, history.Leaks)
	for i := range s.Lines {
		s.Lines[i].Holder = history.Leaks[i].Holder
	}
	history.Leaks = joinAlike(history.Leaks)
	return s
}

// joinAlike adds up the leaks that a report would word the same: those of several lines in one method of a library.
func joinAlike(leaks []evidence.Growth) (joined []evidence.Growth) {
	type wording struct {
		file, site string
		holder     *trace.Holder
		later      bool
	}
	places := map[wording]int{}
	for _, leak := range leaks {
		key := wording{leak.Site.File, leak.Site.String(), leak.Holder, leak.Later}
		if place, isKnown := places[key]; isKnown {
			joined[place].Add(leak)
		} else {
			places[key], joined = len(joined), append(joined, leak)
		}
	}
	slices.SortStableFunc(joined, func(a, b evidence.Growth) int { return cmp.Compare(b.PerStep, a.PerStep) })
	return joined
}

// add reports whether any of lines was new.
func (s *Search) add(lines []Line) (added bool) {
	for _, line := range lines {
		if !s.leaking[line.ID] {
			s.Lines = append(s.Lines, line)
			s.leaking[line.ID] = true
			added = true
		}
	}
	return added
}

// findInJobsFloor reads the series that gpumem run keeps. It covers the whole job, where the trace may hold less than
// one step.
func findInJobsFloor(t *timeline.Timeline, history *evidence.History) (found bool) {
	const traceSuffices = 10 // steps
	floor := t.Device.Floor
	if _, material := history.Leaked(); material || floor.StepsPerPoint == 0 || t.Steps.Count() >= traceSuffices {
		return false
	}
	history.Steps = max(history.Steps, len(floor.Points)*floor.StepsPerPoint)
	history.Guessed = false
	growth, grows := SeriesGrows(floor.Points, floor.StepsPerPoint)
	if grows {
		growth.Site = likelyKeeper(t, growth)
		history.Leaks = []evidence.Growth{growth}
	}
	return grows
}

// linesIn finds the sites that grow over a loop, and still hold that at a later moment.
func linesIn(t *timeline.Timeline, loop timeline.Loop, floors timeline.Floors, until int) []Line {
	if capturesGraphs(t, loop) {
		return nil
	}
	var lines []Line
	var total evidence.Growth
	var liveAtEnd map[timeline.SiteID]int64
	for _, id := range slices.Sorted(maps.Keys(floors.Sites)) {
		site := floors.Sites[id]
		growth, grows := growthOf(site, loop)
		if !grows || growsByDesign(site, loop) || followsTheBatch(site, loop, growth, floors.Volumes) {
			continue
		}
		if liveAtEnd == nil {
			liveAtEnd = liveBySite(t, until)
		}
		if wasFreedSince(growth, liveAtEnd[id]) {
			continue
		}
		growth.Site, growth.OfCaches = t.Sites[id], site.Traits&stack.KVCache != 0
		if t.OlderBlocks == 0 && holdsFewBlocks(site, loop) {
			// The trace saw it all, so what the line held from the first step on is no part of the leak.
			growth.Held = growth.Gained
		}
		lines = append(lines, Line{
			Growth: growth, ID: id, Traits: site.Traits, Moments: floors.Moments, Changes: site.Changes,
		})
		total.Gained += growth.Gained
	}
	if len(lines) == 0 || !floorBearsOut(floors.Totals, total) {
		return nil
	}
	return lines
}

// wasFreedSince reports whether the job has let go of a real part of a line's growth, and carried on.
func wasFreedSince(growth evidence.Growth, liveNow int64) bool {
	// The last floor can hold tensors that the next step replaces. They are no more than the first floor held, or one
	// step's growth.
	inFlight := max(growth.Held-growth.Gained, 0) + growth.PerStep
	freed := growth.Held - liveNow
	return freed > growth.Gained/2 || units.Share(freed-inFlight, growth.Gained) > evidence.FreedShare
}

// holdsFewBlocks holds for a line whose blocks do not pile up step by step: they get larger, or come now and then.
func holdsFewBlocks(site *timeline.SiteFloor, loop timeline.Loop) bool {
	return site.Blocks < loop.Count()/2
}

func growthOf(site *timeline.SiteFloor, loop timeline.Loop) (evidence.Growth, bool) {
	if growth, grows := Grows(site.Changes, loop.Count()); grows {
		return growth, true
	}
	// A line may also make a tensor of changing size that each step replaces, which hides its growth.
	return Grows(site.Lasting, loop.Count()-1)
}

// growsByDesign holds for a key-value cache, and for a model that is loaded and run layer by layer.
func growsByDesign(site *timeline.SiteFloor, loop timeline.Loop) bool {
	isCache := site.Traits&stack.KVCache != 0 && !cachesPileUp(site)
	return isCache || site.Traits&stack.Setup != 0 && !loop.Annotated
}

// cachesPileUp holds when a server keeps the key-value cache of every request. One cache has a key and a value for each
// layer, which get larger and no more numerous.
func cachesPileUp(site *timeline.SiteFloor) bool {
	const mostLayers = 128
	return site.Blocks > 2*mostLayers && site.Blocks > site.BlocksHalfway
}

// capturesGraphs reports whether a loop is start-up code that captures a CUDA graph in most of its steps.
// Each graph keeps its inputs and outputs by design.
func capturesGraphs(t *timeline.Timeline, loop timeline.Loop) bool {
	if loop.Annotated || !t.Shows(stack.GraphCapture) {
		return false
	}
	steps := map[int]bool{}
	for i := range t.Blocks {
		if block := &t.Blocks[i]; block.Span >= 0 && t.Spans[block.Span].Pool.Private() {
			steps[loop.StepOf(block.Born)] = true
		}
	}
	return len(steps) > loop.Count()/2
}

// followsTheBatch reports whether a site only holds the last step's tensors, in a job whose steps keep getting larger.
func followsTheBatch(site *timeline.SiteFloor, loop timeline.Loop, growth evidence.Growth, volumes []int64) bool {
	// A tensor that is joined onto makes demand rise too, but only by itself and a copy or two.
	const mostCopies = 4
	steps := len(volumes)
	demandRose := volumes[steps-1] - volumes[steps/2]
	siteRose := growth.PerStep * int64(steps-1-steps/2)
	return holdsFewBlocks(site, loop) && demandRose > mostCopies*siteRose
}

func liveBySite(t *timeline.Timeline, moment int) map[timeline.SiteID]int64 {
	live := map[timeline.SiteID]int64{}
	for i := range t.Blocks {
		if block := &t.Blocks[i]; block.LiveAt(moment) {
			live[block.Site] += block.Size
		}
	}
	return live
}

// likelyKeeper names the site behind growth that began before the trace, if one holds over half as much as was gained
// in blocks that are older than the trace, outlive it, and are neither model nor optimizer.
func likelyKeeper(t *timeline.Timeline, growth evidence.Growth) stack.Site {
	held := map[timeline.SiteID]int64{}
	for _, block := range t.Blocks[:t.OlderBlocks] {
		isModel := t.Recording.Stacks.Info(block.Stack).Has(stack.Setup | stack.Optimizer)
		if block.Site != 0 && block.Released == timeline.Never && !isModel {
			held[block.Site] += block.Size
		}
	}
	if sites := units.Largest(held); len(sites) > 0 && held[sites[0]] > growth.Gained/2 {
		return t.Sites[sites[0]]
	}
	return stack.Site{}
}

// KeepsGraph reports whether most of the leak comes from several lines inside module calls: a kept autograd graph.
func (s *Search) KeepsGraph() bool {
	var inside, all int64
	lines := 0
	for _, line := range s.Lines {
		all += line.PerStep
		if line.Traits&stack.ModuleCall != 0 {
			inside += line.PerStep
			lines++
		}
	}
	return lines > 1 && inside > all/2
}

// Leaked reports whether a piece is from a leaking site and was never let go of while the job worked.
func (s *Search) Leaked(piece timeline.Piece) bool {
	if piece.Block < 0 || !s.leaking[piece.Site] {
		return false
	}
	return int(s.timeline.Blocks[piece.Block].Released) > s.timeline.LastRequest()
}
