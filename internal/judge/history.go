package judge

import (
	"fmt"

	"gpumem/internal/evidence"
	"gpumem/internal/trace"
	"gpumem/internal/units"
)

// judgeHistory is for a job in which no request was fatal.
func judgeHistory(e evidence.Evidence) Diagnosis {
	if rise := e.History.RisePerMinute; rise > 0 {
		return Diagnosis{Leak, Low, fmt.Sprintf("Live tensors keep rising, by %s a minute. The job has no optimizer "+
			"steps to go by, so this may also be a model loading or a cache filling.", units.Bytes(rise))}
	}
	d := judgeTotals(e)
	if d.Verdict == Healthy || d.Verdict == Leak {
		d.Summary = opening(e, " ") + d.Summary
	} else {
		d.Summary = opening(e, " Even so, ") + d.Summary
	}
	return d
}

// opening tells a job that did not fail so first, where the record is whole enough to say that.
func opening(e evidence.Evidence, then string) string {
	partOfIt := e.Flaws.Cut >= trace.CutInTrace || e.Flaws.LogFull
	switch {
	case partOfIt || e.Ending.Failed || e.History.Errors > 0 || keepsCatching(e) || e.Spill != nil && e.Spill.WouldFail:
		return ""
	case e.Caught != nil:
		return "No error ended the job." + then
	}
	return "The job has not run out of memory." + then
}

func judgeTotals(e evidence.Evidence) Diagnosis {
	h, card := e.History, e.Card
	if leak, material := h.Leaked(); material {
		d := leakDiagnosis(e, leak)
		if leak.Holder != nil || e.Causes.Behind(leak) != nil {
			return d
		}
		d.Summary += " Nothing was seen to free it, though a cache or uncollected garbage could still drop later."
		return d
	}
	if room := card.Room(); room > 0 && units.Share(h.PeakAllocated, room) >= evidence.NearlyFull {
		return Diagnosis{Shortfall, Medium,
			fmt.Sprintf("%s of tensors at the peak is %s of the %s that this card leaves them.",
				units.Bytes(h.PeakAllocated), units.Percent(h.PeakAllocated, room), units.Bytes(room))}
	}
	spare := h.PeakReserved - h.PeakAllocated
	wasteful := spare > evidence.LeastWaste && units.Share(spare, h.PeakReserved) > evidence.PatternShare
	waste := fmt.Sprintf("%s was taken from the card, though no more than %s was ever in use.",
		units.Bytes(h.PeakReserved), units.Bytes(h.PeakAllocated))
	switch {
	case wasteful && h.HeldApart > spare/2:
		d := Diagnosis{Fragmentation, High,
			waste + " Separate streams or pools each keep a cache that the others cannot use."}
		if h.Partial {
			d.doubt(Low, "A graph captured before the recording began may need its pool without showing it.")
		}
		return d
	case wasteful && h.Steps == 0:
		return Diagnosis{Fragmentation, Low,
			waste + " With no steps to compare, this may be a one-off."}
	case wasteful && units.Share(h.LateGrowth, h.PeakReserved) > evidence.StillGrowing:
		d := Diagnosis{Fragmentation, High,
			waste + " It kept taking more, because freed pieces did not fit later requests."}
		if h.Steps < evidence.LeastSteps || h.FloorRate >= evidence.MaterialRate {
			d.doubt(Medium, "A leak beside it is not excluded.")
		}
		return d
	}
	return healthy(h, wasteful)
}

func healthy(h *evidence.History, wasteful bool) Diagnosis {
	d := Diagnosis{Healthy, High, fmt.Sprintf("Tensors peak at %s, in %s taken from the card.",
		units.Bytes(h.PeakAllocated), units.Bytes(h.PeakReserved))}
	if wasteful {
		d.doubt(Medium, "That leaves much unused, but it stopped growing.")
	}
	switch {
	case h.Steps == 0:
		d.doubt(Low, "No repeating steps were found, so a leak is not excluded.")
	case h.Steps < evidence.LeastSteps:
		d.doubt(Low, fmt.Sprintf("With only %s, a leak is not excluded.", units.Count(h.Steps, "whole step")))
	case h.FloorRate >= evidence.MaterialRate:
		d.doubt(Low,
			fmt.Sprintf("Live tensors were still rising, by %s a step, though no line behaves as a leak does. "+
				"It may be a cache, a model or batches growing, but a leak is not excluded.",
				units.Bytes(h.FloorRate)))
	default:
		what := "Nothing"
		if len(h.Leaks) > 0 {
			what = "Only a little"
		}
		d.Summary += fmt.Sprintf(" %s builds up over %d steps.", what, h.Steps)
		if h.Steps < evidence.SureSteps {
			d.doubt(Medium, "")
		}
	}
	return d
}

func leakDiagnosis(e evidence.Evidence, leak evidence.Growth) Diagnosis {
	h := e.History
	every, over := leak.Unit(), stepsOf(leak)
	if leak.Later {
		every += " of the last loop"
	}
	d := Diagnosis{Leak, High,
		fmt.Sprintf("Every %s leaves %s more behind%s, over %s.", every, units.Bytes(leak.PerStep), at(leak), over)}
	if len(h.Leaks) > 1 && h.Leaks[0].PerStep < leak.PerStep*9/10 {
		d.Summary = fmt.Sprintf("Every %s leaves %s more behind, over %s. It comes from %d lines, most of all %s.",
			every, units.Bytes(leak.PerStep), over, len(h.Leaks), leak.Site)
	}
	if leak.Holder != nil {
		d.Summary += " It is kept by " + describeHolder(leak.Holder) + "."
	}
	if h.Partial && leak.Held > leak.Gained+2*leak.PerStep {
		d.Summary += " It began before the recording did."
	}
	switch cause := e.Causes.Behind(leak); {
	case leak.Steps < evidence.SureSteps && cause != nil && cause.Sure:
		d.doubt(Medium, "")
	case leak.Steps < evidence.SureSteps:
		d.doubt(Low, "That is too few to be sure.")
	case h.Guessed:
		d.doubt(Medium, "")
	}
	return d
}

// stepsOf leaves out a quiet start, so that the rate times the steps is what leaked. A short one is only warm-up.
func stepsOf(leak evidence.Growth) string {
	const warmUpSteps = 5
	all := units.Count(leak.Steps, leak.Unit())
	if leak.QuietSteps <= warmUpSteps {
		return all
	}
	return fmt.Sprintf("the last %d of %s", leak.Steps-leak.QuietSteps, all)
}

func at(leak evidence.Growth) string {
	if !leak.Site.Known() {
		return ""
	}
	return " at " + leak.Site.String()
}
