package analyze

import (
	"cmp"
	"maps"
	"slices"

	"gpumem/internal/diagnose"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
)

// leak is a site that leaks, with the floors that show it.
type leak struct {
	diagnose.Growth
	site    timeline.SiteID
	traits  stack.Trait
	moments []int32
	changes []diagnose.Change
}

func (e *exam) findLeaks() {
	t, history := e.timeline, e.evidence.History
	floors := t.Floors(t.Steps)
	e.leaks = e.leaksIn(t.Steps, floors, int(e.lastRequest()))
	history.FloorRate = diagnose.LateRate(floors.Totals)
	// One pass of validation may gather its outputs by design. It leaks if that ends the job, or if they stay for good.
	tailEnd := t.Len()
	if t.Fatal >= 0 {
		tailEnd = t.Fatal
	}
	e.leaking = map[timeline.SiteID]bool{}
	for _, l := range e.leaks {
		e.leaking[l.site] = true
	}
	for _, found := range e.leaksIn(t.Tail, t.Floors(t.Tail), tailEnd) {
		if !e.leaking[found.site] {
			e.leaks, e.leaking[found.site], history.Guessed = append(e.leaks, found), true, true
		}
	}
	slices.SortStableFunc(e.leaks, func(a, b leak) int { return cmp.Compare(b.PerStep, a.PerStep) })
	for _, l := range e.leaks {
		history.Leaks = append(history.Leaks, l.Growth)
	}

	// The series that gpumem run keeps covers the whole job, where the trace may hold less than one step.
	floor := t.Device.Floor
	const traceSuffices = 10
	if _, material := history.Leaked(); material || floor.StepsPerPoint == 0 || t.Steps.Count() >= traceSuffices {
		return
	}
	history.Steps, history.Guessed = max(history.Steps, len(floor.Points)*floor.StepsPerPoint), false
	if growth, ok := diagnose.SeriesGrows(floor.Points, floor.StepsPerPoint); ok {
		growth.Site = e.likelyKeeper(growth)
		history.Leaks, e.leaks, e.leaking = []diagnose.Growth{growth}, nil, nil
	}
}

// leaksIn finds the sites that grow over a loop, and still hold that at a later moment.
func (e *exam) leaksIn(loop timeline.Loop, floors timeline.Floors, until int) []leak {
	t := e.timeline
	if e.capturesGraphs(loop) {
		return nil
	}
	var leaks []leak
	var total diagnose.Growth
	var liveAtEnd map[timeline.SiteID]int64
	for _, id := range slices.Sorted(maps.Keys(floors.Sites)) {
		site := floors.Sites[id]
		growth, grows := diagnose.Grows(site.Changes, loop.Count())
		if !grows {
			// A line may also make a tensor of changing size that each step replaces, which hides its growth.
			growth, grows = diagnose.Grows(site.Lasting, loop.Count()-1)
		}
		// A key-value cache grows with every token by design, and so does a model that is loaded and run layer by layer.
		byDesign := site.Traits&stack.KVCache != 0 || site.Traits&stack.Setup != 0 && !loop.Annotated
		if !grows || byDesign || followsTheBatch(site, growth, floors) {
			continue
		}
		if liveAtEnd == nil {
			liveAtEnd = e.liveBySite(until)
		}
		if liveAtEnd[id] < growth.Held-growth.Gained/2 {
			continue // the job let go of it and carried on
		}
		if growth.Site = t.Sites[id]; t.OlderBlocks == 0 && site.Blocks < loop.Count()/2 {
			growth.Held = growth.Gained
		}
		leaks, total.Gained = append(leaks, leak{growth, id, site.Traits, floors.Moments, site.Changes}), total.Gained+growth.Gained
	}
	if len(leaks) == 0 || !diagnose.FloorBearsOut(floors.Totals, total) {
		return nil
	}
	return leaks
}

// capturesGraphs reports whether a loop is start-up code that captures a CUDA graph in most of its steps.
// Each graph keeps its inputs and outputs by design.
func (e *exam) capturesGraphs(loop timeline.Loop) bool {
	t := e.timeline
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
func followsTheBatch(site *timeline.SiteFloor, growth diagnose.Growth, floors timeline.Floors) bool {
	const dwarfs = 4
	steps := len(floors.Volumes)
	return site.Blocks < steps/2 && floors.Volumes[steps-1]-floors.Volumes[steps/2] > dwarfs*growth.PerStep*int64(steps-1-steps/2)
}

// lastRequest is the job's last sign of work; what it frees after that is only teardown.
func (e *exam) lastRequest() int32 {
	if t := e.timeline; t.Fatal < 0 && len(t.Blocks) > 0 {
		return t.Blocks[len(t.Blocks)-1].Born
	}
	return int32(e.timeline.Fatal)
}

func (e *exam) liveBySite(moment int) map[timeline.SiteID]int64 {
	t, live := e.timeline, map[timeline.SiteID]int64{}
	for i := range t.Blocks {
		if block := &t.Blocks[i]; block.LiveAt(moment) {
			live[block.Site] += block.Size
		}
	}
	return live
}

// likelyKeeper names the site behind growth that began before the trace, if one holds over half as much as was gained
// in blocks that are older than the trace, outlive it, and are neither model nor optimizer.
func (e *exam) likelyKeeper(growth diagnose.Growth) stack.Site {
	t := e.timeline
	held := map[timeline.SiteID]int64{}
	for _, block := range t.Blocks[:t.OlderBlocks] {
		if block.Site != 0 && block.Released == timeline.Never && !t.Snapshot.Stacks.Info(block.Stack).Has(stack.Setup|stack.Optimizer) {
			held[block.Site] += block.Size
		}
	}
	for _, id := range byFalling(held, identity) {
		if held[id] > growth.Gained/2 {
			return t.Sites[id]
		}
	}
	return stack.Site{}
}

// leaksInModel reports whether most of the leak comes from several lines inside module calls: a kept autograd graph.
func (e *exam) leaksInModel() bool {
	var inside, all int64
	lines := 0
	for _, l := range e.leaks {
		if all += l.PerStep; l.traits&stack.ModuleCall != 0 {
			inside, lines = inside+l.PerStep, lines+1
		}
	}
	return lines > 1 && inside > all/2
}

// leaked reports whether a piece is from a leaking site and was never let go of while the job worked.
func (e *exam) leaked(piece timeline.Piece) bool {
	return piece.Block >= 0 && e.leaking[piece.Site] && e.timeline.Blocks[piece.Block].Released > e.lastRequest()
}
