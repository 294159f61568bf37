package whatif

import (
	"gpumem/internal/allocator"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/measure/workload"
	"gpumem/internal/trace"
)

// tally is what one replay came to.
type tally struct {
	allocator.Counters
	// failed is the request that did not fit, or nil.
	failed *workload.Request
	// placed counts the blocks that landed at their recorded address.
	placed int
	// held is what stayed reserved at the end once the cache was emptied.
	held int64
}

// replay runs the workload until a request fails. Under the recorded settings it starts from the recorded layout and
// takes new segments at their recorded addresses; under any others, neither would have come about.
func (m *Model) replay(config allocator.Config) tally {
	a := allocator.New(config)
	recorded := !m.jobIsChanged() && m.placesAsRecorded(config)
	if recorded && !a.Adopt(m.older) {
		a, recorded = allocator.New(config), false
	}
	var result tally
	for r := range m.requests() {
		adopted := recorded && r.Event == timeline.Start && r.Action == workload.Alloc
		if !adopted && !m.apply(a, r, recorded, &result) {
			result.failed = new(r)
			break
		}
	}
	result.Counters = a.Counters
	a.EmptyCache()
	result.held = a.Reserved
	return result
}

// placesAsRecorded passes over the options that cannot move a block. A cap acts only by refusing.
func (m *Model) placesAsRecorded(config allocator.Config) bool {
	placement := func(s allocator.Settings) allocator.Settings {
		s.Other, s.Fraction = "", 0
		if config.Cap == 0 {
			s.GCThreshold = 0
		}
		return s
	}
	return placement(config.Settings) == placement(m.timeline.Settings)
}

func (m *Model) apply(a *allocator.Allocator, r workload.Request, recorded bool, result *tally) bool {
	switch {
	case r.Action == workload.Flush:
		a.EmptyCache()
	case r.Action == workload.Hold:
		return a.Hold(r.Size)
	case r.Private:
	case r.Action == workload.Defer:
		a.Defer(int(r.Subject))
	case r.Action == workload.Free:
		a.Free(int(r.Subject))
	default:
		return m.malloc(a, r, recorded, result)
	}
	return true
}

func (m *Model) malloc(a *allocator.Allocator, r workload.Request, recorded bool, result *tally) bool {
	t, event := m.timeline, int(r.Event)
	request := allocator.Request{Tensor: int(r.Subject), Stream: int(r.Stream), Size: r.Size}
	if !recorded || event == t.Fatal {
		_, ok := a.Malloc(request)
		return ok
	}
	if event > 0 && t.Action(event-1).Grows() {
		request.Address = t.Event(event).Address
	}
	address, ok := a.Malloc(request)
	if ok && address == t.Event(event).Address {
		result.placed++
	}
	return ok
}

// Check is the model held against the recording, under the recorded settings.
type Check struct {
	Allocations int `json:"allocations"`
	Misplaced   int `json:"misplaced"`
}

// tieBreaks has the likelier first.
func tieBreaks(t *timeline.Timeline) []allocator.TieBreak {
	const segmentAgeFrom trace.Version = 213
	if t.Recording.Version >= segmentAgeFrom {
		return []allocator.TieBreak{allocator.BySegmentAge, allocator.ByAddress}
	}
	return []allocator.TieBreak{allocator.ByAddress, allocator.BySegmentAge}
}

// calibrate replays the recorded settings, and keeps the tie-break that reproduces them best for later replays.
func (m *Model) calibrate() Check {
	t := m.timeline
	check := Check{}
	for i := t.OlderBlocks; i < len(t.Blocks); i++ {
		if block := &t.Blocks[i]; !t.InPrivatePool(block) && (t.Fatal < 0 || int(block.Born) < t.Fatal) {
			check.Allocations++
		}
	}
	for i, tie := range tieBreaks(t) {
		config := allocator.Config{Settings: t.Settings, TieBreak: tie, Cap: m.collectionCap()}
		if m.underPressure() {
			config.Room = t.PeakReserved
		}
		if misplaced := check.Allocations - m.replay(config).placed; i == 0 || misplaced < check.Misplaced {
			check.Misplaced, m.tie = misplaced, tie
		}
		if check.Misplaced == 0 {
			break
		}
	}
	return check
}

// underPressure reports whether the driver ever refused the recorded job, which shows that its peak was near its room.
func (m *Model) underPressure() bool {
	t := m.timeline
	for _, release := range t.Releases {
		if release.Cause == timeline.Retry || release.Cause == timeline.Policy && t.Settings.MaxSplit > 0 {
			return true
		}
	}
	return t.Fatal >= 0 || len(t.Caught) > 0
}

// collectionCap estimates the cap, which no snapshot records, from the least reserved at which garbage was collected.
func (m *Model) collectionCap() int64 {
	t := m.timeline
	var estimate int64
	for _, release := range t.Releases {
		if release.Cause == timeline.Policy && t.Settings.GCThreshold > 0 {
			limit := max(int64(float64(release.ReservedBefore-allocator.MinBlock)/t.Settings.GCThreshold),
				t.PeakReserved)
			if estimate == 0 || limit < estimate {
				estimate = limit
			}
		}
	}
	return estimate
}
