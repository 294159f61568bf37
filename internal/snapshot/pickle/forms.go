package pickle

import (
	"encoding/binary"
	"math/bits"
)

// A trace is millions of dicts with the same keys in the same order. So a dict is first tried against the form of an
// earlier one, which needs no stack and no look-up of its keys.
const (
	dictStart = "}\x94(" // EMPTY_DICT, MEMOIZE, MARK
	listStart = "]\x94("

	mostFields = 16
	// missesToRelearn keeps an odd dict, such as a failure's, from displacing the form of all the others.
	missesToRelearn = 8
)

type form struct {
	fields []field
	// pairs holds the keys and the constants. Each use puts in the other values.
	pairs []Value
	// compact makes a record of pairs as they stand.
	compact func() Value
	misses  int
}

type field struct {
	// key and keyMask are the bytes of a reference to the memo, as a little-endian word.
	key, keyMask uint64
	keyWidth     int
	// constant is the bytes of a string or a pair that is written out and stored anew in every dict, or else "".
	constant string
}

// pushByForm handles a whole dict that starts at pos. It returns where to go on, which is pos if it changed nothing.
func (d *Decoder) pushByForm(data []byte, pos int) int {
	if d.overwritten || d.compactor == nil || len(d.marks)+2 > d.limits.Depth || !startsWith(data[pos:], dictStart) {
		return pos
	}
	body := data[pos+len(dictStart):]
	if length := d.fillForm(body); length > 0 {
		d.form.misses = 0
		return pos + len(dictStart) + length
	}
	if d.form.misses++; d.form.misses >= missesToRelearn {
		d.learnForm(body)
	}
	return pos
}

func startsWith(data []byte, code string) bool {
	return len(code) <= len(data) && string(data[:len(code)]) == code
}

// fillForm returns the length of a dict's body, through its SETITEMS, or 0 if it is of another form.
func (d *Decoder) fillForm(body []byte) (length int) {
	// stored has a bit for each field whose value goes into the memo.
	var stored uint
	pairs, last := d.form.pairs, d.lastRepeat
	for i := range d.form.fields {
		field := &d.form.fields[i]
		if length+2*longestPlain > len(body) || binary.LittleEndian.Uint64(body[length:])&field.keyMask != field.key {
			return 0
		}
		length += field.keyWidth
		rest, width := body[length:], 0
		switch {
		case field.constant != "":
			if startsWith(rest, field.constant) {
				width, stored = len(field.constant), stored|1<<i
			}
		case string(rest[:len(listStart)]) == listStart:
			if last = d.repeatAfter(last, rest[len(listStart):]); last != nil {
				pairs[2*i+1], width, stored = last.record, len(listStart)+len(last.code), stored|1<<i
			}
		default:
			pairs[2*i+1], width = d.chunks.plain((*[longestPlain]byte)(rest))
		}
		if length += width; width == 0 {
			return 0
		}
	}
	if length == 0 || length == len(body) || body[length] != opSetItems {
		return 0
	}
	record := d.form.compact()
	if record.Kind == Missing {
		return 0
	}
	d.lastRepeat = last
	d.Push(record)
	d.rememberAtEnd(record)
	for ; stored != 0; stored &= stored - 1 {
		d.rememberAtEnd(pairs[2*bits.TrailingZeros(stored)+1])
	}
	return length + 1
}

// learnForm takes the form of a dict whose keys are all references and whose values are all flat.
func (d *Decoder) learnForm(body []byte) {
	d.form = form{}
	var learned form
	for len(body) > 2*longestPlain && len(learned.fields) < mostFields {
		key, keyWidth := d.chunks.plain((*[longestPlain]byte)(body))
		if key.Kind != String {
			return
		}
		keyMask := uint64(1)<<(8*keyWidth) - 1
		field := field{key: binary.LittleEndian.Uint64(body) & keyMask, keyMask: keyMask, keyWidth: keyWidth}
		body = body[keyWidth:]
		value, width := d.constant(body)
		if field.constant = string(body[:width]); width == 0 {
			width = d.variableWidth(body)
		}
		if width == 0 || width == len(body) {
			return
		}
		learned.fields, learned.pairs = append(learned.fields, field), append(learned.pairs, key, value)
		if body = body[width:]; body[0] == opSetItems {
			learned.compact = d.compactor.PrepareDict(learned.pairs)
			d.form = learned
			return
		}
	}
}

// constant reads a short string, or a pair of small numbers such as a pool's ID. Its width is 0 for anything else.
func (d *Decoder) constant(code []byte) (v Value, width int) {
	const pairWidth = 6
	switch size := int(code[1]); {
	case code[0] == opShortBinUnicode && size+2 < len(code) && code[size+2] == opMemoize:
		if d.CheckString(uint64(size)) == nil {
			return d.Intern(code[2 : size+2]), size + 3
		}
	case code[0] == opBinInt1 && code[2] == opBinInt1 && code[4] == opTuple2 && code[5] == opMemoize:
		items := []Value{{Kind: Int, Bits: uint64(code[1])}, {Kind: Int, Bits: uint64(code[3])}}
		d.nodes, d.kept = append(d.nodes, node{items: items, depth: 1}), d.kept+int64(len(items))
		return Value{Kind: List, Bits: uint64(len(d.nodes) - 1)}, pairWidth
	}
	return Value{}, 0
}

// variableWidth is 0 unless code starts with a plain value or a list that has been seen before.
func (d *Decoder) variableWidth(code []byte) int {
	if !startsWith(code, listStart) {
		_, width := d.chunks.plain((*[longestPlain]byte)(code))
		return width
	}
	if known := d.repeatAfter(nil, code[len(listStart):]); known != nil {
		return len(listStart) + len(known.code)
	}
	return 0
}
