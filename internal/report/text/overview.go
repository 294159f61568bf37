package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/printable"
	"gpumem/internal/units"
)

func (p *page) overview(result *analyze.Result) {
	const mostGroups = 12
	o := result.Overview
	var rows [][]string
	for i, group := range o.Groups {
		if i >= mostGroups && !p.Verbose && !slices.Contains(group, o.Focus) {
			continue
		}
		var members []*analyze.Report
		var most *int64
		for _, index := range group {
			members = append(members, result.Reports[index])
			if allocated := result.Reports[index].Needed(); allocated != nil && (most == nil || *allocated > *most) {
				most = allocated
			}
		}
		first, failed, line := members[0], "no", ""
		if first.Fatal() {
			failed = "yes"
		} else if first.OOM != nil {
			failed = "earlier"
		}
		if site := first.Site(); site != nil {
			line = printable.Clip(site.Frame.String(), 21)
		}
		rows = append(rows, []string{printable.ClipMiddle(names(members), 22), string(first.Verdict), failed, size(most), line})
	}
	p.table(0, "lllrl", []string{units.Count(len(result.Reports), "report"), "verdict", "failed", "peak", "line"}, rows)
	if hidden := len(o.Groups) - len(rows); hidden > 0 {
		p.linef("", "and %s (--verbose shows all)", units.Count(hidden, "more group"))
	}
	p.blank()
	if len(o.MissingRanks) > 0 {
		p.paragraph("", fmt.Sprintf("No snapshot from %s. A rank that was killed writes none, and may be the one at fault.", ranks(o.MissingRanks)))
	}
	focus := result.Reports[o.Focus]
	p.paragraph("", fmt.Sprintf("%s %s; its report follows. --verbose shows every one.", names([]*analyze.Report{focus}), o.Reason))
}

// names calls reports by their ranks if they all have one, and else by the first one's file.
func names(reports []*analyze.Report) string {
	var numbers []int
	ranked, processes := 0, 0
	for _, r := range reports {
		if r.Rank != nil {
			numbers, ranked = append(numbers, *r.Rank), ranked+1
		}
		if r.Message != nil {
			numbers, processes = append(numbers, r.Message.Ranks...), processes+r.Message.Processes
		}
	}
	first := reports[0]
	switch {
	case ranked == len(reports):
		slices.Sort(numbers)
		return ranks(slices.Compact(numbers))
	case processes > len(reports):
		return units.Count(processes, "process")
	case len(reports) > 1:
		return fmt.Sprintf("%s, %d more", first.Label(), len(reports)-1)
	case first.Device != nil && *first.Device > 0:
		return fmt.Sprintf("GPU %d, %s", *first.Device, first.Label())
	}
	return first.Label()
}

// ranks prints sorted numbers as "ranks 0-3, 7".
func ranks(numbers []int) string {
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
		return "rank " + runs[0]
	}
	return "ranks " + strings.Join(runs, ", ")
}
