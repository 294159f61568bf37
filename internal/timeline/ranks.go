package timeline

import (
	"cmp"
	"math/bits"
	"slices"
)

// addressIndex numbers every address in rising order, so that sets of addresses can be sets of bits.
type addressIndex struct {
	addresses []uint64
	ranks     map[uint64]int32
}

// note returns a provisional number for an address.
func (x *addressIndex) note(address uint64) int32 {
	id, ok := x.ranks[address]
	if !ok {
		id = int32(len(x.addresses))
		x.addresses, x.ranks[address] = append(x.addresses, address), id
	}
	return id
}

// seal puts the addresses in order, and returns the rank for each provisional number.
func (x *addressIndex) seal() []int32 {
	slices.SortFunc(x.addresses, cmp.Compare)
	final := make([]int32, len(x.addresses))
	for rank, address := range x.addresses {
		final[x.ranks[address]] = int32(rank)
		x.ranks[address] = int32(rank)
	}
	return final
}

// rankSet is a set of small integers with fast neighbours. Each level has a bit for every non-zero word of the one below.
type rankSet [][]uint64

func newRankSet(size int) rankSet {
	set := rankSet{make([]uint64, size/64+1)}
	for size /= 64; size > 0; size /= 64 {
		set = append(set, make([]uint64, size/64+1))
	}
	return set
}

func (s rankSet) has(rank int32) bool { return s[0][rank/64]&(1<<(rank%64)) != 0 }

func (s rankSet) add(rank int32) {
	for _, level := range s {
		level[rank/64] |= 1 << (rank % 64)
		rank /= 64
	}
}

func (s rankSet) remove(rank int32) {
	for _, level := range s {
		if level[rank/64] &^= 1 << (rank % 64); level[rank/64] != 0 {
			return
		}
		rank /= 64
	}
}

// after returns the least member above rank, or -1.
func (s rankSet) after(rank int32) int32 {
	if len(s) == 0 {
		return -1
	}
	index := rank / 64
	word := s[0][index] &^ (2<<(rank%64) - 1)
	if word == 0 {
		if index = s[1:].after(index); index < 0 {
			return -1
		}
		word = s[0][index]
	}
	return index*64 + int32(bits.TrailingZeros64(word))
}

// before returns the greatest member below rank, or -1.
func (s rankSet) before(rank int32) int32 {
	if len(s) == 0 {
		return -1
	}
	index := rank / 64
	word := s[0][index] & (1<<(rank%64) - 1)
	if word == 0 {
		if index = s[1:].before(index); index < 0 {
			return -1
		}
		word = s[0][index]
	}
	return index*64 + int32(bits.Len64(word)) - 1
}
