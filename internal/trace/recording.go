// Package trace holds the plain events, blocks and segments that every reader of a recording makes.
package trace

import "gpumem/internal/trace/stack"

// Recording is one process's memory at one moment, and the history that led there.
type Recording struct {
	Source Source
	// Devices are those with memory or events, in order.
	Devices  []*Device
	Stacks   *stack.Table
	Settings *Settings // nil before PyTorch 2.3
	Job      *Job      // nil unless gpumem run wrote the file
	Version  Version
	// Inside is empty unless gpumem run wrote the file, with names.
	Inside Inside
	// Ending is empty unless the process failed, and gpumem wrote the file.
	Ending Ending
	// Places are the streams and pools that events refer to.
	Places []Place
	Cut    Cut
	// Unchecked says that the file's wrapping ends before its checksum, and LeftOver that more follows the snapshot.
	Unchecked, LeftOver bool
	// Compiled says that some event has a compile context.
	Compiled bool
	// UnknownActions counts the trace entries that were passed over.
	UnknownActions int
}

// Cut says what a file that ends early has lost.
type Cut uint8

// From no loss to the worst.
const (
	Whole Cut = iota
	CutAfterTrace
	CutInTrace
	CutInSegments
)

// Version is a lower bound on PyTorch's version, as major*100 + minor. A file does not state it; its keys hint at it.
type Version int

// Device is one GPU as the process numbered it.
type Device struct {
	Index int
	// Segments are the state at the end of the trace, by address.
	Segments    []Segment
	Older       Older
	Events      Events
	Annotations []Annotation
	// Inferred are the events, in order, whose stack is that of a like event in another step, and may be wrong.
	Inferred []int32
	// Capacity, Cap and Floor are known only when gpumem run wrote the file.
	Capacity int64
	// Cap is 0 unless the job ran out of memory under one.
	Cap   int64
	Floor Floor
	// Driver is nil unless the recording is a driver log.
	Driver *Driver
	// Spill is nil unless the host served some of its requests.
	Spill *Spill
}

// Pool identifies a private pool. The zero Pool is the default one.
type Pool [2]uint64

// Private reports whether the pool belongs to a CUDA graph or a MemPool.
func (p Pool) Private() bool { return p[0]|p[1] != 0 }

// Place is a stream within a pool. Free memory is never shared between places.
type Place struct {
	Stream uint64
	Pool   Pool
}

// Segment is one piece of memory from the driver or, when expandable, one unbroken run of mapped pages.
type Segment struct {
	Place
	Address    uint64
	Size       int64
	Small      bool
	Expandable bool
	// Blocks are the ones in use, by address. The gaps between them are free.
	Blocks []Block
}

// Block is memory that a tensor owns or owned until just now.
type Block struct {
	Address   uint64
	Size      int64
	Requested int64
	Stack     stack.ID
	// Pending means freed, but waiting for another stream.
	Pending bool
}

// Annotation is one end of a named range, such as an optimizer's step.
type Annotation struct {
	Name string
	Time int64 // Unix microseconds
	End  bool
}

// ProfilerStep names the range between two calls of a profiler's step().
const ProfilerStep = "ProfilerStep#"

// Settings are the allocator's settings when the snapshot was taken.
type Settings struct {
	// Conf is the last settings string that PyTorch parsed. Where it disagrees with the other fields, they stand.
	Conf        string
	MaxSplit    int64 // bytes; 0 is unlimited
	GCThreshold float64
	Expandable  bool
	Divisions   [16]int
	// OnlyExpandable marks an allocator, XPU's, that has no other placement setting.
	OnlyExpandable bool
	// ROCm marks a build that names the variable PYTORCH_HIP_ALLOC_CONF.
	ROCm bool
}

// Job is what gpumem run adds to a snapshot, under the key "gpumem". PyTorch records none of it.
type Job struct {
	// Rank is -1, and WorldSize 0, outside a distributed job.
	Rank, WorldSize int
}

// Floor is a series of the least allocated memory over a job's whole life, which outlasts the trace's ring buffer.
type Floor struct {
	Points []int64
	// StepsPerPoint is 0 when the job has no optimizer, so that the points are stretches of time.
	StepsPerPoint int
}
