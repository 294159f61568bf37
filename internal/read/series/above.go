package series

import (
	"bytes"
	"slices"

	"gpumem/internal/read/logtext"
)

// linesAbove holds the last few lines that gave no reading. Many a job prints its step there, and its memory below.
type linesAbove struct {
	// lines has the newest first.
	lines   [4][]byte
	scratch proseLine
}

func (a *linesAbove) add(line []byte) {
	oldest := a.lines[len(a.lines)-1]
	copy(a.lines[1:], a.lines[:])
	a.lines[0] = append(oldest[:0], line...)
}

// place gives a sample the counters of the nearest line that has any.
func (a *linesAbove) place(s *sample) {
	for _, text := range a.lines {
		line := parseProse(logtext.WithoutColours(string(text)), &a.scratch)
		if line.step != unknown || line.epoch != unknown {
			s.step, s.epoch, s.evaluating = line.step, line.epoch, s.evaluating || line.evaluating
			return
		}
	}
}

// restartSigns lack their first letter, which may be a capital. They only mark where a new run may begin.
var restartSigns = [][]byte{[]byte("esum"), []byte("estart"), []byte("raceback (most")}

func mayTellOfRestart(line []byte) bool {
	return slices.ContainsFunc(restartSigns, func(sign []byte) bool { return bytes.Contains(line, sign) })
}
