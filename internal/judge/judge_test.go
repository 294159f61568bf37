package judge

import (
	"math/rand/v2"
	"testing"

	"gpumem/internal/evidence"
	"gpumem/internal/measure/leak"
	"gpumem/internal/units"
)

const mib = units.MiB

// failure takes its sizes in MiB.
func failure(requested, allocated, reserved, free int64) *evidence.Failure {
	return &evidence.Failure{
		Requested:  requested * mib,
		Segment:    requested * mib,
		Allocated:  allocated * mib,
		Reserved:   reserved * mib,
		DeviceFree: free * mib,
	}
}

func failed(card units.Card, failure *evidence.Failure, history *evidence.History) evidence.Evidence {
	return evidence.Evidence{Card: card, Failure: failure, History: history}
}

func leaking(perStep int64, steps int) *evidence.History {
	return &evidence.History{
		Steps: steps,
		Leaks: []evidence.Growth{{
			PerStep: perStep, Steps: steps, Held: perStep * int64(steps), Gained: perStep * int64(steps),
		}},
	}
}

func TestVerdicts(t *testing.T) {
	card, steady := units.Card{Capacity: 10_500 * mib, Overhead: 500 * mib}, &evidence.History{Steps: 50}
	named := failure(100, 4950, 5000, 5000)
	named.Cap = 5000 * mib
	wasteful := evidence.History{PeakAllocated: 4000 * mib, PeakReserved: 9000 * mib, Steps: 50}
	growing, apart := wasteful, wasteful
	growing.LateGrowth, apart.HeldApart = 3000*mib, 4000*mib
	for name, c := range map[string]struct {
		evidence   evidence.Evidence
		verdict    Verdict
		confidence Confidence
	}{
		"a request larger than the card": {
			failed(card, failure(20_000, 100, 100, 9900), steady), Shortfall, High,
		},
		"a named cap":    {failed(card, named, steady), Limit, High},
		"an unnamed cap": {failed(card, failure(100, 4950, 5000, 5000), steady), Limit, Medium},
		"a message that may hide a cap": {
			failed(card, failure(100, 4000, 5000, 5000), nil), Fragmentation, Low,
		},
		"a neighbour with most of the card": {failed(card, failure(500, 1000, 3000, 10), steady), External, High},
		"a neighbour with a third": {
			failed(card, failure(500, 6900, 7000, 10), steady), External, Medium,
		},
		"holes beside a small neighbour": {
			failed(card, failure(500, 5000, 7000, 10), steady), Fragmentation, Medium,
		},
		"holes": {
			failed(card, failure(1000, 7000, 9900, 100), steady), Fragmentation, High,
		},
		"holes under a floor that will soon fill them": {
			failed(card, failure(1000, 7000, 9900, 100), &evidence.History{Steps: 50, FloorRate: 200 * mib}),
			Fragmentation, Medium,
		},
		"holes under a floor that barely rises": {
			failed(card, failure(1000, 7000, 9900, 100), &evidence.History{Steps: 50, FloorRate: 2 * mib}),
			Fragmentation, High,
		},
		"holes in a nearly full card": {
			failed(card, failure(400, 9200, 9900, 100), steady), Fragmentation, Medium,
		},
		"holes and a smaller leak": {
			failed(card, failure(1000, 7000, 9900, 100), leaking(10*mib, 50)), Fragmentation, Medium,
		},
		"a leak that filled the card": {
			failed(card, failure(500, 9800, 9900, 100), leaking(100*mib, 50)), Leak, High,
		},
		"a slow leak under a huge batch": {
			failed(card, failure(4000, 9800, 9900, 100), leaking(mib, 50)), Shortfall, Medium,
		},
		"a full card": {
			failed(card, failure(500, 9800, 9900, 100), steady), Shortfall, High,
		},
		"a full room on a card of no known size": {
			evidence.Evidence{Failure: failure(500, 9800, 9900, 100), History: steady}, Shortfall, Medium,
		},
		"a full card in a message": {failed(card, failure(500, 9800, 9900, 100), nil), Shortfall, Medium},
		"a full room beside a small neighbour": {
			failed(card, failure(500, 8800, 8900, 100), steady), Shortfall, Medium,
		},
		"a neighbour and a leak": {
			failed(card, failure(500, 2900, 3000, 10), leaking(10*mib, 50)), External, Medium,
		},
		"only the driver's last few MiB": {evidence.Evidence{Failure: failure(20, 1200, 1201, 70)}, Shortfall, Medium},
		"one moment":                     {evidence.Evidence{}, Inconclusive, Low},
		"a leak so far":                  {evidence.Evidence{History: leaking(mib, 50)}, Leak, High},
		"a leak over few steps":          {evidence.Evidence{History: leaking(mib, 6)}, Leak, Low},
		"a leak of scalars":              {evidence.Evidence{History: leaking(512, 50)}, Healthy, High},
		"a peak near the card's size": {
			evidence.Evidence{
				Card: card, History: &evidence.History{PeakAllocated: 9700 * mib, PeakReserved: 9800 * mib},
			}, Shortfall,
			Medium,
		},
		"a cache that keeps growing": {evidence.Evidence{History: &growing}, Fragmentation, High},
		"caches of many streams":     {evidence.Evidence{History: &apart}, Fragmentation, High},
		"pools from before the trace": {
			evidence.Evidence{
				History: &evidence.History{PeakReserved: 9000 * mib, HeldApart: 8000 * mib, Partial: true},
			}, Fragmentation,
			Low,
		},
		"a large cache that settled": {evidence.Evidence{History: &wasteful}, Healthy, Medium},
		"a floor that rises with no site": {
			evidence.Evidence{History: &evidence.History{Steps: 50, FloorRate: mib}}, Healthy, Low,
		},
		"too few steps": {evidence.Evidence{History: &evidence.History{Steps: 3}}, Healthy, Low},
	} {
		if got := Judge(c.evidence); got.Verdict != c.verdict || got.Confidence != c.confidence {
			t.Errorf("%s: got %+v, want %s (%s)", name, got, c.verdict, c.confidence)
		}
	}
}

