// Package measure turns each kind of input into one plain evidence.Evidence. It judges nothing.
//
// The builders are Recording, Message, Series and Counters.
// The packages below it each measure one thing of a recording.
package measure

import (
	"cmp"
	"strings"
	"sync"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/measure/cause"
	"gpumem/internal/measure/leak"
	"gpumem/internal/measure/need"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/measure/unused"
	"gpumem/internal/measure/workload"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// Measured is a recording's evidence, with what a picture of it needs.
type Measured struct {
	Evidence evidence.Evidence
	Timeline *timeline.Timeline
	// Moment is the one that is judged: the fatal request, or else the fullest, or else the end. Layout is its.
	Moment int
	Layout timeline.Layout
	Leaks  leak.Search
	// Spilled is the whole history of a job that used host memory, and else nil.
	Spilled *timeline.Timeline
	// MissedTheError says that recording began only after the error, so the trace says nothing of it.
	MissedTheError bool
}

// Recording measures one device's history. given is the card as the user described it.
func Recording(t *timeline.Timeline, given units.Card) *Measured {
	if t.Device.Spill != nil {
		return spilled(t, given)
	}
	return asRecorded(t, given)
}

func asRecorded(t *timeline.Timeline, given units.Card) *Measured {
	m := &Measured{Timeline: t}
	e := &m.Evidence
	*e = evidence.Evidence{
		Knows: t.Knows(), Program: logged.PyTorch, Frameworks: t.Frameworks(), Traits: t.Recording.Stacks.Traits(),
		Card: given, Variable: t.Variable(), Optimizer: t.Recording.Inside.Optimizer, Flaws: t.Flaws(),
	}
	e.Card.Capacity = cmp.Or(given.Capacity, t.Device.Capacity)

	var failed bool
	m.Moment, m.Layout, failed = t.Judged()
	if failed {
		m.measureFailure()
	}
	e.Leftovers = leftoversOf(t, e.Scene)
	// Each of these goes through the whole history, and only reads it.
	var measuring sync.WaitGroup
	measuring.Go(func() {
		e.Unused = unused.Measure(t, m.Moment, m.Layout)
		if t.Usable && e.Knows.Tensors {
			e.Kinds = workload.KindsIn(t, m.Layout)
		}
	})
	if t.Usable {
		m.measureHistory()
	}
	measuring.Wait()
	if failed && t.Usable && e.Knows.Tensors && !t.Contradicted() {
		m.measureNeed()
	}
	if _, leaks := e.History.Leaked(); leaks && !failed && e.Knows.Tensors {
		e.Causes = cause.Find(t, nil)
	}
	m.warn(given)
	m.measurePools()
	m.measureEnding()
	return m
}

func (m *Measured) measureFailure() {
	t, e := m.Timeline, &m.Evidence
	e.Failure = t.FailureAt(m.Moment, m.Layout, e.Card.Capacity)
	e.Failure.Libraries = t.Recording.Ending.Libraries[t.Device.Index]
	e.At = *t.Info(m.Moment)
	e.At.Site, e.At.Phase = t.SiteOf(m.Moment), e.Failure.Phase
	e.Scene = t.SceneAt(m.Moment)
	e.Algorithm = cmp.Or(stack.AlgorithmNamed(e.Optimizer), e.At.Algorithm)
}

func (m *Measured) measureHistory() {
	t, e := m.Timeline, &m.Evidence
	fullest := m.Layout
	if m.Moment != t.Fullest {
		fullest = t.At(t.Fullest)
	}
	apart := unused.ApartFrom(t.PlaceOf(t.Fullest), fullest)
	e.History = t.History()
	e.History.HeldApart = apart.Private + apart.OtherStreams
	e.Caught = t.CaughtErrors(e.Card.Capacity)
	m.Leaks = leak.Find(t, e.History)
	e.History.KeepsGraph = m.Leaks.KeepsGraph() && !e.History.KeepsCaches()
	e.History.Rise = need.Rise(t)
}

func (m *Measured) measureNeed() {
	t, e := m.Timeline, &m.Evidence
	facts := need.FactsOf(t)
	facts.AfterFailedPass = e.Leftovers.WasInTheWay()
	m.setNeed(need.Complete(workload.Build(t), facts))
}

// setNeed weighs the remedies and the causes against a step.
func (m *Measured) setNeed(step *need.Step) {
	e, f := &m.Evidence, m.Evidence.Failure
	e.Algorithm = step.Algorithm()
	f.Need = step.Of(f.RoomAtMost())
	f.Need.Remedies = step.Weigh(f.RoomAtLeast())
	e.Causes = cause.Find(m.Timeline, &cause.Failure{Moment: m.Moment, Step: step, Room: f.RoomAtLeast()})
}

func (m *Measured) measurePools() {
	t, e := m.Timeline, &m.Evidence
	driver := t.Device.Driver
	if driver == nil {
		return
	}
	e.Program, e.Flaws.LogFull = logged.AnyProgram, driver.Full
	if driver.Library != "" {
		e.Frameworks = []string{strings.ToLower(driver.Library)}
	}
	e.Pools = PoolsOf(t)
	e.Warn(true, "driver_log", "This is the driver's view: it shows each block that it gave out, "+
		"but not where a pool's unused memory lies.")
	e.Warn(driver.Full, "log_full", "Over 60,000 blocks were live at once. From there on the log has only "+
		"failures and totals, so later blocks have no line.")
}

// PoolsOf describes the pools of a driver log's timeline.
func PoolsOf(t *timeline.Timeline) evidence.Pools {
	driver := t.Device.Driver
	return evidence.Pools{
		Library: driver.Library, Opaque: driver.Library != "" && len(driver.Pooled) == 0,
		TakenWhole: driver.PoolTakenWhole, Regrown: driver.Regrown, BehindStreams: driver.BehindStreams,
		Churn: driver.Churn, ChurnSite: t.Recording.Stacks.Info(driver.Churn.Stack).Site,
	}
}
