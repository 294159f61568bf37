package trend

import (
	"math"
	"math/rand/v2"
	"testing"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

// seriesOf has one figure, in MiB, at each of a number of steps.
func seriesOf(figure readings.Figure, steps int, mib func(step int) float64) *readings.Series {
	series := &readings.Series{Axis: readings.Steps}
	for step := range steps {
		reading := readings.Reading{At: float64(step)}
		for other := range reading.Bytes {
			reading.Bytes[other] = readings.Unknown
		}
		reading.Bytes[figure] = int64(mib(step) * units.MiB)
		series.Readings = append(series.Readings, reading)
	}
	return series
}

func TestOnlyGrowthThatGoesOnIsRising(t *testing.T) {
	for seed := range uint64(100) {
		source := rand.NewPCG(seed, 7)
		random := rand.New(source)
		steps, walk := 60+random.IntN(900), 0.0
		for name, c := range map[string]struct {
			mib  func(step int) float64
			rate float64
		}{
			"a leak": {func(step int) float64 { return 900 + 8*float64(step) }, 8},
			"a leak amid activations": {func(step int) float64 { return 900 + 8*float64(step) + 40*random.Float64() },
				8},
			"a leak rounded to 64 MiB": {func(step int) float64 { return 64 * float64((900+32*step)/64) }, 32},
			"a leak that starts late":  {func(step int) float64 { return 900 + 8*float64(max(step-steps/3, 0)) }, 8},
			"a leak after a fuller phase": {func(step int) float64 {
				if step < steps*2/5 {
					return 900 + 7*float64(steps)
				}
				return 900 + 16*float64(step-steps*2/5)
			}, 16},
			"flat":              {func(int) float64 { return 900 }, 0},
			"noise":             {func(int) float64 { return 900 + 2000*random.Float64() }, 0},
			"bell-shaped noise": {func(int) float64 { return 9000 + 500*random.NormFloat64() }, 0},
			"a warm-up":         {func(step int) float64 { return 900 * float64(min(step, 4)) }, 0},
			"one late jump": {func(step int) float64 { return 900 + 500*float64(min(step*4/steps/3, 1)) },
				0},
			"a bounded buffer": {func(step int) float64 { return 900 + 8*float64(min(step, steps/2)) }, 0},
			"a saw-tooth":      {func(step int) float64 { return 900 + 80*float64(step%(steps/3)) }, 0},
			"a running peak": {func(int) float64 {
				walk = max(walk, 900+900*random.Float64())
				return walk
			}, 0},
		} {
			source.Seed(seed, 8) // a map's order varies, so each case starts its numbers anew
			figure := readings.Allocated
			if name == "a running peak" {
				figure = readings.PeakAllocated
			}
			got := Of(seriesOf(figure, steps, c.mib), units.Card{}, false).Of[figure]
			if got.Rising != (c.rate > 0) || math.Abs(got.Rate/units.MiB-c.rate) > c.rate/8 {
				t.Errorf("%s over %d steps, seed %d: got %+v", name, steps, seed, got)
			}
		}
	}
}

// Batches of varying length make such noise. The bounds are shares of the curves that are called rising.
func TestNoiseSeldomPassesForARiseOrHidesOne(t *testing.T) {
	const curves, spread = 1000, 500
	random := rand.New(rand.NewPCG(1, 2))
	bell := func() float64 { return 9000 + spread*random.NormFloat64() }
	spikes := func() float64 { return 9000 + spread*math.Exp(random.NormFloat64()) }
	flat := func(float64) float64 { return 0 }
	lateJump := func(progress float64) float64 { return 6 * spread * math.Floor(progress/0.75) }
	leak := func(progress float64) float64 { return 8 * spread * progress }
	for _, c := range []struct {
		name        string
		noise       func() float64
		growth      func(progress float64) float64
		steps       int
		least, most float64
	}{
		{"bell-shaped noise", bell, flat, 10, 0, 0.002},
		{"bell-shaped noise", bell, flat, 60, 0, 0.002},
		{"rare spikes", spikes, flat, 20, 0, 0.002},
		{"rare spikes", spikes, flat, 400, 0, 0.002},
		{"one late jump", bell, lateJump, 60, 0, 0.05},
		{"one late jump", bell, lateJump, 400, 0, 0.002},
		{"a leak", bell, leak, 60, 0.6, 1},
		{"a leak", bell, leak, 400, 0.95, 1},
	} {
		for _, figure := range []readings.Figure{readings.Allocated, readings.Reserved} {
			rising := 0
			for range curves {
				series := seriesOf(figure, c.steps, func(step int) float64 {
					return c.noise() + c.growth(float64(step)/float64(c.steps))
				})
				if Of(series, units.Card{}, false).Of[figure].Rising {
					rising++
				}
			}
			if share := float64(rising) / curves; share < c.least || share > c.most {
				t.Errorf("%s in %s, over %d steps: %v are rising, want %v to %v", c.name, figure, c.steps, share,
					c.least, c.most)
			}
		}
	}
}

func TestTheCardIsFullWhenTheLeadingFigureMeetsItsEnd(t *testing.T) {
	card := units.Card{Capacity: 4000 * units.MiB, Overhead: 1000 * units.MiB}
	for figure, want := range map[readings.Figure]float64{readings.Allocated: 100, readings.Used: 200} {
		series := seriesOf(figure, 101, func(step int) float64 { return 1000 + 10*float64(step) })
		if got := Of(series, card, false).UntilFull; math.Abs(got-want) > 0.1 {
			t.Errorf("%s: got %v steps, want %v", figure, got, want)
		}
	}
}
