package timeline

import (
	"cmp"
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/trace/stack"
)

// Floors is what stays allocated at the lowest point of each step.
type Floors struct {
	// Moments and Totals have an item for each step.
	Moments []int32
	Totals  []int64
	// Volumes are the bytes requested during each step.
	Volumes []int64
	Sites   map[SiteID]*SiteFloor
}

// SiteFloor is one site's part of the floors.
type SiteFloor struct {
	Changes []evidence.FloorDelta
	// Lasting leaves out the blocks that are live at one floor only, so it says nothing of the last step.
	Lasting []evidence.FloorDelta
	// Blocks counts the site's blocks at the last floor, and BlocksHalfway those at the middle one.
	Blocks, BlocksHalfway int
	Traits                stack.Trait
}

// Floors measures a loop of this timeline.
func (t *Timeline) Floors(loop Loop) Floors {
	steps := loop.Count()
	f := Floors{make([]int32, steps), make([]int64, steps), make([]int64, steps), map[SiteID]*SiteFloor{}}
	if steps == 0 {
		return f
	}
	step, previous := -1, int64(0)
	t.Walk(func(moment int, allocated, _ int64) {
		entered := step < steps && moment > int(loop.Bounds[step+1])
		if entered {
			step++
		}
		if step >= 0 && step < steps {
			if entered || allocated < f.Totals[step] {
				f.Moments[step], f.Totals[step] = int32(moment), allocated
			}
			f.Volumes[step] += max(allocated-previous, 0)
		}
		previous = allocated
	})

	first := 0
	for i := range t.Blocks {
		block := &t.Blocks[i]
		for first < steps && f.Moments[first] < block.Born {
			first++
		}
		if first == steps || block.Released <= f.Moments[first] {
			continue
		}
		site := f.Sites[block.Site]
		if site == nil {
			site = &SiteFloor{}
			f.Sites[block.Site] = site
		}
		site.Traits |= t.Recording.Stacks.Info(block.Stack).Traits
		gone, _ := slices.BinarySearch(f.Moments, block.Released)
		changes := []evidence.FloorDelta{{Step: first, Bytes: block.Size}, {Step: gone, Bytes: -block.Size}}
		if gone == steps {
			changes, site.Blocks = changes[:1], site.Blocks+1
		}
		if first <= steps/2 && gone > steps/2 {
			site.BlocksHalfway++
		}
		if site.Changes = append(site.Changes, changes...); gone > first+1 {
			site.Lasting = append(site.Lasting, changes...)
		}
	}
	for _, site := range f.Sites {
		site.Changes, site.Lasting = netByStep(site.Changes), netByStep(site.Lasting)
	}
	return f
}

func netByStep(changes []evidence.FloorDelta) []evidence.FloorDelta {
	slices.SortFunc(changes, func(a, b evidence.FloorDelta) int { return cmp.Compare(a.Step, b.Step) })
	net := changes[:0]
	for _, change := range changes {
		if n := len(net); n > 0 && net[n-1].Step == change.Step {
			net[n-1].Bytes += change.Bytes
		} else {
			net = append(net, change)
		}
	}
	return net
}
