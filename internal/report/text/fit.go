package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"gpumem/internal/fit"
	"gpumem/internal/report/view"
	"gpumem/internal/units"
)

// Fit prints the largest sizes, and the need against the room.
func Fit(w io.Writer, result *fit.Result, style Style) error {
	p := &page{Style: style}
	largest := result.Largest[0].Size
	switch {
	case largest == 0:
		p.linef(red, "No size fits in %s.", units.Bytes(result.Room))
	case result.Confirmed != nil && *result.Confirmed:
		p.linef(green, "Largest size: %d, confirmed by a real run.", largest)
	case result.Confirmed != nil:
		p.linef(yellow, "Largest size: perhaps %d. The larger ones tried all failed.", largest)
	default:
		p.linef(bold, "Largest size: %d, predicted from %s.", largest, result.Basis)
	}
	if other := result.Largest[len(result.Largest)-1].Size; other > largest {
		p.linef("", "With expandable segments, a replay fits %d:", other)
		p.linef(cyan, "  %s", result.Paste)
	}
	p.blank()
	p.paragraph("",
		fmt.Sprintf("The room is %s. At size %d the job holds %s whatever the size, and %s for each unit of it.",
			units.Bytes(result.Room), max(largest, 1), units.Bytes(result.Fixed), units.Bytes(result.EachSample)))
	p.blank()
	p.curve(result)
	if len(result.At) > 0 {
		var rows [][]string
		for _, need := range result.At {
			fits := map[bool]string{true: "yes", false: "no"}[need.Fits]
			rows = append(rows,
				[]string{strconv.Itoa(need.Size), units.Bytes(need.PeakAllocated), view.Size(need.MinRoom), fits})
		}
		p.table(0, "rrrl", []string{"at size", "tensors", "smallest room", "fits"}, rows)
		p.blank()
	}
	for i, caveat := range result.Caveats {
		p.paragraph(section("Trust", i)+"- ", caveat)
	}
	return p.flush(w)
}

func (p *page) curve(result *fit.Result) {
	const roomColumns, mostColumns = 30, 42
	var rows [][]string
	for _, point := range result.Curve {
		length := int(min(units.Share(point.PeakAllocated, result.Room)*roomColumns+0.5, mostColumns))
		inside := min(length, roomColumns)
		bar := strings.Repeat("█", inside) + strings.Repeat(" ", roomColumns-inside) + "│" + strings.Repeat("▒",
			length-inside)
		rows = append(rows, []string{strconv.Itoa(point.Size), units.Bytes(point.PeakAllocated), bar})
	}
	p.table(0, "rrl", []string{"size", "tensors", strings.Repeat(" ", roomColumns) + "room"}, rows)
	p.blank()
}
