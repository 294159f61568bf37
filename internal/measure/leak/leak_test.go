package leak_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gpumem/internal/evidence"
	"gpumem/internal/measure/leak"
	"gpumem/internal/testkit"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

const mib = units.MiB

// store is what a script keeps from step to step.
type store struct {
	*testkit.Job
	tensors []testkit.Tensor
}

func (s *store) keep(size int64) { s.keepFrom(size, testkit.Line(20)) }

func (s *store) keepFrom(size int64, from testkit.Stack) {
	s.tensors = append(s.tensors, s.Alloc(size, from))
}

func (s *store) keepCaches(tensors int, size int64) {
	for range tensors {
		s.keepFrom(size, testkit.Line(10).Forward(50).Installed("transformers/cache_utils.py", "update"))
	}
}

func (s *store) dropOldest(count int) {
	s.Free(s.tensors[:count]...)
	s.tensors = s.tensors[count:]
}

// historyOf trains for some steps. after runs at the end of each, and then once more with a step of -1.
func historyOf(t *testing.T, steps int, after func(s *store, step int)) *evidence.History {
	s := &store{Job: testkit.NewJob()}
	s.Alloc(64*mib, testkit.Line(1).Building())
	for step := range steps {
		s.Free(s.Alloc(32*mib, testkit.Line(10).Forward(50)))
		after(s, step)
		s.EndStep()
	}
	after(s, -1)
	s.Free(s.Alloc(512, testkit.Line(30)))
	built := s.Timeline(t)
	history := built.History()
	leak.Find(built, history)
	return history
}

func TestWhatLeaksAndAtWhatRate(t *testing.T) {
	const none = 0
	cases := []struct {
		name     string
		steps    int
		after    func(s *store, step int)
		perStep  int64
		material bool
	}{
		{"nothing kept", 20, func(*store, int) {}, none, false},
		{"a tensor a step", 20, func(s *store, _ int) { s.keep(2 * mib) }, 2 * mib, true},
		{"a scalar a step", 20, func(s *store, _ int) { s.keep(4) }, 512, false},
		{"slow, but it has taken much", 700, func(s *store, _ int) { s.keep(mib / 2) }, mib / 2, true},
		{"as slow, and it has not yet", 100, func(s *store, _ int) { s.keep(mib / 2) }, mib / 2, false},
		{"three rises", 20, func(s *store, step int) {
			if step >= 16 && step < 19 {
				s.keep(20 * mib)
			}
		}, none, false},
		{"warm-up", 30, func(s *store, step int) {
			if step >= 0 && step < 8 {
				s.keep(20 * mib)
			}
		}, none, false},
		{"a bounded buffer", 30, func(s *store, _ int) {
			if s.keep(20 * mib); len(s.tensors) > 10 {
				s.dropOldest(1)
			}
		}, none, false},
		{"a saw-tooth", 38, func(s *store, step int) {
			if s.keep(20 * mib); step%10 == 9 {
				s.dropOldest(len(s.tensors))
			}
		}, none, false},
		{"half of it freed since", 20, func(s *store, step int) {
			if s.keep(20 * mib); step < 0 {
				s.dropOldest(10)
			}
		}, none, false},
		{"one tensor that is joined onto", 20, func(s *store, step int) {
			if step >= 0 {
				s.keep(int64(step+1) * 20 * mib)
				s.dropOldest(len(s.tensors) - 1)
			}
		}, 20 * mib, true},
		{"the last output of a batch that grows", 20, func(s *store, step int) {
			if step >= 0 {
				s.Free(s.Alloc(int64(step+1)*400*mib, testkit.Line(10).Forward(51)))
				s.keep(int64(step+1) * 20 * mib)
				s.dropOldest(len(s.tensors) - 1)
			}
		}, none, false},
		{"a key-value cache that is filled layer by layer", 20, func(s *store, _ int) {
			s.keepCaches(1, 20*mib)
		}, none, false},
		{"many key-value caches that get longer", 20, func(s *store, step int) {
			if step >= 0 {
				s.dropOldest(len(s.tensors))
				s.keepCaches(300, int64(step+1)*mib/4)
			}
		}, none, false},
		{"a key-value cache for each request", 20, func(s *store, _ int) { s.keepCaches(32, mib) }, 32 * mib, true},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			leaked, material := historyOf(t, c.steps, c.after).Leaked()
			if leaked.PerStep != c.perStep || material != c.material {
				t.Errorf("%d a step, material %v; want %d, %v", leaked.PerStep, material, c.perStep, c.material)
			}
		})
	}
}

