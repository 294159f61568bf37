package view

import (
	"math"
	"slices"

	"gpumem/internal/analyze"
	"gpumem/internal/leak"
	"gpumem/internal/timeline"
)

// Series is memory over the trace, thinned so that no peak and no floor is lost.
type Series struct {
	Events     int `json:"events"`
	WholeSteps int `json:"-"`
	// Point i covers an equal share of the events: Low and High bound allocated there, and Reserved is its most.
	Low      []int64 `json:"low"`
	High     []int64 `json:"high"`
	Reserved []int64 `json:"reserved"`
	// Steps, Retries and Caught are events, each list thinned to about the number of points.
	Steps   []int      `json:"steps"`
	Retries []int      `json:"retries"`
	Caught  []int      `json:"caught"`
	Leaks   []LeakLine `json:"leaks"`
	// Failure is nil unless a request ended the job.
	Failure *FailedRequest `json:"failure"`
}

// FailedRequest places the fatal request in a series.
type FailedRequest struct {
	Event     int   `json:"event"`
	Allocated int64 `json:"allocated"`
	Requested int64 `json:"requested"`
}

// LeakLine is what a leaking site held at the floor of each step.
type LeakLine struct {
	Site   string  `json:"site"`
	Events []int   `json:"events"`
	Bytes  []int64 `json:"bytes"`
}

const mostLeakLines = 5

func seriesOf(a *analyze.Analysis, points int) *Series {
	t := a.Timeline
	points = min(points, t.Len())
	s := &Series{
		Events:     t.Len(),
		WholeSteps: t.Steps.Count(),
		Low:        slices.Repeat([]int64{math.MaxInt64}, points),
		High:       make([]int64, points),
		Reserved:   make([]int64, points),
		Steps:      thin(t.Steps.Bounds, points),
		Retries:    thin(retriesIn(t), points),
		Caught:     thin(t.Caught, points),
		Leaks:      []LeakLine{},
	}
	point := 0
	t.Walk(func(moment int, allocated, reserved int64) {
		if moment*points >= (point+1)*s.Events {
			point++
		}
		s.Low[point] = min(s.Low[point], allocated)
		s.High[point] = max(s.High[point], allocated)
		s.Reserved[point] = max(s.Reserved[point], reserved)
	})
	for _, line := range a.Leaks.Lines[:min(len(a.Leaks.Lines), mostLeakLines)] {
		s.Leaks = append(s.Leaks, leakLine(line, points))
	}
	if f := a.Evidence.Failure; f != nil {
		s.Failure = &FailedRequest{t.Fatal, f.Allocated, f.Requested}
	}
	return s
}

func retriesIn(t *timeline.Timeline) (events []int) {
	for _, release := range t.Releases {
		if release.Cause == timeline.Retry && !release.Failed {
			events = append(events, release.First)
		}
	}
	return events
}

func leakLine(l leak.Line, points int) LeakLine {
	line := LeakLine{Site: l.Site.String()}
	changes, stride := l.Changes, len(l.Moments)/points+1
	var level int64
	for step, moment := range l.Moments {
		if len(changes) > 0 && changes[0].Step == step {
			level += changes[0].Bytes
			changes = changes[1:]
		}
		if step%stride == 0 || step == len(l.Moments)-1 {
			line.Events = append(line.Events, int(moment))
			line.Bytes = append(line.Bytes, level)
		}
	}
	return line
}

func thin[T int | int32](events []T, most int) []int {
	kept := []int{}
	for i := 0; i < len(events); i += len(events)/most + 1 {
		kept = append(kept, int(events[i]))
	}
	return kept
}
