package probe

import (
	"fmt"

	"gpumem/internal/units"
)

// varlen runs steps of rising length twice. Each holds a block for every layer, and leaves small ones that live a
// while.
// Those must be there: the pool remaps whole free chunks, so steps that free everything strand nothing.
func varlen(l *lab) Outcome {
	const steps, layers, buckets, longest = 100, 32, 4, 2048
	run := func(name string, cure bool, multiple int64) Case {
		defer l.reset()
		p := l.newPool(l.budget, keeping)
		var recent []*block
		for step := range int64(steps) {
			size := l.budget / 4 / layers / longest * units.RoundUp(longest/8+step*longest*7/8/steps, multiple)
			var held []*block
			for layer := range layers {
				if held = append(held, l.alloc(p, size)); layer%4 == 0 {
					recent = append(recent, l.alloc(p, size/16))
				}
				if len(recent) > 2*layers {
					l.free(recent[0])
					recent = recent[1:]
				}
			}
			l.free(held...)
			l.sync()
		}
		usage := l.usage(p)
		return newCase(name, cure, usage.PeakUsed, usage.PeakReserved,
			units.Percent(usage.PeakReserved-usage.PeakUsed, usage.PeakReserved)+" never needed")
	}
	changing, bucketed := run("a new length each step", false, 1), run(fmt.Sprintf("padded to %d lengths", buckets),
		true, longest/buckets)
	const clearly = 1.2
	return Outcome{
		Reproduced: float64(*changing.CachedUnused) > clearly*float64(*bucketed.CachedUnused) &&
			*changing.Reserved > *bucketed.Reserved,
		Cases: []Case{changing, bucketed},
		Shows: fmt.Sprintf(
			"When sizes keep changing, the pool reserves %s that it never needs; when they are padded, %s. "+
				"PyTorch's own allocator can lose far more, since it cannot remap what is free.",
			units.Amount(*changing.CachedUnused),
			units.Amount(*bucketed.CachedUnused),
		),
		Cure: "Pad sizes to a few buckets, so that a freed block fits a later request.",
	}
}
