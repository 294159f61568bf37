package allocator

// Existing is memory that the allocator held before a trace began: a segment, or a run of mapped pages.
type Existing struct {
	Address           uint64
	Size              int64
	Stream            int
	Small, Expandable bool
	// Blocks are in address order, and do not overlap.
	Blocks []ExistingBlock
}

// ExistingBlock is a live block in an Existing.
type ExistingBlock struct {
	Tensor  int
	Address uint64
	Size    int64
}

// Adopt lays out an empty allocator as given. The segments are in address order.
// It reports whether they fit the room and the cap, once the cache is emptied.
func (a *Allocator) Adopt(segments []Existing) bool {
	// unmappedEnd is the rest of each cache's reservation, after the runs adopted so far.
	unmappedEnd := map[int32]blockID{}
	for _, segment := range segments {
		cache := a.cacheFor(segment.Stream, segment.Small)
		var id blockID
		if segment.Expandable {
			id, unmappedEnd[cache] = a.adoptRun(cache, unmappedEnd[cache], segment)
		} else {
			id = a.newSegment(block{address: segment.Address, size: segment.Size, cache: cache})
		}
		a.reserve(segment.Size)
		a.adoptBlocks(id, segment.Blocks)
	}
	if !a.underCap(0) || !a.driverHas(0) {
		a.EmptyCache()
	}
	a.DriverCalls, a.PeakReserved = 0, a.Reserved
	return a.underCap(0) && a.driverHas(0)
}

func (a *Allocator) adoptRun(cache int32, end blockID, run Existing) (id, newEnd blockID) {
	gap := int64(run.Address - a.blocks[end].address)
	if end != 0 && gap > 0 && gap%a.PageSize(run.Small) == 0 && gap < a.blocks[end].size-run.Size {
		id = a.split(end, gap)
	} else {
		id = a.newReservation(cache, run.Address)
	}
	newEnd = a.split(id, run.Size)
	a.deposit(newEnd)
	return id, newEnd
}

func (a *Allocator) adoptBlocks(id blockID, blocks []ExistingBlock) {
	a.blocks[id].state = free
	for _, b := range blocks {
		if gap := int64(b.Address - a.blocks[id].address); gap > 0 {
			rest := a.split(id, gap)
			a.deposit(id)
			id = rest
		}
		if b.Size == a.blocks[id].size {
			a.own(b.Tensor, id)
			return
		}
		rest := a.split(id, b.Size)
		a.own(b.Tensor, id)
		id = rest
	}
	a.deposit(id)
}
