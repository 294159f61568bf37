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
	trends := measure(series)
	if trends.SeesAllocator() {
		trends = ofAJob(trends, failed)
	} else {
		trends = ofACard(trends)
	}
	card.Capacity = cmp.Or(series.Capacity, card.Capacity)
	trends.UntilFull = untilFull(trends, card)
	return trends
}

// within measures a part of a series, and keeps the rest for the plot.
func within(series *readings.Series, from, to int, scope readings.Scope) *readings.Trends {
	trends := measure(series.Part(from, to))
	trends.Series, trends.Scope = series, scope
	return trends
}

func anyRises(t *readings.Trends) bool {
	_, rising := t.Leading()
	return rising
}

// ofAJob looks at the end of a job's log if the whole shows no leak: a restart or a release may hide one.
func ofAJob(whole *readings.Trends, failed bool) *readings.Trends {
	series, end := whole.Series, len(whole.Readings)
	if whole.Of[readings.Allocated].Rising {
		return whole
	}
	if from := lastRestart(series); from > 0 {
		if run := within(series, from, end, readings.OneRun); run.Of[readings.Allocated].Rising ||
			anyRises(run) && !anyRises(whole) {
			return run
		}
	}
	if evaluation := series.Evaluation; evaluation != nil && endsLater(evaluation, series) {
		if trends := ofAJob(measure(evaluation), failed); trends.Of[readings.Allocated].Rising {
			trends.Scope = readings.InEvaluation
			return trends
		}
	}
	// With no failure, a climb may be one that the job gives back each epoch. With no steps, it may be a forward pass.
	countsSteps := series.Axis == readings.Steps || series.Axis == readings.Epochs
	if from := lastClimb(series); failed && countsSteps && end-from >= evidence.SureSteps {
		if climb := within(series, from, end, readings.LastClimb); climb.Of[readings.Allocated].Rising {
			return climb
		}
	}
	return whole
}

func endsLater(a, b *readings.Series) bool {
	return len(a.Readings) > 0 && a.Readings[len(a.Readings)-1].Offset > b.Readings[len(b.Readings)-1].Offset
}

// lastRestart is the index of the last reading that follows a sign of a restart and lies well under the one before.
// It is 0 if there is none. A run that is too short for a trend is passed over.
func lastRestart(series *readings.Series) int {
	for i := len(series.Readings) - readings.LeastForTrend; i > 0; i-- {
		before, after := series.Readings[i-1], series.Readings[i]
		next, _ := slices.BinarySearch(series.Restarts, before.Offset)
		if next < len(series.Restarts) && series.Restarts[next] < after.Offset && fell(before, after) {
			return i
		}
	}
	return 0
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
		if trends := within(whole.Series, job.from, job.to, readings.OneRun); anyRises(trends) {
			trends.Ended = trends.Ended || job.to < len(whole.Readings)
			return trends
		}
	}
	// Jobs that are each larger than the last are no growth.
	whole.Of[readings.Used].Rising, whole.Of[readings.Used].Rate = false, 0
	return whole
}

// job is a run of readings, by their indexes.
type job struct{ from, to int }

func jobsOn(card *readings.Trends) (jobs []job) {
	idle := idleBelow(card.Of[readings.Used].Highest)
	for i, reading := range card.Readings {
		switch last := len(jobs) - 1; {
		case reading.Bytes[readings.Used] < idle:
		case last >= 0 && jobs[last].to == i:
			jobs[last].to++
		default:
			jobs = append(jobs, job{i, i + 1})
		}
	}
	return jobs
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
