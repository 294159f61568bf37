// Package logged holds what a log says of one out-of-memory error, whichever program printed it.
package logged

import (
	"time"

	"gpumem/internal/trace/stack"
)

// Unknown stands for a number that a message does not give.
const Unknown = -1

// PyTorch is the program whose message has the figures of its allocator.
const PyTorch = "pytorch"

// AnyProgram is one that is not known, which passed on the driver's error.
const AnyProgram = "cuda"

// Form is a family of wordings.
type Form uint8

// The forms. Those from Runtime to Vague have no numbers.
const (
	// Caching is the native allocator's message, on CUDA, HIP, XPU or NPU.
	Caching Form = iota
	Async
	MPS
	// SizeBug is a request of an exabyte or more.
	SizeBug
	// Rejected is throw_on_cudamalloc_oom at work.
	Rejected
	Runtime
	Library
	NVMLAssertion
	Vague
	// Refused is another program's request that was not met.
	Refused
	// CacheTooSmall is a server's key-value cache too small for one sequence, and NoCache no room for any.
	CacheTooSmall
	NoCache
	// ShareTaken is a server finding less of the card free than its share.
	ShareTaken
	// Host is memory other than the GPU's.
	Host
	// Warned is PyTorch's warning that the driver refused a request, which it may then get past.
	Warned
)

// Hint is what a message's closing advice shows of PyTorch's version and settings.
type Hint uint8

// The hints.
const (
	NoHint Hint = iota
	// Predates means a wording from before expandable segments.
	Predates
	// PredatesSettings means one from before the allocator had any setting.
	PredatesSettings
	ExpandableOn
	// PastReserve means that the stream's address space for expandable segments ran out.
	PastReserve
	// PoolRefused means that a MemPool's own allocator gave no memory.
	PoolRefused
	// BlockTooLarge means that the device takes no single block larger than Cap, which may be Unknown.
	BlockTooLarge
)

// Figures are what a message says. Sizes are in bytes, good to the two decimals printed, or Unknown.
type Figures struct {
	Form    Form
	Hint    Hint
	Backend string
	Device  int
	// Requested is the segment asked of the driver, not the tensor's size, except for Async and Rejected.
	Requested, Total, Free, Cap int64
	// Allocated leaves out PrivatePools, which despite the message's wording is free memory.
	Allocated, Reserved, PrivatePools int64
	// Own is all that this process held, and Others what the other listed processes did.
	Own, Others int64
	// Contexts is the part of Others that looks like other ranks' bare contexts. It is 0 if none does.
	Contexts int64
	// LargestOther is the PID of the other process that held the most, or 0.
	LargestOther int64
}

// Message is one distinct message in a log.
type Message struct {
	Figures
	// Program is "" for the host.
	Program string
	Facts   Facts
	// Conf is the value of PYTORCH_CUDA_ALLOC_CONF, if the log shows it.
	Conf string
	// Line is that of the first copy, and Traceback what the one above it shows.
	Line      int64
	Traceback stack.Info
	Copies    int
	// Rank is that of the first copy, or Unknown.
	Rank int
	// Time is the stamp on the first copy's line, or zero. A stamp with no year is in the year 0.
	Time time.Time
	// Superseded says that every process that printed it failed again later.
	Superseded bool
}

// CanBeRecorded reports whether a snapshot of the same failure can be had.
func (m *Message) CanBeRecorded() bool {
	otherSystem := m.Form == MPS || m.Backend == "XPU" || m.Backend == "NPU" || m.Facts.Has(Windows)
	return m.Program == PyTorch && m.Form != SizeBug && !otherSystem
}

// Phase is where the program was, by its traceback or by its own words.
func (m *Message) Phase() stack.Phase {
	switch {
	case m.Facts.Has(Capturing):
		return stack.Capture
	case m.Facts.Has(ForWeights), m.Form == CacheTooSmall, m.Form == NoCache, m.Form == ShareTaken:
		return stack.Load
	}
	return m.Traceback.Phase
}

// UnknownFigures are those of a message that gives none.
func UnknownFigures(form Form) Figures {
	return Figures{
		Form: form, Device: Unknown, Requested: Unknown, Total: Unknown, Free: Unknown, Cap: Unknown,
		Allocated: Unknown, Reserved: Unknown, PrivatePools: Unknown, Own: Unknown, Others: Unknown,
	}
}

// PredatesExpandable reports whether the wording is of a PyTorch that has no expandable segments.
func (f Figures) PredatesExpandable() bool { return f.Hint == Predates || f.Hint == PredatesSettings }

// WasUnderWay reports whether the job had got past its start, so that the card had room for that.
func (m *Message) WasUnderWay() bool {
	return m.Facts.Has(Working) || m.Phase() != stack.NoPhase && m.Phase() != stack.Load
}

// WasWakingUp reports whether a server failed as it took back the memory that it had given up to sleep.
func (m *Message) WasWakingUp() bool {
	return m.Traceback.Has(stack.WakingUp) || m.Facts.Has(SleepAllocator) && m.Phase() != stack.Load
}
