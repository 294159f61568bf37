package judge

import (
	"fmt"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

// weighSeries lets the readings before an error say what its totals cannot.
func weighSeries(e evidence.Evidence, d Diagnosis) Diagnosis {
	switch {
	case !e.Failed() || e.Series == nil:
		return d
	case !seriesLeaks(e.Series):
		return weighRisingPeak(e, d)
	}
	gained, f := e.Series.Of[readings.Allocated].Gained(), e.Failure
	explains := d.Verdict == Shortfall || d.Verdict == Inconclusive
	if f != nil && (explains || d.Verdict == Fragmentation || d.Verdict == Limit) {
		lack := f.Allocated + f.Requested - f.RoomAtMost()
		explains = f.Requested < f.RoomAtMost() && gained > f.Cached() &&
			float64(gained) >= evidence.LeakShareOfLack*float64(lack)
	}
	if !explains {
		d.doubt(Medium, fmt.Sprintf("A leak has also taken %s, and needs fixing too.", units.Bytes(gained)))
		return d
	}
	leak := seriesLeak(e.Series)
	leak.Summary = fmt.Sprintf("The job ran out of memory after a leak had taken %s. %s", units.Bytes(gained),
		leak.Summary)
	if f == nil {
		leak.doubt(Low, "The error has no figures, so something else may have filled the card.")
	}
	return leak
}

// weighRisingPeak takes back a verdict of fragmentation when a little more growth would have used up the cache.
func weighRisingPeak(e evidence.Evidence, d Diagnosis) Diagnosis {
	peak := e.Series.Of[readings.PeakAllocated]
	if d.Verdict != Fragmentation || e.Failure == nil || !peak.Rising {
		return d
	}
	if float64(e.Failure.Cached()) > evidence.ClimbShare*float64(peak.Gained()) {
		d.doubt(Medium, "The peak also kept rising, so a better setting may only put the failure off.")
		return d
	}
	d = Diagnosis{Shortfall, Medium, fmt.Sprintf(
		"The peak of allocated memory rose from %s to %s, until a %s request no longer fitted.",
		units.Bytes(peak.First), units.Bytes(peak.Last), units.Bytes(e.Failure.Requested))}
	if !staysLevel(e.Series) {
		d.doubt(Low, "A peak alone cannot tell a leak from inputs that grow.")
	}
	return d
}

// leakOrNot is what is known of a leak beside a message's totals.
func leakOrNot(t *readings.Trends) string {
	switch {
	case staysLevel(t):
		return "The log's memory lines show no leak."
	case seriesLeaks(t):
		return ""
	case t != nil && t.Excuse != readings.NoExcuse && t.Excuse != readings.GivenBack:
		return "Live tensors had been rising. " + excuses[t.Excuse]
	}
	return "Totals alone cannot tell this from a leak: if the job ran many steps first, suspect one."
}
