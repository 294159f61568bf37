package probe

import (
	"fmt"
	"math/rand/v2"

	"gpumem/internal/units"
)

// varlen serves the same seeded requests twice. Each holds a block for its length until a later one takes its place.
// The lifetimes must overlap: the pool remaps whole free chunks, so steps that free everything leave nothing behind.
func varlen(l *lab) Outcome {
	const steps, arrivals, slots, buckets, longest = 100, 4, 16, 8, 2048
	run := func(name string, cure bool, multiple int64) Case {
		defer l.reset()
		p, random := l.newPool(l.budget, keeping), rand.New(rand.NewPCG(1, 2))
		var live [slots]*block
		for request := range steps * arrivals {
			length, slot := units.RoundUp(longest/8+random.Int64N(longest*7/8), multiple), request
			if request >= slots {
				slot = random.IntN(slots)
			}
			l.free(live[slot])
			live[slot] = l.alloc(p, l.budget/4/slots/longest*length)
			if request%arrivals == arrivals-1 {
				l.sync()
			}
		}
		usage := l.usage(p)
		return newCase(name, cure, usage.PeakUsed, usage.PeakReserved, units.Percent(usage.PeakReserved-usage.PeakUsed, usage.PeakReserved)+" never needed")
	}
	changing, bucketed := run("any length", false, 1), run(fmt.Sprintf("padded to %d lengths", buckets), true, longest/buckets)
	const clearly = 1.2
	return Outcome{
		Reproduced: float64(*changing.CachedUnused) > clearly*float64(*bucketed.CachedUnused) && *changing.Reserved > *bucketed.Reserved,
		Cases:      []Case{changing, bucketed},
		Shows: fmt.Sprintf("Requests of changing size come and go, and the pool reserves %s. Padded, they use %s more, and it reserves %s.",
			units.Bytes(*changing.Reserved), units.Bytes(*bucketed.Used-*changing.Used), units.Bytes(*bucketed.Reserved)),
		Cure: "Pad sizes to a few buckets, so that a freed block fits a later request.",
	}
}
