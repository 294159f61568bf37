package pickle

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// firstItem makes a list's record from its first item, and counts its calls.
type firstItem struct{ calls int }

func (*firstItem) CompactDict([]Value) Value { return Value{} }

func (*firstItem) PrepareDict([]Value) func() Value { return keepDict }

func keepDict() Value { return Value{} }

func (c *firstItem) CompactList(items []Value) Value {
	if items[0].Kind != String {
		return Value{}
	}
	c.calls++
	return Value{Kind: Record, Bits: 2 * items[0].Bits}
}

func TestARepeatedListIsKnownUntilWhatItRefersToChanges(t *testing.T) {
	// The slot's number is also the byte of APPENDS.
	const list, keepA, keepB = "](hehee", "\x8c\x01aqe0", "\x8c\x01bqe0"
	padding := strings.Repeat("N0", 200)
	var compactor firstItem
	builder := NewBuilder(&compactor, Limits{Depth: 9, String: 9})
	text := "\x80\x04" + padding + "](" + keepA + list + list + list + keepB + list + "e" + padding + "."
	root, err := NewDecoder(strings.NewReader(text), builder).Decode()
	var got []uint64
	for item := range builder.Items(root) {
		got = append(got, item.Bits)
	}
	if err != nil || !slices.Equal(got, []uint64{0, 0, 0, 2}) || compactor.calls != 2 {
		t.Errorf("got %v and %v, after %d calls", got, err, compactor.calls)
	}
}

func TestListsInAnyOrderAreEachGivenTheirOwnRecord(t *testing.T) {
	// Some lists start as others do, so a prediction that compared too little would take one for another.
	lists := []string{"h\x00", "h\x00h\x01", "h\x00h\x01h\x01", "h\x01", "h\x01h\x00"}
	random := rand.New(rand.NewPCG(1, 2))
	text, want := "\x80\x04\x8c\x01a\x940\x8c\x01b\x940](", []uint64{}
	for range 500 {
		list := lists[random.IntN(len(lists))]
		text += "]\x94(" + list + "e"
		want = append(want, uint64(len(list)/2*10+int(list[1])))
	}
	builder := NewBuilder(lengthAndFirst{}, Limits{Depth: 9, String: 9})
	root, err := NewDecoder(strings.NewReader(text+"e."), builder).Decode()
	var got []uint64
	for item := range builder.Items(root) {
		got = append(got, item.Bits)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

// lengthAndFirst makes a record whose tens are a list's length, and whose units are its first string.
type lengthAndFirst struct{}

func (lengthAndFirst) CompactDict([]Value) Value { return Value{} }

func (lengthAndFirst) PrepareDict([]Value) func() Value { return keepDict }

func (lengthAndFirst) CompactList(items []Value) Value {
	if items[0].Kind != String {
		return Value{}
	}
	return Value{Kind: Record, Bits: 10*uint64(len(items)) + items[0].Bits}
}
