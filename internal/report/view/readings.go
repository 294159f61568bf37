package view

import (
	"fmt"
	"slices"
	"time"

	"gpumem/internal/evidence"
	"gpumem/internal/evidence/readings"
)

// mostReadings bounds a plot. More are taken together, each by its highest.
const mostReadings = 2000

// figureStyles go from the largest figure to the smallest.
var figureStyles = []struct {
	figures []readings.Figure
	style   PlotStyle
}{
	{[]readings.Figure{readings.Used}, UsedStyle},
	{[]readings.Figure{readings.Reserved, readings.PeakReserved}, ReservedStyle},
	{[]readings.Figure{readings.PeakAllocated, readings.HighestAllocated}, PeakStyle},
	{[]readings.Figure{readings.Allocated}, AllocatedStyle},
}

// readingsPlots draws the memory that a job printed as it went, if there is enough of it.
func readingsPlots(e *evidence.Evidence) []*Plot {
	t := e.Series
	if t == nil || len(t.Readings) < 2 {
		return nil
	}
	plot := &Plot{Title: "Memory readings", Limit: e.Card.Capacity, LimitName: "the card"}
	groups := slices.Collect(slices.Chunk(t.Readings, (len(t.Readings)+mostReadings-1)/mostReadings))
	for _, group := range groups {
		at := group[len(group)-1].At
		plot.At, plot.Labels = append(plot.At, at), append(plot.Labels, placeOf(t.Series, at))
	}
	for _, drawn := range figureStyles {
		first := slices.IndexFunc(drawn.figures, func(figure readings.Figure) bool { return t.Of[figure].Known() })
		if first < 0 {
			continue
		}
		figure := drawn.figures[first]
		line := PlotLine{Name: figure.String(), Style: drawn.style}
		for _, group := range groups {
			highest := int64(NotRead)
			for _, reading := range group {
				highest = max(highest, reading.Bytes[figure])
			}
			line.Bytes = append(line.Bytes, highest)
		}
		plot.Lines = append(plot.Lines, line)
	}
	return []*Plot{plot}
}

func placeOf(series *readings.Series, at float64) string {
	const day = 24 * 60 * 60
	moment := series.Start.Add(time.Duration(at * float64(time.Second)))
	switch {
	case series.Axis != readings.Seconds:
		return fmt.Sprintf("%s %.10g", series.Axis, at)
	case series.Span() > day:
		return moment.Format("Jan 2 15:04")
	}
	return moment.Format(time.TimeOnly)
}
