package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gpumem/internal/probe/cuda"
	"gpumem/internal/units"
)

// lab owns all that a scenario takes from the device, and gives it back whatever happens.
// It keeps its first error, and from then on takes nothing more, so that scenarios read straight through.
type lab struct {
	ctx    context.Context
	device cuda.Device
	budget int64
	err    error

	main     cuda.Stream
	streams  []cuda.Stream
	pools    []*pool
	graphs   []cuda.Graph
	live     map[*block]bool
	tags     uint64
	verified int64
}

type pool struct {
	handle cuda.Pool
	limit  int64
	// checked has the limit held here too, and not only by the driver.
	checked bool
}

// block is filled when it is allocated and verified when it is freed.
type block struct {
	address cuda.Address
	size    int64
	tag     uint64
	stream  cuda.Stream
}

func newLab(ctx context.Context, device cuda.Device, budget int64) *lab {
	l := &lab{ctx: ctx, device: device, budget: budget, live: map[*block]bool{}}
	if !device.Info().CapsPools {
		// Such a driver's pool passes its limit by one request before that can be seen, so leave room for the largest.
		l.budget = budget * 3 / 4 / (budgetStep / 2) * (budgetStep / 2)
	}
	l.main = l.newStream()
	return l
}

func (l *lab) note(err error) { l.err = cmp.Or(l.err, err) }

func (l *lab) ok() bool {
	if l.ctx.Err() != nil {
		l.note(errInterrupted)
	}
	return l.err == nil
}

func (l *lab) newStream() cuda.Stream {
	if !l.ok() {
		return 0
	}
	stream, err := l.device.NewStream()
	if l.note(err); err == nil {
		l.streams = append(l.streams, stream)
	}
	return stream
}

// keeping is a pool as a framework sets it up: it keeps what is freed, and every policy for reuse is on.
var keeping = cuda.PoolOptions{
	ReleaseThreshold:     math.MaxInt64,
	FollowEvents:         true,
	Opportunistic:        true,
	InternalDependencies: true,
}

// newPool makes a pool of at most limit bytes. The limits of the pools alive at once must stay within the budget.
func (l *lab) newPool(limit int64, options cuda.PoolOptions) *pool {
	p := &pool{limit: limit}
	if l.device.Info().CapsPools {
		options.MaxSize = limit
	}
	if l.ok() {
		var err error
		p.handle, err = l.device.NewPool(options)
		if l.note(err); err == nil {
			l.pools = append(l.pools, p)
		}
	}
	return p
}

// try returns nil when the pool is out of memory.
func (l *lab) try(p *pool, stream cuda.Stream, size int64) *block {
	uncapped := !l.device.Info().CapsPools
	if !l.ok() || uncapped && l.usage(p).Used+size > p.limit {
		return nil
	}
	address, err := l.device.AllocAsync(p.handle, stream, size)
	if err != nil {
		if !errors.Is(err, cuda.ErrOutOfMemory) {
			l.note(err)
		}
		return nil
	}
	b := l.fill(stream, address, size)
	l.live[b] = true
	if (uncapped || p.checked) && l.usage(p).Reserved > p.limit {
		l.free(b)
		l.trim(p)
		return nil
	}
	return b
}

func (l *lab) fill(stream cuda.Stream, address cuda.Address, size int64) *block {
	l.tags++
	l.note(l.device.Fill(stream, address, size, l.tags))
	return &block{address, size, l.tags, stream}
}

func (l *lab) verify(b *block) {
	l.note(l.device.Verify(b.stream, b.address, b.size, b.tag))
	l.verified += b.size
}

// alloc is try on the main stream, for a request that the scenario cannot do without.
func (l *lab) alloc(p *pool, size int64) *block {
	b := l.try(p, l.main, size)
	if b == nil {
		l.note(fmt.Errorf(
			"a %s request failed while setting up; another process may have taken the memory, "+
				"so try again or lower --budget", units.Bytes(size)))
	}
	return b
}

// free passes over nil blocks.
func (l *lab) free(blocks ...*block) {
	for _, b := range blocks {
		if l.live[b] {
			delete(l.live, b)
			l.verify(b)
			l.note(l.device.FreeAsync(b.stream, b.address))
		}
	}
}

func (l *lab) sync() {
	for _, stream := range l.streams {
		l.note(l.device.Synchronize(stream))
	}
}

func (l *lab) usage(p *pool) cuda.Usage {
	if !l.ok() {
		return cuda.Usage{}
	}
	usage, err := l.device.PoolUsage(p.handle)
	l.note(err)
	return usage
}

// trim returns how much the pool gave back.
func (l *lab) trim(p *pool) int64 {
	l.sync()
	before := l.usage(p).Reserved
	if l.ok() {
		l.note(l.device.TrimPool(p.handle))
	}
	return before - l.usage(p).Reserved
}

// reset frees every block, graph and pool, so that the next case has the whole budget.
func (l *lab) reset() {
	for b := range l.live {
		l.free(b)
	}
	l.sync()
	l.destroyGraphs()
	l.note(l.device.TrimGraphs())
	for _, p := range l.pools {
		l.note(l.device.TrimPool(p.handle))
		l.note(l.device.DestroyPool(p.handle))
	}
	l.pools = nil
}

func (l *lab) destroyGraphs() {
	for _, graph := range l.graphs {
		l.note(l.device.DestroyGraph(graph))
	}
	l.graphs = nil
}

// finish gives everything back, and returns the first error.
func (l *lab) finish() error {
	l.reset()
	for _, stream := range l.streams {
		l.note(l.device.DestroyStream(stream))
	}
	mismatches, err := l.device.Mismatches()
	if l.note(err); mismatches > 0 {
		l.note(fmt.Errorf(
			"%d words of GPU memory did not hold what was written to them, so no figure can be trusted; "+
				"check the card and its driver", mismatches))
	}
	return l.err
}
