package probe

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"gpumem/internal/units"
)

// timeSteps returns the median and the mean microseconds of a step, each followed by a synchronisation.
func (l *lab) timeSteps(warmUp, steps int, step func(i int)) (median, mean float64) {
	times := []float64{}
	for i := range warmUp + steps {
		start := time.Now()
		step(i)
		l.sync()
		if elapsed := float64(time.Since(start).Nanoseconds()) / 1000; i >= warmUp {
			times, mean = append(times, elapsed), mean+elapsed/float64(steps)
		}
	}
	slices.Sort(times)
	return times[len(times)/2], mean
}

func timed(c Case, microseconds float64) Case {
	c.Microseconds, c.Result = &microseconds, fmt.Sprintf("%.0f µs a step", microseconds)
	return c
}

func threshold(l *lab) Outcome {
	const sizes, steps = 4, 200
	unit := min(64*units.MiB, l.budget/16)
	sizeOf := func(step int) int64 { return unit * int64(1+step%sizes) }
	// Verifying reads as much as filling writes. It is done in the warm-up only, to time the allocator and not the kernels.
	finish := func(step int, b *block, free func() error) {
		if step < sizes {
			l.verify(b)
		}
		l.note(free())
	}
	pooled := func(name string, cure bool, keep int64) (Case, *pool) {
		options := keeping
		options.ReleaseThreshold = keep
		p := l.newPool(l.budget, options)
		median, _ := l.timeSteps(sizes, steps, func(i int) {
			if b := l.alloc(p, sizeOf(i)); b != nil {
				delete(l.live, b)
				finish(i, b, func() error { return l.device.FreeAsync(l.main, b.address) })
			}
		})
		usage := l.usage(p)
		return timed(newCase(name, cure, usage.Used, usage.Reserved, ""), median), p
	}

	releasing, _ := pooled("release threshold 0 (default)", false, 0)
	l.reset()
	plain, _ := l.timeSteps(sizes, steps, func(i int) {
		if !l.ok() {
			return
		}
		address, err := l.device.Alloc(sizeOf(i))
		if l.note(err); err == nil {
			finish(i, l.fill(l.main, address, sizeOf(i)), func() error { l.sync(); return l.device.Free(address) })
		}
	})
	kept, p := pooled("threshold above the work", true, l.budget)
	l.free(l.alloc(p, l.budget/2))
	l.sync()
	burst, trimmed := l.usage(p), l.trim(p)
	after := l.usage(p)

	ratio := *releasing.Microseconds / max(*kept.Microseconds, 1)
	return Outcome{
		Reproduced: ratio >= 2, Figures: map[string]int64{"trimmed": trimmed},
		Cases: []Case{
			releasing, timed(Case{Name: "cudaMalloc and cudaFree"}, plain), kept,
			newCase("kept pool after a burst", false, burst.Used, burst.Reserved, "still held"),
			newCase("after cudaMemPoolTrimTo", true, after.Used, after.Reserved, units.Bytes(trimmed)+" returned"),
		},
		Shows: fmt.Sprintf("At threshold 0 the pool gives everything back at each synchronisation, and a step takes %.1f times as long as with a kept pool.", ratio),
		Cure:  "Set cudaMemPoolAttrReleaseThreshold to the working set or more, and call cudaMemPoolTrimTo after a burst.",
	}
}

// varlen runs the same seeded lengths twice. Each step holds several layers, and leaves small blocks that live a while.
func varlen(l *lab) Outcome {
	const steps, layers, buckets, lifetime, longest = 120, 8, 4, 6, 2048
	run := func(name string, cure bool, multiple int64) Case {
		defer l.reset()
		p, lengths := l.newPool(l.budget, keeping), rand.New(rand.NewPCG(1, 2))
		var recent [lifetime][]*block
		_, mean := l.timeSteps(0, steps, func(step int) {
			length := units.RoundUp(longest/8+lengths.Int64N(longest*7/8), multiple)
			var held []*block
			l.free(recent[step%lifetime]...)
			recent[step%lifetime] = nil
			for range layers {
				held = append(held, l.alloc(p, l.budget/4/layers/longest*length))
				recent[step%lifetime] = append(recent[step%lifetime], l.alloc(p, 256*units.KiB))
			}
			l.free(held...)
		})
		usage := l.usage(p)
		return timed(newCase(name, cure, usage.PeakUsed, usage.PeakReserved, ""), mean)
	}
	changing, bucketed := run("any length", false, 1), run(fmt.Sprintf("padded to %d lengths", buckets), true, longest/buckets)
	const clearly = 1.2
	return Outcome{
		Reproduced: float64(*changing.CachedUnused) > clearly*float64(*bucketed.CachedUnused) && *changing.Reserved > *bucketed.Reserved,
		Cases:      []Case{changing, bucketed},
		Shows: fmt.Sprintf("At their peaks, changing sizes leave %s of the pool never needed, and bucketed ones %s.",
			units.Percent(*changing.CachedUnused, *changing.Reserved), units.Percent(*bucketed.CachedUnused, *bucketed.Reserved)),
		Cure: "Pad sizes to a few buckets, so that a freed block fits a later request.",
	}
}
