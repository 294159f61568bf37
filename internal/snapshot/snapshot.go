// Package snapshot reads the memory snapshots of every PyTorch version into one typed form.
package snapshot

import "gpumem/internal/stack"

// Snapshot is one process's memory at one moment, and the history that led there.
type Snapshot struct {
	// Devices are those with memory or events, in order.
	Devices  []*Device
	Stacks   *stack.Table
	Settings *Settings // nil before PyTorch 2.3
	Job      *Job      // nil unless gpumem run wrote the file
	Version  Version
	// Places are the streams and pools that events refer to.
	Places []Place
	Cut    Cut
	// Unchecked says that the file's wrapping ends before its checksum, and LeftOver that more follows the snapshot.
	Unchecked, LeftOver bool
	// UnknownActions counts the trace entries that were passed over.
	UnknownActions int
}

// Warning says what limits the evidence.
type Warning struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

var cutWarnings = map[Cut]string{
	CutAfterTrace: "The file is cut short. Its trace is whole, but its settings or annotations are missing.",
	CutInTrace: "The file is cut short, as when a job is killed while dumping. " +
		"The final state is whole, but the newest events are missing.",
	CutInSegments: "The file is cut short before its list of segments ends. " +
		"The totals are too low, and all events are missing.",
}

// Damage says what is wrong with the file itself.
func (s *Snapshot) Damage() []Warning {
	var warnings []Warning
	if s.Cut != Whole {
		warnings = append(warnings, Warning{"truncated_file", cutWarnings[s.Cut]})
	} else if s.Unchecked {
		warnings = append(warnings, Warning{"truncated_file", "The file is cut short just before its checksum, so damage would not show."})
	}
	if s.LeftOver {
		warnings = append(warnings, Warning{"trailing_data",
			"More data follows the snapshot, perhaps a second one, and was not read. Give each snapshot a file of its own."})
	}
	return warnings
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
	Trace       Trace
	Annotations []Annotation
	// Capacity and Floor are known only when gpumem run wrote the file.
	Capacity int64
	Floor    Floor
}

// Pool identifies a private pool. The zero Pool is the default one.
type Pool [2]uint64

// Private reports whether the pool belongs to a CUDA graph or a MemPool.
func (p Pool) Private() bool { return p != Pool{} }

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

// Action is what a trace entry records.
type Action uint8

// The actions that change or describe memory. Other is any other, and changes nothing.
const (
	Other Action = iota
	Alloc
	FreeRequested
	FreeCompleted
	SegmentAlloc
	SegmentFree
	SegmentMap
	SegmentUnmap
	OOM
)

// Grows reports whether the action takes memory from the driver.
func (a Action) Grows() bool { return a == SegmentAlloc || a == SegmentMap }

// Shrinks reports whether the action returns memory to the driver.
func (a Action) Shrinks() bool { return a == SegmentFree || a == SegmentUnmap }

// Event is one trace entry, in 32 bytes.
type Event struct {
	// Address is, for OOM, the bytes that the driver had free.
	Address uint64
	Size    int64
	Time    int64 // Unix microseconds; 0 before PyTorch 2.2
	Stack   stack.ID
	Place   uint16
	Action  Action
}

const (
	chunkBits = 12
	chunkMask = 1<<chunkBits - 1
)

// Trace is a device's events, oldest first. It is stored in chunks so that growing it never copies it.
type Trace struct {
	chunks        []*[1 << chunkBits]Event
	first, length int
}

// Len is the number of events.
func (t *Trace) Len() int { return t.length }

// At returns event i.
func (t *Trace) At(i int) *Event {
	i += t.first
	return &t.chunks[i>>chunkBits][i&chunkMask]
}

// Append adds an event to a trace that was built by Append alone.
func (t *Trace) Append(event Event) {
	if t.length>>chunkBits == len(t.chunks) {
		t.chunks = append(t.chunks, new([1 << chunkBits]Event))
	}
	t.length++
	*t.At(t.length - 1) = event
}

func (t *Trace) slice(first, length int) Trace {
	return Trace{chunks: t.chunks, first: t.first + first, length: length}
}
