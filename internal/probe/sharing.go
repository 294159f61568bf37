package probe

import (
	"fmt"
	"math"
	"time"

	"gpumem/internal/probe/cuda"
	"gpumem/internal/units"
)

// handOver frees a block on one stream and asks for as much on another, with one policy for reuse on or all off.
type handOver struct {
	name string
	on   cuda.PoolOptions
	// pending holds the free back behind a kernel, and event orders the second stream after it.
	pending, event bool
	// tight leaves the pool no room for a second block.
	tight bool
}

var handOvers = []handOver{
	{name: "event dependencies", on: cuda.PoolOptions{FollowEvents: true}, pending: true, event: true},
	{name: "opportunistic", on: cuda.PoolOptions{Opportunistic: true}},
	{name: "internal dependencies", on: cuda.PoolOptions{InternalDependencies: true}, pending: true, tight: true},
}

func streams(l *lab) Outcome {
	o := Outcome{
		Cure: "Leave the three cudaMemPoolReuse attributes on, and order streams with events. " +
			"Turn off the last two only for repeatable runs.",
	}
	other := l.newStream()
	mattered := 0
	for _, h := range handOvers {
		off, reusedOff := l.handOver(h, other, false)
		on, reusedOn := l.handOver(h, other, true)
		o.Cases = append(o.Cases, off, on)
		if reusedOn && !reusedOff {
			mattered++
		}
	}
	o.Reproduced = mattered > 0
	o.Shows = fmt.Sprintf(
		"One stream frees %s and another asks for as much: after an event, after the free has finished, "+
			"or with the free still pending "+
			"and the pool at its cap. In %d of the %d cases the block is reused only with its policy on.",
		units.Bytes(l.budget/8), mattered, len(handOvers))
	return o
}

func (l *lab) handOver(h handOver, other cuda.Stream, on bool) (c Case, reused bool) {
	const busy = 60 * time.Millisecond
	defer l.reset()
	size, limit, options, name := l.budget/8, l.budget, cuda.PoolOptions{}, h.name+" off"
	if on {
		options, name = h.on, h.name+" on"
	}
	if h.tight {
		limit = size * 3 / 2
	}
	options.ReleaseThreshold = math.MaxInt64
	p := l.newPool(limit, options)
	first := l.alloc(p, size)
	if h.pending && l.ok() {
		l.note(l.device.Spin(l.main, busy))
	}
	l.free(first)
	if h.event && l.ok() {
		l.note(l.device.Order(l.main, other))
	}
	if !h.pending {
		time.Sleep(busy) // a synchronising call would tell the pool that the free is done
	}
	second, result := l.try(p, other, size), "second block"
	l.sync()
	usage := l.usage(p)
	if second == nil {
		result = l.answer(false)
	} else if reused = usage.Reserved < 2*size; reused {
		result = "reused"
	}
	return newCase(name, on, usage.Used, usage.Reserved, result), reused
}

func twoPools(l *lab) Outcome {
	const rounds, blocks = 4, 6
	run := func(name string, cure bool, pools ...*pool) Case {
		defer l.reset()
		var peak, reserved int64
		for phase := range 2 * rounds {
			var held []*block
			for range blocks {
				held = append(held, l.alloc(pools[phase%len(pools)], l.budget/16))
			}
			var used int64
			reserved = 0
			for _, p := range pools {
				usage := l.usage(p)
				used, reserved = used+usage.Used, reserved+usage.Reserved
			}
			peak = max(peak, used)
			l.free(held...)
			l.sync()
		}
		return newCase(name, cure, peak, reserved, "ran "+units.Count(rounds, "round"))
	}
	two := run("a pool for each library", false, l.newPool(l.budget/2, keeping), l.newPool(l.budget/2, keeping))
	one := run("one shared pool", true, l.newPool(l.budget, keeping))
	ratio := units.Share(*two.Reserved, *one.Reserved)
	return Outcome{
		Reproduced: ratio > 1.5,
		Cases:      []Case{two, one},
		Shows: fmt.Sprintf(
			"Two libraries take turns. With a pool each they reserve %.1f times what they do sharing one.",
			ratio,
		),
		Cure: "Route every library through one allocator, or give each pool a release threshold.",
	}
}

func graphs(l *lab) Outcome {
	const count = 4
	size := l.budget / 8
	measure := func(name string, cure bool, result string) Case {
		l.sync()
		usage, err := l.device.GraphUsage()
		l.note(err)
		return newCase(name, cure, usage.Used, usage.Reserved, result)
	}
	launchAll := func(p *pool, streamFor func() cuda.Stream) {
		for range count {
			if graph, stream := l.capture(p, size), streamFor(); l.ok() {
				l.note(l.device.Launch(graph, stream))
			}
		}
	}

	p := l.newPool(l.budget, keeping)
	launchAll(p, l.newStream)
	apart := measure(fmt.Sprintf("%d graphs, a stream each", count), false, "launched")
	l.destroyGraphs()
	l.trim(p)
	destroyed := measure("destroyed, pool trimmed", false, "")
	l.note(l.device.TrimGraphs())
	trimmed := measure("after cudaDeviceGraphMemTrim", true, "")
	trimmed.Result = units.Bytes(*destroyed.Reserved-*trimmed.Reserved) + " returned"
	destroyed.Result = units.Amount(*apart.Reserved-*destroyed.Reserved) + " returned"
	launchAll(p, func() cuda.Stream { return l.main })
	together := measure(fmt.Sprintf("%d graphs, one stream", count), true, "launched")
	return Outcome{
		Reproduced: *destroyed.Reserved > *trimmed.Reserved,
		Cases:      []Case{apart, destroyed, trimmed, together},
		Shows: fmt.Sprintf(
			"Graphs that each allocate %s hold %s on separate streams and %s on one. "+
				"After they are destroyed, %s stays reserved.",
			units.Bytes(size),
			units.Bytes(*apart.Reserved),
			units.Bytes(*together.Reserved),
			units.Bytes(*destroyed.Reserved),
		),
		Cure: "Launch graphs on one stream, and call cudaDeviceGraphMemTrim after destroying them. " +
			"In PyTorch, share a graph_pool_handle().",
	}
}

// capture makes a graph that allocates, fills, verifies and frees one block. Graph memory lies outside any pool's cap.
func (l *lab) capture(p *pool, size int64) cuda.Graph {
	const busy = 20 * time.Millisecond
	if !l.ok() {
		return 0
	}
	graph, err := l.device.Capture(l.main, func() {
		address, err := l.device.AllocAsync(p.handle, l.main, size)
		if l.note(err); err == nil {
			b := l.fill(l.main, address, size)
			l.note(l.device.Spin(l.main, busy))
			l.verify(b)
			l.note(l.device.FreeAsync(l.main, address))
		}
	})
	if l.note(err); err == nil {
		l.graphs = append(l.graphs, graph)
	}
	return graph
}
