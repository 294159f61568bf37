package judge

import (
	"fmt"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

// seriesFindings has one for the figure that leads the rise, and one for retries.
func seriesFindings(e evidence.Evidence) (findings Findings) {
	t := e.Series
	if figure, rising := t.LastingRise(); rising {
		findings = append(findings, riseFinding(t, figure, e.Failed()))
	}
	if t.Retries > 0 {
		findings = append(findings, Finding{Code: Retries, Count: t.Retries, Text: fmt.Sprintf(
			"The allocator had to empty its cache to go on, %s", times(t.Retries))})
	}
	return findings
}

func riseFinding(t *readings.Trends, figure readings.Figure, failed bool) Finding {
	trend := t.Of[figure]
	if trend.Last <= trend.First { // it fell at the very end
		trend.Last = trend.Highest
	}
	f := Finding{Code: GrowthCode, Bytes: new(trend.Gained()), Text: fmt.Sprintf("%s rises by %s, from %s to %s",
		subjects[figure], pace(t, figure), units.Bytes(trend.First), units.Bytes(trend.Last))}
	if t.Axis == readings.Steps {
		f.BytesPerStep = new(int64(trend.Rate))
	}
	if t.Ended && !failed {
		f.Text += "; it was then given back, as when a job ends"
	}
	if t.UntilFull != readings.Unknown && !failed {
		f.Text += "; at that pace the card is full in about " + stretch(t.Axis, t.UntilFull)
		if t.Axis == readings.Steps {
			f.StepsToFull = new(int64(t.UntilFull))
		}
	}
	switch {
	case t.Excuse != readings.NoExcuse:
		f.Code = RisingDemand
	case figure == readings.Allocated:
		f.Code = LeakCode
	case oneRankMayLeak(t):
	case demandRises(t):
		f.Code = RisingDemand
		f.Text += ". What stays between steps does not, as with longer prompts or larger images"
	case staysLevel(t):
		f.Text += ". What stays between steps does not, and the peak of allocated memory would tell why"
	default:
		f.Text += ". What stays allocated between steps would tell whether that is a leak"
	}
	return f
}
