package readings

// Trend is what one figure did over a series.
type Trend struct {
	// Readings counts those that have the figure. The rest is 0 if none does.
	Readings int
	// First is the figure once the job had started, and Highest its most.
	First, Last, Highest int64
	// Rising says that it rose again and again, and had not stopped by the end.
	Rising bool
	// Rate is the late rise, in bytes for each unit of the axis. It is 0 unless Rising.
	Rate float64
	// Jumps counts those in which it rose, if it lay level between a few. Otherwise it is 0.
	Jumps int
}

// Known reports whether any reading has the figure.
func (t Trend) Known() bool { return t.Readings > 0 }

// Gained is how much the figure rose in all.
func (t Trend) Gained() int64 { return t.Last - t.First }

// Scope is the part of a series that its trends are of.
type Scope uint8

// The scopes. Any but the first is chosen only because it rises.
const (
	Whole Scope = iota
	// OneRun is one of several jobs on a card, or the last start of a job in its log.
	OneRun
	// LastClimb runs from where live tensors last fell back to the failure.
	LastClimb
	// InEvaluation is the evaluation that the log ends in.
	InEvaluation
)

// Excuse is what else than a leak the log shows for a rise of live tensors.
type Excuse uint8

// The excuses.
const (
	NoExcuse Excuse = iota
	// LargerInputs means that the length or the batch size, as printed, keeps rising too.
	LargerInputs
	// Generation means that the lines count tokens, with which a KV cache grows.
	Generation
	// GivenBack means that the last reading is back near the first.
	GivenBack
)

// Trends are what a series shows.
type Trends struct {
	*Series
	Of    [Figures]Trend
	Scope Scope
	// Length is how far the Scope reaches along the axis.
	Length float64
	Excuse Excuse
	// Ended says that the job's memory was given back before the readings end.
	Ended bool
	// UntilFull is how far along the axis the card is full, counted from the last reading, or Unknown.
	UntilFull float64
}

// LeastForTrend is how many readings it takes to tell a rise from a job's start.
const LeastForTrend = 5

// Longest counts the readings of the figure that has the most.
func (t *Trends) Longest() (readings int) {
	for _, trend := range t.Of {
		readings = max(readings, trend.Readings)
	}
	return readings
}

// Leading returns the rising figure that tells the most, if any rises.
func (t *Trends) Leading() (Figure, bool) {
	for figure := range Figures {
		if t.Of[figure].Rising {
			return figure, true
		}
	}
	return 0, false
}

// LastingRise is Leading, but for a rise that the last reading shows given back.
func (t *Trends) LastingRise() (Figure, bool) {
	figure, rising := t.Leading()
	return figure, rising && t.Excuse != GivenBack
}

// MostAllocated is the highest that live tensors were seen to reach.
func (t *Trends) MostAllocated() int64 {
	return max(t.Of[Allocated].Highest, t.Of[PeakAllocated].Highest, t.Of[HighestAllocated].Highest)
}

// MostReserved is the highest that the allocator's hold was seen to reach.
func (t *Trends) MostReserved() int64 { return max(t.Of[Reserved].Highest, t.Of[PeakReserved].Highest) }

// SeesAllocator reports whether the readings are an allocator's own figures, and not only the card's.
func (t *Trends) SeesAllocator() bool { return t.MostAllocated() > 0 || t.MostReserved() > 0 }
