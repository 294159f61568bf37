package evidence

import (
	"cmp"

	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// History is what a job did over time.
type History struct {
	PeakAllocated, PeakReserved int64
	Steps                       int
	// Guessed says that the steps were inferred, rather than marked by an optimizer.
	Guessed bool
	// Partial says that the job is older than its history, so a leak may have taken more than was seen.
	Partial bool
	// LateGrowth is how much reserved rose after the first steps.
	LateGrowth int64
	// HeldApart is memory that was cached at the peak for other streams or private pools.
	HeldApart int64
	// FloorRate is how much the total floor rose with each of the later steps, whether or not a site leaks.
	FloorRate int64
	// Errors counts the out-of-memory errors of which nothing else is known.
	Errors int
	// Rise is how much more each of the last steps asked for than the one before.
	Rise int64
	// Leaks are in falling order of rate.
	Leaks []Growth
	// KeepsGraph says that a leak looks like a kept autograd graph.
	KeepsGraph bool
	// RisePerMinute is a leak's rate by the clock, in a job that has no steps to count.
	RisePerMinute int64
}

// FloorDelta is how much a series of floors moved at one step. The first floor is a change from nothing.
type FloorDelta struct {
	Step  int
	Bytes int64
}

// Growth is a series of floors that keeps rising.
type Growth struct {
	Site stack.Site
	// Held is the last floor, and Gained how much of it came after the first.
	Held, Gained int64
	PerStep      int64
	// Steps are all that were looked at, and QuietSteps those of them that came before the growth.
	Steps, QuietSteps int
	// Later says that it grew in a loop after the job's steps, such as an evaluation.
	Later bool
	// OfCaches says that the site makes key-value caches.
	OfCaches bool
	// Holder is nil unless a census found it.
	Holder *trace.Holder
}

// Unit is what the growth is counted in. A report keeps "step" for the job's main loop.
func (g Growth) Unit() string {
	if g.Later {
		return "batch"
	}
	return "step"
}

// Add takes in another leak. Together they begin with the earlier, and keep this one's site.
func (g *Growth) Add(other Growth) {
	g.Holder = cmp.Or(g.Holder, other.Holder)
	g.PerStep += other.PerStep
	g.Gained += other.Gained
	g.Held += other.Held
	g.QuietSteps = min(g.QuietSteps, other.QuietSteps)
}

// Leaked adds up a history's leaks. It is material by its rate, or by what it has taken.
func (h *History) Leaked() (total Growth, material bool) {
	if h == nil || len(h.Leaks) == 0 {
		return Growth{}, false
	}
	first := h.Leaks[0]
	total = Growth{Site: first.Site, Steps: first.Steps, QuietSteps: first.QuietSteps, Later: first.Later}
	for _, leak := range h.Leaks {
		total.Add(leak)
	}
	taken := total.Gained
	if h.Partial && total.Site.Known() {
		taken = total.Held // the line's older blocks too
	}
	tookMuch := taken >= MaterialBytes && units.Share(taken, h.PeakAllocated) >= MaterialShare
	return total, total.PerStep >= MaterialRate || tookMuch
}

// KeepsCaches holds when little leaks but key-value caches. A kept graph holds them too, among its activations.
func (h *History) KeepsCaches() bool {
	const leastShare = 0.9
	total, _ := h.Leaked()
	if total.PerStep == 0 {
		return false
	}
	var caches int64
	for _, leak := range h.Leaks {
		if leak.OfCaches {
			caches += leak.PerStep
		}
	}
	return units.Share(caches, total.PerStep) >= leastShare
}
