package analyze

import (
	"cmp"
	"slices"

	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

// places adds up a layout by stream and pool, the most reserved first.
func places(layout timeline.Layout) []Place {
	result, index := []Place{}, map[snapshot.Place]int{}
	for _, segment := range layout {
		i, seen := index[segment.Place]
		if !seen {
			i, index[segment.Place] = len(result), len(result)
			result = append(result, Place{Stream: segment.Stream, Pool: segment.Pool})
		}
		result[i].Add(&segment)
	}
	slices.SortStableFunc(result, func(a, b Place) int { return cmp.Compare(b.Reserved, a.Reserved) })
	return result
}

// cachedSizes sorts a layout's free blocks into classes, each four times the last, the largest first.
func cachedSizes(layout timeline.Layout) []SizeClass {
	classes := []SizeClass{{Below: units.MiB}}
	for _, segment := range layout {
		for _, size := range segment.Holes() {
			i := 0
			for ; size >= classes[i].Below; i++ {
				if i+1 == len(classes) {
					classes = append(classes, SizeClass{From: classes[i].Below, Below: 4 * classes[i].Below})
				}
			}
			classes[i].Blocks++
			classes[i].Bytes += size
		}
	}
	slices.Reverse(classes)
	return slices.DeleteFunc(classes, func(c SizeClass) bool { return c.Blocks == 0 })
}

// apart is cached memory that a request cannot use whatever its size.
type apart struct {
	private, otherStreams int64
	pools, streams        int
}

func cachedApart(places []Place, from snapshot.Place) apart {
	var a apart
	pools := map[snapshot.Pool]bool{}
	for _, place := range places {
		if pool := snapshot.Pool(place.Pool); pool.Private() {
			a.private, pools[pool] = a.private+place.PrivatePools, true
		} else if cached := place.Stranded + place.Releasable; place.Stream != from.Stream && cached > 0 {
			a.otherStreams, a.streams = a.otherStreams+cached, a.streams+1
		}
	}
	a.pools = len(pools)
	return a
}

// eachPin shares each segment's stranded bytes among its blocks, by their size.
func eachPin(layout timeline.Layout, visit func(piece timeline.Piece, stranded int64)) {
	for _, segment := range layout {
		var usage timeline.Usage
		usage.Add(&segment)
		stranded, held := usage.Stranded, usage.Allocated+usage.PendingFree
		for _, piece := range segment.Pieces {
			if stranded == 0 {
				break
			}
			share := int64(float64(stranded) * units.Share(piece.Size, held))
			stranded, held = stranded-share, held-piece.Size
			visit(piece, share)
		}
	}
}
