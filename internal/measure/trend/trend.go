// Package trend measures a series of memory readings: which figures keep rising, how fast, and when the card is full.
//
// Unlike a trace's floors, readings are rounded, unevenly spaced and taken at any point of a step. So the rule for a
// leak is applied to the lows of a few long stretches, and allows for rounding and jitter.
package trend

import (
	"cmp"
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

const (
	// stretches is how many parts a curve is cut into. With fewer, a warm-up of a few jumps would pass for a rise.
	stretches = 10
	// strayShare is the part of a stretch's readings that may lie beyond its level, which steadies that in noise.
	strayShare = 0.1
	// leastRises spares what comes once: weights, gradients and optimizer state.
	leastRises = 4
	// mostRelapse is how much of its late gain a rising curve may give back at once.
	mostRelapse = 0.25
	// leastLateGain is what a curve must gain over its last half, and leastLateShare the same as a share of its level
	// for a figure that also moves with the batch or the cache.
	leastLateGain  = 4 * units.MiB
	leastLateShare = 0.02
	// leastEndPace is the pace over a curve's last part, as a share of the pace since it began to rise. Under it, the
	// curve is levelling off, as a running peak or a cache does.
	leastEndPace = 0.3
)

// measure gives the trends of all of a series' readings.
func measure(series *readings.Series) *readings.Trends {
	trends := &readings.Trends{Series: series, Length: series.Span()}
	for figure := range readings.Figures {
		curve := series.Curve(figure)
		if figure == readings.Used {
			curve, trends.Ended = whileWorking(curve)
		}
		trends.Of[figure] = trendOf(curve, figure, series.Precision[figure])
	}
	trends.Excuse = excuseFor(series, trends.Of[readings.Allocated])
	return trends
}

func byBytes(a, b readings.Point) int { return cmp.Compare(a.Bytes, b.Bytes) }

func trendOf(curve []readings.Point, figure readings.Figure, precision int64) readings.Trend {
	if len(curve) == 0 {
		return readings.Trend{}
	}
	trend := readings.Trend{
		Readings: len(curve), First: curve[0].Bytes, Last: curve[len(curve)-1].Bytes,
		Highest: slices.MaxFunc(curve, byBytes).Bytes,
	}
	levels := levelsOf(curve, figure)
	if len(levels) < readings.LeastForTrend {
		return trend
	}
	noise := jitter(curve)
	least := max(leastLateGain, precision, noise)
	switch share := int64(leastLateShare * float64(trend.Last)); figure {
	case readings.Allocated:
		trend.First, trend.Last = afterStart(curve, levels), lastFloor(curve)
	case readings.Used:
		// It is never taken for a sign of health, and a little of a large card may be all that is left.
		least = max(least, min(share, evidence.MaterialBytes))
	default:
		least = max(least, share)
	}
	if rises(levels, least, noise) && beyondChance(curve) {
		trend.Rising, trend.Rate = true, slope(lateHalf(levels))
		trend.Jumps = jumpsIn(curve, trend.Gained(), precision)
	}
	return trend
}

// levelsOf gives one point for each stretch of the axis that has readings.
func levelsOf(curve []readings.Point, figure readings.Figure) (levels []readings.Point) {
	if len(curve) <= stretches {
		return curve
	}
	from, span := curve[0].At, curve[len(curve)-1].At-curve[0].At
	for stretch := 1; stretch <= stretches; stretch++ {
		end := from + span*float64(stretch)/stretches
		within := slices.IndexFunc(curve, func(p readings.Point) bool { return p.At > end })
		if within < 0 || stretch == stretches {
			within = len(curve)
		}
		if within > 0 {
			levels = append(levels, levelOf(curve[:within], figure))
		}
		curve = curve[within:]
	}
	return levels
}

// levelOf is a low reading for what is allocated or in use, since a reading within a step also holds activations. For
// the rest it is a high one, since a flush of the cache or a reset of the peak says nothing of demand.
func levelOf(stretch []readings.Point, figure readings.Figure) readings.Point {
	bySize := slices.Clone(stretch)
	slices.SortStableFunc(bySize, byBytes)
	strays := int(strayShare * float64(len(bySize)))
	if figure == readings.Allocated || figure == readings.Used {
		return bySize[strays]
	}
	return bySize[len(bySize)-1-strays]
}

// jitter is how far noise alone can move a stretch's level. It goes by the mean fall from one reading to the next, so a
// curve that never falls has none.
func jitter(curve []readings.Point) int64 {
	var fallen int64
	for i := 1; i < len(curve); i++ {
		fallen += max(curve[i-1].Bytes-curve[i].Bytes, 0) / int64(len(curve))
	}
	const spread = 3 // in mean falls
	return spread * fallen
}

func lateHalf(levels []readings.Point) []readings.Point { return levels[(len(levels)-1)/2:] }

// rises is the leak rule: the levels rise often, gain more than least over their last half without a relapse, end
// above all before, and have not levelled off.
func rises(levels []readings.Point, least, noise int64) bool {
	late, last := lateHalf(levels), levels[len(levels)-1]
	lateGain := last.Bytes - late[0].Bytes
	if lateGain <= least || last.Bytes < slices.MaxFunc(levels, byBytes).Bytes {
		return false
	}
	for i := 1; i < len(late); i++ {
		if float64(late[i-1].Bytes-late[i].Bytes) > mostRelapse*float64(lateGain) {
			return false
		}
	}
	// Rises that are slight beside the late gain or the noise do not count, or one jump amid noise would pass.
	risesAt := risesOver(levels, max(lateGain/(2*stretches), noise/2))
	if len(risesAt) < leastRises {
		return false
	}
	// The first rise may hold the job's start, so the pace is taken from its end.
	sinceFirstRise, lastPart := levels[risesAt[0]:], levels[len(levels)-max(len(levels)/3, 1)-1:]
	return slope(lastPart) >= leastEndPace*slope(sinceFirstRise)
}

// risesOver lists the levels that lie more than a height above the last such one, from the lowest level on.
func risesOver(levels []readings.Point, height int64) (risesAt []int) {
	lowest := slices.MinFunc(levels, byBytes)
	reached := lowest.Bytes
	for i := slices.Index(levels, lowest); i < len(levels); i++ {
		if levels[i].Bytes-reached > height {
			risesAt, reached = append(risesAt, i), levels[i].Bytes
		}
	}
	return risesAt
}

// slope fits a line by least squares.
func slope(points []readings.Point) float64 {
	var meanAt, meanBytes, covariance, variance float64
	for _, p := range points {
		meanAt += p.At / float64(len(points))
		meanBytes += float64(p.Bytes) / float64(len(points))
	}
	for _, p := range points {
		covariance += (p.At - meanAt) * (float64(p.Bytes) - meanBytes)
		variance += (p.At - meanAt) * (p.At - meanAt)
	}
	if variance == 0 {
		return 0
	}
	return covariance / variance
}

// untilFull follows the leading figure to the end of the card. The allocator gives up its cache before it fails, so
// where tensors grow, it is their peak that meets the end.
func untilFull(t *readings.Trends, card units.Card) float64 {
	figure, rising := t.Leading()
	if !rising || t.Ended || card.Capacity == 0 || t.Of[figure].Rate <= 0 {
		return readings.Unknown
	}
	left := card.Capacity - t.Others - t.Of[figure].Last
	if figure != readings.Used {
		left = card.Room() - t.Others - max(t.Of[figure].Last, t.MostAllocated())
	}
	return float64(max(left, 0)) / t.Of[figure].Rate
}
