package units

import (
	"cmp"
	"maps"
	"slices"
)

// Largest returns the keys of a map of sizes, the largest first, and in their own order among equals.
func Largest[K cmp.Ordered](sizes map[K]int64) []K {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b K) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
}
