package probe

import (
	"errors"
	"slices"
	"time"

	"gpumem/internal/probe/cuda"
	"gpumem/internal/units"
)

var errInjected = errors.New("injected fault")

// fakeGPU keeps books on what a probe takes. Its pools hand out chunks, and a block spans only those that are wholly
// free.
type fakeGPU struct {
	chunk, free int64
	uncapped    bool
	mismatches  int64
	// onTake runs before each call that takes something, and may refuse it.
	onTake func() error

	handles uint64
	// open holds each handle's size, which is 0 for anything but plain memory.
	open   map[uint64]int64
	pools  map[cuda.Pool]*fakePool
	blocks map[cuda.Address]fakeBlock
	peak   int64
}

type fakePool struct {
	cuda.PoolOptions
	cuda.Usage
	chunks []*fakeChunk
}

type fakeChunk struct{ filled int64 }

type fakeBlock struct {
	pool  *fakePool
	size  int64
	parts map[*fakeChunk]int64
}

func newFakeGPU() *fakeGPU {
	return &fakeGPU{
		chunk: 32 * units.MiB, free: 80 * units.GiB, onTake: func() error { return nil },
		open: map[uint64]int64{}, pools: map[cuda.Pool]*fakePool{}, blocks: map[cuda.Address]fakeBlock{},
	}
}

func (g *fakeGPU) take(size int64) (uint64, error) {
	if err := g.onTake(); err != nil {
		return 0, err
	}
	g.handles++
	g.open[g.handles] = size
	var held int64
	for _, size := range g.open {
		held += size
	}
	for _, p := range g.pools {
		held += p.Reserved
	}
	g.peak = max(g.peak, held)
	return g.handles, nil
}

func (g *fakeGPU) give(handle uint64) error {
	if _, open := g.open[handle]; !open {
		panic("a handle was given back twice, or never taken")
	}
	delete(g.open, handle)
	return nil
}

func (g *fakeGPU) AllocAsync(pool cuda.Pool, _ cuda.Stream, size int64) (cuda.Address, error) {
	p := g.pools[pool]
	parts, rest := map[*fakeChunk]int64{}, size
	for i, c := range p.chunks {
		// A block can run on from the last chunk into new ones.
		if part := min(rest, g.chunk-c.filled); part > 0 && (part == rest || c.filled == 0 || i == len(p.chunks)-1) {
			parts[c], rest = part, rest-part
		}
	}
	if p.MaxSize > 0 && p.Reserved+units.RoundUp(rest, g.chunk) > p.MaxSize {
		return 0, cuda.ErrOutOfMemory
	}
	for ; rest > 0; rest -= g.chunk {
		p.chunks, p.Reserved = append(p.chunks, &fakeChunk{}), p.Reserved+g.chunk
		parts[p.chunks[len(p.chunks)-1]] = min(rest, g.chunk)
	}
	handle, err := g.take(0)
	if err != nil {
		return 0, err
	}
	block := fakeBlock{p, size, parts}
	for c, part := range parts {
		c.filled += part
	}
	p.Used += size
	p.PeakUsed, p.PeakReserved, g.blocks[cuda.Address(handle)] = max(p.PeakUsed, p.Used), max(p.PeakReserved,
		p.Reserved), block
	return cuda.Address(handle), nil
}

func (g *fakeGPU) FreeAsync(_ cuda.Stream, address cuda.Address) error {
	block := g.blocks[address]
	block.pool.Used -= block.size
	for c, part := range block.parts {
		c.filled -= part
	}
	return g.give(uint64(address))
}

func (g *fakeGPU) NewPool(options cuda.PoolOptions) (cuda.Pool, error) {
	handle, err := g.take(0)
	g.pools[cuda.Pool(handle)] = &fakePool{PoolOptions: options}
	return cuda.Pool(handle), err
}

func (g *fakeGPU) TrimPool(pool cuda.Pool) error {
	p := g.pools[pool]
	p.chunks = slices.DeleteFunc(p.chunks, func(c *fakeChunk) bool { return c.filled == 0 })
	p.Reserved = int64(len(p.chunks)) * g.chunk
	return nil
}

func (g *fakeGPU) DestroyPool(pool cuda.Pool) error {
	delete(g.pools, pool)
	return g.give(uint64(pool))
}

func (g *fakeGPU) NewStream() (cuda.Stream, error) {
	handle, err := g.take(0)
	return cuda.Stream(handle), err
}

func (g *fakeGPU) Alloc(size int64) (cuda.Address, error) {
	handle, err := g.take(size)
	return cuda.Address(handle), err
}

func (g *fakeGPU) Capture(_ cuda.Stream, work func()) (cuda.Graph, error) {
	work()
	handle, err := g.take(0)
	return cuda.Graph(handle), err
}

func (g *fakeGPU) Info() cuda.Info                                       { return cuda.Info{CapsPools: !g.uncapped} }
func (g *fakeGPU) FreeMemory() (int64, error)                            { return g.free, nil }
func (g *fakeGPU) PoolUsage(pool cuda.Pool) (cuda.Usage, error)          { return g.pools[pool].Usage, nil }
func (g *fakeGPU) Mismatches() (int64, error)                            { return g.mismatches, nil }
func (g *fakeGPU) DestroyStream(stream cuda.Stream) error                { return g.give(uint64(stream)) }
func (g *fakeGPU) DestroyGraph(graph cuda.Graph) error                   { return g.give(uint64(graph)) }
func (g *fakeGPU) Free(address cuda.Address) error                       { return g.give(uint64(address)) }
func (g *fakeGPU) GraphUsage() (cuda.Usage, error)                       { return cuda.Usage{}, nil }
func (g *fakeGPU) Close() error                                          { return nil }
func (g *fakeGPU) Order(_, _ cuda.Stream) error                          { return nil }
func (g *fakeGPU) Synchronize(cuda.Stream) error                         { return nil }
func (g *fakeGPU) Fill(cuda.Stream, cuda.Address, int64, uint64) error   { return nil }
func (g *fakeGPU) Verify(cuda.Stream, cuda.Address, int64, uint64) error { return nil }
func (g *fakeGPU) Spin(cuda.Stream, time.Duration) error                 { return nil }
func (g *fakeGPU) Launch(cuda.Graph, cuda.Stream) error                  { return nil }
func (g *fakeGPU) TrimGraphs() error                                     { return nil }
