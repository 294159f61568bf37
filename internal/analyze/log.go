package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gpumem/internal/allocator"
	"gpumem/internal/diagnose"
	"gpumem/internal/oomlog"
	"gpumem/internal/snapshot"
	"gpumem/internal/stack"
	"gpumem/internal/units"
)

// withoutMessage says what a log that has no message shows instead.
var withoutMessage = map[oomlog.Lookalike]string{
	oomlog.NoLookalike: "it is no snapshot either, so give the log that holds PyTorch's error, or record the job with gpumem run",
	oomlog.HostMemory:  "it shows the host's memory running out, not the GPU's, so ask for more (--mem, a container's limit) or use fewer data-loader workers",
	oomlog.VLLMCache:   "it shows vLLM finding no room for its key-value cache, so raise gpu_memory_utilization, lower max_model_len or use more GPUs",
}

func logReports(source string, log *oomlog.Log, cut bool, options Options) ([]*Report, error) {
	var reports []*Report
	for _, message := range log.Messages {
		if options.Device < 0 || message.Device == options.Device || message.Device == oomlog.Unknown {
			r := messageReport(source, message, options.Card)
			if earlier := log.Before(message); len(earlier) > 0 && !message.Superseded {
				r.Findings = append(r.Findings, earlierFinding(earlier, message))
			}
			reports = append(reports, r)
		}
	}
	for _, r := range reports {
		if cut {
			r.warn("truncated_file", "The file is cut short, so a later error may be missing from it.")
		}
	}
	switch {
	case len(log.Messages) == 0 && cut:
		return nil, errors.New("the file is cut short, and what is left has no out-of-memory message; copy it again")
	case len(log.Messages) == 0:
		return nil, fmt.Errorf("%w; %s", errNoMessage, withoutMessage[log.Lookalike])
	case len(reports) == 0:
		return nil, fmt.Errorf("%w %d; leave out --device", snapshot.ErrOtherDevice, options.Device)
	case options.At != "":
		return nil, errors.New("a log has no segments to draw; leave out --at, or give a snapshot")
	case log.Omitted > 0:
		reports[len(reports)-1].warn("too_many_messages", fmt.Sprintf(
			"Only the first %d distinct messages and the last are reported; %d between them are left out.", oomlog.MaxMessages-1, log.Omitted))
	}
	return reports, nil
}

func earlierFinding(earlier []*oomlog.Message, last *oomlog.Message) diagnose.Finding {
	const leastRises = 4
	rising, all := len(earlier) >= leastRises && earlier[0].Allocated != oomlog.Unknown, append(earlier, last)
	for i := range earlier {
		rising = rising && all[i].Allocated < all[i+1].Allocated
	}
	return diagnose.EarlierFinding(len(earlier), rising, earlier[0].Allocated, last.Allocated)
}

func known[T int | int64](n T) *T {
	if n == oomlog.Unknown {
		return nil
	}
	return &n
}

func messageReport(source string, m *oomlog.Message, card units.Card) *Report {
	r := newReport(source)
	r.Device, r.Rank, r.Message = known(m.Device), cmp.Or(known(m.Rank), rankIn(source)), &Message{m.Line, m.Copies, m.Superseded, m.Processes(), m.Ranks()}
	r.advice.variable = allocator.VariableOn(m.Backend == "HIP")
	r.OOM = &OOM{
		Requested: known(m.Requested), Allocated: known(m.Allocated), Reserved: known(m.Reserved), DeviceFree: known(m.Free),
		Capacity: known(m.Total), Site: m.Traceback.Site.OrNil(), Card: []CardPart{},
	}
	r.advice.needsRecording = m.Form != oomlog.MPS && m.Form != oomlog.SizeBug && m.Backend != "XPU" && m.Backend != "NPU"
	r.advice.failedIn, r.advice.notebook, r.advice.vllm = m.Traceback.Traits, m.Traceback.Has(stack.Notebook), m.Traceback.Has(stack.VLLM)
	if wording, fixed := fixedWordingOf(m.Figures); fixed {
		r.Diagnosis, r.advice.first = wording.Diagnosis, wording.fixes
		r.Summary += fmt.Sprintf(" See line %d of the log.", m.Line)
		return r
	}
	if m.Total > 0 {
		if card.Capacity > 0 && math.Abs(units.Share(card.Capacity, m.Total)-1) > units.CloseCall {
			r.warn("other_capacity", fmt.Sprintf("The message gives the card's size, %s, so --capacity is not used.", units.Bytes(m.Total)))
		}
		card.Capacity = m.Total
	}
	if m.Form == oomlog.MPS && m.Cap > 0 {
		// Apple's GPUs share system memory, so the limit that PyTorch sets itself is the card.
		card = units.Card{Capacity: m.Cap}
	}
	r.judgeFigures(m.Figures, card)
	if r.Verdict == diagnose.Fragmentation && m.Form == oomlog.Caching && m.Backend != "NPU" {
		r.advice.untested = map[oomlog.Hint]string{oomlog.NoHint: expandable, oomlog.Predates: "max_split_size_mb:128"}[m.Hint]
	}
	return r
}