func TestTheLeakRule(t *testing.T) {
	for name, c := range map[string]struct {
		floors  []int64
		perStep int64
	}{
		"steady growth":        {[]int64{10, 20, 30, 40, 50, 60, 70}, 10},
		"every other step":     {[]int64{0, 20, 20, 40, 40, 60, 60, 80, 80}, 10},
		"after a warm-up":      {[]int64{0, 500, 510, 520, 530, 540, 550}, 10},
		"by chance":            {[]int64{0, 8, 16, 16, 16, 16, 24, 32, 40, 48, 56, 64, 72, 80, 80, 80, 80}, 5},
		"a cache thinning out": {[]int64{0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7, 8, 8, 8, 8, 8}, 0},
		"three rises":          {[]int64{10, 20, 30, 40}, 0},
		"warm-up alone":        {[]int64{0, 100, 300, 300, 300, 300, 300}, 0},
		"a bounded buffer":     {[]int64{1, 2, 3, 4, 5, 6, 7, 8, 8, 8, 8}, 0},
		"a saw-tooth":          {[]int64{1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4}, 0},
		"below an old high":    {[]int64{1, 90, 1, 2, 3, 4, 5, 6, 7}, 0},
		"nothing":              {nil, 0},
	} {
		growth, grows := leak.SeriesGrows(c.floors, 1)
		if grows != (c.perStep > 0) || grows && growth.PerStep != c.perStep {
			t.Errorf("%s: got %+v, %v", name, growth, grows)
		}
	}
}

func TestJitterIsNoLeakButDoesNotHideOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		level, rising := make([]int64, 100), make([]int64, 100)
		for i := range level {
			level[i] = 1000 + random.Int64N(100)
			rising[i] = level[i] + 20*int64(i)
		}
		if _, grows := leak.SeriesGrows(level, 1); grows {
			t.Fatalf("a leak in %v", level)
		}
		if growth, grows := leak.SeriesGrows(rising, 1); !grows || growth.PerStep < 17 || growth.PerStep > 23 {
			t.Fatalf("%+v in %v", growth, rising)
		}
	}
}

func TestALateRiseShowsAndAnEarlyOneDoesNot(t *testing.T) {
	late, early := leak.LateRate([]int64{0, 0, 0, 0, 0, 8, 8, 8}), leak.LateRate([]int64{0, 2, 4, 8, 8, 8, 8, 8})
	if late != 4 || early != 0 {
		t.Errorf("got %d and %d", late, early)
	}
}
