package units

// DefaultOverhead is what a training process holds outside PyTorch's allocator: its context and libraries.
const DefaultOverhead = 750 * MiB

// CloseCall is the share of the room under which a margin is within the error of the room itself.
const CloseCall = 0.02

// Card is what the user said about the GPU, which no snapshot records.
type Card struct {
	Capacity int64 // 0 when unknown
	Overhead int64
	// ExactOverhead is set when Overhead was given rather than assumed.
	ExactOverhead bool
}

// Room is what the card leaves to the allocator, or 0 when the capacity is unknown.
func (c Card) Room() int64 {
	if c.Capacity == 0 {
		return 0
	}
	return c.Capacity - c.Overhead
}
