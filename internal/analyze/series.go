package analyze

import (
	"fmt"
	"math"

	"gpumem/internal/timeline"
)

// Series is memory over the trace, thinned so that no peak and no floor is lost.
type Series struct {
	Events int `json:"events"`
	// Point i covers an equal share of the events: Low and High bound allocated there, and Reserved is its most.
	Low      []int64 `json:"low"`
	High     []int64 `json:"high"`
	Reserved []int64 `json:"reserved"`
	// Steps, Retries and Caught are events, each list thinned to about the number of points.
	Steps   []int      `json:"steps"`
	Retries []int      `json:"retries"`
	Caught  []int      `json:"caught"`
	Leaks   []LeakLine `json:"leaks"`
}

// LeakLine is what a leaking site held at the floor of each step.
type LeakLine struct {
	Site   string  `json:"site"`
	Events []int   `json:"events"`
	Bytes  []int64 `json:"bytes"`
}

// gatherDetail draws what the options ask for. Among several devices, one need not have every moment.
func (e *exam) gatherDetail(options Options, severalDevices bool) error {
	detail := &e.report.Detail
	if options.Points > 0 && e.timeline.Usable {
		detail.Series = e.series(options.Points)
	}
	if options.Profile {
		detail.Profile = e.profile()
	}
	if options.At != "" {
		if drawn, err := e.mapAt(options.At); err == nil {
			detail.Maps = append(detail.Maps, drawn)
		} else if !severalDevices {
			return fmt.Errorf("--at %s: %w", options.At, err)
		}
	}
	for _, name := range []string{"oom", "peak", "end"} {
		if options.UsualMaps && name != options.At {
			if drawn, err := e.mapAt(name); err == nil {
				detail.Maps = append(detail.Maps, drawn)
			}
		}
	}
	return nil
}

func (e *exam) series(points int) *Series {
	t := e.timeline
	points = min(points, t.Len())
	s := &Series{Events: t.Len(), Low: make([]int64, points), High: make([]int64, points), Reserved: make([]int64, points), Leaks: []LeakLine{}}
	for i := range s.Low {
		s.Low[i] = math.MaxInt64
	}
	point := 0
	t.Walk(func(moment int, allocated, reserved int64) {
		if moment*points >= (point+1)*s.Events {
			point++
		}
		s.Low[point], s.High[point], s.Reserved[point] = min(s.Low[point], allocated), max(s.High[point], allocated), max(s.Reserved[point], reserved)
	})
	var retries []int
	for _, release := range t.Releases {
		if release.Cause == timeline.Retry && !release.Failed {
			retries = append(retries, release.First)
		}
	}
	s.Steps, s.Retries, s.Caught = thin(t.Steps.Bounds, points), thin(retries, points), thin(t.Caught, points)

	const mostLines = 5
	for _, l := range e.leaks[:min(len(e.leaks), mostLines)] {
		line, level, changes := LeakLine{Site: l.Site.String()}, int64(0), l.changes
		for step, moment := range l.moments {
			if len(changes) > 0 && changes[0].Step == step {
				level, changes = level+changes[0].Bytes, changes[1:]
			}
			if step%(len(l.moments)/points+1) == 0 || step == len(l.moments)-1 {
				line.Events, line.Bytes = append(line.Events, int(moment)), append(line.Bytes, level)
			}
		}
		s.Leaks = append(s.Leaks, line)
	}
	return s
}

func thin[T int | int32](events []T, most int) []int {
	kept := []int{}
	for i := 0; i < len(events); i += len(events)/most + 1 {
		kept = append(kept, int(events[i]))
	}
	return kept
}
