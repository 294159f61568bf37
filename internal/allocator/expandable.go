package allocator

import "gpumem/internal/units"

// reservationSize stands for PyTorch's 9/8 of the card, which a snapshot does not record.
// The difference shows only in a job that runs a reservation out of addresses.
const reservationSize = 1 << 45

// spareGrowingEnd walks on from the best fit while the next block has less reach.
func (a *Allocator) spareGrowingEnd(set *freeSet, at cursor) cursor {
	for a.blocks[set.at(at).id].expandable {
		next := set.next(at)
		if set.at(next) == nil || a.reach(set.at(next).id) >= a.reach(set.at(at).id) {
			break
		}
		at = next
	}
	return at
}

// reach is a free block's size plus the unmapped space that it could grow into.
func (a *Allocator) reach(id blockID) int64 {
	b := &a.blocks[id]
	if next := &a.blocks[b.next]; next.state == unmapped {
		return b.size + next.size
	}
	return b.size
}

// expand maps pages until a free block holds size. Pages mapped before a failure stay mapped.
func (a *Allocator) expand(cache int32, size int64, address uint64) blockID {
	if size > reservationSize {
		return 0
	}
	id := a.findAddressSpace(cache, size)
	if id == 0 {
		id = a.newReservation(cache, address)
		a.deposit(id)
	}
	if a.blocks[id].state == unmapped {
		id = a.mapPages(id, size)
	}
	for id != 0 && a.blocks[id].size < size {
		id = a.mapPages(a.blocks[id].next, size-a.blocks[id].size)
	}
	if id != 0 {
		a.withdraw(id)
	}
	return id
}

func (a *Allocator) newReservation(cache int32, address uint64) blockID {
	b := block{address: address, cache: cache, state: unmapped, expandable: true}
	b.size = units.RoundUp(reservationSize, a.PageSize(b.small()))
	return a.newSegment(b)
}

// findAddressSpace returns the lowest start of size bytes that are free or unmapped, and not all free.
func (a *Allocator) findAddressSpace(cache int32, size int64) blockID {
	set := &a.caches[cache].unmapped
	for at := (cursor{}); set.at(at) != nil; at = set.next(at) {
		start := set.at(at).id
		if prev := a.blocks[start].prev; a.blocks[prev].state == free {
			start = prev
		}
		var space int64
		for b := &a.blocks[start]; b.state == free || b.state == unmapped; b = &a.blocks[b.next] {
			if space += b.size; space >= size {
				return start
			}
		}
	}
	return 0
}

// mapPages maps the low end of an unmapped block, and returns the free block that the pages become part of.
func (a *Allocator) mapPages(id blockID, wanted int64) blockID {
	size := min(a.blocks[id].size, units.RoundUp(wanted, a.PageSize(a.blocks[id].small())))
	if !a.driverHas(size) {
		return 0
	}
	a.reserve(size)
	a.withdraw(id)
	if size < a.blocks[id].size {
		a.deposit(a.split(id, size))
	}
	id = a.merge(id, free)
	a.deposit(id)
	return id
}

// unmapPages returns the pages that lie wholly inside a free block.
func (a *Allocator) unmapPages(id blockID) {
	b := a.blocks[id]
	page, offset := a.PageSize(b.small()), int64(b.address-b.base)
	front := units.RoundUp(offset, page) - offset
	size := (b.size - front) / page * page
	if size <= 0 {
		return
	}
	a.withdraw(id)
	if front > 0 {
		rest := a.split(id, front)
		a.deposit(id)
		id = rest
	}
	if size < a.blocks[id].size {
		a.deposit(a.split(id, size))
	}
	a.reserve(-size)
	id = a.merge(id, unmapped)
	if a.blocks[id].prev == 0 && a.blocks[id].next == 0 {
		a.retire(id)
		return
	}
	a.deposit(id)
}
