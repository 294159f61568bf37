package trend

import (
	"cmp"
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

const (
	// contextBytes is more than a process holds while it only imports and starts CUDA.
	contextBytes = 750 * units.MiB
	// endedShare is the part of its highest under which a card's use means that the job has ended.
	endedShare = 0.25
)

// Of measures a series, or the part of it in which memory rose. failed says that an out-of-memory error ends it.
// The card's size is taken from the series, if it gives one.
func Of(series *readings.Series, card units.Card, failed bool) *readings.Trends {
	whole := measure(series)
	var trends *readings.Trends
	if whole.SeesAllocator() {
		trends = ofAJob(whole, failed)
	} else {
		trends = ofACard(whole)
	}
	card.Capacity = cmp.Or(series.Capacity, card.Capacity)
	trends.UntilFull = untilFull(trends, card)
	for figure, trend := range whole.Of {
		trends.Of[figure].Highest = max(trends.Of[figure].Highest, trend.Highest)
	}
	return trends
}

// part is a range of a series' readings, by their indexes.
type part struct{ from, to int }

// within measures a part of a series, and keeps the rest for the plot.
func within(series *readings.Series, p part, scope readings.Scope) *readings.Trends {
	trends := measure(series.Part(p.from, p.to))
	trends.Series, trends.Scope = series, scope
	return trends
}

func anyRises(t *readings.Trends) bool {
	_, rising := t.Leading()
	return rising
}

// buildsUp reports whether live tensors rise by enough for a part of a series to stand for the whole.
func buildsUp(t *readings.Trends) bool {
	allocated := t.Of[readings.Allocated]
	return allocated.Rising && allocated.Gained() >= evidence.MaterialBytes
}

// ofAJob looks at the parts of a job's log too, since a restart or a release may hide a leak from the whole.
func ofAJob(whole *readings.Trends, failed bool) *readings.Trends {
	series, end := whole.Series, len(whole.Readings)
	if run := lastRisingRun(whole, failed); run != nil {
		return run
	}
	if whole.Of[readings.Allocated].Rising {
		return whole
	}
	if evaluation := series.Evaluation; evaluation != nil && endsLater(evaluation, series) {
		if trends := ofAJob(measure(evaluation), failed); buildsUp(trends) {
			trends.Scope = readings.InEvaluation
			return trends
		}
	}
	// With no failure, a climb may be one that the job gives back each epoch. With no steps, it may be a forward pass.
	countsSteps := series.Axis == readings.Steps || series.Axis == readings.Epochs
	if !failed || !countsSteps {
		return whole
	}
	if from := lastClimb(series); end-from >= evidence.SureSteps {
		if climb := within(series, part{from, end}, readings.LastClimb); buildsUp(climb) {
			return climb
		}
	}
	return whole
}

func endsLater(a, b *readings.Series) bool {
	return len(a.Readings) > 0 && a.Readings[len(a.Readings)-1].Offset > b.Readings[len(b.Readings)-1].Offset
}

// lastRisingRun returns nil unless the job started again. Only the last run can explain a failure.
func lastRisingRun(whole *readings.Trends, failed bool) *readings.Trends {
	runs := runsIn(whole.Series)
	if len(runs) < 2 {
		return nil
	}
	if failed {
		runs = runs[len(runs)-1:]
	}
	for _, run := range slices.Backward(runs) {
		trends := within(whole.Series, run, readings.OneRun)
		if buildsUp(trends) || !whole.Of[readings.Allocated].Known() && anyRises(trends) {
			trends.Ended = run.to < len(whole.Readings)
			return trends
		}
	}
	return nil
}

// runsIn starts a new run at each reading that follows a sign of a restart and lies well under the one before.
func runsIn(series *readings.Series) []part {
	runs := []part{{0, len(series.Readings)}}
	for i := 1; i < len(series.Readings); i++ {
		before, after := series.Readings[i-1], series.Readings[i]
		next, _ := slices.BinarySearch(series.Restarts, before.Offset)
		if next < len(series.Restarts) && series.Restarts[next] < after.Offset && fell(before, after) {
			runs[len(runs)-1].to = i
			runs = append(runs, part{i, len(series.Readings)})
		}
	}
	return runs
}

func fell(before, after readings.Reading) bool {
	for figure, size := range after.Bytes {
		if size != readings.Unknown && before.Bytes[figure]-size > evidence.MaterialBytes {
			return true
		}
	}
	return false
}

// lastClimb is the index of the lowest reading since live tensors last fell back.
func lastClimb(series *readings.Series) int {
	allocated := func(i int) int64 { return series.Readings[i].Bytes[readings.Allocated] }
	last := len(series.Readings) - 1
	lowest := last
	for i := last - 1; i >= 0 && allocated(i) != readings.Unknown; i-- {
		relapse := max(evidence.MaterialBytes, int64(mostRelapse*float64(allocated(last)-allocated(lowest))))
		if allocated(i)-allocated(lowest) > relapse {
			break
		}
		if allocated(i) < allocated(lowest) {
			lowest = i
		}
	}
	return lowest
}

// ofACard measures each job apart, where the card stood idle between them, and returns the last that rose.
func ofACard(whole *readings.Trends) *readings.Trends {
	jobs := jobsOn(whole)
	if len(jobs) < 2 {
		return whole
	}
	for _, job := range slices.Backward(jobs) {
		if trends := within(whole.Series, job, readings.OneRun); anyRises(trends) {
			trends.Ended = trends.Ended || job.to < len(whole.Readings)
			return trends
		}
	}
	// Jobs that are each larger than the last are no growth.
	whole.Of[readings.Used].Rising, whole.Of[readings.Used].Rate = false, 0
	return whole
}

// jobsOn leaves out those too short for a trend. They may be one job that often gives its memory back.
func jobsOn(card *readings.Trends) (jobs []part) {
	idle := idleBelow(card.Of[readings.Used].Highest)
	var highest int64 // of the job in hand, or 0
	for i, reading := range card.Readings {
		switch used := reading.Bytes[readings.Used]; {
		case used < idle && (highest == 0 || float64(used) < endedShare*float64(highest)):
			highest = 0
		case highest > 0:
			jobs[len(jobs)-1].to, highest = i+1, max(highest, used)
		default:
			jobs, highest = append(jobs, part{i, i + 1}), used
		}
	}
	return slices.DeleteFunc(jobs, func(j part) bool { return j.to-j.from < readings.LeastForTrend })
}

// idleBelow is the least that a card holds while it has a job, whose highest is given.
func idleBelow(highest int64) int64 {
	if highest > 2*contextBytes {
		return contextBytes
	}
	return int64(endedShare * float64(highest))
}

// whileWorking leaves out a sampler's readings from before the job had loaded anything, and from after it ended.
func whileWorking(curve []readings.Point) (working []readings.Point, ended bool) {
	if len(curve) == 0 {
		return nil, false
	}
	highest := slices.MaxFunc(curve, byBytes).Bytes
	for curve[0].Bytes < idleBelow(highest) {
		curve = curve[1:]
	}
	for float64(curve[len(curve)-1].Bytes) < endedShare*float64(highest) {
		curve, ended = curve[:len(curve)-1], true
	}
	return curve, ended
}
