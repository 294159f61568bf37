package allocator

// blockID indexes Allocator.blocks. 0 is no block.
type blockID int32

type state uint8

const (
	retired state = iota // the record is unused
	free
	live
	pending
	unmapped
)

// block is a piece of a segment. A segment is a chain of blocks in address order.
type block struct {
	address uint64
	size    int64
	// base is where an expandable reservation starts; its pages are counted from there.
	base uint64
	// cachedAt is the count of large searches when the block last became free.
	cachedAt   int64
	prev, next blockID
	segment    uint32
	cache      int32
	state      state
	expandable bool
	// listed says that the block's id is in Allocator.idle.
	listed bool
}

// cache holds the free memory of one stream in one size class.
type cache struct {
	free freeSet
	// unmapped has entries of size 0, so it is in address order.
	unmapped freeSet
}

func cacheIndex(stream int, small bool) int32 {
	if small {
		return int32(2*stream + 1)
	}
	return int32(2 * stream)
}

func (b *block) small() bool { return b.cache%2 == 1 }

func (b *block) wholeSegment() bool { return !b.expandable && b.prev == 0 && b.next == 0 }

// add may move a.blocks, so pointers into it do not survive the call.
func (a *Allocator) add(b block) blockID {
	if n := len(a.spare); n > 0 {
		id := a.spare[n-1]
		a.spare, b.listed = a.spare[:n-1], a.blocks[id].listed
		a.blocks[id] = b
		return id
	}
	b.listed = false
	a.blocks = append(a.blocks, b)
	return blockID(len(a.blocks) - 1)
}

func (a *Allocator) retire(id blockID) {
	a.blocks[id].state = retired
	a.spare = append(a.spare, id)
}

// split cuts a block after size bytes, and returns the rest. The caller mends its entry in any set.
func (a *Allocator) split(id blockID, size int64) blockID {
	restID := a.add(a.blocks[id])
	rest := &a.blocks[restID]
	rest.address, rest.size, rest.prev = rest.address+uint64(size), rest.size-size, id
	if rest.next != 0 {
		a.blocks[rest.next].prev = restID
	}
	a.blocks[id].size, a.blocks[id].next = size, restID
	return restID
}

// join makes a block swallow the next one. The caller mends their entries in any set.
func (a *Allocator) join(id blockID) {
	b := &a.blocks[id]
	next := b.next
	b.size, b.next = b.size+a.blocks[next].size, a.blocks[next].next
	if b.next != 0 {
		a.blocks[b.next].prev = id
	}
	a.retire(next)
}

// merge gives a block that is in no set a state, free or unmapped, and joins it with neighbours in that state.
func (a *Allocator) merge(id blockID, as state) blockID {
	a.blocks[id].state = as
	if prev := a.blocks[id].prev; a.blocks[prev].state == as {
		a.withdraw(prev)
		a.join(prev)
		id = prev
	}
	if next := a.blocks[id].next; a.blocks[next].state == as {
		a.withdraw(next)
		a.join(id)
	}
	return id
}

func (a *Allocator) setOf(id blockID) (*freeSet, entry) {
	b := &a.blocks[id]
	if b.state == unmapped {
		return &a.caches[b.cache].unmapped, entry{address: b.address, id: id}
	}
	e := entry{size: b.size, address: b.address, id: id}
	if a.TieBreak == BySegmentAge {
		e.segment = b.segment
	}
	return &a.caches[b.cache].free, e
}

// deposit puts a free or unmapped block into its set.
func (a *Allocator) deposit(id blockID) {
	set, e := a.setOf(id)
	set.insert(e)
	a.noteCached(id)
}

// depositAt is deposit for a block that takes over the entry of one that it was split from or joined with.
func (a *Allocator) depositAt(at cursor, id blockID) {
	set, e := a.setOf(id)
	set.replace(at, e)
	a.noteCached(id)
}

// recycle frees a block that is in no set. It is merge and deposit, with one search fewer.
func (a *Allocator) recycle(id blockID) {
	prev, next := a.blocks[id].prev, a.blocks[id].next
	a.blocks[id].state = free
	switch prevIsFree, nextIsFree := a.blocks[prev].state == free, a.blocks[next].state == free; {
	case prevIsFree:
		if nextIsFree {
			a.withdraw(next)
			a.join(id)
		}
		at := a.placeOf(prev)
		a.join(prev)
		a.depositAt(at, prev)
	case nextIsFree:
		at := a.placeOf(next)
		a.join(id)
		a.depositAt(at, id)
	default:
		a.deposit(id)
	}
}

func (a *Allocator) placeOf(id blockID) cursor {
	set, e := a.setOf(id)
	return set.seek(&e)
}

func (a *Allocator) noteCached(id blockID) {
	b := &a.blocks[id]
	b.cachedAt = a.largeSearches
	if !b.listed && b.state == free && (b.wholeSegment() || b.expandable && b.size >= a.PageSize(b.small())) {
		b.listed = true
		a.idle = append(a.idle, id)
	}
}

func (a *Allocator) withdraw(id blockID) {
	set, e := a.setOf(id)
	set.remove(set.seek(&e))
}
