package text

import (
	"fmt"
	"slices"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/diagnose"
	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

func (p *page) evidence(r *analyze.Report) {
	if r.End != nil {
		p.usage(r)
	}
	if r.OOM != nil && len(r.OOM.Card) > 0 {
		p.card(r.OOM)
	}
	if r.Detail.Series != nil {
		p.plot(r)
	}
	if r.Peak != nil && (p.Verbose || r.Verdict != diagnose.Fragmentation) {
		p.peak(r.Peak)
	}
	if slices.ContainsFunc(r.EndSites, func(s analyze.SiteBytes) bool { return s.Site != nil }) {
		p.paragraph(section("Live", 0), "by line, when the snapshot was taken")
		p.sites(r.EndSites, r.End.Allocated)
	}
	if len(r.CachedSizes) > 0 && (p.Verbose || r.Verdict == diagnose.Fragmentation) {
		p.cachedSizes(r.CachedSizes)
	}
	if len(r.Places) > 1 {
		p.places(r.Places)
	}
	if p.Verbose && r.Conf != nil && *r.Conf != "" {
		p.paragraph("Settings: ", *r.Conf)
		p.blank()
	}
}

func (p *page) usage(r *analyze.Report) {
	header, moments := []string{""}, []timeline.Usage{}
	if r.OOM != nil {
		header, moments = append(header, "at the failure"), append(moments, *r.OOM.Usage)
	}
	if r.Peak != nil {
		header, moments = append(header, "at the peak"), append(moments, r.Peak.Usage)
	}
	header, moments = append(header, "at the end"), append(moments, *r.End)

	var rows [][]string
	row := func(name string, always bool, pick func(timeline.Usage) int64) {
		cells := []string{name}
		for _, usage := range moments {
			cells, always = append(cells, units.Bytes(pick(usage))), always || pick(usage) != 0
		}
		if always {
			rows = append(rows, cells)
		}
	}
	row("allocated (live tensors)", true, func(u timeline.Usage) int64 { return u.Allocated })
	row("cached, unused", true, func(u timeline.Usage) int64 { return u.CachedUnused })
	row("  stranded between tensors", p.Verbose, func(u timeline.Usage) int64 { return u.Stranded })
	row("  releasable", p.Verbose, func(u timeline.Usage) int64 { return u.Releasable })
	row("  in private pools", p.Verbose, func(u timeline.Usage) int64 { return u.PrivatePools })
	row("  waiting for a stream", p.Verbose, func(u timeline.Usage) int64 { return u.PendingFree })
	row("reserved (taken from the card)", true, func(u timeline.Usage) int64 { return u.Reserved })
	shares := []string{"unused share"}
	for _, usage := range moments {
		shares = append(shares, units.Percent(usage.CachedUnused, usage.Reserved))
	}
	p.table(0, "lrrr", header, append(rows, shares))
	if r.Peak != nil {
		p.linef(faint, "At the peak, under %.0f%% unused is normal and over %.0f%% is wasteful.", 100*diagnose.NormalShare, 100*diagnose.PatternShare)
	} else {
		p.linef(faint, "Between steps a large unused share is normal. Only the peak's says anything.")
	}
	p.blank()
}

func (p *page) card(oom *analyze.OOM) {
	const barWidth = 24
	var rows [][]string
	for _, part := range oom.Card {
		bar := strings.Repeat("█", int(min(units.Share(part.Bytes, *oom.Capacity), 1)*barWidth+0.5))
		rows = append(rows, []string{part.Holder, units.Bytes(part.Bytes), units.Percent(part.Bytes, *oom.Capacity), bar})
	}
	p.table(0, "lrrl", []string{"the card, at the failure", size(oom.Capacity), "", ""}, rows)
	p.blank()
}

func (p *page) peak(peak *analyze.Peak) {
	var kinds []string
	for _, kind := range peak.Kinds {
		if kind.Bytes >= peak.Allocated/50 && kind.Kind != timeline.Unknown {
			kinds = append(kinds, fmt.Sprintf("%s %s", kind.Kind, units.Percent(kind.Bytes, peak.Allocated)))
		}
	}
	label := section("Peak", 0)
	if len(kinds) > 0 {
		p.paragraph(label, strings.Join(kinds, ", ")+" (inferred)")
	} else {
		p.linef(bold, "%s", label)
	}
	p.sites(peak.Sites, peak.Allocated)
}

func (p *page) sites(sites []analyze.SiteBytes, total int64) {
	var rows [][]string
	rest, shown := total, p.shown(len(sites))
	for _, site := range sites[:shown] {
		rows = append(rows, []string{units.Bytes(site.Bytes), units.Percent(site.Bytes, total), siteName(site.Site, 56)})
		rest -= site.Bytes
	}
	if shown < len(sites) {
		rows = append(rows, []string{units.Bytes(rest), units.Percent(rest, total), units.Count(len(sites)-shown, "more line")})
	}
	p.table(margin, "rrl", nil, rows)
	p.blank()
}

func (p *page) cachedSizes(classes []analyze.SizeClass) {
	var parts []string
	var rest int64
	for i, class := range classes {
		switch {
		case i >= p.shown(len(classes)):
			rest += class.Bytes
		case class.Blocks == 1:
			parts = append(parts, units.Bytes(class.Bytes)+" in one piece")
		default:
			parts = append(parts, fmt.Sprintf("%s in %d pieces under %s", units.Bytes(class.Bytes), class.Blocks, round(class.Below)))
		}
	}
	if rest > 0 {
		parts = append(parts, units.Bytes(rest)+" in smaller ones")
	}
	p.paragraph(section("Cache", 0), strings.Join(parts, "; ")+".")
	p.blank()
}

func round(bytes int64) string { return strings.Replace(units.Bytes(bytes), ".00", "", 1) }

func (p *page) places(places []analyze.Place) {
	var rows [][]string
	shown := p.shown(len(places))
	for _, place := range places[:shown] {
		pool := "default"
		if snapshot.Pool(place.Pool).Private() {
			pool = fmt.Sprintf("private (%d,%d)", place.Pool[0], place.Pool[1])
		}
		rows = append(rows, []string{fmt.Sprintf("%#x", place.Stream), pool, units.Bytes(place.Allocated), units.Bytes(place.CachedUnused), units.Bytes(place.Reserved)})
	}
	if shown < len(places) {
		var allocated, reserved int64
		for _, place := range places[shown:] {
			allocated, reserved = allocated+place.Allocated, reserved+place.Reserved
		}
		rows = append(rows, []string{fmt.Sprintf("%d more", len(places)-shown), "", units.Bytes(allocated), units.Bytes(reserved - allocated), units.Bytes(reserved)})
	}
	p.table(0, "llrrr", []string{"stream", "pool", "allocated", "cached", "reserved"}, rows)
	p.blank()
}
