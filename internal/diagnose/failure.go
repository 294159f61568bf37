package diagnose

import (
	"fmt"

	"gpumem/internal/units"
)

const (
	// fullLoad is the share of the room from which live tensors and the request count as filling it.
	// Expandable segments saved every measured job under 96%, and none over 99%.
	fullLoad = 0.97
	// clearLoad is the load under which fragmentation is beyond doubt.
	clearLoad = 0.95
)

// judgeFailure finds the main cause, and names any lesser one beside it.
func judgeFailure(e Evidence) Diagnosis {
	d := mainCause(e)
	if leak, material := e.History.Leaked(); material && d.Verdict != Leak {
		d.doubt(Medium, fmt.Sprintf("A leak of %s a step%s has also taken %s, and needs fixing too.",
			units.Bytes(leak.PerStep), at(leak), units.Bytes(leak.Held)))
	}
	if d.Verdict != External && e.Failure.Crowded(e.Card) {
		d.doubt(Medium, fmt.Sprintf(
			"Other processes or libraries also held %s of the card, where the request would have fitted.",
			units.Bytes(e.Failure.Outside(e.Card))))
	}
	return d
}

func mainCause(e Evidence) Diagnosis {
	f := e.Failure
	card, outside := max(e.Card.Capacity, f.Room()), f.Outside(e.Card)
	load := units.Share(f.Allocated+f.Requested, f.Room())
	fitsOutside := f.Crowded(e.Card)
	leak, material := e.History.Leaked()
	switch {
	case f.Requested > card:
		return oversizeRequest(e, card)
	case f.Capped():
		return capped(e)
	case fitsOutside && outside > card/2:
		return external(f, outside, card, High)
	case material && leakExplains(e, leak, load):
		d := leakDiagnosis(e.History, leak)
		d.Summary = fmt.Sprintf("A %s request failed after a leak had taken %s. %s", units.Bytes(f.Requested),
			units.Bytes(leak.Held), d.Summary)
		if leak.Held < f.Allocated+f.Requested-f.Room() {
			d.doubt(Medium, "Even without the leak, this request would not have fitted.")
		}
		return d
	case load < fullLoad && !onlyDriverSlack(f):
		return fragmented(e, load)
	case fitsOutside && outside > card/5:
		return external(f, outside, card, Medium)
	}
	return full(e, load)
}

// onlyDriverSlack reports whether the room looks unspent only because the driver keeps back its last few MiB.
func onlyDriverSlack(f *Failure) bool {
	return f.Cached() < f.Requested/100 || f.DeviceFree >= f.Segment && f.Cached() < f.Requested
}

func leakExplains(e Evidence, leak Growth, load float64) bool {
	f := e.Failure
	if load < fullLoad {
		return leak.Held > f.Cached()
	}
	// A slow leak is not why a batch far too large for the card failed.
	const share = 4
	return e.History.Partial || leak.Held*share >= f.Allocated+f.Requested-f.Room()
}

func oversizeRequest(e Evidence, card int64) Diagnosis {
	request := units.Bytes(e.Failure.Requested)
	if e.Card.Capacity > 0 {
		return Diagnosis{Shortfall, High,
			fmt.Sprintf("One tensor of %s is larger than the whole card, %s.", request, units.Bytes(card))}
	}
	return Diagnosis{Shortfall, Medium,
		fmt.Sprintf("One tensor of %s is larger than all the room that the job had, %s. "+
			"If the card is larger than that, another process held the rest.", request, units.Bytes(card))}
}

func capped(e Evidence) Diagnosis {
	f := e.Failure
	refused := fmt.Sprintf("A %s request was refused although the card had %s free.", units.Bytes(f.Requested),
		units.Bytes(f.DeviceFree))
	switch {
	case f.Cap > 0:
		return Diagnosis{Limit, High, fmt.Sprintf("%s The process is capped at %s.", refused, units.Bytes(f.Cap))}
	case e.History == nil && f.Cached() > f.Requested:
		return Diagnosis{Fragmentation, Low, fmt.Sprintf("A %s request failed while %s sat cached and unused. "+
			"The message also shows %s free, so a memory cap that it does not print is the other reading.",
			units.Bytes(f.Requested), units.Bytes(f.Cached()), units.Bytes(f.DeviceFree))}
	}
	return Diagnosis{Limit, Medium, fmt.Sprintf("%s That points to a memory cap on the process, between %s and %s.",
		refused, units.Bytes(f.Reserved), units.Bytes(f.Reserved+f.Segment))}
}

func external(f *Failure, outside, card int64, confidence Confidence) Diagnosis {
	return Diagnosis{External, confidence,
		fmt.Sprintf("%s of the %s card was held outside this job's tensors and cache, "+
			"by other processes or libraries. The %s request would have fitted there.", units.Bytes(outside),
			units.Bytes(card), units.Bytes(f.Requested))}
}

func fragmented(e Evidence, load float64) Diagnosis {
	f := e.Failure
	d := Diagnosis{Fragmentation, High, fmt.Sprintf(
		"The memory was there, but in pieces. A %s request failed while %s sat cached and unused, "+
			"and the card had %s free.",
		units.Bytes(f.Requested), units.Bytes(f.Cached()), units.Amount(f.DeviceFree))}
	switch {
	case f.Unreachable > f.Cached()/2:
		d.Summary += fmt.Sprintf(" %s of the cache was set aside for CUDA graphs, memory pools or other streams.",
			units.Bytes(f.Unreachable))
	case e.History != nil:
		d.Summary += fmt.Sprintf(" The largest unused piece was %s.", units.Bytes(f.LargestFree))
	}
	if load >= clearLoad {
		d.doubt(Medium, fmt.Sprintf(
			"Live tensors and the request come to %.0f%% of the room, so the job is also close to a real shortfall.",
			100*load))
	}
	if e.History == nil {
		d.doubt(Medium, "")
	}
	return d
}

func full(e Evidence, load float64) Diagnosis {
	f := e.Failure
	d := Diagnosis{Shortfall, High, fmt.Sprintf(
		"The job needs more memory than it had. Live tensors held %s of the %s available when %s more was requested.",
		units.Bytes(f.Allocated), units.Bytes(f.Room()), units.Bytes(f.Requested))}
	if load < 1 && onlyDriverSlack(f) {
		d.Summary += " The driver does not hand out its last few MiB."
	} else if load < 1-units.CloseCall {
		d.doubt(Medium, "It is a close call: unused pieces of cache made up the difference.")
	}
	switch h := e.History; {
	case h == nil:
		d.doubt(Medium, "Totals alone cannot tell this from a leak: if the job ran many steps first, suspect one.")
	case h.Steps < leastSteps && (h.Partial || h.Steps > 1):
		d.doubt(Medium, "The history holds too few steps to exclude a leak.")
	}
	if e.Card.Capacity == 0 {
		d.doubt(Medium, fmt.Sprintf(
			"If the card is much larger than %s, another process held the rest; --capacity settles that.",
			units.Bytes(f.Room())))
	}
	return d
}
