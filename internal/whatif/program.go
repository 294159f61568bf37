// Package whatif replays a job's requests through the allocator model, under other settings or on another card.
package whatif

import (
	"gpumem/internal/allocator"
	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
)

type opKind uint8

const (
	opMalloc opKind = iota
	opDefer
	opFree
	opFlush
	// opHold is a private pool growing or, with a negative size, shrinking.
	opHold
)

// op is one thing that the job did. What the allocator did in answer is left to the model.
type op struct {
	size   int64
	event  int32
	tensor int32
	stream int32
	kind   opKind
}

// Program is a trace compiled once for any number of replays.
type Program struct {
	// Check says how well the model reproduces the recording.
	Check Check

	timeline *timeline.Timeline
	// older lays out the default pool at the start; olderOps asks for the same blocks afresh.
	older    []allocator.Existing
	olderOps []op
	// olderPrivate is what private pools held at the start.
	olderPrivate int64
	ops          []op
	// least is a room that no settings can do with less than.
	least int64
	// private counts the allocations that were left where the recording put them.
	private int
	tie     allocator.TieBreak
}

// compiler numbers tensors and streams densely, using a freed tensor's number again.
type compiler struct {
	*Program
	tensors  []int32 // by block; 0 when the block is not modelled
	spare    []int32
	next     int32
	streams  map[uint64]int32
	plain    allocator.Settings
	required int64
}

// Compile prepares a usable timeline for replay, and holds the model against it. A fatal request is the last one replayed.
func Compile(t *timeline.Timeline) *Program {
	p := compile(t)
	p.Check = p.calibrate()
	return p
}

func compile(t *timeline.Timeline) *Program {
	c := compiler{
		Program: &Program{timeline: t, ops: make([]op, 0, 2*len(t.Blocks)+len(t.Releases)+1)},
		tensors: make([]int32, len(t.Blocks)), streams: map[uint64]int32{}, plain: allocator.Default(),
	}
	c.compileStart()
	flushes := t.Flushes()
	for i := range t.Len() {
		event := t.Event(i)
		switch {
		case i == t.Fatal:
			c.malloc(&c.ops, i, event.Size, t.Snapshot.Places[event.Place].Stream)
			return c.Program
		case event.Action == snapshot.OOM, event.Action.Shrinks() && flushes[i]:
			// All that a caught error leaves behind is an emptied cache.
			c.ops = append(c.ops, op{kind: opFlush, event: int32(i)})
		}
		if subject := t.Subject(i); subject >= 0 {
			c.compileEvent(i, event, subject)
		}
	}
	return c.Program
}

func (c *compiler) compileStart() {
	for _, segment := range c.timeline.At(timeline.Start) {
		if segment.Pool.Private() {
			c.olderPrivate += segment.Size
			c.need(segment.Size)
			continue
		}
		existing := allocator.Existing{
			Address: segment.Address, Size: segment.Size, Stream: int(c.stream(segment.Stream)),
			Small: segment.Small, Expandable: segment.Expandable,
		}
		for _, piece := range segment.Pieces {
			if piece.Size == 0 {
				continue
			}
			tensor := c.malloc(&c.olderOps, timeline.Start, c.timeline.Blocks[piece.Block].Requested, segment.Stream)
			c.tensors[piece.Block] = tensor
			existing.Blocks = append(existing.Blocks, allocator.ExistingBlock{Tensor: int(tensor), Address: segment.Address + uint64(piece.Offset), Size: piece.Size})
		}
		c.older = append(c.older, existing)
	}
}

func (c *compiler) compileEvent(i int, event *snapshot.Event, subject int) {
	t := c.timeline
	if event.Action.Grows() || event.Action.Shrinks() {
		if size := event.Size; t.Spans[subject].Pool.Private() {
			if event.Action.Shrinks() {
				size = -size
			}
			c.need(size)
			c.ops = append(c.ops, op{kind: opHold, size: size, event: int32(i)})
		}
		return
	}
	block, tensor := &t.Blocks[subject], c.tensors[subject]
	switch {
	case event.Action == snapshot.Alloc && block.Span >= 0 && t.Spans[block.Span].Pool.Private():
		c.private++
	case event.Action == snapshot.Alloc:
		c.tensors[subject] = c.malloc(&c.ops, i, event.Size, t.Snapshot.Places[event.Place].Stream)
	case tensor == 0:
	case int(block.Freed) == i:
		c.ops, c.spare = append(c.ops, op{kind: opFree, tensor: tensor, event: int32(i)}), append(c.spare, tensor)
	case int(block.Freed) != i+1:
		c.ops = append(c.ops, op{kind: opDefer, tensor: tensor, event: int32(i)})
	}
	if tensor != 0 && int(block.Released) == i {
		c.need(-c.plain.Round(block.Requested))
	}
}

func (c *compiler) malloc(ops *[]op, event int, size int64, stream uint64) (tensor int32) {
	if n := len(c.spare); n > 0 {
		tensor, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		c.next++
		tensor = c.next
	}
	c.need(c.plain.Round(size))
	*ops = append(*ops, op{kind: opMalloc, size: size, event: int32(event), tensor: tensor, stream: c.stream(stream)})
	return tensor
}

func (c *compiler) need(size int64) {
	c.required += size
	c.least = max(c.least, c.required)
}

func (c *compiler) stream(handle uint64) int32 {
	number, ok := c.streams[handle]
	if !ok {
		number = int32(len(c.streams))
		c.streams[handle] = number
	}
	return number
}
