package analyze

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gpumem/internal/diagnose"
	"gpumem/internal/units"
	"gpumem/internal/whatif"
)

// trials are the replays behind a recommended setting. Reports that agree share one.
type trials struct {
	owner *Report
	// helpful are the runs that did better than the recording, the best first.
	helpful          []whatif.Run
	recordedReserved int64
	room             int64
	// estimate says that the model did not reproduce the recording, or had only part of it.
	estimate bool
}

// turn lets files claim replays in the order that they were given, so that the first of a group always has the replay.
type turn struct {
	ready, done chan struct{}
	once        sync.Once
	groups      map[string]*trials
}

func firstTurn() *turn {
	t := &turn{ready: make(chan struct{}), done: make(chan struct{}), groups: map[string]*trials{}}
	close(t.ready)
	return t
}

func (t *turn) following() *turn {
	return &turn{ready: t.done, done: make(chan struct{}), groups: t.groups}
}

func (t *turn) pass() {
	<-t.ready
	t.once.Do(func() { close(t.done) })
}

// claim gives each exam its group's trials, and returns those that are the first of their group.
func (t *turn) claim(exams []*exam, more bool) (firsts []*exam) {
	<-t.ready
	if !more {
		defer t.pass()
	}
	for _, e := range exams {
		if !e.timeline.Usable {
			continue
		}
		key := e.replayKey()
		if t.groups[key] == nil {
			t.groups[key], firsts = &trials{owner: e.report}, append(firsts, e)
		}
		e.report.advice.trials = t.groups[key]
	}
	return firsts
}

// replayKey is the same for ranks that one replay speaks for: their verdict, line and settings agree, their peaks are
// within about a tenth, and at a failure their requests, live tensors and rooms are within about 1%.
func (e *exam) replayKey() string {
	roughly := func(size int64, parts float64) float64 { return math.Round(math.Log1p(float64(size)) * parts) }
	key := fmt.Sprint(e.report.groupKey(), e.timeline.Settings, e.needsTrials(), roughly(e.timeline.PeakReserved, 10))
	if f := e.evidence.Failure; f != nil {
		key += fmt.Sprint(" ", roughly(f.Requested, 100), roughly(f.Allocated, 100), roughly(f.Room(), 100))
	}
	return key
}

// borrowTable gives a report its group's what-if table.
func (r *Report) borrowTable() {
	if t := r.advice.trials; t != nil && t.owner != r && t.owner.Detail.WhatIf != nil {
		r.Detail.WhatIf = new(*t.owner.Detail.WhatIf)
		r.Detail.WhatIf.Caveats = append([]string{fmt.Sprintf("Replayed on %s, which agrees.", t.owner.Label())}, r.Detail.WhatIf.Caveats...)
	}
}

func (e *exam) needsTrials() bool {
	r := e.report
	strained := r.Finding(diagnose.Retries) != nil || r.Finding(diagnose.CaughtOOM) != nil && e.caughtCause == diagnose.Fragmentation
	return r.Verdict == diagnose.Fragmentation || r.Verdict == diagnose.Healthy && strained
}

// replay tries at most two other settings, and only where the verdict could use one.
func (e *exam) replay(fullTable bool) {
	if !fullTable && !e.needsTrials() {
		return
	}
	t, result, program := e.timeline, e.report.advice.trials, whatif.Compile(e.timeline)
	if fullTable {
		// The recorded settings and the usual candidates need no capacity, so this cannot fail.
		e.report.Detail.WhatIf, _ = program.Ask(whatif.Question{Card: e.given, SkipMinRoom: true})
	}
	if !e.needsTrials() {
		return
	}
	candidates := whatif.Candidates(t)
	candidates = candidates[:min(len(candidates), 2)]
	if t.OlderBlocks > 0 && len(candidates) > 0 && candidates[0].Expandable {
		// Placing older blocks afresh flatters every setting but this one.
		candidates = candidates[:1]
	}
	room := program.RoomOn(units.Card{})
	runs, _ := program.Try(candidates, room, false)
	result.recordedReserved, result.room = t.PeakReserved, room.Bytes
	result.estimate = program.Check.Misplaced > 0 || t.OlderBlocks > 0
	worthwhile := 0.9
	if e.report.Finding(diagnose.Retries) != nil {
		// The recorded peak was the card's limit, so staying clear of it at all ends the retries.
		worthwhile = 1 - units.CloseCall
	}
	result.helpful = slices.DeleteFunc(runs, func(run whatif.Run) bool {
		return !run.Fits || t.Fatal < 0 && units.Share(run.PeakReserved, t.PeakReserved) > worthwhile
	})
	if t.Fatal < 0 {
		slices.SortStableFunc(result.helpful, func(a, b whatif.Run) int { return int(a.PeakReserved - b.PeakReserved) })
	}
}

// evidence says what a replay showed.
func (t *trials) evidence(run whatif.Run, reader *Report) string {
	text := fmt.Sprintf("peak reserved falls from %s to %s", units.Bytes(t.recordedReserved), units.Bytes(run.PeakReserved))
	if t.room > 0 {
		text = fmt.Sprintf("gets past this request with %s to spare", units.Bytes(run.Spare))
		if units.Share(run.Spare, t.room) < units.CloseCall {
			text += ", which is too close to call"
		}
	}
	if t.estimate {
		text += " (an estimate)"
	}
	if t.owner != reader {
		return fmt.Sprintf("Replayed on %s, which agrees: %s.", t.owner.Label(), text)
	}
	return "Replayed: " + text + "."
}
