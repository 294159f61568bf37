package whatif

import (
	"gpumem/internal/allocator"
	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
)

// outcome is how one replay ended.
type outcome struct {
	allocator.Counters
	// failed is the op that did not fit, or nil.
	failed *op
	// placed counts the blocks that landed at their recorded address.
	placed int
	// held is what stayed reserved at the end once the cache was emptied.
	held int64
}

// replay runs the program until a request fails. Under the recorded settings it starts from the recorded layout and
// takes new segments at their recorded addresses; under any others, neither would have come about.
func (p *Program) replay(config allocator.Config) outcome {
	a := allocator.New(config)
	recorded := p.placesAsRecorded(config)
	if recorded && !a.Adopt(p.older) {
		a, recorded = allocator.New(config), false
	}
	var result outcome
	start := []op{{kind: opHold, size: p.olderPrivate, event: timeline.Start}}
	if !recorded {
		start = append(start, p.olderOps...)
	}
	for _, ops := range [][]op{start, p.ops} {
		for i := 0; i < len(ops) && result.failed == nil; i++ {
			if !p.apply(a, &ops[i], recorded, &result) {
				result.failed = &ops[i]
			}
		}
	}
	result.Counters = a.Counters
	a.EmptyCache()
	result.held = a.Reserved
	return result
}

// placesAsRecorded passes over the options that cannot move a block. A cap acts only by refusing.
func (p *Program) placesAsRecorded(config allocator.Config) bool {
	placement := func(s allocator.Settings) allocator.Settings {
		s.Other, s.Fraction = "", 0
		if config.Cap == 0 {
			s.GCThreshold = 0
		}
		return s
	}
	return placement(config.Settings) == placement(p.timeline.Settings)
}

func (p *Program) apply(a *allocator.Allocator, o *op, recorded bool, result *outcome) bool {
	switch o.kind {
	case opDefer:
		a.Defer(int(o.tensor))
	case opFree:
		a.Free(int(o.tensor))
	case opFlush:
		a.EmptyCache()
	case opHold:
		return a.Hold(o.size)
	case opMalloc:
		request := allocator.Request{Tensor: int(o.tensor), Stream: int(o.stream), Size: o.size}
		if !recorded || int(o.event) == p.timeline.Fatal {
			_, ok := a.Malloc(request)
			return ok
		}
		i := int(o.event)
		if i > 0 && p.timeline.Event(i-1).Action.Grows() {
			request.Address = p.timeline.Event(i).Address
		}
		address, ok := a.Malloc(request)
		if ok && address == p.timeline.Event(i).Address {
			result.placed++
		}
		return ok
	}
	return true
}

// Check is the model held against the recording, under the recorded settings.
type Check struct {
	Allocations int `json:"allocations"`
	Misplaced   int `json:"misplaced"`
}

// calibrate replays the recorded settings, and keeps the tie-break that reproduces them best for later replays.
func (p *Program) calibrate() Check {
	const segmentAgeFrom snapshot.Version = 213
	t := p.timeline
	check := Check{}
	for _, o := range p.ops {
		if o.kind == opMalloc && int(o.event) != t.Fatal {
			check.Allocations++
		}
	}
	ties := []allocator.TieBreak{allocator.ByAddress, allocator.BySegmentAge}
	if t.Snapshot.Version >= segmentAgeFrom {
		ties[0], ties[1] = ties[1], ties[0]
	}
	for i, tie := range ties {
		config := allocator.Config{Settings: t.Settings, TieBreak: tie, Cap: p.collectionCap()}
		if p.underPressure() {
			config.Room = t.PeakReserved
		}
		if misplaced := check.Allocations - p.replay(config).placed; i == 0 || misplaced < check.Misplaced {
			check.Misplaced, p.tie = misplaced, tie
		}
		if check.Misplaced == 0 {
			break
		}
	}
	return check
}

// underPressure reports whether the driver ever refused the recorded job, which shows that its peak was near its room.
func (p *Program) underPressure() bool {
	t := p.timeline
	for _, release := range t.Releases {
		if release.Cause == timeline.Retry || release.Cause == timeline.Policy && t.Settings.MaxSplit > 0 {
			return true
		}
	}
	return t.Fatal >= 0 || len(t.Caught) > 0
}

// collectionCap estimates the cap, which no snapshot records, from the least reserved at which garbage was collected.
func (p *Program) collectionCap() int64 {
	t := p.timeline
	var estimate int64
	for _, release := range t.Releases {
		if release.Cause == timeline.Policy && t.Settings.GCThreshold > 0 {
			limit := max(int64(float64(release.ReservedBefore-allocator.MinBlock)/t.Settings.GCThreshold), t.PeakReserved)
			if estimate == 0 || limit < estimate {
				estimate = limit
			}
		}
	}
	return estimate
}
