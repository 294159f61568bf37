package trend

import (
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
)

// afterStart is what was allocated once the job had its weights and its optimizer's state. Its first lines may come
// before that, and are told by lying well under the line through the levels that follow.
func afterStart(curve, levels []readings.Point) int64 {
	second := levels[1]
	expected := float64(second.Bytes) - max(slope(levels[1:3]), 0)*(second.At-curve[0].At)
	least := int64(expected) - evidence.MaterialBytes
	if curve[0].Bytes >= least {
		return curve[0].Bytes
	}
	first := second.Bytes
	for _, p := range curve[:slices.Index(curve, second)] {
		if p.Bytes >= least {
			first = min(first, p.Bytes)
		}
	}
	return first
}

// lastFloor is the last reading, or the one that live tensors had just fallen to, if they do so within each step.
func lastFloor(curve []readings.Point) int64 {
	const mostLinesOfAStep = 4
	var floors []int64
	for i := len(curve) - 1; i > max(len(curve)-1-2*mostLinesOfAStep, 0); i-- {
		if curve[i-1].Bytes-curve[i].Bytes > evidence.MaterialBytes {
			floors = append(floors, curve[i].Bytes)
		}
	}
	if len(floors) > 1 { // a single one is a stray
		return floors[0]
	}
	return curve[len(curve)-1].Bytes
}
