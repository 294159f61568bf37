// Package allocator models PyTorch's native caching allocator for one device's default pool.
package allocator

import (
	"math/bits"

	"gpumem/internal/units"
)

// The allocator's constants, in bytes.
const (
	MinBlock     = 512
	LargestSmall = units.MiB
	// SmallSegment is also the page size of small expandable segments.
	SmallSegment = 2 * units.MiB
	// ownSegmentFrom is the size from which a request gets a segment cut to fit, in steps of segmentStep.
	ownSegmentFrom      = 10 * units.MiB
	segmentStep         = 2 * units.MiB
	defaultLargeSegment = 20 * units.MiB
)

// Settings decide where blocks go. Start from Default.
type Settings struct {
	Expandable bool
	// MaxSplit is the size from which blocks stay whole; 0 is unlimited.
	MaxSplit int64
	// MaxNonSplitRounding is how much larger than its request a whole block may be; 0 means LargeSegment.
	MaxNonSplitRounding int64
	// LargeSegment is the segment for mid-size requests, and the page size of large expandable segments.
	LargeSegment int64
	// Divisions holds, for sizes from 2^i MiB, the steps between two powers of two that requests round up to.
	Divisions   [16]int
	GCThreshold float64
	// Fraction caps reserved memory at this share of the card; 0 is no cap.
	Fraction float64
	// Padding is added to every request, as Ascend NPUs do.
	Padding int64
	// Other holds the options that do not move blocks, as they were written.
	Other string
}

// Default returns the settings of a process with no PYTORCH_CUDA_ALLOC_CONF.
func Default() Settings { return Settings{LargeSegment: defaultLargeSegment} }

// Round returns the size that the allocator looks for when asked for requested bytes.
func (s *Settings) Round(requested int64) int64 {
	n := max(requested+s.Padding, MinBlock)
	log2 := bits.Len64(uint64(n)) - 1
	step := int64(MinBlock)
	if d := int64(s.Divisions[min(max(log2-20, 0), len(s.Divisions)-1)]); d > 1 && n > MinBlock*d {
		step = 1 << log2 / d
	}
	return (n + step - 1) &^ (step - 1)
}

// SegmentSize returns what the allocator asks the driver for when no cached block holds rounded bytes.
func (s *Settings) SegmentSize(rounded int64) int64 {
	switch {
	case rounded <= LargestSmall:
		return SmallSegment
	case rounded < ownSegmentFrom:
		return s.LargeSegment
	}
	return units.RoundUp(rounded, segmentStep)
}

// PageSize is the unit in which expandable segments grow and shrink.
func (s *Settings) PageSize(small bool) int64 {
	if small {
		return SmallSegment
	}
	return s.LargeSegment
}

// BlockSize returns how much of a free block a request takes: all of it when the rest is not split off.
func (s *Settings) BlockSize(rounded, free int64) int64 {
	rest := free - rounded
	split := rest > LargestSmall && !s.oversize(rounded)
	if rounded <= LargestSmall || s.Expandable {
		split = rest >= MinBlock
	}
	if split {
		return rounded
	}
	return free
}

func (s *Settings) oversize(size int64) bool { return s.MaxSplit > 0 && size >= s.MaxSplit }

// refuses reports whether max_split_size_mb keeps a request from a cached block that would hold it.
func (s *Settings) refuses(rounded, free int64) bool {
	if !s.oversize(rounded) {
		return s.oversize(free)
	}
	if s.MaxNonSplitRounding == 0 {
		return free >= rounded+s.LargeSegment
	}
	return free >= rounded+s.MaxNonSplitRounding
}
