package pickle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"
)

// oldChecker copies a pickle of protocol 0 or 1, refusing what would crash or mislead gopickle.
type oldChecker struct {
	*Builder
	rest, out []byte
	stored    map[uint64]bool
	depth     int
}

// checkOld returns data up to its STOP. It respells protocol 0's text, which gopickle decodes wrongly beyond ASCII.
func checkOld(data []byte, builder *Builder) (checked, unused []byte, err error) {
	c := oldChecker{Builder: builder, rest: data, out: make([]byte, 0, len(data)), stored: map[uint64]bool{}}
	for len(c.rest) > 0 {
		op := c.rest[0]
		if op == opStop {
			return append(c.out, op), c.rest[1:], nil
		}
		if err := c.copyOpcode(op); err != nil {
			return nil, nil, fmt.Errorf("at byte %d: %w", len(data)-len(c.rest), err)
		}
	}
	return nil, nil, io.ErrUnexpectedEOF
}

func (c *oldChecker) copyOpcode(op byte) error {
	size := 1 + int(operandWidth[op])
	if size > len(c.rest) {
		return io.ErrUnexpectedEOF
	}
	operand := littleEndian(c.rest[1:size])
	switch op {
	case opInt, opLong, opFloat, opString, opUnicode, opGet, opPut, opGlobal:
		return c.copyLines(op)
	case opBinUnicode, opBinString, opShortBinString:
		if err := c.CheckString(operand); err != nil {
			return err
		}
		if size += int(operand); size > len(c.rest) {
			return io.ErrUnexpectedEOF
		}
	case opBinGet, opLongBinGet, opBinPut, opLongBinPut:
		if err := c.useMemo(operand, op == opBinPut || op == opLongBinPut); err != nil {
			return err
		}
	case opMark:
		if c.depth++; c.depth > c.limits.Depth {
			return c.tooDeep()
		}
	case opAppends, opSetItems, opDict, opList, opTuple, opPopMark:
		c.depth--
	case opNone, opBinInt, opBinInt1, opBinInt2, opBinFloat, opEmptyDict, opEmptyList, opEmptyTuple,
		opAppend, opSetItem, opPop, opDup, opReduce, opBuild:
	default:
		return fmt.Errorf("0x%02x is not an opcode of pickle protocol 0 or 1", op)
	}
	c.out, c.rest = append(c.out, c.rest[:size]...), c.rest[size:]
	return nil
}

func (c *oldChecker) copyLines(op byte) error {
	const longestNumber = 100
	line, rest, ok := bytes.Cut(c.rest[1:], []byte{'\n'})
	if ok && op == opGlobal {
		_, rest, ok = bytes.Cut(rest, []byte{'\n'})
	}
	if !ok {
		return io.ErrUnexpectedEOF
	}
	if err := c.CheckString(uint64(len(line))); err != nil {
		return err
	}
	whole := c.rest[:len(c.rest)-len(rest)]
	switch op {
	case opUnicode:
		text := unescapeRawUnicode(line)
		whole = append(binary.LittleEndian.AppendUint32([]byte{opBinUnicode}, uint32(len(text))), text...)
	case opGlobal:
		// gopickle resolves a few names by itself; under this one, every class reaches FindClass.
		whole = []byte("cforeign\nobject_\n")
	case opInt, opLong, opFloat:
		if len(line) > longestNumber {
			whole = []byte{opNone}
		}
	case opGet, opPut:
		slot, err := strconv.ParseUint(string(line), 10, 32)
		if err != nil {
			return errMalformed
		}
		if err := c.useMemo(slot, op == opPut); err != nil {
			return err
		}
	}
	c.out, c.rest = append(c.out, whole...), rest
	return nil
}

func (c *oldChecker) useMemo(slot uint64, store bool) error {
	if store {
		c.stored[slot] = true
	} else if !c.stored[slot] {
		return fmt.Errorf("it refers to object %d, which it never stored", slot)
	}
	return nil
}

// unescapeRawUnicode decodes Python's raw-unicode-escape: Latin-1, with \uXXXX and \UXXXXXXXX for the rest.
func unescapeRawUnicode(line []byte) []byte {
	var text []byte
	for i := 0; i < len(line); i++ {
		r, digits := rune(line[i]), 0
		switch {
		case bytes.HasPrefix(line[i:], []byte(`\u`)):
			digits = 4
		case bytes.HasPrefix(line[i:], []byte(`\U`)):
			digits = 8
		}
		if end := i + 2 + digits; digits > 0 && end <= len(line) {
			if code, err := strconv.ParseUint(string(line[i+2:end]), 16, 31); err == nil {
				r, i = rune(code), end-1
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text
}
