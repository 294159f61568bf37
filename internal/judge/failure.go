package judge

import (
	"fmt"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// judgeFailure finds the main cause, and names any lesser one beside it.
func judgeFailure(e evidence.Evidence) Diagnosis {
	d := mainCause(e)
	if leak, material := e.History.Leaked(); material && d.Verdict != Leak {
		d.doubt(Medium, fmt.Sprintf("A leak of %s a %s%s has also taken %s, and needs fixing too.",
			units.Bytes(leak.PerStep), leak.Unit(), at(leak), units.Bytes(leak.Held)))
	}
	if d.Verdict != External && e.Failure.CrowdedOut(e.Card) {
		d.doubt(Medium, fmt.Sprintf(
			"Other processes or libraries also held %s of the card, where the request would have fitted.",
			units.Bytes(e.Failure.Outside(e.Card))))
	}
	if own := e.Failure.OwnOutside(e.Card); own.Library != "" && e.Failure.Crowded(e.Card) {
		d.Summary += fmt.Sprintf(" %s, in this same process, held %s.", own.Library, units.Bytes(own.Bytes))
	}
	return d
}

func mainCause(e evidence.Evidence) Diagnosis {
	f := e.Failure
	card, outside := max(e.Card.Capacity, f.CardRoom()), f.Outside(e.Card)
	fullness := units.Share(f.Needed(), f.CardRoom())
	fitsOutside := f.Crowded(e.Card)
	leak, material := e.History.Leaked()
	switch {
	case f.Requested > card:
		return oversizeRequest(e, card)
	case f.Capped():
		return capped(e)
	case fitsOutside && units.Share(outside, card) > evidence.MostOfTheCard:
		return external(f, outside, card, High)
	case material && leakExplains(e, leak):
		d := leakDiagnosis(e, leak)
		d.Summary = fmt.Sprintf("A %s request failed after a leak had taken %s. %s", units.Bytes(f.Requested),
			units.Bytes(leak.Held), d.Summary)
		if leak.Held < f.Allocated+f.Requested-f.CardRoom() {
			d.doubt(Medium, "Even without the leak, this request would not have fitted.")
		}
		return d
	case fullness < evidence.Full && !onlyDriverSlack(f) && !wouldClimbPast(f):
		return fragmented(e, fullness)
	case fitsOutside && units.Share(outside, card) > evidence.MuchOfTheCard:
		return external(f, outside, card, Medium)
	}
	return full(e, fullness)
}

// onlyDriverSlack reports whether the room looks unspent only because the driver keeps back its last few MiB.
func onlyDriverSlack(f *evidence.Failure) bool {
	return units.Share(f.Cached(), f.Requested) < evidence.NoCacheToSpeakOf ||
		f.DeviceFree >= f.Segment && f.Cached() < f.Requested
}

func leakExplains(e evidence.Evidence, leak evidence.Growth) bool {
	f := e.Failure
	if units.Share(f.Allocated+f.Requested, f.CardRoom()) < evidence.Full && !f.ConcatenatingEvalOutputs {
		return leak.Held > f.Cached()
	}
	lack := f.Allocated + f.Requested - f.CardRoom()
	return e.History.Partial || float64(leak.Held) >= evidence.LeakShareOfLack*float64(lack)
}

func oversizeRequest(e evidence.Evidence, card int64) Diagnosis {
	request := units.Bytes(e.Failure.Requested)
	if e.Card.Capacity > 0 {
		return Diagnosis{Shortfall, High,
			fmt.Sprintf("One tensor of %s is larger than the whole card, %s.", request, units.Bytes(card))}
	}
	return Diagnosis{Shortfall, Medium,
		fmt.Sprintf("One tensor of %s is larger than all the room that the job had, %s. "+
			"If the card is larger than that, another process held the rest.", request, units.Bytes(card))}
}

// underCap is the diagnosis that a card of the cap's size would have had. A cap that is not named is taken as large
// as it can have been.
func underCap(e evidence.Evidence) Diagnosis {
	f := *e.Failure
	f.DeviceFree, f.Cap = max(min(f.RoomAtMost()-f.Reserved, f.Segment-1), 0), 0
	e.Failure, e.Card = &f, units.Card{Capacity: f.CardRoom()}
	return mainCause(e)
}

func capped(e evidence.Evidence) Diagnosis {
	f, filled := e.Failure, underCap(e)
	theCap := fmt.Sprintf("That points to a memory cap on the process, between %s and %s.", units.Bytes(f.Reserved),
		units.Bytes(f.Reserved+f.Segment))
	d := Diagnosis{Limit, Medium, fmt.Sprintf("A %s request was refused although the card had %s free.",
		units.Bytes(f.Requested), units.Bytes(f.DeviceFree))}
	if f.Cap > 0 {
		d.Confidence, theCap = High, fmt.Sprintf("The process is capped at %s.", units.Bytes(f.Cap))
	}
	switch {
	case filled.Verdict == Leak:
		filled.Summary += fmt.Sprintf(" The card still had %s free. %s", units.Bytes(f.DeviceFree), theCap)
		return filled
	case filled.Verdict == Fragmentation && f.WithinPoolLimit:
		filled.Summary += fmt.Sprintf(" Its maxSize is %s; the card itself had %s free.", units.Bytes(f.Cap),
			units.Bytes(f.DeviceFree))
		return filled
	case f.Cap == 0 && e.History == nil && f.Cached() > f.Requested && mayBeHoles(e):
		return Diagnosis{Fragmentation, Low, fmt.Sprintf("A %s request failed while %s sat cached and unused. "+
			"The message also shows %s free, so a memory cap that it does not print is the other reading.",
			units.Bytes(f.Requested), units.Bytes(f.Cached()), units.Bytes(f.DeviceFree))}
	}
	d.Summary += fmt.Sprintf(" %s On a card of that size, the verdict would be %s.", theCap, filled.Verdict)
	if f.Need != nil && filled.Verdict == Shortfall {
		d.Summary += " " + needSentence(f.Need, f.RoomAtMost())
	}
	return d
}

// mayBeHoles is false where a limit is the likelier reading of a refusal with room to spare: on Windows, or with no
// more cache than any job has.
func mayBeHoles(e evidence.Evidence) bool {
	onWindows := e.Message != nil && e.Message.Facts.Has(logged.Windows)
	return !onWindows && evidence.Material(e.Failure.Cached(), e.Failure.Reserved)
}

func external(f *evidence.Failure, outside, card int64, confidence Confidence) Diagnosis {
	return Diagnosis{External, confidence,
		fmt.Sprintf("%s of the %s card was held outside this job's tensors and cache, "+
			"by other processes or libraries. The %s request would have fitted there.", units.Bytes(outside),
			units.Bytes(card), units.Bytes(f.Requested))}
}

func fragmented(e evidence.Evidence, fullness float64) Diagnosis {
	f, room := e.Failure, "card"
	if f.WithinPoolLimit {
		room = "pool, under its maxSize,"
	}
	free := fmt.Sprintf(", and the %s had %s free", room, units.Amount(f.DeviceFree))
	if f.FreeAssumed {
		free = ""
	}
	d := Diagnosis{Fragmentation, High, fmt.Sprintf(
		"The memory was there, but in pieces. A %s request failed while %s sat cached and unused%s.",
		units.Bytes(f.Requested), units.Bytes(f.Cached()), free)}
	switch {
	case f.Unreachable > f.Cached()/2:
		d.Summary += fmt.Sprintf(" %s of the cache was set aside for CUDA graphs, memory pools or other streams.",
			units.Bytes(f.Unreachable))
	case e.History != nil && f.LargestFree >= 0:
		d.Summary += fmt.Sprintf(" The largest unused piece was %s.", units.Bytes(f.LargestFree))
	}
	if fullness >= evidence.ClearlyNotFull {
		d.doubt(Medium, fmt.Sprintf(
			"The step needs %.0f%% of the room, so the job is also close to a real shortfall.",
			100*fullness))
	}
	if f.NoSettingFits && f.Unreachable <= f.Cached()/2 {
		d.doubt(Medium, "But no allocator setting that was replayed gets the whole step through.")
	}
	if e.History == nil {
		d.doubt(Medium, "")
	} else if e.History.Rise > 0 {
		d.doubt(Medium, "Each step also asks for more than the last, so a better setting only puts the failure off.")
	} else if floorOutgrowsCache(e) {
		d.doubt(Medium, fmt.Sprintf("Live tensors were still rising, by %s a step, "+
			"so a better setting may only put the failure off.", units.Bytes(e.History.FloorRate)))
	}
	return d
}

// floorOutgrowsCache holds when no line is to blame for a rising floor, and it would use up all that lies cached in
// fewer steps than it has risen for.
func floorOutgrowsCache(e evidence.Evidence) bool {
	h := e.History
	_, isLeak := h.Leaked()
	return !isLeak && h.FloorRate >= evidence.MaterialRate && h.FloorRate*int64(h.Steps/2) > e.Failure.Cached()
}

func full(e evidence.Evidence, fullness float64) Diagnosis {
	f := e.Failure
	d := Diagnosis{Shortfall, High, fmt.Sprintf(
		"The job needs more memory than it had. Live tensors held %s of the %s available when %s more was requested.",
		units.Bytes(f.Allocated), units.Bytes(f.CardRoom()), units.Bytes(f.Requested))}
	if f.Need != nil {
		d.Summary = needSentence(f.Need, f.CardRoom())
	}
	if fullness < 1 && wouldClimbPast(f) {
		d.doubt(Medium, "The step had more to allocate, which would have used up what lay cached.")
	} else if fullness < 1 && onlyDriverSlack(f) {
		d.Summary += " The driver does not hand out its last few MiB."
	} else if fullness < 1 {
		d.doubt(Medium, "It is a close call: unused pieces of cache made up the difference.")
	} else if figuresSayOtherwise(f) {
		d.doubt(Medium, fmt.Sprintf("The error's own figures look like fragmentation, with %s cached and unused, "+
			"but they stop at the failed request.", units.Bytes(f.Cached())))
	}
	switch h := e.History; {
	case h == nil && (f.Phase == stack.Load || f.Phase == stack.Capture ||
		e.At.Has(stack.Profiling|stack.OptimizerInit)):
		d.doubt(Medium, "")
	case h == nil:
		d.doubt(Medium, leakOrNot(e.Series))
	case h.Rise > 0:
		d.doubt(Medium, "Each step asks for more than the last.")
	case h.Steps < evidence.LeastSteps && (h.Partial || h.Steps > 1):
		d.doubt(Medium, "The history holds too few steps to exclude a leak.")
	}
	if e.Card.Capacity == 0 {
		d.doubt(Medium, fmt.Sprintf(
			"If the card is much larger than %s, another process held the rest; --capacity settles that.",
			units.Bytes(f.CardRoom())))
	}
	return d
}
