package trace

import "gpumem/internal/stack"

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

// DeviceFree is what the driver had free at an OOM.
func (e *Event) DeviceFree() int64 { return int64(e.Address) }

const (
	chunkBits = 12
	chunkMask = 1<<chunkBits - 1
)

// Events are a device's events, oldest first. They are stored in chunks, so that adding more never copies them.
type Events struct {
	chunks        []*[1 << chunkBits]Event
	first, length int
}

// Len is the number of events.
func (t *Events) Len() int { return t.length }

// At returns event i.
func (t *Events) At(i int) *Event {
	i += t.first
	return &t.chunks[i>>chunkBits][i&chunkMask]
}

// Append adds an event to a trace that was built by Append alone.
func (t *Events) Append(event Event) {
	if t.length>>chunkBits == len(t.chunks) {
		t.chunks = append(t.chunks, new([1 << chunkBits]Event))
	}
	t.length++
	*t.At(t.length - 1) = event
}

// Slice shares a run of the events.
func (t *Events) Slice(first, length int) Events {
	return Events{chunks: t.chunks, first: t.first + first, length: length}
}