func TestALeakEveryFewStepsHasOneRateWhereverTheTraceEnds(t *testing.T) {
	const size = 74 * mib
	for every := 2; every <= 7; every++ {
		for steps := 6 * every; steps < 8*every; steps++ {
			leaked, _ := historyOf(t, steps, func(s *store, step int) {
				if step%every == 1 {
					s.keep(size)
				}
			}).Leaked()
			if want := size / int64(every); leaked.PerStep != want {
				t.Errorf("every %d of %d steps: %d a step, want %d", every, steps, leaked.PerStep, want)
			}
		}
	}
}

func TestALeakThatBeginsLateCountsOnlyItsOwnSteps(t *testing.T) {
	for _, quiet := range []int{0, 30, 70} {
		leaked, _ := historyOf(t, 100, func(s *store, step int) {
			if step >= quiet {
				s.keep(2 * mib)
			}
		}).Leaked()
		counted := int64(leaked.Steps-leaked.QuietSteps) * leaked.PerStep
		if counted < leaked.Gained || counted > leaked.Gained+leaked.PerStep {
			t.Errorf("after %d quiet steps: %+v", quiet, leaked)
		}
	}
}

func TestLeaksTogetherBeginWithTheFirst(t *testing.T) {
	leaked, _ := historyOf(t, 100, func(s *store, step int) {
		if s.keep(2 * mib); step >= 90 {
			s.keepFrom(20*mib, testkit.Line(21))
		}
	}).Leaked()
	if leaked.QuietSteps != 0 || leaked.PerStep != 22*mib {
		t.Errorf("got %+v", leaked)
	}
}

func TestCachesAmongAGraphsActivationsAreNotWhatIsKept(t *testing.T) {
	for activations, want := range map[int64]bool{mib: true, 20 * mib: false} {
		history := historyOf(t, 20, func(s *store, _ int) {
			s.keepCaches(32, mib)
			s.keepFrom(activations, testkit.Line(10).Forward(51))
		})
		if history.KeepsCaches() != want {
			t.Errorf("beside %d bytes a step, want %v", activations, want)
		}
	}
}

func TestTwoLinesOfALibrarysMethodAreOneLeak(t *testing.T) {
	keys, values, inClass := testkit.TwoLinesOfAMethod()
	for want, source := range map[int][]stack.SourceLine{1: inClass, 2: nil} {
		history := historyOf(t, 20, func(s *store, _ int) {
			s.keepFrom(2*mib, keys)
			s.keepFrom(2*mib, values)
			s.Recording.Stacks.AddSource(source)
		})
		if total, _ := history.Leaked(); len(history.Leaks) != want || total.PerStep != 4*mib {
			t.Errorf("want %d leaks of 4 MiB a step in all, got %+v", want, history.Leaks)
		}
	}
}

func TestANoisyFloorLeaksOnlyIfItRises(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		flat, rising := make([]int64, 200), make([]int64, 200)
		for i := range flat {
			flat[i] = units.GiB + random.Int64N(40*mib)
			rising[i] = flat[i] + int64(i)*4*mib
		}
		if growth, grows := leak.SeriesGrows(flat, 1); grows {
			t.Fatalf("noise leaks %+v", growth)
		}
		growth, grows := leak.SeriesGrows(rising, 1)
		if !grows || math.Abs(units.Share(growth.PerStep, 4*mib)-1) > 0.1 {
			t.Fatalf("4 MiB a step gives %+v", growth)
		}
	}
}
