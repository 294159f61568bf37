// Package oomlog finds out-of-memory messages in logs, however they were wrapped, and reads their numbers.
package oomlog

import (
	"gpumem/internal/stack"
)

// Unknown stands for a number that a message does not give.
const Unknown = -1

// Form is a family of wordings.
type Form uint8

// The forms. Those from Runtime on have no numbers.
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
)

// Hint is what a message's closing advice shows of PyTorch's version and settings.
type Hint uint8

// The hints.
const (
	NoHint Hint = iota
	// Predates means a wording from before expandable segments.
	Predates
	ExpandableOn
	// PastReserve means that the stream's address space for expandable segments ran out.
	PastReserve
	// PoolRefused means that a MemPool's own allocator gave no memory.
	PoolRefused
)

var endings = []struct {
	text string
	hint Hint
}{
	{"exceedstheexpandable-segmentreserve", PastReserve},
	{"backingthisMemPoolreturnednullptr", PoolRefused},
	{"expandable_segmentsisenabled", ExpandableOn},
}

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
}

// Message is one distinct message in a log.
type Message struct {
	Figures
	Program string
	// Line is that of the first copy, and Traceback what the one above it shows.
	Line      int64
	Traceback stack.Info
	Copies    int
	// Rank is that of the first copy, or Unknown.
	Rank int
	// Superseded says that every process that printed it failed again later.
	Superseded bool
	// lastAt is the offset in the log of each process's last copy.
	lastAt map[process]int64
}

// CanBeRecorded reports whether a snapshot of the same failure can be had.
func (f Figures) CanBeRecorded() bool {
	return f.Form != MPS && f.Form != SizeBug && f.Backend != "XPU" && f.Backend != "NPU"
}

func unknownFigures(form Form) Figures {
	return Figures{form, NoHint, "", Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown,
		Unknown}
}
