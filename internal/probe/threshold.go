package probe

import (
	"fmt"
	"slices"
	"time"

	"gpumem/internal/units"
)

// timeSteps returns the median microseconds of a step, each followed by a synchronisation.
func (l *lab) timeSteps(warmUp, steps int, step func(i int)) float64 {
	times := []float64{}
	for i := range warmUp + steps {
		start := time.Now()
		step(i)
		l.sync()
		if elapsed := float64(time.Since(start).Nanoseconds()) / 1000; i >= warmUp {
			times = append(times, elapsed)
		}
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func timed(c Case, microseconds float64) Case {
	c.Microseconds, c.Result = &microseconds, fmt.Sprintf("%.0f µs a step", microseconds)
	return c
}

func threshold(l *lab) Outcome {
	const sizes, steps = 4, 200
	unit := min(64*units.MiB, l.budget/16)
	sizeOf := func(step int) int64 { return unit * int64(1+step%sizes) }
	// Verifying reads as much as filling writes. It is done in the warm-up only, to time the allocator and not the
	// kernels.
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
		median := l.timeSteps(sizes, steps, func(i int) {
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
	plain := l.timeSteps(sizes, steps, func(i int) {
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
		Reproduced: ratio >= 2,
		Figures:    map[string]int64{"trimmed": trimmed},
		Cases: []Case{
			releasing, timed(Case{Name: "cudaMalloc and cudaFree"}, plain), kept,
			newCase("kept pool after a burst", false, burst.Used, burst.Reserved, "still held"),
			newCase("after cudaMemPoolTrimTo", true, after.Used, after.Reserved, units.Bytes(trimmed)+" returned"),
		},
		Shows: fmt.Sprintf(
			"At threshold 0 the pool gives everything back at each synchronisation, "+
				"and a step takes %.1f times as long as with a kept pool.",
			ratio,
		),
		Cure: "Set cudaMemPoolAttrReleaseThreshold to the working set or more, " +
			"and call cudaMemPoolTrimTo after a burst.",
	}
}
