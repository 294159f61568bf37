package series

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

// risingLog has a line for each rank at each step, on which allocated is 1 MiB for each step so far.
func risingLog(prefix string, steps, ranks int) string {
	var text strings.Builder
	for step := range steps {
		for rank := range ranks {
			fmt.Fprintf(&text, "[rank%d]: ", rank)
			text.WriteString(strings.ReplaceAll(prefix, "{step}", fmt.Sprint(step)))
			fmt.Fprintf(&text, "allocated %7d MiB\n", step)
		}
	}
	return text.String()
}

func TestAShortLogIsReadWhole(t *testing.T) {
	const steps = mostBursts*shortestBurst - 1
	if series := seriesIn(t, risingLog("step {step} ", steps, 1))[0]; series.Sampled || len(series.Readings) != steps {
		t.Errorf("got %d readings, sampled: %v", len(series.Readings), series.Sampled)
	}
}

func TestALongLogIsSampledEvenlyToItsEnd(t *testing.T) {
	for _, c := range []struct {
		prefix       string
		steps, ranks int
		// leeway is how many steps from its own a reading may be placed.
		leeway float64
	}{
		{"step {step} ", 6000, 1, 0},
		{"step {step} ", 250_000, 1, 0},
		{"step {step} ", 20_000, 8, 0},
		{"step {step} ", 3000, 64, 0},
		// A burst's first reading may miss the line above it, and then goes with the burst before.
		{"loss 2.5 step {step}\n", 100_000, 1, 1000},
		// With no step, a place is estimated from the bytes before it.
		{"", 100_000, 1, 1000},
	} {
		all := seriesIn(t, risingLog(c.prefix, c.steps, c.ranks))
		if len(all) != c.ranks {
			t.Fatalf("%+v: got %d series", c, len(all))
		}
		for _, series := range all {
			if fault := faultInSample(series, float64(c.steps), c.leeway); fault != "" {
				t.Errorf("%+v, rank %d: %s", c, series.Rank, fault)
			}
		}
	}
}

func faultInSample(series *readings.Series, steps, leeway float64) string {
	widestGap, last := 0.02*steps, 0.0
	if !series.Sampled || len(series.Readings) > mostBursts*shortestBurst {
		return fmt.Sprintf("%d readings, sampled: %v", len(series.Readings), series.Sampled)
	}
	for _, reading := range series.Readings {
		step := float64(reading.Bytes[readings.Allocated] / units.MiB)
		if step-last > widestGap || math.Abs(reading.At-step) > leeway {
			return fmt.Sprintf("step %v is placed at %v, and follows step %v", step, reading.At, last)
		}
		last = step
	}
	if steps-last > widestGap {
		return fmt.Sprintf("the last reading is of step %v", last)
	}
	return ""
}
