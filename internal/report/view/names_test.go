package view

import (
	"testing"

	"gpumem/internal/analyze"
)

func TestReadingsOfOneFileAreCalledByTheirCardsOrTheirProcess(t *testing.T) {
	card := func(source string, device int) *analyze.Report {
		return &analyze.Report{Source: source, Device: &device, Series: &analyze.Series{}}
	}
	process := card("a.csv", 1)
	process.Series.PID = new(4242)
	for want, reports := range map[string][]*analyze.Report{
		"GPU 0, a.csv":    {card("a.csv", 0)},
		"GPUs 0-1, 3":     {card("a.csv", 3), card("a.csv", 0), card("a.csv", 1)},
		"a.csv, 1 more":   {card("a.csv", 0), card("b.csv", 1)},
		"PID 4242, a.csv": {process},
	} {
		if got := names(reports...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
