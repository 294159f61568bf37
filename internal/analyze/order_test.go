package analyze_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpumem/internal/analyze"
	"gpumem/internal/read/input"
	"gpumem/internal/testkit"
)

func folderOf(t *testing.T, files map[string]string) *analyze.Result {
	folder := t.TempDir()
	for name, text := range files {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return analyze.Files(input.Expand([]string{folder}), everything(nil))
}

func TestAFailureIsFirstOnlyByOneClockOrOneFile(t *testing.T) {
	failure, farDown := message(1, 79, 79.9), strings.Repeat("step\n", 500)
	morning, evening := "2026-03-01 10:05:00 "+failure, "2026-03-01 18:00:00 "+failure
	for name, c := range map[string]struct{ a, b, want string }{
		"by the clock":      {farDown + morning, evening, "a.log is the first"},
		"no clock":          {farDown + failure, failure, "order unknown"},
		"one has no clock":  {farDown + failure, evening, "order unknown"},
		"in the one second": {evening, evening, "order unknown"},
	} {
		result := folderOf(t, map[string]string{"a.log": c.a, "b.log": c.b})
		o := result.Overview
		got := filepath.Base(result.Reports[o.Focus].Source) + " " + o.Reason
		if !strings.Contains(got, c.want) || o.Ordered == (c.want == "order unknown") {
			t.Errorf("%s: %s, ordered %v", name, got, o.Ordered)
		}
	}
}

func TestARankThatCannotBeReadIsNamedBesideTheOthers(t *testing.T) {
	whole := string(testkit.Read(t, testkit.Path("examples", "shortfall.pickle.xz")))
	result := folderOf(t, map[string]string{"rank0.pickle.xz": whole, "rank1.pickle.xz": whole, "rank2.pickle": ""})
	if names := result.Overview.Unreadable; len(names) != 1 || filepath.Base(names[0]) != "rank2.pickle" {
		t.Errorf("got %v", names)
	}
}

func TestTheCardOrRankWhoseReadingsRiseIsReadFirst(t *testing.T) {
	const cards, rising = 8, 3
	start := time.Date(2026, time.January, 2, 0, 0, 0, 0, time.UTC)
	// Each row takes the time, the card, the step and the MiB.
	for name, c := range map[string]struct{ header, row string }{
		"an index":    {"timestamp, index, memory.used [MiB]\n", "%[1]s, %[2]d, %[4]d MiB\n"},
		"no index":    {"timestamp, memory.used [MiB]\n", "%[1]s, %[4]d MiB\n"},
		"ranks' peak": {"", "[rank%[2]d]: step %[3]d allocated 900 MiB peak %[4]d MiB\n"},
	} {
		for _, steps := range []int{100, 3000} { // the longer is sampled
			var text strings.Builder
			text.WriteString(c.header)
			for step := range steps {
				for card := range cards {
					at, mib := start.Add(time.Duration(1000*step+card)*time.Millisecond), 20_000+3000*card
					if card == rising {
						mib += 3000 * step / steps
					}
					fmt.Fprintf(&text, c.row, at.Format("2006/01/02 15:04:05.000"), card, step, mib)
				}
			}
			result := folderOf(t, map[string]string{"memory.log": text.String()})
			if o := result.Overview; o == nil || len(result.Reports) != cards || o.Focus != rising ||
				o.Reason != "keeps rising" || len(o.Groups) != 2 {
				t.Errorf("%s, %d steps: %d reports, %+v", name, steps, len(result.Reports), o)
			}
		}
	}
}

func TestOfFlatCardsTheFullestIsReadFirst(t *testing.T) {
	rows := strings.Repeat("0, 9000 MiB\n1, 30000 MiB\n2, 12000 MiB\n", 20)
	o := folderOf(t, map[string]string{"smi.csv": "index, memory.used [MiB]\n" + rows}).Overview
	if o.Focus != 1 || o.Reason != "uses the most memory" {
		t.Errorf("got %+v", o)
	}
}
