package text

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/printable"
	"gpumem/internal/report/view"
	"gpumem/internal/units"
	"gpumem/internal/whatif"
)

// WhatIf prints the winner, the table of replays, and what they are worth.
func WhatIf(w io.Writer, result *whatif.Result, style Style) error {
	p := &page{Style: style}
	if result.CannotTell != nil {
		p.paragraph("", "Cannot tell for "+*result.CannotTell+".")
		return p.flush(w)
	}
	if i := slices.IndexFunc(
		result.Runs,
		func(r whatif.Run) bool { return r.Fits },
	); i >= 0 &&
		len(result.Changes) > 0 {
		p.paragraph("", fmt.Sprintf("With %s, tensors peak at %s instead of %s.",
			strings.Join(result.Changes, " and "), units.Bytes(result.Runs[i].PeakAllocated),
			units.Bytes(result.RecordedPeak)))
	}
	anyFits := slices.ContainsFunc(result.Runs, func(r whatif.Run) bool { return r.Fits })
	switch {
	case result.Best != nil:
		p.raw(p.paint(bold, "Best: ") + p.paint(cyan, result.Paste))
	case !anyFits:
		p.linef(red, "No setting tried fits in this room.")
	case len(result.Runs) > 1 && result.Room != nil:
		p.linef(green, "The recorded settings fit this room, and none tried does clearly better.")
	case len(result.Runs) > 1:
		p.linef(green, "Keep the recorded settings: none tried does clearly better.")
	}
	room := "unlimited"
	if result.Room != nil {
		room = units.Bytes(*result.Room)
	}
	p.paragraph("", fmt.Sprintf("GPU %d, room %s: %s.", result.Device, room, result.RoomBasis))
	p.blank()

	const confWidth = 29
	var rows [][]string
	var notes []string
	for _, run := range result.Runs {
		name := run.Name()
		if len(name) > confWidth {
			short := fmt.Sprintf("%s [%d]", printable.Clip(name, confWidth-4), len(rows)+1)
			notes, name = append(notes, fmt.Sprintf("[%d] is %s", len(rows)+1, name)), short
		}
		rows = append(rows, []string{name, run.Outcome(result.EndsAtFailure), units.Bytes(run.PeakReserved),
			view.Size(run.MinRoom), strconv.Itoa(run.Retries), strconv.Itoa(run.DriverCalls)})
		if f := run.Failure; f != nil {
			notes = append(notes, fmt.Sprintf("%s fails at event %d, on %s from %s.", name, f.Event,
				units.Bytes(f.Requested), view.SiteName(f.Site)))
		}
	}
	p.table(0, "llrrrr", []string{"", "", "peak", "smallest", "", "driver"},
		append([][]string{{"settings (* recorded)", "outcome", "reserved", "room", "retries", "calls"}}, rows...))
	if slices.ContainsFunc(result.Runs, func(r whatif.Run) bool { return r.CloseCall }) {
		notes = append(notes, "? marks a margin under 2%, which is too close to call.")
	}
	p.blank()
	for i, note := range notes {
		p.paragraph(section("Notes", i)+"- ", note)
	}
	p.paragraph(section("Trust", 0)+"- ", fmt.Sprintf(
		"Under the recorded settings the model puts %d of %d blocks at the address where they really were.",
		result.Replay.Allocations-result.Replay.Misplaced, result.Replay.Allocations))
	for _, caveat := range result.Caveats {
		p.paragraph(section("", 1)+"- ", caveat)
	}
	return p.flush(w)
}
