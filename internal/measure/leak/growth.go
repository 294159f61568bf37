package leak

import (
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/units"
)

// rise is a step at which a floor went up, and the level that it reached.
type rise struct {
	step  int
	level int64
}

// Grows applies the leak rule to a series given by its changes, in order of step. The series must rise LeastRises
// times, never fall over its last half, still be rising at the end, and end above every earlier value.
// That spares warm-up, optimizer state, bounded buffers and saw-teeth.
func Grows(changes []evidence.FloorDelta, steps int) (evidence.Growth, bool) {
	var rises []rise
	var level, first, highest int64
	half := (steps - 1) / 2
	// The rate is taken from one rise to another, so that it does not depend on where in a gap the series ends.
	var lateFrom rise
	for _, change := range changes {
		if change.Bytes == 0 {
			continue
		}
		highest = max(highest, level)
		level += change.Bytes
		switch {
		case change.Step == 0:
			first = level
		case change.Bytes > 0:
			rises = append(rises, rise{change.Step, level})
		case change.Step > half:
			return evidence.Growth{}, false
		}
		if change.Step <= half || len(rises) == 1 {
			lateFrom = rise{change.Step, level}
		}
	}
	if len(rises) < evidence.LeastRises || level <= highest || level == lateFrom.level || !stillRising(rises, steps) {
		return evidence.Growth{}, false
	}
	// A pause at the end counts only as far as it is longer than the usual gap.
	lateTo := max(rises[len(rises)-1].step, steps-meanGap(rises))
	perStep := (level - lateFrom.level) / int64(lateTo-lateFrom.step)
	return evidence.Growth{
		Held: level, Gained: level - first, PerStep: max(perStep, 1),
		Steps: steps, QuietSteps: max(rises[0].step-meanGap(rises), 0),
	}, true
}

// stillRising reports whether the pause after the last rise is like those before it.
func stillRising(rises []rise, steps int) bool {
	// mostMeanGaps keeps one long gap, early on, from excusing any pause.
	const mostMeanGaps = 3
	allowed := meanGap(rises)
	if isIrregularButSteady(rises, steps) {
		allowed = min(longestGap(rises), mostMeanGaps*allowed)
	}
	pause := steps - 1 - rises[len(rises)-1].step
	return pause <= allowed
}

// isIrregularButSteady tells rises that come by chance from those of a cache that is filling up, which thin out.
// By chance about half fall in the last half of the steps, once there are enough to count on that.
func isIrregularButSteady(rises []rise, steps int) bool {
	const enoughRises, leastLateShare = 8, 0.4
	late := 0
	for _, r := range rises {
		if r.step >= steps/2 {
			late++
		}
	}
	return len(rises) >= enoughRises && float64(late) >= leastLateShare*float64(len(rises))
}

// meanGap is rounded up.
func meanGap(rises []rise) int {
	steps, gaps := int64(rises[len(rises)-1].step-rises[0].step), int64(len(rises)-1)
	return int(units.RoundUp(steps, gaps) / gaps)
}

func longestGap(rises []rise) (longest int) {
	for i := 1; i < len(rises); i++ {
		longest = max(longest, rises[i].step-rises[i-1].step)
	}
	return longest
}

// SeriesGrows is Grows for a series of floors in which each point stands for stepsPerPoint steps.
func SeriesGrows(floors []int64, stepsPerPoint int) (evidence.Growth, bool) {
	if growth, ok := seriesGrows(floors, stepsPerPoint); ok {
		return growth, true
	}
	// Batches of varying size make a total floor jitter. Its lows over longer stretches must then rise without
	// exception.
	const stretches = 10
	width := len(floors) / stretches
	if width < 2 {
		return evidence.Growth{}, false
	}
	var lows []int64
	for stretch := range slices.Chunk(floors[len(floors)-width*stretches:], width) {
		low := slices.Min(stretch)
		if len(lows) > 0 && low <= lows[len(lows)-1] {
			return evidence.Growth{}, false
		}
		lows = append(lows, low)
	}
	return seriesGrows(lows, max(stepsPerPoint, 1)*width)
}

func seriesGrows(floors []int64, stepsPerPoint int) (evidence.Growth, bool) {
	changes := make([]evidence.FloorDelta, len(floors))
	var previous int64
	for i, floor := range floors {
		changes[i], previous = evidence.FloorDelta{Step: i, Bytes: floor - previous}, floor
	}
	growth, grows := Grows(changes, len(floors))
	if !grows {
		return evidence.Growth{}, false
	}
	stepsPerPoint = max(stepsPerPoint, 1)
	// A whole job's floor also holds its model, which did not leak.
	growth.Held = growth.Gained
	growth.PerStep, growth.Steps = max(growth.PerStep/int64(stepsPerPoint), 1), growth.Steps*stepsPerPoint
	growth.QuietSteps *= stepsPerPoint
	return growth, true
}

// floorBearsOut reports whether the total floor rose by a quarter of a site's growth. If not, the site only took over
// from another. It compares the lowest floors of the first and last quarters of the steps, since tensors of varying
// size make single ones noisy.
func floorBearsOut(totals []int64, growth evidence.Growth) bool {
	quarter := max(len(totals)/4, 1)
	return slices.Min(totals[len(totals)-quarter:])-slices.Min(totals[:quarter]) > growth.Gained/4
}

// LateRate is how much a series of floors rose for each step, from its third quarter's lowest to its last quarter's.
// It is 0 unless the last quarter stays above all of the first half, which a saw-tooth does not.
func LateRate(totals []int64) int64 {
	quarter := len(totals) / 4
	if quarter == 0 || slices.Min(totals[len(totals)-quarter:]) <= slices.Max(totals[:len(totals)/2]) {
		return 0
	}
	late := totals[len(totals)-2*quarter:]
	return (slices.Min(late[quarter:]) - slices.Min(late[:quarter])) / int64(quarter)
}
