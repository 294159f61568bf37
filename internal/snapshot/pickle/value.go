// Package pickle turns a pickle into plain data without ever running it.
//
// Values are small and hold no pointers. A Compactor may replace each dict or list, as it closes, with a handle to a
// record of its own, so that a gigabyte of dicts never exists at once.
package pickle

import (
	"iter"
	"math"
)

// Kind is the type of a Value. It fits in four bits.
type Kind uint8

// The kinds of Value. Tuples are lists.
const (
	Missing Kind = iota
	None
	Bool
	Int
	Float
	String
	List
	Dict
	// Foreign stands for anything that is not plain data: classes, instances, bytes, sets, huge integers.
	Foreign
	// A container takes no storage until it is filled; until then its memo slot is its identity.
	emptyList
	emptyDict
	// boxed occurs only in the memo, for a number too wide for it.
	boxed
	// Record and the three kinds after it are the Compactor's.
	Record
)

// Value is one piece of data.
type Value struct {
	// Bits is a number's bits, or an index: of a string, a container or a Compactor's record.
	// An Int of 2^63 or more has the bits of its uint64.
	Bits uint64
	// aux is an empty container's memo slot plus one. For a record in a list, it counts the consecutive records after
	// it.
	aux  uint32
	Kind Kind
}

// Float returns a Float or an Int as a float64.
func (v Value) Float() float64 {
	if v.Kind == Int {
		return float64(int64(v.Bits))
	}
	return math.Float64frombits(v.Bits)
}

// Compactor turns containers into records. CompactDict and CompactList return a Missing value to keep the container
// as it is, and must not keep their argument.
// A list that is seen again may be given its first record without a call.
type Compactor interface {
	CompactDict(pairs []Value) Value
	CompactList(items []Value) Value
	// PrepareDict returns CompactDict for pairs whose keys stay and whose values change between calls. It keeps them.
	PrepareDict(pairs []Value) func() Value
}

// Intern returns the one Value for text. Strings are numbered from 0 in the order that they are first seen.
func (b *Builder) Intern(text []byte) Value {
	// PyTorch writes the same unshared string into every event.
	if int(b.lastString) < len(b.strings) && b.strings[b.lastString] == string(text) {
		return Value{Kind: String, Bits: uint64(b.lastString)}
	}
	id, ok := b.stringIDs[string(text)]
	if !ok {
		id = uint32(len(b.strings))
		b.strings = append(b.strings, string(text))
		b.stringIDs[b.strings[id]] = id
		b.stringBytes += int64(len(text))
	}
	b.lastString = id
	return Value{Kind: String, Bits: uint64(id)}
}

// Text returns a String's text, and "" for any other kind.
func (b *Builder) Text(v Value) string {
	if v.Kind != String {
		return ""
	}
	return b.strings[v.Bits]
}

// Pairs returns a dict's keys and values in turn. A later pair overrides an earlier one.
func (b *Builder) Pairs(v Value) (pairs []Value, ok bool) {
	switch v = b.Resolve(v); v.Kind {
	case Dict:
		return b.nodes[v.Bits].items, true
	case emptyDict:
		return nil, true
	}
	return nil, false
}

// IsList reports whether v is a list that no Compactor took.
func (b *Builder) IsList(v Value) bool {
	kind := b.Resolve(v).Kind
	return kind == List || kind == emptyList
}

// Runs yields a list's items, each with a count: consecutive records come as the first one and their number.
func (b *Builder) Runs(v Value) iter.Seq2[Value, int] {
	return func(yield func(Value, int) bool) {
		if v = b.Resolve(v); v.Kind != List {
			return
		}
		for _, item := range b.nodes[v.Bits].items {
			count := 1
			if item.Kind >= Record {
				count, item.aux = int(item.aux)+1, 0
			}
			if !yield(b.Resolve(item), count) {
				return
			}
		}
	}
}

// Items yields a list's items one by one.
func (b *Builder) Items(v Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for item, count := range b.Runs(v) {
			for range count {
				if !yield(item) {
					return
				}
				item.Bits++
			}
		}
	}
}

// Resolve follows a container that was referred to while still empty to what it has become.
func (b *Builder) Resolve(v Value) Value {
	if (v.Kind == emptyList || v.Kind == emptyDict) && v.aux != 0 {
		if now := b.recall(v.aux - 1); now.Kind != Missing {
			return now
		}
	}
	return v
}
