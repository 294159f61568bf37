package pickle

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

// speller makes a record of every dict that has no None, and keeps what each held, so that two decodings compare.
type speller struct {
	*Builder
	lengthAndFirst
	dicts []string
}

func (s *speller) CompactDict(pairs []Value) Value {
	var text strings.Builder
	for _, v := range pairs {
		if v.Kind == None {
			return Value{}
		}
		text.WriteString(s.spell(v))
	}
	s.dicts = append(s.dicts, text.String())
	return Value{Kind: Record + 1, Bits: uint64(len(s.dicts) - 1)}
}

func (s *speller) PrepareDict(pairs []Value) func() Value {
	return func() Value { return s.CompactDict(pairs) }
}

func (s *speller) spell(v Value) string {
	if v = s.Resolve(v); v.Kind >= Record {
		return fmt.Sprint(v.Kind, "#", v.Bits, " ")
	}
	return spell(s.Builder, v, new(1000)) + " "
}

// spellAll gives the dicts and the whole memo.
func spellAll(source io.Reader) (string, *Decoder, error) {
	s := &speller{}
	s.Builder = NewBuilder(s, Limits{Depth: 9, String: 9})
	decoder := NewDecoder(source, s.Builder)
	_, err := decoder.Decode()
	for slot := range min(decoder.length, 1<<16) {
		s.dicts = append(s.dicts, s.spell(decoder.recall(slot)))
	}
	return strings.Join(s.dicts, "\n"), decoder, err
}

// dictsOfForms writes runs of like dicts, with an odd value now and then.
func dictsOfForms(random *rand.Rand, dicts int) string {
	values := []string{
		"K\x07", "M\x01\x02", "J\xff\xff\xff\xff", "\x8a\x06\x01\x02\x03\x04\x05\x86", "h\x01", "j\x02\x00\x00\x00",
		"\x8c\x03N/A\x94", "\x8c\x03N/B\x94", "K\x00K\x00\x86\x94", "K\x00K\x01\x86\x94",
		"]\x94(h\x00h\x01e", "]\x94(h\x01e", "]\x94", "N", "h\x03",
	}
	text := "\x80\x04\x8c\x01a\x940\x8c\x01b\x940\x8c\x01c\x940]("
	usual := make([]int, 3)
	for i := range dicts {
		text += "}\x94("
		for key := range usual {
			if i%50 == 0 {
				usual[key] = random.IntN(len(values) - 3)
			}
			value := usual[key]
			if i > 0 && random.IntN(20) == 0 {
				value = random.IntN(len(values))
			}
			text += "h" + string(rune(key)) + values[value]
		}
		text += "u"
	}
	return text + "e" + strings.Repeat("N0", 200) + "."
}

// One byte at a time, the window never holds enough for a form to be tried.
func checkFormsChangeNothing(t *testing.T, text string) *Decoder {
	got, decoder, err := spellAll(strings.NewReader(text))
	want, _, wantErr := spellAll(iotest.OneByteReader(strings.NewReader(text)))
	if (err == nil) != (wantErr == nil) || err == nil && got != want {
		t.Errorf("%q\ngot %v\n%s\nwant %v\n%s", text, err, got, wantErr, want)
	}
	return decoder
}

func TestADictReadByItsFormIsAsIfReadByItsOpcodes(t *testing.T) {
	for seed := range uint64(30) {
		text := dictsOfForms(rand.New(rand.NewPCG(seed, 0)), 400)
		if _, _, err := spellAll(strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		if decoder := checkFormsChangeNothing(t, text); len(decoder.form.fields) == 0 && seed == 0 {
			t.Error("no form was learned")
		}
	}
}

func FuzzForms(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(dictsOfForms(rand.New(rand.NewPCG(seed, 1)), 20))
	}
	f.Fuzz(func(t *testing.T, text string) { checkFormsChangeNothing(t, text) })
}
