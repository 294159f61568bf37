package drawing

import (
	"cmp"
	"slices"
	"testing"

	"gpumem/internal/measure"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/snapshot"
	"gpumem/internal/testkit"
	"gpumem/internal/units"
)

func measured(t *testing.T, path string) *measure.Measured {
	recording, err := snapshot.Load(path, testkit.Input(nil))
	testkit.Must(t, err)
	return measure.Recording(timeline.Build(recording, recording.Devices[0]), units.Card{})
}

func TestEveryRecordingsDrawingAgreesWithItsTrace(t *testing.T) {
	for _, path := range testkit.Glob(t, "snapshots/*-oom.pickle.xz") {
		m := measured(t, path)
		drawn := Of(m, Wanted{Points: 500, Page: true})
		checkHoldings(t, path, drawn.Series)
		checkHoles(t, path, m, drawn.Maps[0].Holes)
	}
}

func TestLeaksThatAReportJoinsAreStillDrawnLineByLine(t *testing.T) {
	keys, values, inClass := testkit.TwoLinesOfAMethod()
	job := testkit.NewJob()
	for range 20 {
		job.Alloc(2*units.MiB, keys)
		job.Alloc(2*units.MiB, values)
		job.EndStep()
	}
	job.Recording.Stacks.AddSource(inClass)
	m := measure.Recording(job.Timeline(t), units.Card{})
	drawn := Of(m, Wanted{Points: 100, Page: true})
	if len(m.Evidence.History.Leaks) != 1 || len(drawn.Series.Leaks) != 2 {
		t.Errorf("%d leaks are drawn as %d lines", len(m.Evidence.History.Leaks), len(drawn.Series.Leaks))
	}
}

func TestADriverLogIsDrawnWithNoHolesRetriesOrKinds(t *testing.T) {
	for _, path := range append(testkit.Glob(t, "driver/*.driverlog*"), testkit.Path("examples/pool.driverlog")) {
		drawn := Of(measured(t, path), Wanted{Points: 8000, Page: true, At: "peak"})
		if len(drawn.Maps) > 0 || drawn.Lacks == nil || len(drawn.Series.Retries) > 0 || drawn.Series.Tensors {
			t.Errorf("%s has %d maps and %d retries", path, len(drawn.Maps), len(drawn.Series.Retries))
		}
	}
}

func TestAPoolThatKeepsItsMemoryIsNotDrawnGivingItBack(t *testing.T) {
	for _, path := range []string{"examples/pool.driverlog", "testdata/driver/pytorch-pool.driverlog.xz"} {
		drawn := Of(measured(t, testkit.Path(path)), Wanted{Points: 8000})
		if !slices.IsSorted(drawn.Series.Reserved) {
			t.Errorf("%s: reserved falls", path)
		}
	}
}

func TestALinesStackIsThatOfATensorAliveAtTheMoment(t *testing.T) {
	job := testkit.NewJob()
	job.Free(job.Alloc(units.GiB, testkit.Line(1).In("make", 9)))
	job.Alloc(units.MiB, testkit.Line(2).In("make", 9))
	drawn := Of(measure.Recording(job.Timeline(t), units.Card{}), Wanted{Points: 100, Page: true})
	var callers []string
	for pointAndStack := range slices.Chunk(drawn.Series.Holdings[0].Stacks, 2) {
		callers = append(callers, drawn.Stacks.Frames[drawn.Stacks.List[pointAndStack[1]].Calls[1]])
	}
	if want := []string{testkit.Script + ":1 <module>", testkit.Script + ":2 <module>"}; !slices.Equal(callers, want) {
		t.Errorf("the line is called from %q in turn", callers)
	}
}

func checkHoldings(t *testing.T, path string, s *Series) {
	changes := make([]int64, len(s.High))
	for _, holding := range s.Holdings {
		var point int32
		for change := range slices.Chunk(holding.Changes, 3) {
			point += change[0]
			changes[point] += HoldingUnit * int64(change[1])
		}
	}
	var held int64
	for point, high := range s.High {
		if held += changes[point]; held != high {
			t.Errorf("%s: at point %d the lines hold %d of %d", path, point, held, high)
			return
		}
	}
}

func checkHoles(t *testing.T, path string, m *measure.Measured, holes []Hole) {
	var want, got []int64
	for i := range m.Layout {
		for _, size := range m.Layout[i].Holes() {
			want = append(want, size)
		}
	}
	slices.SortFunc(want, func(a, b int64) int { return cmp.Compare(b, a) })
	for _, hole := range holes {
		got = append(got, hole.Size)
	}
	if want = want[:min(len(want), 3)]; !slices.Equal(got, want) {
		t.Errorf("%s: the largest holes are %v, not %v", path, want, got)
	}
}