func inconclusive(summary string) diagnose.Diagnosis {
	return diagnose.Diagnosis{Verdict: diagnose.Inconclusive, Confidence: diagnose.Low, Summary: summary}
}

var lookAtTheCard = []Fix{{Text: "See who holds the card just before the job starts, and while it runs:", Paste: []string{"gpumem watch"}}}

type fixedWording struct {
	diagnose.Diagnosis
	fixes []Fix
}

func fixedWordingOf(m oomlog.Figures) (fixedWording, bool) {
	hadRoom := m.Free > m.Requested
	switch {
	case m.Form == oomlog.Rejected && m.Cap > 0 && units.Share(m.Cap, m.Total) < 1-units.CloseCall:
		return fixedWording{Diagnosis: diagnose.Diagnosis{Verdict: diagnose.Limit, Confidence: diagnose.High, Summary: "The request was refused because it would pass per_process_memory_fraction."}}, true
	case m.Hint == oomlog.PastReserve && hadRoom:
		return fixedWording{
			diagnose.Diagnosis{Verdict: diagnose.Limit, Confidence: diagnose.High, Summary: "The card had room, but the stream had used up the address space reserved for its expandable segments."},
			[]Fix{{Text: "Raise expandable_segments_reserve, or expandable_segments_reserve_by_class, in the allocator's settings, or take it out."}},
		}, true
	case m.Hint == oomlog.PoolRefused && hadRoom:
		return fixedWording{
			inconclusive("The card had room, but a MemPool's own allocator refused the request. PyTorch does not know why."),
			[]Fix{{Text: "Look just above the error for that allocator's own message, and raise its limit."}},
		}, true
	}
	wording, fixed := fixedWordings[m.Form]
	return wording, fixed
}

// fixedWordings are the messages whose reading does not depend on numbers.
var fixedWordings = map[oomlog.Form]fixedWording{
	oomlog.SizeBug: {
		diagnose.Diagnosis{Verdict: diagnose.Shortfall, Confidence: diagnose.High, Summary: "One request was for over an exabyte. No card has that: a size was computed wrongly."},
		[]Fix{{Text: "Print the shapes on the failing line, and look for a negative, overflowed or uninitialised size."}},
	},
	oomlog.Rejected: {
		inconclusive("The request would have passed the end of the card, and throw_on_cudamalloc_oom refused it before the cache was emptied. It may have fitted after that."),
		[]Fix{{Text: "Take throw_on_cudamalloc_oom out of the allocator's settings. PyTorch then empties its cache first, and if it still fails, its message has the figures."}},
	},
	oomlog.Runtime: {inconclusive("The driver itself ran out of memory, outside PyTorch's allocator, so there are no figures. " +
		"Most often another process fills the card, leaving no room to start."), lookAtTheCard},
	oomlog.Library: {inconclusive("A CUDA library could not get memory of its own, and gives no figures. " +
		"Either the card was nearly full, or an earlier kernel fault is showing late (CUDA_LAUNCH_BLOCKING=1 tells)."), lookAtTheCard},
	oomlog.NVMLAssertion: {inconclusive("This is an out-of-memory error in disguise. On MIG and Jetson, PyTorch fails while writing that message, so the figures are lost."), nil},
	oomlog.Vague:         {inconclusive("The text speaks of a GPU out of memory, but gives no figures."), lookAtTheCard},
}

