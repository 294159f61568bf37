package view

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gpumem/internal/analyze"
	"gpumem/internal/printable"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
)

// Map is the layout at one moment, thinned to what can be drawn.
type Map struct {
	Title string         `json:"title"`
	Usage timeline.Usage `json:"usage"`
	// Request is the failed request, and DeviceFree what the driver had then; both are 0 at any other moment.
	Request    int64 `json:"request"`
	DeviceFree int64 `json:"device_free"`
	// Segments have the most free memory first.
	Segments []MapSegment `json:"segments"`
	// Omitted counts the fullest segments, which are left out, and OmittedBytes their size.
	Omitted      int        `json:"omitted"`
	OmittedBytes int64      `json:"omitted_bytes"`
	Stacks       []MapStack `json:"stacks"`
}

// MapSegment is one segment. Its cells add up to its size.
type MapSegment struct {
	Size        int64  `json:"size"`
	Free        int64  `json:"free"`
	LargestFree int64  `json:"largest_free"`
	Stream      string `json:"stream"`
	Private     bool   `json:"private"`
	Cells       []Cell `json:"cells"`
}

// CellState is what a stretch of a segment holds.
type CellState string

// The states. Pinning is live memory that keeps over half its own size from being released.
const (
	Live    CellState = "live"
	Pinning CellState = "pinning"
	Leaked  CellState = "leaked"
	Pending CellState = "pending"
	Free    CellState = "free"
)

// Cell is a block, or several too small to draw apart; then its state and stack are those of the largest.
type Cell struct {
	Size   int64     `json:"size"`
	State  CellState `json:"state"`
	Blocks int       `json:"blocks"`
	// Stack indexes Map.Stacks, or is -1.
	Stack int `json:"stack"`
}

// MapStack is where blocks came from, safe to print.
type MapStack struct {
	Site  string   `json:"site"`
	Calls []string `json:"calls"`
}

// The bounds that keep a map of any snapshot to a few hundred kilobytes.
const (
	mostSegments = 600
	mostCells    = 3000
	mostStacks   = 200
	mostCalls    = 10
)

func mapAt(a *analyze.Analysis, name string) (Map, error) {
	t := a.Timeline
	event, err := strconv.Atoi(name)
	switch {
	case name == "end":
		return draw(a, "at the end", t.End()), nil
	case name == "oom" && a.Report.OOM != nil:
		m := draw(a, "at the failure", a.Layout)
		m.Request, m.DeviceFree = a.Evidence.Failure.Requested, a.Evidence.Failure.DeviceFree
		return m, nil
	case name == "oom":
		return Map{}, errors.New("this recording has no fatal out-of-memory error; try --at peak")
	case !t.Usable:
		return Map{}, errors.New("this snapshot has no trace; only --at end can be drawn")
	case name == "peak":
		return draw(a, fmt.Sprintf("at the peak (event %d)", t.Peak), t.At(t.Peak)), nil
	case err != nil || event < 0 || event >= t.Len():
		return Map{}, fmt.Errorf("this trace has events 0 to %d", t.Len()-1)
	}
	return draw(a, fmt.Sprintf("after event %d", event), t.At(event)), nil
}

// origin tells blocks apart by where they came from. The stack alone does not: a backward block has none.
type origin struct {
	stack stack.ID
	site  timeline.SiteID
}

func callsOf(t *timeline.Timeline, o origin) []stack.Frame {
	site, calls := t.Sites[o.site], t.Recording.Stacks.Calls(o.stack)
	if site.Inferred {
		return []stack.Frame{site.Frame}
	}
	// PyTorch's own frames inside the call say nothing to the reader.
	if i := slices.IndexFunc(calls, func(f stack.Frame) bool { return f == site.Frame || f == site.Library }); i > 0 {
		return calls[i:]
	}
	return calls
}

type painter struct {
	*analyze.Analysis
	Map
	stackIndex map[origin]int
	finest     int64
}

func draw(a *analyze.Analysis, title string, layout timeline.Layout) Map {
	p := painter{
		Analysis:   a,
		Map:        Map{Title: title, Usage: layout.Usage(), Segments: []MapSegment{}, Stacks: []MapStack{}},
		stackIndex: map[origin]int{},
	}
	p.finest = p.Usage.Reserved / mostCells
	type measured struct {
		*timeline.Segment
		usage timeline.Usage
	}
	segments := make([]measured, len(layout))
	for i := range layout {
		segments[i].Segment = &layout[i]
		segments[i].usage.Add(&layout[i])
	}
	slices.SortStableFunc(segments, func(a, b measured) int {
		return cmp.Or(cmp.Compare(b.usage.CachedUnused, a.usage.CachedUnused), cmp.Compare(b.Size, a.Size))
	})
	for i, s := range segments {
		if i < mostSegments {
			p.paint(s.Segment, s.usage)
		} else {
			p.Omitted, p.OmittedBytes = p.Omitted+1, p.OmittedBytes+s.Size
		}
	}
	return p.Map
}

func (p *painter) paint(s *timeline.Segment, usage timeline.Usage) {
	drawn := MapSegment{
		Size:    s.Size,
		Free:    usage.CachedUnused - usage.PendingFree,
		Stream:  fmt.Sprintf("%#x", s.Stream),
		Private: s.Pool.Private(),
	}
	var largest int64 // of the blocks in the last cell
	add := func(size int64, state CellState, from *timeline.Piece) {
		n := len(drawn.Cells)
		if n == 0 || drawn.Cells[n-1].Size >= p.finest || size >= p.finest {
			drawn.Cells, largest, n = append(drawn.Cells, Cell{}), 0, n+1
		}
		cell := &drawn.Cells[n-1]
		cell.Size, cell.Blocks = cell.Size+size, cell.Blocks+1
		if size > largest {
			largest, cell.State, cell.Stack = size, state, p.stackOf(from)
		}
	}
	var offset int64
	for i, piece := range s.Pieces {
		if piece.Offset > offset {
			add(piece.Offset-offset, Free, nil)
		}
		state := Live
		switch {
		case piece.Pending:
			state = Pending
		case p.Leaks.Leaked(piece):
			state = Leaked
		case usage.Stranded > usage.Allocated/2:
			state = Pinning
		}
		if piece.Size > 0 {
			add(piece.Size, state, &s.Pieces[i])
		}
		offset = piece.Offset + piece.Size
	}
	if s.Size > offset {
		add(s.Size-offset, Free, nil)
	}
	for _, size := range s.Holes() {
		drawn.LargestFree = max(drawn.LargestFree, size)
	}
	p.Segments = append(p.Segments, drawn)
}

func (p *painter) stackOf(piece *timeline.Piece) int {
	if piece == nil {
		return -1
	}
	from := origin{piece.Stack, piece.Site}
	index, seen := p.stackIndex[from]
	if !seen {
		if len(p.Stacks) == mostStacks {
			return -1
		}
		drawn := MapStack{Site: p.Timeline.Sites[piece.Site].String(), Calls: []string{}}
		calls := callsOf(p.Timeline, from)
		for _, call := range calls[:min(len(calls), mostCalls)] {
			drawn.Calls = append(drawn.Calls, printable.Clip(call.String(), 80))
		}
		index, p.stackIndex[from] = len(p.Stacks), len(p.Stacks)
		p.Stacks = append(p.Stacks, drawn)
	}
	return index
}
