package allocator

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAReplacedEntryKeepsTheSetInOrderAcrossBuckets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set freeSet
	entries := make([]entry, 4*bucketSize)
	for i := range entries {
		entries[i] = entry{size: random.Int64N(1000), id: blockID(i)}
		set.insert(entries[i])
	}
	for range 2000 {
		e, reach := &entries[random.IntN(len(entries))], int64(1)<<random.IntN(11)
		at := set.seek(e)
		e.size += random.Int64N(2*reach+1) - reach
		set.replace(at, *e)
		got := slices.Concat(set.buckets...)
		bySize := func(a, b entry) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.id, b.id)) }
		if len(got) != len(entries) || !slices.IsSortedFunc(got, bySize) || !slices.Contains(got, *e) {
			t.Fatalf("after %+v, the set is %v", *e, set.buckets)
		}
	}
}
