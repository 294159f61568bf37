package series

import (
	"cmp"
	"slices"

	"gpumem/internal/read/logtext"
)

// linesAbove is what the last few lines that gave no reading say. Many a job prints its step there, and its memory
// below. They are parsed only when a reading follows, and only once.
type linesAbove struct {
	// lines has the newest first. The first few are unparsed.
	lines    [4]lineAbove
	unparsed int
	scratch  proseLine
}

type lineAbove struct {
	text                      []byte
	step, epoch               float64
	evaluating, countsBatches bool
}

func (a *linesAbove) add(line []byte) {
	oldest := a.lines[len(a.lines)-1]
	copy(a.lines[1:], a.lines[:])
	a.lines[0] = lineAbove{text: append(oldest.text[:0], line...)}
	a.unparsed = min(a.unparsed+1, len(a.lines))
}

// parse returns the input size on the nearest line that is new since the last call, or 0.
func (a *linesAbove) parse() (inputSize float64) {
	for i := range a.unparsed {
		text := a.lines[i].text
		line := parseProse(logtext.WithoutColours(string(text)), &a.scratch)
		a.lines[i] = lineAbove{text, line.step, line.epoch, line.evaluating, line.countsBatches}
		inputSize = cmp.Or(inputSize, line.inputSize)
	}
	a.unparsed = 0
	return inputSize
}

// place gives a sample the counters of the nearest line that has any. A step goes before a nearer "batch 32".
func (a *linesAbove) place(s *sample) {
	counts := func(l lineAbove) bool { return len(l.text) > 0 && (l.step != unknown || l.epoch != unknown) }
	countsSteps := func(l lineAbove) bool { return counts(l) && l.step != unknown && !l.countsBatches }
	nearest := slices.IndexFunc(a.lines[:], counts)
	if nearest < 0 {
		return
	}
	if a.lines[nearest].countsBatches {
		nearest = max(nearest, slices.IndexFunc(a.lines[:], countsSteps))
	}
	line := a.lines[nearest]
	s.step, s.epoch, s.evaluating = line.step, line.epoch, s.evaluating || line.evaluating
}
