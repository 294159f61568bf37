package timeline

import (
	"math/rand/v2"
	"testing"
)

func TestRankSetAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, size := range []int32{1, 63, 64, 65, 4096, 9000} {
		set, members := newRankSet(int(size)), make([]bool, size)
		scan := func(from, step int32) int32 {
			for rank := from + step; rank >= 0 && rank < size; rank += step {
				if members[rank] {
					return rank
				}
			}
			return -1
		}
		for range 2000 {
			if rank := random.Int32N(size) / 61 * 61; members[rank] {
				set.remove(rank)
				members[rank] = false
			} else {
				set.add(rank)
				members[rank] = true
			}
			if at := random.Int32N(size); set.has(at) != members[at] || set.after(at) != scan(at, 1) || set.before(at) != scan(at, -1) {
				t.Fatalf("of %d, around %d: got %d and %d", size, at, set.before(at), set.after(at))
			}
		}
	}
}
