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
	if t.Ended && d.Verdict == Leak {
		d.doubt(Low, "That was an earlier run. The last shows none so far.")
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
	case t.Excuse != readings.NoExcuse:
		return inconclusive(fmt.Sprintf("Live tensors rise, by %s. %s", pace(t, readings.Allocated), excuses[t.Excuse]))
	case oneRankMayLeak(t):
		return inconclusive(fmt.Sprintf("Each step has several lines. The lowest stays level, but the highest keeps "+
			"rising, by %s. If they are from several processes, one of those leaks: have each print its rank. If "+
			"not, each step asks for more than the last.", pace(t, readings.HighestAllocated)))
	case demandRises(t):
		return inconclusive("Nothing builds up between steps, but later ones ask for more than earlier ones. " +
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

// excuses follow a sentence on how live tensors rise.
var excuses = map[readings.Excuse]string{
	readings.LargerInputs: "The length or the batch size that the log prints rises too, so that need not be a leak.",
	readings.Generation: "The lines count tokens, and a KV cache grows with each. So does a graph, unless the model " +
		"runs under torch.no_grad().",
	readings.GivenBack: "The last reading shows it given back, so it is a leak only if the job never gets that far.",
}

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
	if t == nil || !t.Of[readings.Allocated].Rising || t.Excuse != readings.NoExcuse {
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
	case allocated.Jumps > 0:
		d.doubt(Low, fmt.Sprintf("It comes in %s. Look at what the job does there: it may keep the last epoch's "+
			"or fold's tensors, or change, as by unfreezing layers.", units.Count(allocated.Jumps, "jump")))
	case allocated.Readings < evidence.SureSteps:
		d.doubt(Low, "That is too few readings to be sure.")
	}
	return d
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
