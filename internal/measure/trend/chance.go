package trend

import (
	"math"
	"slices"

	"gpumem/internal/evidence/readings"
)

const (
	// leastScore is in standard errors. Noise alone reaches it in about one long curve in 30,000.
	leastScore = 4
	// leastForLateHalf is how many readings a curve needs before its last half can show a rise by itself.
	leastForLateHalf = 40
)

// beyondChance reports whether later readings are higher than earlier ones more often than noise would make them.
// Ten levels can line up as a rise by chance, far more easily than all the readings can.
func beyondChance(curve []readings.Point) bool {
	if slices.IsSortedFunc(curve, byBytes) || rankScore(curve) >= leastScore {
		return true
	}
	// An earlier phase of the job may have held more than the start of the leak.
	return len(curve) >= leastForLateHalf && rankScore(lateHalf(curve)) >= leastScore
}

// rankScore is the t statistic of Spearman's correlation between the readings' order and their sizes. Since it goes by
// rank, the jump at a job's start counts no more than any other rise.
func rankScore(curve []readings.Point) float64 {
	sizes := make([]int64, len(curve))
	for i, p := range curve {
		sizes[i] = p.Bytes
	}
	slices.Sort(sizes)
	middle := float64(len(curve)-1) / 2
	var covariance, orderVariance, rankVariance float64
	for i, p := range curve {
		// Equal sizes share the mean of their ranks.
		lower, _ := slices.BinarySearch(sizes, p.Bytes)
		notHigher, _ := slices.BinarySearch(sizes, p.Bytes+1)
		order, rank := float64(i)-middle, float64(lower+notHigher-1)/2-middle
		covariance += order * rank
		orderVariance += order * order
		rankVariance += rank * rank
	}
	if rankVariance == 0 {
		return 0
	}
	correlation := covariance / math.Sqrt(orderVariance*rankVariance)
	return correlation * math.Sqrt(float64(len(curve)-2)/max(1-correlation*correlation, 0))
}
