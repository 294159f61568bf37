package trend

import (
	"math"

	"gpumem/internal/evidence/readings"
)

const (
	// givenBackShare is how little of its rise a curve keeps at its end, if the rest counts as given back.
	givenBackShare = 0.1
	// A jump is at least leastJumpShare of the whole gain, and a staircase has readingsOfAStair for each.
	leastJumpShare   = 0.04
	readingsOfAStair = 4
	// jumpsLeeway is how far the sum of a staircase's jumps may be from its gain, as a share of that.
	jumpsLeeway = 0.2
)

// excuseFor looks in a series for another reason than a leak why its live tensors rise.
func excuseFor(series *readings.Series, allocated readings.Trend) readings.Excuse {
	switch {
	case !allocated.Rising:
		return readings.NoExcuse
	case float64(allocated.Gained()) < givenBackShare*allocated.Rate*series.Span() &&
		allocated.Highest-allocated.Last > allocated.Gained():
		return readings.GivenBack
	case inputsGrow(series):
		return readings.LargerInputs
	case series.CountsTokens:
		return readings.Generation
	}
	return readings.NoExcuse
}

// inputsGrow applies the rule for a rise to the inputs' size, so that one which only varies is no excuse.
func inputsGrow(series *readings.Series) bool {
	if series.Readings[len(series.Readings)-1].InputSize == 0 {
		return false
	}
	var sizes []readings.Point
	for _, reading := range series.Readings {
		if reading.InputSize > 0 {
			sizes = append(sizes, readings.Point{At: reading.At, Bytes: reading.InputSize})
		}
	}
	levels, noise := levelsOf(sizes, readings.PeakAllocated), jitter(sizes)
	return len(levels) >= readings.LeastForTrend && rises(levels, noise, noise) && beyondChance(sizes)
}

// jumpsIn counts a staircase's jumps, and is 0 for any other curve. A jump of the last printed digit is rounding.
func jumpsIn(curve []readings.Point, gained, precision int64) (jumps int) {
	least, sum := max(leastJumpShare*float64(gained), 2*float64(precision)), 0.0
	for i := 1; i < len(curve); i++ {
		if rise := float64(curve[i].Bytes - curve[i-1].Bytes); rise > least {
			jumps, sum = jumps+1, sum+rise
		}
	}
	if jumps < leastRises || jumps*readingsOfAStair > len(curve) ||
		math.Abs(sum-float64(gained)) > jumpsLeeway*float64(gained) {
		return 0
	}
	return jumps
}
