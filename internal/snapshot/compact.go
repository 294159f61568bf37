package snapshot

import (
	"errors"
	"fmt"
	"math"

	"gpumem/internal/framework"
	"gpumem/internal/snapshot/pickle"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

// compactor turns frames, stacks, events and annotations into records as the decoder closes them.
type compactor struct {
	*pickle.Builder
	stacks      *stack.Table
	events      trace.Events
	inferred    []int32 // indexes events
	annotations []deviceAnnotation
	places      []trace.Place
	placeIDs    map[trace.Place]uint16
	lastPlace   uint16
	listStacks  map[uint64]stack.ID
	frameIDs    []stack.FrameID
	// eventKeys has a bit for each key seen in any event.
	eventKeys      uint32
	unknownActions int
	// compiled says that some event came from code under torch.compile.
	compiled bool
	// problem is why an event could not be compacted.
	problem error
}

type deviceAnnotation struct {
	trace.Annotation
	device uint64
}

func newCompactor(limits pickle.Limits) *compactor {
	f := &compactor{
		stacks:     stack.NewTable(framework.Signs()...),
		places:     []trace.Place{{}},
		placeIDs:   map[trace.Place]uint16{{}: 0},
		listStacks: map[uint64]stack.ID{},
	}
	f.Builder = pickle.NewBuilder(f, limits)
	for _, text := range vocabulary {
		f.Intern([]byte(text))
	}
	return f
}

// bytesHeld is the memory that the records take.
func (f *compactor) bytesHeld() int64 {
	const annotationBytes, indexBytes = 40, 4
	return f.events.Bytes() + annotationBytes*int64(len(f.annotations)) + indexBytes*int64(len(f.inferred))
}

// CompactDict implements pickle.Compactor.
func (f *compactor) CompactDict(pairs []pickle.Value) pickle.Value {
	found := fieldsOf(pairs)
	return f.compactFields(&found)
}

// PrepareDict implements pickle.Compactor.
func (f *compactor) PrepareDict(pairs []pickle.Value) func() pickle.Value {
	found := fieldsOf(pairs)
	return func() pickle.Value { return f.compactFields(&found) }
}

func (f *compactor) compactFields(found *fields) pickle.Value {
	switch {
	case found.get(keyAction).Kind == pickle.String:
		f.eventKeys |= found.keys
		return f.compactEvent(found)
	case found.get(keyFilename).Kind != pickle.Missing && found.get(keyLine).Kind != pickle.Missing:
		frame := stack.Frame{File: f.Text(found.get(keyFilename)), Function: f.Text(found.get(keyName))}
		// Python's "no line" arrives as -1 or as its unsigned twin.
		if line := found.get(keyLine); line.Kind == pickle.Int && line.Bits < math.MaxInt32 {
			frame.Line = int(line.Bits)
		}
		return pickle.Value{Kind: frameRecord, Bits: uint64(f.stacks.AddFrame(frame))}
	case found.get(keyStage).Kind == pickle.String && found.get(keyTime).Kind == pickle.Int:
		note := trace.Annotation{
			Name: f.Text(found.get(keyName)),
			Time: int64(found.get(keyTime).Bits),
			End:  f.Text(found.get(keyStage)) == "END",
		}
		f.annotations = append(f.annotations, deviceAnnotation{note, found.get(keyDevice).Bits})
		return pickle.Value{Kind: annotationRecord, Bits: uint64(len(f.annotations) - 1)}
	}
	return pickle.Value{}
}

func (f *compactor) compactEvent(found *fields) pickle.Value {
	if context := found.get(keyCompileContext); context.Kind == pickle.String && context.Bits != uint64(wordNoContext) {
		f.compiled = true
	}
	event := trace.Event{Time: int64(found.get(keyTime).Bits)}
	switch action := word(found.get(keyAction).Bits); {
	case action >= wordAlloc && action <= wordOOM:
		event.Action = trace.Alloc + trace.Action(action-wordAlloc)
		if f.problem = f.readOperands(found, &event); f.problem != nil {
			return pickle.Value{}
		}
	case action != wordSnapshot && action != wordAnnotate:
		f.unknownActions++
	}
	if f.events.Len() >= pickle.MaxIndex {
		f.problem = fmt.Errorf("it is past the limit of %d events", pickle.MaxIndex)
		return pickle.Value{}
	}
	if found.get(keyInferred).Kind != pickle.Missing {
		f.inferred = append(f.inferred, int32(f.events.Len()))
	}
	f.events.Append(event)
	return pickle.Value{Kind: eventRecord, Bits: uint64(f.events.Len() - 1)}
}

func (f *compactor) readOperands(found *fields, event *trace.Event) error {
	address, size, largest := found.get(keyAddr), found.get(keySize), uint64(maxSize)
	if event.Action == trace.OOM {
		address, largest = found.get(keyDeviceFree), 1<<61
		if address.Bits > maxSize {
			return errors.New("its device_free is not a size")
		}
	}
	if address.Kind != pickle.Int || size.Kind != pickle.Int || size.Bits > largest ||
		address.Bits+size.Bits < address.Bits {
		return errors.New("it lacks a valid address or size")
	}
	event.Address, event.Size, event.Stack = address.Bits, int64(size.Bits), f.stackOf(found.get(keyFrames))

	place := trace.Place{Stream: found.get(keyStream).Bits}
	if found.get(keyPoolID).Kind != pickle.Missing {
		place.Pool = f.poolOf(found.get(keyPoolID))
	}
	if place != f.places[f.lastPlace] {
		id, ok := f.placeIDs[place]
		if !ok {
			if len(f.places) > math.MaxUint16 {
				return fmt.Errorf("it is past the limit of %d streams and pools", math.MaxUint16+1)
			}
			id = uint16(len(f.places))
			f.places, f.placeIDs[place] = append(f.places, place), id
		}
		f.lastPlace = id
	}
	event.Place = f.lastPlace
	return nil
}

// CompactList implements pickle.Compactor.
func (f *compactor) CompactList(items []pickle.Value) pickle.Value {
	if items[0].Kind != frameRecord {
		return pickle.Value{}
	}
	if cap(f.frameIDs) < len(items) {
		f.frameIDs = make([]stack.FrameID, 2*len(items))
	}
	ids := f.frameIDs[:len(items)]
	for i, item := range items {
		if item.Kind != frameRecord {
			return pickle.Value{}
		}
		ids[i] = stack.FrameID(item.Bits)
	}
	return pickle.Value{Kind: stackRecord, Bits: uint64(f.stacks.Add(ids))}
}

// compacted returns v as a record, if it is a dict that was written piecemeal and so could not be compacted as it
// closed.
func (f *compactor) compacted(v pickle.Value) pickle.Value {
	const mostKeys = 100 // bounds the work that one shared dict can cause
	if pairs, ok := f.Pairs(v); ok && len(pairs) <= 2*mostKeys {
		return f.CompactDict(pairs)
	}
	return v
}

// stackOf returns the empty stack for anything that is not a list of frames.
func (f *compactor) stackOf(v pickle.Value) stack.ID {
	if v.Kind != stackRecord {
		v = f.Resolve(v)
	}
	switch v.Kind {
	case stackRecord:
		return stack.ID(v.Bits)
	case pickle.List:
		return f.stackOfList(v)
	}
	return 0
}

func (f *compactor) stackOfList(list pickle.Value) stack.ID {
	id, ok := f.listStacks[list.Bits]
	if !ok {
		var frames []stack.FrameID
		for item := range f.Items(list) {
			if item.Kind == pickle.Dict {
				item = f.compactedFrame(item)
			}
			if item.Kind == frameRecord {
				frames = append(frames, stack.FrameID(item.Bits))
			}
		}
		id = f.stacks.Add(frames)
		f.listStacks[list.Bits] = id
	}
	return id
}

// compactedFrame compacts only frames, so that an event among its own frames cannot recurse.
func (f *compactor) compactedFrame(dict pickle.Value) pickle.Value {
	pairs, _ := f.Pairs(dict)
	for i := 0; i < min(len(pairs), 200); i += 2 {
		if pairs[i].Kind == pickle.String && word(pairs[i].Bits) == keyAction {
			return pickle.Value{}
		}
	}
	return f.compacted(dict)
}

func (f *compactor) poolOf(v pickle.Value) trace.Pool {
	var pool trace.Pool
	i := 0
	for item := range f.Items(v) {
		pool[i] = item.Bits
		if i++; i == len(pool) {
			break
		}
	}
	return pool
}
