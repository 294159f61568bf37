package allocator

import "slices"

// entry is a free block's place in the order of best fit.
type entry struct {
	size    int64
	address uint64
	// segment is the segment's creation number where that breaks ties, and otherwise 0.
	segment uint32
	id      blockID
}

func (e *entry) less(other *entry) bool {
	switch {
	case e.size != other.size:
		return e.size < other.size
	case e.segment != other.segment:
		return e.segment < other.segment
	case e.address != other.address:
		return e.address < other.address
	}
	return e.id < other.id
}

// bucketSize bounds what one insertion moves.
const bucketSize = 256

// freeSet is a sorted list of entries, cut into buckets. No bucket is empty.
type freeSet struct{ buckets [][]entry }

// cursor is a position in a freeSet. The one past the end is {len(buckets), 0}.
type cursor struct{ bucket, index int }

// scanUpTo is how many entries are quicker read in turn than halved.
const scanUpTo = 32

// seek returns the position of the first entry that is not less than key.
func (s *freeSet) seek(key *entry) cursor {
	low, high := 0, len(s.buckets)
	for low < high {
		middle := (low + high) >> 1
		if bucket := s.buckets[middle]; bucket[len(bucket)-1].less(key) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(s.buckets) {
		return cursor{low, 0}
	}
	bucket := s.buckets[low]
	first, last := 0, len(bucket)-1
	for last-first > scanUpTo {
		if middle := (first + last) >> 1; bucket[middle].less(key) {
			first = middle + 1
		} else {
			last = middle
		}
	}
	// The bucket's last entry is not less than key, so both scans end.
	for bucket[first].size < key.size {
		first++
	}
	for bucket[first].less(key) {
		first++
	}
	return cursor{low, first}
}

// at returns nil outside the set.
func (s *freeSet) at(c cursor) *entry {
	if c.bucket < 0 || c.bucket >= len(s.buckets) {
		return nil
	}
	return &s.buckets[c.bucket][c.index]
}

func (s *freeSet) next(c cursor) cursor {
	if c.index+1 < len(s.buckets[c.bucket]) {
		return cursor{c.bucket, c.index + 1}
	}
	return cursor{c.bucket + 1, 0}
}

func (s *freeSet) previous(c cursor) cursor {
	switch {
	case c.index > 0:
		return cursor{c.bucket, c.index - 1}
	case c.bucket > 0:
		return cursor{c.bucket - 1, len(s.buckets[c.bucket-1]) - 1}
	}
	return cursor{-1, 0}
}

func (s *freeSet) insert(e entry) {
	if len(s.buckets) == 0 {
		s.buckets = append(s.buckets, append(make([]entry, 0, 8), e))
		return
	}
	c := s.seek(&e)
	if c.bucket == len(s.buckets) {
		c = cursor{c.bucket - 1, len(s.buckets[c.bucket-1])}
	}
	bucket := append(s.buckets[c.bucket], e)
	copy(bucket[c.index+1:], bucket[c.index:])
	bucket[c.index] = e
	if len(bucket) >= bucketSize {
		s.buckets = slices.Insert(s.buckets, c.bucket+1, slices.Clone(bucket[bucketSize/2:]))
		bucket = bucket[:bucketSize/2]
	}
	s.buckets[c.bucket] = bucket
}

func (s *freeSet) remove(c cursor) {
	bucket := s.buckets[c.bucket]
	if len(bucket) == 1 {
		s.buckets = slices.Delete(s.buckets, c.bucket, c.bucket+1)
		return
	}
	copy(bucket[c.index:], bucket[c.index+1:])
	s.buckets[c.bucket] = bucket[:len(bucket)-1]
}

// longestSlide is how many entries are quicker moved one by one than searched past.
const longestSlide = 16

// replace is remove and insert. A block that is split or joined mostly stays near its place, so it is slid from there.
func (s *freeSet) replace(c cursor, e entry) {
	bucket, i := s.buckets[c.bucket], c.index
	first, last := max(i-longestSlide, 0), min(i+longestSlide, len(bucket)-1)
	hasEarlier, hasLater := first > 0 || c.bucket > 0, last < len(bucket)-1 || c.bucket < len(s.buckets)-1
	if hasEarlier && e.less(&bucket[first]) || hasLater && bucket[last].less(&e) {
		s.remove(c)
		s.insert(e)
		return
	}
	for ; i > first && e.less(&bucket[i-1]); i-- {
		bucket[i] = bucket[i-1]
	}
	for ; i < last && bucket[i+1].less(&e); i++ {
		bucket[i] = bucket[i+1]
	}
	bucket[i] = e
}
