package allocator

// TieBreak is how the allocator chooses between free blocks of one size.
type TieBreak uint8

// PyTorch went from the first to the second around version 2.13.
const (
	ByAddress TieBreak = iota
	BySegmentAge
)

// Config is the allocator's settings and the card that it runs on.
type Config struct {
	Settings
	TieBreak TieBreak
	// Room is how much the driver gives before it refuses; 0 is unlimited.
	Room int64
	// Cap is the limit that a memory fraction sets, in bytes; 0 is none.
	Cap int64
}

// Counters mirror those of torch.cuda.memory_stats.
type Counters struct {
	Allocated, Reserved, PeakAllocated, PeakReserved int64
	Retries                                          int
	// DriverCalls counts segments and runs of pages, taken and returned.
	DriverCalls int
	// LeastRefused is the smallest total that the driver refused. In any room below it, all would have gone the same
	// way.
	LeastRefused int64
}

// Request asks for one block.
type Request struct {
	// Tensor is the caller's name for the block until it is freed. Tensor and Stream index slices, so keep them dense.
	Tensor, Stream int
	Size           int64
	// Address is where the driver puts new memory, should the request need any. 0 leaves it to the model.
	Address uint64
}

// Allocator is the model's state.
type Allocator struct {
	Config
	Counters
	blocks []block
	spare  []blockID
	caches []cache
	owners owners
	// waiting holds tensors that were pending at some time since the last release.
	waiting []int
	// idle holds every block that could give memory back to the driver, among others that once could.
	idle          []blockID
	segments      uint32
	largeSearches int64
	// lowest is the last address that the model made up. Real drivers hand out falling addresses.
	lowest uint64
}

// New returns an allocator that holds nothing.
func New(config Config) *Allocator {
	return &Allocator{Config: config, blocks: make([]block, 1), lowest: 1 << 63}
}

// Malloc serves a request as PyTorch would. When ok is false, PyTorch would raise its out-of-memory error.
func (a *Allocator) Malloc(request Request) (address uint64, ok bool) {
	size := a.Round(request.Size)
	cache := a.cacheFor(request.Stream, size <= LargestSmall)
	if id := a.takeCached(cache, size); id != 0 {
		a.own(request.Tensor, id)
		return a.blocks[id].address, true
	}
	a.collectGarbage()
	id := a.grow(cache, size, request.Address)
	if id == 0 && a.releaseOversize(cache, size) {
		id = a.grow(cache, size, request.Address)
	}
	if id == 0 {
		// The cache is not searched again, even if a pending free has just made a block that fits.
		a.Retries++
		a.EmptyCache()
		id = a.grow(cache, size, request.Address)
	}
	if id == 0 {
		return 0, false
	}
	if taken := a.BlockSize(size, a.blocks[id].size); taken < a.blocks[id].size {
		a.deposit(a.split(id, taken))
	}
	a.own(request.Tensor, id)
	return a.blocks[id].address, true
}

// Defer lets go of a tensor whose block another stream still uses. Free, or the next EmptyCache, completes it.
func (a *Allocator) Defer(tensor int) {
	if b := &a.blocks[a.owners.blockOf(tensor)]; b.state == live {
		b.state = pending
		a.Allocated -= b.size
		a.waiting = append(a.waiting, tensor)
	}
}

// Free returns a tensor's block to the cache, unless it is there already.
func (a *Allocator) Free(tensor int) {
	id := a.owners.blockOf(tensor)
	if id == 0 {
		return
	}
	if a.blocks[id].state == live {
		a.Allocated -= a.blocks[id].size
	}
	a.owners.remove(tensor)
	a.recycle(id)
}

// Hold counts memory of a private pool, which the model does not place, as reserved. A negative size returns it.
func (a *Allocator) Hold(size int64) (ok bool) {
	if size == 0 {
		return true
	}
	if size > 0 && (!a.underCap(size) || !a.driverHas(size)) {
		a.Retries++
		a.EmptyCache()
		if !a.underCap(size) || !a.driverHas(size) {
			return false
		}
	}
	a.reserve(size)
	return true
}

func (a *Allocator) cacheFor(stream int, small bool) int32 {
	index := cacheIndex(stream, small)
	for int(index) >= len(a.caches) {
		a.caches = append(a.caches, cache{})
	}
	return index
}

func (a *Allocator) own(tensor int, id blockID) {
	a.owners.add(tensor, id)
	a.blocks[id].state = live
	a.Allocated += a.blocks[id].size
	a.PeakAllocated = max(a.PeakAllocated, a.Allocated)
}

// takeCached takes the best fit out of the cache, and leaves there what the request does not need of it.
func (a *Allocator) takeCached(cache int32, size int64) blockID {
	if size > LargestSmall {
		a.largeSearches++
	}
	set := &a.caches[cache].free
	at := set.seek(&entry{size: size})
	if set.at(at) == nil {
		return 0
	}
	if a.Expandable {
		at = a.spareGrowingEnd(set, at)
	}
	found := *set.at(at)
	if a.refuses(size, found.size) {
		return 0
	}
	if taken := a.BlockSize(size, found.size); taken < found.size {
		a.depositAt(at, a.split(found.id, taken))
	} else {
		set.remove(at)
	}
	return found.id
}

// grow gets a free block of at least size from the driver.
func (a *Allocator) grow(cache int32, size int64, address uint64) blockID {
	// The cap is checked against the segment size even when only a few pages would be mapped.
	segment := a.SegmentSize(size)
	switch {
	case !a.underCap(segment):
		return 0
	case a.Expandable:
		return a.expand(cache, size, address)
	case !a.driverHas(segment):
		return 0
	}
	a.reserve(segment)
	return a.newSegment(block{address: address, size: segment, cache: cache, state: free})
}

func (a *Allocator) newSegment(b block) blockID {
	if b.address == 0 {
		a.lowest -= uint64(b.size)
		b.address = a.lowest
	}
	a.segments++
	b.segment, b.base = a.segments, b.address
	return a.add(b)
}

func (a *Allocator) underCap(size int64) bool { return a.Cap == 0 || a.Reserved+size <= a.Cap }

func (a *Allocator) driverHas(size int64) bool {
	total := a.Reserved + size
	if a.Room == 0 || total <= a.Room {
		return true
	}
	if a.LeastRefused == 0 || total < a.LeastRefused {
		a.LeastRefused = total
	}
	return false
}

func (a *Allocator) reserve(size int64) {
	a.Reserved += size
	a.PeakReserved = max(a.PeakReserved, a.Reserved)
	a.DriverCalls++
}
