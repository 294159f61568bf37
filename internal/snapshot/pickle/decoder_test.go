package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var testLimits = Limits{Depth: 20, String: 1 << 10}

func decode(source io.Reader) (*Builder, Value, error) {
	builder := NewBuilder(nil, testLimits)
	root, err := NewDecoder(source, builder).Decode()
	return builder, root, err
}

// spell prints a value much as Python would. budget bounds the values printed, since shared ones can expand without
// end.
func spell(b *Builder, v Value, budget *int) string {
	if *budget--; *budget < 0 {
		return "…"
	}
	var parts []string
	if pairs, isDict := b.Pairs(v); isDict {
		for i := 0; i < len(pairs) && *budget > 0; i += 2 {
			parts = append(parts, spell(b, pairs[i], budget)+": "+spell(b, pairs[i+1], budget))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if b.IsList(v) {
		for item := range b.Items(v) {
			if parts = append(parts, spell(b, item, budget)); *budget < 0 {
				break
			}
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return map[Kind]string{
		None: "None", Bool: fmt.Sprint(v.Bits == 1), Int: fmt.Sprint(int64(v.Bits)), Float: fmt.Sprint(v.Float()),
		String: fmt.Sprintf("%q", b.Text(v)), Foreign: "foreign",
	}[v.Kind]
}

var plainPickles = map[string]string{
	"\x80\x04](K\x01M\x00\x01J\xff\xff\xff\xff\x8a\x05\x00\x00\x00\x00\x01" +
		"\x8a\x00N\x88G?\xf8\x00\x00\x00\x00\x00\x00e.": "[1, 256, -1, 4294967296, 0, None, true, 1.5]",
	"\x80\x04}\x94(\x8c\x01a\x94]\x94(K\x01K\x02e\x8c\x01bh\x02u.":        `{"a": [1, 2], "b": [1, 2]}`,
	"\x80\x02]q\x00(]q\x01h\x01K\x07ae.":                                  "[[7], [7]]",
	"\x80\x04K\x01K\x02\x86.":                                             "[1, 2]",
	"\x80\x04\x8c\x02os\x8c\x06system\x93\x8c\x04exit\x85R.":              "foreign",
	"\x80\x02ccollections\nOrderedDict\n)Rq\x00X\x01\x00\x00\x00aK\x01s.": `{"a": 1}`,
}

func TestDecodesPlainDataAndLeavesTheRestInert(t *testing.T) {
	for data, want := range plainPickles {
		// The padding takes the opcodes through the hot path, and single bytes take them round it.
		for _, source := range []io.Reader{
			strings.NewReader(data + strings.Repeat(" ", 300)), iotest.OneByteReader(strings.NewReader(data)),
		} {
			builder, root, err := decode(source)
			if got := spell(builder, root, new(100)); err != nil || got != want {
				t.Errorf("%q gives %s, %v; want %s", data, got, err, want)
			}
		}
		for cut := range len(data) {
			if _, _, err := decode(strings.NewReader(data[:cut])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%q gives %v", data[:cut], err)
			}
		}
	}
}

func TestOldProtocolsAreCheckedFirst(t *testing.T) {
	for data, want := range map[string]string{
		"(dp0\nVgr\xf6\\u00dfe\np1\n(lp2\nI1\naL4294967296L\nas.": `{"größe": [1, 4294967296]}`,
		"(lp0\ncos\nsystem\n(Vexit\ntRa.":                         "[foreign]",
		"(lp0\ng0\na.":                                            "[foreign]",
		"]q\x00X\xff\xff\xff\x7fa.":                               "--max-string",
		"(lp0\ng9\na.":                                            "never stored",
		strings.Repeat("(", 50) + ".":                             "--max-depth",
		"(lp0\naaa.":                                              "valid data",
	} {
		builder := NewBuilder(nil, testLimits)
		root, _, err := DecodeOld([]byte(data), builder)
		if got := fmt.Sprint(spell(builder, root, new(100)), err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", data, got, want)
		}
	}
}

// FuzzDecode holds the hot path against the plain one: both must give the same value, or both fail.
func FuzzDecode(f *testing.F) {
	for data := range plainPickles {
		f.Add([]byte(data))
	}
	f.Add([]byte("(dp0\nVa\np1\n(lp2\nI1\nas."))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = DecodeOld(data, NewBuilder(nil, testLimits))
		if builder, _, err := decode(bytes.NewReader(data)); errors.Is(err, io.ErrUnexpectedEOF) {
			root, _ := builder.Salvage()
			spell(builder, root, new(1000))
		}
		data = append(bytes.Clone(data), make([]byte, 300)...)
		fast, fastRoot, fastErr := decode(bytes.NewReader(data))
		slow, slowRoot, slowErr := decode(iotest.OneByteReader(bytes.NewReader(data)))
		if got, want := spell(fast, fastRoot, new(1000)), spell(slow, slowRoot, new(1000)); got != want ||
			(fastErr == nil) != (slowErr == nil) {
			t.Errorf("the hot path gives %s, %v; the plain one %s, %v", got, fastErr, want, slowErr)
		}
	})
}
