package text

import (
	"cmp"
	"fmt"
	"io"

	"gpumem/internal/diff"
	"gpumem/internal/report/view"
	"gpumem/internal/units"
)

// Diff prints what grew between two snapshots.
func Diff(w io.Writer, result *diff.Result, style Style) error {
	p := &page{Style: style}
	switch {
	case result.AllocatedDelta > 0:
		p.paragraph("", fmt.Sprintf("Live tensors grew by %s. The largest growth, %s, is at %s.",
			units.Bytes(result.AllocatedDelta), units.Bytes(result.Sites[0].Delta),
			view.SiteName(result.Sites[0].Site)))
	case result.ReservedDelta > 0:
		p.paragraph("", fmt.Sprintf(
			"Live tensors did not grow, so this is no leak. PyTorch's cache took %s more from the card.",
			units.Bytes(result.ReservedDelta)))
	default:
		p.paragraph("", "Neither live tensors nor reserved memory grew.")
	}
	if result.PeakDelta != nil && *result.PeakDelta > 0 {
		p.paragraph("", "Their peak grew by "+units.Bytes(*result.PeakDelta)+".")
	}
	p.blank()
	before, after := result.Before, result.After
	row := func(name string, was, is int64) []string {
		return []string{name, units.Bytes(was), units.Bytes(is), signed(is - was)}
	}
	totals := [][]string{
		row("allocated", before.Allocated, after.Allocated),
		row("cached, unused", before.CachedUnused, after.CachedUnused),
		row("reserved", before.Reserved, after.Reserved),
	}
	if result.PeakDelta != nil {
		totals = append(totals,
			row("peak allocated", *before.PeakAllocated, *after.PeakAllocated),
			row("peak reserved", *before.PeakReserved, *after.PeakReserved))
	}
	p.table(0, "lrrr", []string{"", "before", "after", "change"}, totals)
	p.blank()
	if was, is := settingsName(before.Conf), settingsName(after.Conf); was == is {
		p.paragraph("Settings: ", was+", in both")
	} else {
		p.paragraph("Settings: ", fmt.Sprintf("changed from %s to %s", was, is))
	}

	if len(result.Sites) > 0 {
		const lineWidth = 46
		var rows [][]string
		rest, shown := result.AllocatedDelta, p.Shown(len(result.Sites))
		for _, site := range result.Sites[:shown] {
			rows = append(rows, []string{signed(site.Delta), fmt.Sprintf("%+d", site.BlocksDelta),
				units.Bytes(site.After), view.SiteName(site.Site)})
			rest -= site.Delta
		}
		if shown < len(result.Sites) {
			rows = append(rows, []string{signed(rest), "", "", units.Count(len(result.Sites)-shown, "more line")})
		}
		p.blank()
		p.table(0, "rrrl", []string{"change", "tensors", "now", "line"}, wrapLastColumn(rows, lineWidth))
	}
	for i, warning := range result.Warnings {
		p.paragraph(section("Note", i), warning)
	}
	return p.flush(w)
}

func settingsName(conf *string) string {
	if conf == nil {
		return "not recorded"
	}
	return cmp.Or(*conf, "default")
}
