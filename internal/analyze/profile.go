package analyze

import (
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
)

// StackBytes is the memory of one call stack, by several measures.
type StackBytes struct {
	// Calls are innermost first, and empty when no stack was recorded.
	Calls                                []stack.Frame
	Failure, Peak, End, Leaked, Stranded int64
}

func (e *exam) profile() []StackBytes {
	t := e.timeline
	var rows []StackBytes
	index := map[origin]int{}
	row := func(piece timeline.Piece) *StackBytes {
		from := origin{piece.Stack, piece.Site}
		i, seen := index[from]
		if !seen {
			i, index[from] = len(rows), len(rows)
			rows = append(rows, StackBytes{Calls: e.callsOf(from)})
		}
		return &rows[i]
	}
	for p := range t.End().Live() {
		row(p).End += p.Size
	}
	if e.report.OOM != nil {
		for p := range e.layout.Live() {
			row(p).Failure += p.Size
		}
	}
	if t.Usable {
		for p := range t.At(t.Peak).Live() {
			row(p).Peak += p.Size
		}
	}
	if len(e.leaks) > 0 {
		for p := range t.At(int(e.lastRequest())).Live() {
			if e.leaked(p) {
				row(p).Leaked += p.Size
			}
		}
	}
	eachPin(e.layout, func(p timeline.Piece, stranded int64) { row(p).Stranded += stranded })
	return rows
}
