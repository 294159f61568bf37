package series

import (
	"cmp"
	"slices"
	"time"

	"gpumem/internal/evidence/readings"
)

// laidOut places the points along the best axis that they have.
func (t *track) laidOut(sampled bool) *readings.Series {
	series := t.series
	series.CountsTokens = t.ofTokens > t.others
	var places []float64
	if places = counted(t.points, func(p point) float64 { return p.step }); places != nil {
		series.Axis = readings.Steps
	} else if places = counted(t.points, func(p point) float64 { return p.epoch }); places != nil {
		series.Axis = readings.Epochs
	} else if places = t.seconds(); places != nil {
		series.Axis, series.Start = readings.Seconds, time.UnixMicro(t.points[0].time).UTC()
	} else {
		series.Axis, places = readings.Count, numbered(t.points, sampled)
	}
	series.Readings = make([]readings.Reading, 0, len(t.points))
	for i, p := range t.points {
		last := len(series.Readings) - 1
		p.bytes[readings.HighestAllocated] = max(p.bytes[readings.HighestAllocated], p.bytes[readings.Allocated])
		switch {
		case places[i] == unknown:
		case last >= 0 && series.Readings[last].At == places[i]:
			merge(&series.Readings[last], p)
		default:
			series.Readings = append(series.Readings, readings.Reading{
				At: places[i], Bytes: p.bytes, InputSize: p.inputSize, Offset: p.offset,
			})
		}
	}
	dropHighestIfAlike(&series)
	return &series
}

// dropHighestIfAlike leaves a series whose steps each give one figure for allocated without a second.
func dropHighestIfAlike(series *readings.Series) {
	differs := func(r readings.Reading) bool {
		return r.Bytes[readings.HighestAllocated] != r.Bytes[readings.Allocated]
	}
	if slices.ContainsFunc(series.Readings, differs) {
		series.Precision[readings.HighestAllocated] = series.Precision[readings.Allocated]
		return
	}
	for i := range series.Readings {
		series.Readings[i].Bytes[readings.HighestAllocated] = unknown
	}
}

// merge joins the lines of one step. What stays allocated through a step is the least that any of them shows.
func merge(reading *readings.Reading, p point) {
	for figure, size := range p.bytes {
		known := &reading.Bytes[figure]
		if readings.Figure(figure) == readings.Allocated && min(*known, size) != unknown {
			*known = min(*known, size)
		} else {
			*known = max(*known, size)
		}
	}
}

// counted places points by a counter, or returns nil if that tells too few of them apart. A point with no count goes
// with the one before it. A counter that starts again, as with each epoch, is taken to go on.
func counted(points []point, counter func(point) float64) []float64 {
	// A step may have this many lines, on average.
	const mostLines = 16
	places := make([]float64, len(points))
	last, gap, earlier, distinct := float64(unknown), 1.0, 0.0, 0
	for i, p := range points {
		switch count := counter(p); {
		case count == unknown || count == last:
		case count < last:
			earlier += last + gap - count
			last, distinct = count, distinct+1
		default:
			if last != unknown {
				gap = count - last
			}
			last, distinct = count, distinct+1
		}
		places[i] = earlier + last
	}
	if distinct == 0 || distinct < readings.LeastForTrend && (distinct == 1 && len(points) > 1 ||
		len(points) > mostLines*distinct) {
		return nil
	}
	return places
}

// seconds places points by their times, or returns nil unless each has one. It puts the points in order.
func (t *track) seconds() []float64 {
	if slices.ContainsFunc(t.points, func(p point) bool { return p.time == 0 }) {
		return nil
	}
	byTime := func(a, b point) int { return cmp.Compare(a.time, b.time) }
	inOrder := slices.SortedStableFunc(slices.Values(t.points), byTime)
	distinct := len(slices.CompactFunc(slices.Clone(inOrder), func(a, b point) bool { return a.time == b.time }))
	if distinct < min(len(inOrder), 2*readings.LeastForTrend) {
		return nil // the clock is too coarse
	}
	t.points = inOrder
	places := make([]float64, len(inOrder))
	for i, p := range inOrder {
		places[i] = float64(p.time-inOrder[0].time) / float64(time.Second/time.Microsecond)
	}
	return places
}

// numbered counts the readings. One that is printed over several lines ends where a figure comes again.
// In a sampled file, those that were passed over are estimated from the bytes that they took.
func numbered(points []point, sampled bool) []float64 {
	places := make([]float64, len(points))
	var seen [readings.Figures]bool
	count := 1.0
	for i, p := range points {
		repeats := false
		for figure, size := range p.bytes {
			repeats = repeats || size != unknown && seen[figure]
		}
		if repeats {
			seen = [readings.Figures]bool{}
			step := 1.0
			if bytesEach := float64(points[i-1].offset-points[0].offset) / count; sampled && count > shortestBurst {
				step = max(float64(int((float64(p.offset-points[i-1].offset))/max(bytesEach, 1))), 1)
			}
			count += step
		}
		for figure, size := range p.bytes {
			seen[figure] = seen[figure] || size != unknown
		}
		places[i] = count
	}
	return places
}
