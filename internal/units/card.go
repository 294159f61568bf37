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
	// Nominal is set when Capacity was worked out from the size that the card is sold as.
	Nominal bool
}

// SetCapacity reads a card's total. It takes "80GB" as a vendor's figure, a little under 80 GiB.
func (c *Card) SetCapacity(text string) (int64, error) {
	// vendorShare is how much of a card sold as "80GB" is there to use, as a share of 80 GiB.
	const vendorShare = 0.99
	size, unit, err := parse(text)
	c.Capacity, c.Nominal = size, unit == "gb"
	if c.Nominal {
		c.Capacity = int64(float64(size) * vendorShare)
	}
	return c.Capacity, err
}

// NominalCaveat says what a nominal capacity is worth.
func (c Card) NominalCaveat() string {
	return "The card's " + Bytes(c.Capacity) + " is an estimate from a vendor's figure, and some have 8% less. " +
		"For an exact answer, give the total that PyTorch prints, in GiB."
}

// Room is what the card leaves to the allocator, or 0 when the capacity is unknown.
func (c Card) Room() int64 {
	if c.Capacity == 0 {
		return 0
	}
	return c.Capacity - c.Overhead
}
