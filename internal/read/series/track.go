package series

import (
	"cmp"
	"slices"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/read/input"
)

// track is one owner's samples, in the order of the file.
type track struct {
	// series has what holds for all of them.
	series readings.Series
	points []point
	// last is the latest sample, and lastLine its line among those looked at.
	last     sample
	lastLine int
	// ofTokens counts the samples of a generation, and others the rest.
	ofTokens, others int
}

type point struct {
	step, epoch float64
	// time is in Unix microseconds, and 0 if there is none.
	time              int64
	bytes             [readings.Figures]int64
	offset, inputSize int64
	// burst is the number of the one that took it. row is that of a table.
	burst int
	row   int64
}

func (c *Collector) add(s sample, offset int64) {
	t := c.tracks[s.owner]
	if t == nil {
		if len(c.owners) == mostOwners {
			return
		}
		if c.tracks == nil {
			c.tracks = map[owner]*track{}
		}
		t = &track{series: readings.Series{Device: s.device, Rank: s.rank, PID: s.pid}}
		c.tracks[s.owner], c.owners = t, append(c.owners, s.owner)
	}
	c.burst.samples++
	t.series.Capacity = cmp.Or(s.capacity, t.series.Capacity)
	t.series.Errors, t.series.Retries = max(t.series.Errors, s.errors), max(t.series.Retries, s.retries)
	for figure, precision := range s.precision {
		// A dict drops trailing zeros, so the finest counts.
		if known := &t.series.Precision[figure]; precision > 0 && (*known == 0 || precision < *known) {
			*known = precision
		}
	}
	if s.empty() {
		return
	}
	t.noteCopy(s, c.lines)
	if s.countsTokens {
		t.ofTokens++
	} else {
		t.others++
	}
	p := point{step: s.step, epoch: s.epoch, bytes: s.bytes, offset: offset, burst: c.burst.number, row: c.row}
	p.inputSize = int64(c.inputSize)
	if !s.time.IsZero() {
		p.time = s.time.UnixMicro()
	}
	if len(t.points) == cap(t.points) {
		// append grows a long slice by a quarter at a time, and leaves four times its size as garbage.
		t.points = slices.Grow(t.points, len(t.points))
	}
	t.points = append(t.points, p)
	if training := c.trainingOf(s.owner); training != nil {
		training.points[len(training.points)-1].raiseTo(p)
	}
}

// noteCopy looks for the same words about the same step on two lines running. A step's phases have words of their own.
func (t *track) noteCopy(s sample, line int) {
	isCopy := line == t.lastLine+1 && s.wording == t.last.wording && s.step == t.last.step && s.epoch == t.last.epoch
	if isCopy && s.rank == unknown && s.device == unknown && (s.step != unknown || s.epoch != unknown) {
		t.series.MayMixProcesses = true
	}
	t.last, t.lastLine = s, line
}

// trainingOf returns the track of the job that an evaluation belongs to, or nil if it has no readings.
func (c *Collector) trainingOf(evaluation owner) *track {
	training := evaluation
	training.evaluating = false
	if t := c.tracks[training]; evaluation.evaluating && t != nil && len(t.points) > 0 {
		return t
	}
	return nil
}

// raiseTo lets a training step's highest figures stand for the evaluation after it too.
func (p *point) raiseTo(evaluation point) {
	evaluation.bytes[readings.HighestAllocated] = evaluation.bytes[readings.Allocated]
	if p.bytes[readings.Allocated] != unknown {
		p.bytes[readings.HighestAllocated] = max(p.bytes[readings.HighestAllocated], p.bytes[readings.Allocated])
	}
	for figure, size := range evaluation.bytes {
		if readings.Figure(figure) != readings.Allocated && p.bytes[figure] != unknown {
			p.bytes[figure] = max(p.bytes[figure], size)
		}
	}
}

// Series returns one for each owner, in order of first appearance.
func (c *Collector) Series() ([]*readings.Series, error) {
	var all []*readings.Series
	byTrack := map[*track]*readings.Series{}
	for _, who := range c.owners {
		for _, t := range c.cardsOf(c.tracks[who]) {
			if len(t.points) == 0 {
				continue
			}
			series := t.laidOut(c.sampled)
			series.Sampled, series.EndsBadly = c.sampled, badEnding().Match(c.tail)
			series.FromTable, series.Restarts = c.table != nil, c.restarts
			c.addCard(series)
			all, byTrack[t] = append(all, series), series
		}
	}
	for _, who := range c.owners {
		if training := byTrack[c.trainingOf(who)]; training != nil && len(training.Readings) >= readings.LeastForTrend {
			training.Evaluation = byTrack[c.tracks[who]]
			all = slices.DeleteFunc(all, func(s *readings.Series) bool { return s == training.Evaluation })
		}
	}
	if c.table != nil && len(all) == 0 && c.err == nil {
		return nil, &input.ForeignError{
			What: "a table of memory with no readings in it", Advice: "let the tool that writes it run beside the job",
		}
	}
	return all, c.err
}

// addCard gives a process's series what its card's rows say.
func (c *Collector) addCard(series *readings.Series) {
	card := c.tracks[owner{device: series.Device, rank: unknown, pid: unknown}]
	if series.PID == unknown || card == nil || len(card.points) == 0 {
		return
	}
	own := series.Readings[len(series.Readings)-1].Bytes[readings.Used]
	series.Capacity = card.series.Capacity
	if own != unknown {
		series.Others = max(card.points[len(card.points)-1].bytes[readings.Used]-own, 0)
	}
}
