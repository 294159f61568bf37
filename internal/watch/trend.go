package watch

import (
	"slices"
	"time"
)

const (
	// window is how far back a trend looks, in at most about mostPoints points.
	window     = 10 * time.Minute
	mostPoints = 240
	// warmUp is how long a process may take memory before that counts as growth.
	warmUp = 30 * time.Second
)

type point struct {
	time time.Time
	size int64
}

// history is a process's recent memory. Its last point is always the latest reading.
type history struct {
	points    []point
	firstSeen time.Time
	// spacing is the least time between the other points. It widens as they fill up.
	spacing time.Duration
}

func (h *history) add(now time.Time, size int64) {
	n := len(h.points)
	if n == 0 {
		h.firstSeen = now
	}
	if n >= 2 && h.points[n-1].time.Sub(h.points[n-2].time) < h.spacing {
		h.points = h.points[:n-1]
	}
	h.points = append(h.points, point{now, size})
	// A long interval keeps enough points for a trend, however old they are.
	const leastPoints = 16
	for len(h.points) > leastPoints && now.Sub(h.points[0].time) > window {
		h.points = slices.Delete(h.points, 0, 1)
	}
	if len(h.points) > mostPoints {
		for i := range mostPoints/2 + 1 {
			h.points[i] = h.points[2*i]
		}
		h.points = h.points[:mostPoints/2+1]
		h.spacing = now.Sub(h.points[0].time) / (mostPoints / 2)
	}
}

func (h *history) sizes() []int64 {
	sizes := make([]int64, len(h.points))
	for i, p := range h.points {
		sizes[i] = p.size
	}
	return sizes
}

// trend compares the highest size in each fifth of the history, so that a saw-tooth or one jump is not growth.
// born is zero when the process's start is unknown. The rate is in bytes a second.
func (h *history) trend(born time.Time) (Trend, float64) {
	const parts = 5
	n := len(h.points)
	if n < parts {
		return TooEarly, 0
	}
	sizes, now := h.sizes(), h.points[n-1].time
	var highs [parts]int64
	for i := range highs {
		highs[i] = slices.Max(sizes[i*n/parts : (i+1)*n/parts])
	}
	rises := 0
	for i := 1; i < parts; i++ {
		if highs[i] > slices.Max(highs[:i]) {
			rises++
		}
	}
	if born.IsZero() {
		born = h.firstSeen
	}
	risingNow := highs[parts-1] > slices.Max(highs[:parts-1])
	switch middle := 3*n/parts - 1; {
	case now.Sub(born) < warmUp && rises > 0:
		return WarmingUp, 0
	case rises >= parts-2 && highs[parts-1] > slices.Max(highs[:3]), risingNow && highs[3] > slices.Max(highs[:3]):
		return Growing, float64(highs[parts-1]-slices.Max(highs[:3])) / max(now.Sub(h.points[middle].time).Seconds(),
			1e-3)
	case risingNow:
		return WarmingUp, 0
	}
	return Steady, 0
}
