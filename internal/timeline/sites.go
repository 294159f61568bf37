package timeline

import (
	"sort"

	"gpumem/internal/snapshot"
	"gpumem/internal/stack"
)

// SiteID indexes Timeline.Sites. 0 is the unknown site.
type SiteID int32

// interval runs from the first to the last request of one backward pass.
type interval struct {
	first, last int32
	site        SiteID
}

func (t *Timeline) siteID(site stack.Site) SiteID {
	id, ok := t.siteIDs[site]
	if !ok {
		id = SiteID(len(t.Sites))
		t.Sites, t.siteIDs[site] = append(t.Sites, site), id
	}
	return id
}

// assignSites gives each block its stack's site. Autograd's threads have no Python frames, so their blocks go to the
// backward() call before them, which shows because it allocates the first gradient.
func (t *Timeline) assignSites() {
	stacks := t.Snapshot.Stacks
	byStack := make([]SiteID, stacks.Len())
	var pass *interval
	var caller stack.FrameID
	for i := range t.Blocks {
		block := &t.Blocks[i]
		info := stacks.Info(block.Stack)
		if byStack[block.Stack] == 0 && info.Site.Known() {
			byStack[block.Stack] = t.siteID(info.Site)
		}
		block.Site = byStack[block.Stack]
		switch {
		case block.Born == Start:
		case info.Python && info.Has(stack.Backward):
			inferred := info.Site
			inferred.Inferred = inferred.Known()
			t.backwards = append(t.backwards, interval{block.Born, block.Born, t.siteID(inferred)})
			pass, caller = &t.backwards[len(t.backwards)-1], info.Root
		case pass == nil:
		case info.Python && info.Root == caller:
			pass = nil
		default:
			// Recomputation and hooks run Python on autograd's thread, and may keep a site of their own.
			pass.last = block.Born
			if block.Site == 0 {
				block.Site = pass.site
			}
		}
	}
}

// backwardFrom returns the backward pass that is running at a moment or is the next to, and nil after the last.
func (t *Timeline) backwardFrom(moment int32) *interval {
	i := sort.Search(len(t.backwards), func(i int) bool { return t.backwards[i].last >= moment })
	if i == len(t.backwards) {
		return nil
	}
	return &t.backwards[i]
}

// SiteOf returns the site of the request that event i, an alloc or an oom, records.
func (t *Timeline) SiteOf(i int) stack.Site {
	if t.Event(i).Action == snapshot.Alloc && t.subjects[i] >= 0 {
		return t.Sites[t.Blocks[t.subjects[i]].Site]
	}
	if info := t.Info(i); info.Python {
		return info.Site
	}
	previous := sort.Search(len(t.Blocks), func(k int) bool { return int(t.Blocks[k].Born) >= i }) - 1
	if previous >= 0 {
		born := t.Blocks[previous].Born
		if pass := t.backwardFrom(born); pass != nil && pass.first <= born {
			return t.Sites[pass.site]
		}
	}
	return stack.Site{}
}
