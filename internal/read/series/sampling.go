package series

import "slices"

// A log can be all memory lines, and gigabytes long. It is then sampled evenly, so that its readings take bounded
// memory, and no more time than the search for its errors.
const (
	// Readings are taken in bursts, each long enough for a line from every rank, within these bounds.
	shortestBurst, longestBurst = 16, 256
	// Nothing is passed over until there are mostBursts. Then every other one is dropped, but for the job's start.
	mostBursts, startBursts = 320, 32

	// allSearched is how many bytes are searched whole. After them, the start of each stretch of searchPeriod is.
	allSearched    = 16 << 20
	searchPeriod   = 1 << 20
	searchedOfEach = 32 << 10
)

// burst is the run of readings that is being taken.
type burst struct {
	// number counts the bursts that are kept before it.
	number  int
	samples int
	// began is its offset in the text, and period the least distance from there to the next burst.
	began, period int64
}

// passOver moves resumeAt past the text that is not to be read.
func (c *Collector) passOver() {
	if b := &c.burst; b.samples >= min(max(len(c.owners), shortestBurst), longestBurst) {
		b.number, b.samples = b.number+1, 0
		if b.number == mostBursts {
			c.thin()
		}
		c.resumeAt = max(c.resumeAt, b.began+b.period)
		b.began = c.resumeAt
	}
	if within := c.resumeAt % searchPeriod; c.resumeAt > allSearched && within > searchedOfEach {
		c.resumeAt, c.sampled = c.resumeAt-within+searchPeriod, true
	}
}

// thin drops every other burst, and spaces those to come as widely as those that stay.
func (c *Collector) thin() {
	renumbered := func(number int) int { return min(number, startBursts+(number-startBursts)/2) }
	for _, t := range c.tracks {
		t.points = slices.DeleteFunc(t.points, func(p point) bool { return p.burst >= startBursts && p.burst%2 == 1 })
		for i := range t.points {
			t.points[i].burst = renumbered(t.points[i].burst)
		}
	}
	c.burst.number, c.sampled = renumbered(c.burst.number), true
	c.burst.period = c.resumeAt / int64(c.burst.number)
}
