package drawing

import (
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/measure"
	"gpumem/internal/measure/leak"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/printable"
)

// LeakLine is what was held at the floor of each step, from the step at which that began to grow.
type LeakLine struct {
	Site string `json:"site"`
	// Stack is that of a block that it leaked, or NoStack.
	Stack int `json:"stack"`
	// BeganEarlier says that it may have been growing before the trace starts.
	BeganEarlier bool `json:"began_earlier"`
	Keeper
	// Unit is what Steps count.
	Unit  string  `json:"unit"`
	Steps []int   `json:"steps"`
	Bytes []int64 `json:"bytes"`
	// Events place the floors in the trace, and Needed is the part of Bytes that is no leak. A line of the whole job's
	// has neither.
	Events []int `json:"events"`
	Needed int64 `json:"needed"`
}

// Keeper is what is known of what keeps a leak: its Holder's name, that it is Garbage, or that it is Nameable by
// recording the job with gpumem run.
type Keeper struct {
	Holder   string `json:"holder"`
	Garbage  bool   `json:"garbage"`
	Nameable bool   `json:"nameable"`
}

const mostLeakLines, mostLeakPoints = 5, 1000

func leakLines(m *measure.Measured, stacks *Stacks) []LeakLine {
	lines, t, leaks := []LeakLine{}, m.Timeline, m.Evidence.History.Leaks
	for i, line := range m.Leaks.Lines[:min(len(m.Leaks.Lines), mostLeakLines)] {
		lines = append(lines, siteLine(m, line))
		lines[i].Keeper, lines[i].Stack = keeperOf(m, line.Growth), leakedStack(t, line, stacks)
	}
	// The trace keeps only the latest events, and the job's own floor may show the start.
	floor := t.Device.Floor
	if len(leaks) > 0 && len(floor.Points) > 1 && floor.StepsPerPoint > 0 && (len(lines) == 0 || t.OlderBlocks > 0) {
		line := LeakLine{Site: "All live memory, over the whole job", Stack: NoStack, Unit: "step", Events: []int{}}
		line.follow(floor.Points, func(point int) { line.Steps = append(line.Steps, (point+1)*floor.StepsPerPoint) })
		if len(lines) == 0 {
			line.Keeper = keeperOf(m, leaks[0])
		}
		lines = slices.Insert(lines, 0, line)
	}
	return lines
}

// leakedStack is that of the last block that a line made before the last floor and never gave back.
func leakedStack(t *timeline.Timeline, line leak.Line, stacks *Stacks) int {
	lastFloor := line.Moments[len(line.Moments)-1]
	for i := len(t.Blocks) - 1; i >= 0; i-- {
		block := &t.Blocks[i]
		if block.Site == line.ID && block.Born <= lastFloor && int(block.Released) > t.LastRequest() {
			return stacks.index(origin{block.Stack, line.ID})
		}
	}
	return NoStack
}

func siteLine(m *measure.Measured, l leak.Line) LeakLine {
	levels := make([]int64, len(l.Moments))
	for _, change := range l.Changes {
		levels[change.Step] += change.Bytes
	}
	for step := 1; step < len(levels); step++ {
		levels[step] += levels[step-1]
	}
	line := LeakLine{Site: l.Site.String(), Unit: "step", Needed: max(levels[len(levels)-1]-l.Held, 0)}
	first := firstStep(m.Timeline.Steps)
	if l.Later {
		line.Unit, first = "batch", 1
	}
	line.follow(levels, func(step int) {
		line.Steps, line.Events = append(line.Steps, first+step), append(line.Events, int(l.Moments[step]))
	})
	line.BeganEarlier = m.Timeline.OlderBlocks > 0 && line.Steps[0] == first && l.Held > l.Gained
	return line
}

// follow takes the levels from the last of the lowest on. place is told the index of each that is kept.
func (l *LeakLine) follow(levels []int64, place func(int)) {
	began, last := 0, len(levels)-1
	for i, level := range levels[:last] {
		if level <= levels[began] {
			began = i
		}
	}
	stride := (last-began)/mostLeakPoints + 1
	for i := began; i <= last; i++ {
		if (i-began)%stride == 0 || i == last {
			l.Bytes = append(l.Bytes, levels[i])
			place(i)
		}
	}
}

func keeperOf(m *measure.Measured, growth evidence.Growth) Keeper {
	if holder := growth.Holder; holder != nil {
		return Keeper{Holder: printable.Line(printable.Clip(holder.Name, longestPath)), Garbage: holder.Name == ""}
	}
	return Keeper{Nameable: m.Timeline.Recording.Job == nil && m.Timeline.Knows().Tensors}
}
