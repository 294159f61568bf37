package pickle_test

import (
	"bytes"
	"math"
	"testing"

	"gpumem/internal/snapshot/pickle"
	"gpumem/internal/testkit"
)

func TestAgreesWithGopickleOnRealFiles(t *testing.T) {
	limits := pickle.Limits{Depth: 100, String: 1 << 20}
	paths := append(testkit.Glob(t, "formats/protocol[235].*"), testkit.Glob(t, "formats/high-addresses.*")...)
	for _, name := range []string{"thirty-holes-oom", "record-stream", "steady-state-only", "mem-pool"} {
		paths = append(paths, testkit.Recording(name))
	}
	for _, path := range paths {
		data, ours, theirs := testkit.Read(t, path), pickle.NewBuilder(nil, limits), pickle.NewBuilder(nil, limits)
		ourRoot, err := pickle.NewDecoder(bytes.NewReader(data), ours).Decode()
		testkit.Must(t, err)
		theirRoot, err := pickle.LoadWithGopickle(data, theirs)
		testkit.Must(t, err)
		got, want := pickle.Spell(ours, ourRoot, new(math.MaxInt)), pickle.Spell(theirs, theirRoot, new(math.MaxInt))
		if got != want || len(got) < len(data) {
			t.Errorf("%s: the decoders spell it in %d and %d bytes, and differ", path, len(got), len(want))
		}
	}
}
