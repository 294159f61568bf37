package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/units"
)

// Name is the shortest that a report is called among others: its ranks, or else its file.
func Name(r *analyze.Report) string { return names(r) }

// names calls reports by their ranks if they all have one, by their cards if they are one file's readings, and else by
// the first one's file.
func names(reports ...*analyze.Report) string {
	var numbers []int
	var ranked, processes int
	for _, r := range reports {
		if r.Rank != nil {
			numbers = append(numbers, *r.Rank)
			ranked++
		}
		if r.Message != nil {
			numbers = append(numbers, r.Message.Ranks...)
			processes += r.Message.Processes
		}
	}
	first, cards := reports[0], cardsIn(reports)
	switch {
	case ranked == len(reports):
		return numbered("rank", numbers)
	case len(reports) > 1 && len(cards) == len(reports):
		return numbered("GPU", cards)
	case processes > len(reports):
		return units.Count(processes, "process")
	case len(reports) > 1:
		return fmt.Sprintf("%s, %d more", first.Label(), len(reports)-1)
	case first.IsOfAProcess():
		return fmt.Sprintf("PID %d, %s", *first.Series.PID, first.Label())
	case first.Device != nil && (*first.Device > 0 || len(cards) > 0):
		return fmt.Sprintf("GPU %d, %s", *first.Device, first.Label())
	}
	return first.Label()
}

// cardsIn lists the devices of the reports that are a whole card's readings, from the first report's file.
func cardsIn(reports []*analyze.Report) (devices []int) {
	for _, r := range reports {
		if r.Series != nil && r.Series.PID == nil && r.OOM == nil && r.Device != nil && r.Source == reports[0].Source {
			devices = append(devices, *r.Device)
		}
	}
	return devices
}

// numbered gives, for example, "ranks 0-3, 7".
func numbered(noun string, numbers []int) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	var runs []string
	for start := 0; start < len(numbers); {
		end := start
		for end+1 < len(numbers) && numbers[end+1] == numbers[end]+1 {
			end++
		}
		run := strconv.Itoa(numbers[start])
		if end > start {
			run += "-" + strconv.Itoa(numbers[end])
		}
		runs, start = append(runs, run), end+1
	}
	if len(numbers) == 1 {
		return noun + " " + runs[0]
	}
	return noun + "s " + strings.Join(runs, ", ")
}
