package input

import (
	"bytes"
	"encoding/json"
	"errors"

	"gpumem/internal/lazy"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// legacyMagic is the integer that the old torch.save pickles first.
var legacyMagic = []byte("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19")

var (
	oldPickleStart = lazy.Compile(`^(\([dl]p\d+\n|[}\]]q[\x00\x01])`)
	driverLogStart = lazy.Compile(`^\s*\{\s*"gpumem_driver_log"`)
	profileStart   = lazy.Compile(`^\s*\{(?s:.*?)"(traceEvents|deviceProperties)"\s*:`)
	jsonSnapshot   = lazy.Compile(
		`^\s*((\[\s*){20}|\{(?s:.*?[\s,])??"(segments|device_traces|allocator_settings|` +
			`external_annotations)"\s*:\s*[\[{]|\[\s*\{(?s:.*?[\s,])??"(total_size|active_size)"\s*:)`)
)

var lookAlikes = []struct {
	start lazy.Regexp
	ForeignError
}{
	{lazy.Compile(`^version https://git-lfs`),
		ForeignError{"a Git LFS pointer", "fetch the real file with git lfs pull"}},
	{
		lazy.Compile(`^\s*\[\s*\[\s*-?\d+\s*[,\]]`),
		ForeignError{What: "a profiler's memory timeline, which has no addresses"},
	},
	// pprof's format starts with its sample types, and keeps its words in a table.
	{lazy.Compile(`^\n\x04\x08(?s:.*)2\x0ballocations(?s:.*)2\x05space`), ForeignError{
		"a JAX device memory profile, which has the buffers of one moment and no history",
		"open it with pprof -top, and give gpumem the job's log or record the job with gpumem run"}},
	{lazy.Compile(`^\n\x04\x08(?s:.)\x10`), ForeignError{
		"a profile in pprof's format, such as JAX's of device memory",
		"open it with pprof -top, and give gpumem the job's log or record the job with gpumem run"}},
	{lazy.Compile(`^(?s:.{1,4})\x00{4}\{"`), ForeignError{What: "a safetensors checkpoint"}},
	{lazy.Compile(`^(<!DOCTYPE html>(?s:.{0,600})<title>gpumem<|\{\s*"schema":\s*\d+,\s*"reports")`),
		ForeignError{"a report by gpumem", "give the file that it was made from"}},
}

var errEmpty = errors.New("the file is empty; if a job was to write it, the job died first")

// IsForeign reports whether err means a file that was never meant for gpumem, rather than a damaged one.
func IsForeign(err error) bool {
	var foreign *ForeignError
	return errors.As(err, &foreign) || errors.Is(err, errEmpty)
}

func sniff(head []byte) (Format, error) {
	const tarMagicOffset, legacyMagicWithin = 257, 32
	switch {
	case len(head) == 0:
		return 0, errEmpty
	case startsPickle(head):
		if bytes.Contains(head[:min(len(head), legacyMagicWithin)], legacyMagic) {
			return LegacyTorchSave, nil
		}
		return Pickle, nil
	case oldPickleStart().Match(head):
		return OldPickle, nil
	case len(head) > tarMagicOffset && bytes.HasPrefix(head[tarMagicOffset:], []byte("ustar")):
		return tarArchive, nil
	case driverLogStart().Match(head):
		return DriverLog, nil
	case startsWithWholeJSON(head):
		return Text, nil
	case profileStart().Match(head):
		return Profile, nil
	}
	for _, lookAlike := range lookAlikes {
		if lookAlike.start().Match(head) {
			return 0, &lookAlike.ForeignError
		}
	}
	switch {
	case jsonSnapshot().Match(head):
		return JSON, nil
	case isBinary(head):
		return 0, &ForeignError{What: "binary data of an unknown kind"}
	}
	return Text, nil
}

// startsWithWholeJSON reports whether more lines follow a list or an object, as they do in a log and not in a JSON
// file.
func startsWithWholeJSON(head []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(head))
	var first json.RawMessage
	if decoder.Decode(&first) != nil || first[0] != '[' && first[0] != '{' ||
		bytes.Contains(first, []byte(`"total_size"`)) {
		return false
	}
	return len(bytes.TrimSpace(head[decoder.InputOffset():])) > 0
}

// startsPickle looks for the opcode that names a protocol from 2 on.
func startsPickle(head []byte) bool {
	return len(head) > 1 && head[0] == 0x80 && head[1] >= 2 && head[1] < 16
}

// isBinary allows what logs really hold: colours, backspaces, stray bytes, and the run of NULs that rotation leaves.
func isBinary(head []byte) bool {
	control := 0
	for _, b := range head {
		if b > 0 && b < 7 || b > '\r' && b < ' ' && b != 0x1b {
			control++
		}
	}
	return control > 2+len(head)/50
}

// wideEncoding recognises UTF-16 and UTF-32 by their byte order mark, and UTF-16 also by its zero bytes.
func wideEncoding(head []byte) encoding.Encoding {
	switch {
	case startsPickle(head):
		return nil
	case bytes.HasPrefix(head, []byte{0xff, 0xfe, 0, 0}), bytes.HasPrefix(head, []byte{0, 0, 0xfe, 0xff}):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}), bytes.HasPrefix(head, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[1] > len(head)/4 && zeros[0] <= len(head)/100:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case zeros[0] > len(head)/4 && zeros[1] <= len(head)/100:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
