package judge

import (
	"fmt"
	"math"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

// judgeSeries is for readings that no error follows.
func judgeSeries(e evidence.Evidence) Diagnosis {
	t := e.Series
	d := judgeTrends(t, e.Card)
	if t.Scope == readings.InEvaluation {
		d.doubt(Low, "It may be given back when the evaluation ends.")
	}
	switch {
	case t.Errors > 0:
		ranOut := fmt.Sprintf("PyTorch counts %s so far.", units.Count(t.Errors, "out-of-memory error"))
		if d.Verdict == Healthy {
			return inconclusive(ranOut + " " + d.Summary)
		}
		d.doubt(Low, ranOut)
	case t.EndsBadly && d.Verdict == Healthy:
		return inconclusive("The log ends in a failure that does not speak of GPU memory. Until then: " + d.Summary)
	case !t.EndsBadly && t.SeesAllocator():
		d.Summary = "The log shows no out-of-memory error. " + d.Summary
	}
	return d
}

func judgeTrends(t *readings.Trends, card units.Card) Diagnosis {
	leading, rising := t.Leading()
	peak, reserved := t.MostAllocated(), t.MostReserved()
	switch {
	case seriesLeaks(t):
		return seriesLeak(t)
	case card.Room() > 0 && units.Share(peak, card.Room()) >= evidence.NearlyFull:
		return Diagnosis{Shortfall, Medium,
			fmt.Sprintf("%s of tensors at the peak is %s of the %s that this card leaves them.",
				units.Bytes(peak), units.Percent(peak, card.Room()), units.Bytes(card.Room()))}
	case cacheOutgrowsPeak(t):
		d := Diagnosis{Fragmentation, Medium, fmt.Sprintf(
			"%s was taken from the card, though no more than %s was ever in use.", units.Bytes(reserved),
			units.Bytes(peak))}
		if t.Longest() < readings.LeastForTrend {
			d.doubt(Low, "With so few readings, this may be a one-off.")
		}
		return d
	case t.Longest() < readings.LeastForTrend:
		return inconclusive(fmt.Sprintf("%s With only %s, a leak cannot be told from a job's start.",
			levels(t), units.Count(t.Longest(), "reading")))
	case oneRankMayLeak(t):
		return inconclusive(fmt.Sprintf("Each step has several lines. The lowest stays level, but the highest keeps "+
			"rising, by %s. If they are from several processes, one of those leaks: have each print its rank. If "+
			"not, each step asks for more than the last.", pace(t, readings.HighestAllocated)))
	case demandRises(t):
		return inconclusive("Nothing builds up between steps, but each asks for more than the last. " +
			"Whether the job fits depends on how large its inputs get.")
	case rising && leading != readings.Allocated:
		return inconclusive(fmt.Sprintf("%s keeps rising, by %s. That alone cannot tell a leak from %s.",
			subjects[leading], pace(t, leading), otherReadings[leading]))
	case !t.SeesAllocator():
		return inconclusive(fmt.Sprintf("%s It does not keep rising over %s. This figure cannot see inside a job's "+
			"allocator, where a leak can hide in the cache for a while.", levels(t), stretch(t.Axis, t.Length)))
	}
	return steady(t)
}

func steady(t *readings.Trends) Diagnosis {
	allocated, what := t.Of[readings.Allocated], "Nothing"
	if allocated.Rising {
		what = "Only a little"
	}
	d := Diagnosis{Healthy, Medium, fmt.Sprintf("%s %s builds up over %s.", levels(t), what, stretch(t.Axis, t.Length))}
	switch {
	case !allocated.Rising && allocated.Gained() > max(evidence.MaterialBytes, allocated.First/2):
		return inconclusive(fmt.Sprintf("Live tensors went from %s to %s, but not steadily, as they do in a leak. "+
			"It may be the job's start, another phase or a cache.", units.Bytes(allocated.First),
			units.Bytes(allocated.Last)))
	case t.Longest() < evidence.SureSteps || !allocated.Known():
		d.doubt(Low, "")
	}
	return d
}

// subjects start a sentence about a figure, and otherReadings are what else makes it rise.
var (
	subjects = [readings.Figures]string{
		"Allocated memory", "The peak of allocated memory", "Reserved memory", "The peak of reserved memory",
		"Memory in use", "The highest allocated of each step",
	}
	otherReadings = [readings.Figures]string{
		readings.PeakAllocated:    "inputs that grow",
		readings.HighestAllocated: "inputs that grow",
		readings.Reserved:         "inputs that grow, or a cache in pieces",
		readings.PeakReserved:     "inputs that grow, or a cache in pieces",
		readings.Used:             "inputs that grow, a cache in pieces, or another process",
	}
)

// levels is a sentence on the highest figures.
func levels(t *readings.Trends) string {
	peak, reserved := units.Bytes(t.MostAllocated()), units.Bytes(t.MostReserved())
	switch {
	case !t.SeesAllocator():
		return fmt.Sprintf("Memory in use reaches %s.", units.Bytes(t.Of[readings.Used].Highest))
	case t.MostReserved() == 0:
		return fmt.Sprintf("Tensors are seen to reach %s.", peak)
	case t.MostAllocated() == 0:
		return fmt.Sprintf("Reserved memory reaches %s.", reserved)
	}
	return fmt.Sprintf("Tensors are seen to reach %s, in %s taken from the card.", peak, reserved)
}

// seriesLeaks reports whether live tensors keep rising, by enough to be the verdict. t may be nil.
func seriesLeaks(t *readings.Trends) bool {
	if t == nil || !t.Of[readings.Allocated].Rising {
		return false
	}
	allocated := t.Of[readings.Allocated]
	return t.Axis == readings.Steps && allocated.Rate >= evidence.MaterialRate ||
		allocated.Gained() >= evidence.MaterialBytes
}

// staysLevel reports whether there are enough readings of live tensors to show that they do not build up.
func staysLevel(t *readings.Trends) bool {
	if t == nil {
		return false
	}
	allocated := t.Of[readings.Allocated]
	return allocated.Readings >= readings.LeastForTrend && !allocated.Rising && !oneRankMayLeak(t)
}

// oneRankMayLeak is for lines that name no rank. Those that do not leak keep the lowest of each step level.
func oneRankMayLeak(t *readings.Trends) bool {
	return t.MayMixProcesses && t.Of[readings.HighestAllocated].Rising && !t.Of[readings.Allocated].Rising
}

func demandRises(t *readings.Trends) bool {
	return staysLevel(t) && (t.Of[readings.PeakAllocated].Rising || t.Of[readings.HighestAllocated].Rising)
}

// cacheOutgrowsPeak needs the peak. Between steps, most of a healthy job's memory is cached.
func cacheOutgrowsPeak(t *readings.Trends) bool {
	reserved, spare := t.MostReserved(), t.MostReserved()-t.MostAllocated()
	first := max(t.Of[readings.Reserved].First, t.Of[readings.PeakReserved].First)
	grew := t.Longest() == 1 || units.Share(reserved-first, reserved) > evidence.PatternShare
	return t.Of[readings.PeakAllocated].Known() && grew &&
		spare > evidence.LeastWaste && units.Share(spare, reserved) > evidence.PatternShare
}

func seriesLeak(t *readings.Trends) Diagnosis {
	allocated := t.Of[readings.Allocated]
	d := Diagnosis{Leak, Medium, fmt.Sprintf("Live tensors keep rising, by %s: from %s to %s over %s.",
		pace(t, readings.Allocated), units.Bytes(allocated.First), units.Bytes(allocated.Last),
		stretch(t.Axis, t.Length))}
	switch {
	case t.Axis == readings.Count || t.Axis == readings.Seconds:
		d.doubt(Low, "The lines count no steps, so this may also be a model loading or a cache filling.")
	case allocated.Readings < evidence.SureSteps:
		d.doubt(Low, "That is too few readings to be sure.")
	}
	return d
}

// weighSeries lets the readings before an error say what its totals cannot.
func weighSeries(e evidence.Evidence, d Diagnosis) Diagnosis {
	switch {
	case !e.Failed() || e.Series == nil:
		return d
	case !seriesLeaks(e.Series):
		return weighRisingPeak(e, d)
	}
	gained, f := e.Series.Of[readings.Allocated].Gained(), e.Failure
	explains := d.Verdict == Shortfall || d.Verdict == Inconclusive
	if f != nil && (explains || d.Verdict == Fragmentation || d.Verdict == Limit) {
		lack := f.Allocated + f.Requested - f.RoomAtMost()
		explains = f.Requested < f.RoomAtMost() && gained > f.Cached() &&
			float64(gained) >= evidence.LeakShareOfLack*float64(lack)
	}
	if !explains {
		d.doubt(Medium, fmt.Sprintf("A leak has also taken %s, and needs fixing too.", units.Bytes(gained)))
		return d
	}
	leak := seriesLeak(e.Series)
	leak.Summary = fmt.Sprintf("The job ran out of memory after a leak had taken %s. %s", units.Bytes(gained),
		leak.Summary)
	if f == nil {
		leak.doubt(Low, "The error has no figures, so something else may have filled the card.")
	}
	return leak
}

// weighRisingPeak takes back a verdict of fragmentation when a little more growth would have used up the cache.
func weighRisingPeak(e evidence.Evidence, d Diagnosis) Diagnosis {
	peak := e.Series.Of[readings.PeakAllocated]
	if d.Verdict != Fragmentation || e.Failure == nil || !peak.Rising {
		return d
	}
	if float64(e.Failure.Cached()) > evidence.ClimbShare*float64(peak.Gained()) {
		d.doubt(Medium, "The peak also kept rising, so a better setting may only put the failure off.")
		return d
	}
	d = Diagnosis{Shortfall, Medium, fmt.Sprintf(
		"The peak of allocated memory rose from %s to %s, until a %s request no longer fitted.",
		units.Bytes(peak.First), units.Bytes(peak.Last), units.Bytes(e.Failure.Requested))}
	if !staysLevel(e.Series) {
		d.doubt(Low, "A peak alone cannot tell a leak from inputs that grow.")
	}
	return d
}

// leakOrNot is what is known of a leak beside a message's totals.
func leakOrNot(t *readings.Trends) string {
	switch {
	case staysLevel(t):
		return "The log's memory lines show no leak."
	case seriesLeaks(t):
		return ""
	}
	return "Totals alone cannot tell this from a leak: if the job ran many steps first, suspect one."
}

// seriesFindings has one for the figure that leads the rise, and one for retries.
func seriesFindings(e evidence.Evidence) (findings Findings) {
	t := e.Series
	if figure, rising := t.Leading(); rising {
		findings = append(findings, riseFinding(t, figure, e.Failed()))
	}
	if t.Retries > 0 {
		findings = append(findings, Finding{Code: Retries, Count: t.Retries, Text: fmt.Sprintf(
			"The allocator had to empty its cache to go on, %s", times(t.Retries))})
	}
	return findings
}

func riseFinding(t *readings.Trends, figure readings.Figure, failed bool) Finding {
	trend := t.Of[figure]
	f := Finding{Code: GrowthCode, Bytes: new(trend.Gained()), Text: fmt.Sprintf("%s rises by %s, from %s to %s",
		subjects[figure], pace(t, figure), units.Bytes(trend.First), units.Bytes(trend.Last))}
	if t.Axis == readings.Steps {
		f.BytesPerStep = new(int64(trend.Rate))
	}
	if t.Ended && !failed {
		f.Text += "; it was then given back, as when a job ends"
	}
	if t.UntilFull != readings.Unknown && !failed {
		f.Text += "; at that pace the card is full in about " + stretch(t.Axis, t.UntilFull)
		if t.Axis == readings.Steps {
			f.StepsToFull = new(int64(t.UntilFull))
		}
	}
	switch {
	case figure == readings.Allocated:
		f.Code = LeakCode
	case oneRankMayLeak(t):
	case demandRises(t):
		f.Code = RisingDemand
		f.Text += ". What stays between steps does not, as with longer prompts or larger images"
	case staysLevel(t):
		f.Text += ". What stays between steps does not, and the peak of allocated memory would tell why"
	default:
		f.Text += ". What stays allocated between steps would tell whether that is a leak"
	}
	return f
}

// pace is a rate in the unit that suits it, as in "48 MiB a step".
func pace(t *readings.Trends, figure readings.Figure) string {
	const minute, hour = 60, 3600
	rate, unit := t.Of[figure].Rate, "a "+string(t.Axis)
	switch {
	case t.Axis == readings.Epochs:
		unit = "an epoch"
	case t.Axis == readings.Seconds && t.Length > 2*hour:
		rate, unit = rate*hour, "an hour"
	case t.Axis == readings.Seconds && t.Length > 2*minute:
		rate, unit = rate*minute, "a minute"
	}
	return units.Bytes(int64(rate)) + " " + unit
}

// stretch is a length along an axis.
func stretch(axis readings.Axis, length float64) string {
	if axis == readings.Seconds {
		return units.Duration(length)
	}
	if axis == readings.Epochs {
		return fmt.Sprintf("%.3g epochs", length)
	}
	return units.Count(int(math.Round(min(length, math.MaxInt32))), string(axis))
}
