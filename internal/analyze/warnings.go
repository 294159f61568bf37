package analyze

import (
	"fmt"
	"slices"

	"gpumem/internal/stack"
	"gpumem/internal/units"
)

func (e *exam) addWarnings() {
	t, r := e.timeline, e.report
	r.Warnings = append(r.Warnings, t.Snapshot.Damage()...)
	if e.given.Nominal {
		r.warn("nominal_capacity", e.given.NominalCaveat())
	}
	if !t.Usable {
		r.warn("no_trace", "There is no usable trace, only the state when the snapshot was taken.")
	}
	if t.Usable && t.OlderBlocks > 0 {
		r.warn("partial_trace", fmt.Sprintf("The recording began late or dropped its oldest events, so it lacks the start of %s, and any earlier peak.", units.Count(t.OlderBlocks, "block")))
	}
	if t.Conflicts.Count > 0 {
		r.warn("inconsistent", fmt.Sprintf("The trace and the segments disagree in %s, about %s. Recording may have been paused, or the file edited.",
			units.Count(t.Conflicts.Count, "place"), units.Bytes(t.Conflicts.Bytes)))
	}
	if r.End.Allocated+t.PeakAllocated > 0 && !slices.ContainsFunc(t.Sites, stack.Site.Known) {
		r.warn("no_stacks", `No Python stacks were recorded, so no line can be named. Record with stacks="python".`)
	}
	if t.NoCompletions {
		r.warn("approximate", "free_completed events were skipped, so frees count as complete at once.")
	}
	if n := t.Snapshot.UnknownActions; n > 0 {
		r.warn("unknown_actions", fmt.Sprintf("Passed over %s of a kind that this version does not know.", units.Count(n, "event")))
	}
	if room := e.card.Capacity; room > 0 && max(t.PeakReserved, r.End.Reserved) > room {
		r.warn("over_capacity", fmt.Sprintf("This job reserved more than the %s given as --capacity, so it ran on a larger card. gpumem whatif tests a smaller one.", units.Bytes(room)))
	}
}
