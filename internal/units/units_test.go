package units

import "testing"

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"80GiB": 80 * GiB, "80G": 80 * GiB, "80 gb": 80 * GiB, " 1.5 GiB ": 1536 * MiB, "81559MiB": 81559 * MiB,
		"4096": 4096, "512 bytes": 512, ".5k": 512, "0": 0,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "lots", "-1G", "1e9", "NaN", "80 GiB each", "1,5G", "9999999999T"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d, want an error", text, got)
		}
	}
}

func TestAVendorsFigureIsALittleLess(t *testing.T) {
	vendor, _ := new(Card).SetCapacity("100GB")
	exact, _ := new(Card).SetCapacity("100GiB")
	if vendor != 99*GiB || exact != 100*GiB {
		t.Errorf("100GB is %d and 100GiB is %d", vendor, exact)
	}
}

func TestBytes(t *testing.T) {
	for size, want := range map[int64]string{
		0:          "0",
		512:        "512 B",
		1536:       "1.5 KiB",
		64 * MiB:   "64 MiB",
		GiB - 1:    "1.00 GiB",
		1751 * MiB: "1.71 GiB",
		-400 * MiB: "-400 MiB",
	} {
		if got := Bytes(size); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", size, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("79.15 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		size, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Bytes(size)); size < 0 || err == nil && max(again-size, size-again) > size/19 {
			t.Errorf("%q is %d, which prints as %s", text, size, Bytes(size))
		}
	})
}
