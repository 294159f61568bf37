package measure

import (
	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/measure/trend"
	"gpumem/internal/units"
)

var scopeNotes = map[readings.Scope]string{
	readings.OneRun:       "The readings are of several runs. The rise is that of the last run that has one.",
	readings.LastClimb:    "The rise is measured from where live tensors were last at their lowest.",
	readings.InEvaluation: "The rise is that of the evaluation in which the log ends. Training shows no leak.",
}

// Series measures readings that no error follows. The card that they give goes before the one given.
func Series(series *readings.Series, given units.Card) evidence.Evidence {
	e := evidence.Evidence{Program: logged.AnyProgram, Frameworks: []string{}, Card: given}
	if series.Capacity > 0 {
		e.Card.Capacity = series.Capacity
	}
	AddSeries(&e, series)
	if e.Series.SeesAllocator() {
		e.Program = logged.PyTorch
	}
	return e
}

// AddSeries adds the readings that led up to the evidence's moment. series may be nil.
func AddSeries(e *evidence.Evidence, series *readings.Series) {
	if series == nil {
		return
	}
	e.Series = trend.Of(series, e.Card, e.Failed())
	e.Warn(series.Sampled, "sampled", "The file is long, so only a sample of its memory readings was taken.")
	e.Warn(series.DeviceInferred, "inferred_cards", "No column names the cards, so they are told apart and numbered "+
		"by the order of the rows. Add index to --query-gpu.")
	e.Warn(e.Series.Scope != readings.Whole, "part_of_series", "%s", scopeNotes[e.Series.Scope])
}