func (r *Report) judgeFigures(m oomlog.Figures, card units.Card) {
	// A figure in GiB is printed to about 5 MiB either way.
	const rounding = 16 * units.MiB
	if m.Requested > card.Capacity && card.Capacity > 0 {
		m.Allocated, m.Reserved = max(m.Allocated, 0), max(m.Reserved, m.Allocated, 0)
	}
	if m.Form != oomlog.Caching {
		m.Reserved = m.Allocated // these messages do not show their cache
	}
	if m.Requested == oomlog.Unknown || m.Allocated == oomlog.Unknown || m.Reserved == oomlog.Unknown || card.Capacity == 0 && m.Free == oomlog.Unknown {
		r.Diagnosis = inconclusive("The message breaks off before the figures that would tell why. PyTorch 2.3 does that on device 0; otherwise look for a fuller copy.")
		return
	}
	if m.Allocated > m.Reserved+rounding || card.Capacity > 0 && m.Free > card.Capacity+rounding {
		r.Diagnosis = inconclusive("The message's figures contradict each other, so it was probably edited or pieced together from two.")
		r.warn("inconsistent", "More is allocated than reserved, or more is free than the card holds.")
		return
	}
	f := &diagnose.Failure{
		Requested: m.Requested, Segment: m.Requested, Allocated: min(m.Allocated, m.Reserved), Reserved: m.Reserved,
		DeviceFree: m.Free, Cap: max(m.Cap, 0), Unreachable: max(m.PrivatePools, 0),
	}
	switch {
	case m.Form == oomlog.MPS:
		f.DeviceFree, f.Cap = max(card.Capacity-m.Allocated-max(m.Others, 0), 0), 0
	case m.Free == oomlog.Unknown:
		f.DeviceFree = max(min(card.Room()-m.Reserved, m.Requested-1), 0)
	}
	spilled := card.Capacity > 0 && f.Room() > card.Capacity+rounding
	if spilled {
		r.warn("inconsistent", fmt.Sprintf("PyTorch counts %s reserved and %s free on a card of %s. Windows spills to system memory like this; the card's size is used instead.",
			units.Bytes(f.Reserved), units.Bytes(f.DeviceFree), units.Bytes(card.Capacity)))
		f.Reserved, f.DeviceFree = max(min(f.Reserved, card.Capacity), f.Allocated), 0
	}
	r.OOM.placeOnCard(f, card, m.Own)
	r.Diagnosis = diagnose.Judge(diagnose.Evidence{Card: card, Failure: f})
	switch {
	case spilled && f.Allocated > card.Capacity:
		r.Diagnosis = diagnose.Diagnosis{Verdict: diagnose.Shortfall, Confidence: diagnose.Medium, Summary: fmt.Sprintf(
			"Live tensors came to %s, more than the %s card holds, so they had already spilled to system memory. Totals alone cannot tell this from a leak.",
			units.Bytes(f.Allocated), units.Bytes(card.Capacity))}
	case spilled:
		r.Doubt(diagnose.Low, "")
	case m.Form == oomlog.Async && r.Verdict == diagnose.External, m.Form == oomlog.MPS && r.Verdict == diagnose.External:
		r.Diagnosis = inconclusive(fmt.Sprintf("Live tensors held only %s of %s. This message does not say whether the rest was the job's own cache, in pieces, or someone else's.",
			units.Bytes(f.Allocated), units.Bytes(card.Capacity)))
	case r.Verdict == diagnose.Limit && f.Cap == 0 && m.Hint == oomlog.Predates:
		r.Doubt(diagnose.Low, "This old a PyTorch would have printed a cap of its own. The limit may be the system's, such as a full Windows page file, "+
			"or another process may have just let go.")
	case m.Free == oomlog.Unknown && m.Form != oomlog.MPS && f.Requested <= card.Capacity:
		r.Doubt(diagnose.Low, "The message does not say how much was free, so other processes may have played a part.")
	}
	r.advice.crowded = r.Verdict != diagnose.Inconclusive && f.Crowded(card)
	if own := m.Own - f.Reserved; m.Own != oomlog.Unknown && own-card.Overhead > card.Capacity-f.Room()-own {
		r.advice.ownOutside = own
	}
	r.addLargeRequest(f)
	if diagnose.Material(m.PrivatePools, f.Reserved) {
		r.Findings = append(r.Findings, diagnose.PrivatePoolsFinding(m.PrivatePools, 0))
	}
}
