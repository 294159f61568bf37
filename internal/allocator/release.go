package allocator

import "slices"

// EmptyCache completes pending frees and returns all that it can to the driver, as torch.cuda.empty_cache does.
func (a *Allocator) EmptyCache() {
	for _, tensor := range a.waiting {
		if a.blocks[a.owners.blockOf(tensor)].state == pending {
			a.Free(tensor)
		}
	}
	idle := a.idle
	a.waiting, a.idle = a.waiting[:0], nil
	for _, id := range idle {
		b := &a.blocks[id]
		b.listed = false
		switch {
		case b.state != free:
		case b.expandable:
			a.unmapPages(id)
		case b.wholeSegment():
			a.releaseSegment(id)
		}
	}
}

func (a *Allocator) releaseSegment(id blockID) {
	a.withdraw(id)
	a.reserve(-a.blocks[id].size)
	a.retire(id)
}

// releaseOversize gives back cached blocks above max_split_size_mb, and reports whether they add up to the request.
func (a *Allocator) releaseOversize(cache int32, size int64) bool {
	if a.MaxSplit == 0 {
		return false
	}
	wanted, set := max(size, a.MaxSplit), &a.caches[cache].free
	at := set.seek(&entry{size: wanted})
	if found := set.at(at); found != nil && a.blocks[found.id].wholeSegment() {
		a.releaseSegment(found.id)
		return true
	}
	var chosen []blockID
	for at = set.previous(at); wanted > 0 && set.at(at) != nil && a.oversize(set.at(at).size); at = set.previous(at) {
		if found := set.at(at); a.blocks[found.id].wholeSegment() {
			chosen = append(chosen, found.id)
			wanted -= found.size
		}
	}
	for _, id := range chosen {
		a.releaseSegment(id)
	}
	return wanted <= 0
}

// collectGarbage releases whole large segments, older half first, while reserved is above the threshold.
// PyTorch does this only under a cap.
func (a *Allocator) collectGarbage() {
	limit := int64(a.GCThreshold * float64(a.Cap))
	if limit == 0 || a.Reserved <= limit {
		return
	}
	var candidates []blockID
	a.idle = slices.DeleteFunc(a.idle, func(id blockID) bool {
		b := &a.blocks[id]
		if b.state == free && b.wholeSegment() && !b.small() {
			candidates = append(candidates, id)
		}
		b.listed = b.state == free
		return !b.listed
	})
	for a.Reserved > limit && len(candidates) > 0 {
		var totalAge int64
		for _, id := range candidates {
			totalAge += a.largeSearches - a.blocks[id].cachedAt
		}
		count := int64(len(candidates))
		candidates = slices.DeleteFunc(candidates, func(id blockID) bool {
			old := (a.largeSearches-a.blocks[id].cachedAt)*count >= totalAge
			if old {
				a.releaseSegment(id)
			}
			return old
		})
	}
}
