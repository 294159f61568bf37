package text

import (
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/diagnose"
	"gpumem/internal/report/view"
)

func (p *page) evidence(r *analyze.Report, v *view.Report, series *view.Series) {
	fragmented := r.Verdict == diagnose.Fragmentation
	p.viewTable(v.Usage)
	p.viewTable(v.Card)
	if series != nil {
		p.plot(series)
	}
	if v.Sites != nil && r.Peak == nil {
		p.sites("Live", v.Sites)
	} else if v.Sites != nil && (p.Verbose || !fragmented) {
		p.sites("Peak", v.Sites)
	}
	if v.Pieces != "" && (p.Verbose || fragmented) {
		p.paragraph(section("Cache", 0), v.Pieces+".")
		p.blank()
	}
	p.viewTable(v.Places)
	if p.Verbose && r.Conf != nil && *r.Conf != "" {
		p.paragraph("Settings: ", *r.Conf)
		p.blank()
	}
}

// viewTable prints nothing for nil.
func (p *page) viewTable(t *view.Table) {
	const barWidth = 24
	if t == nil {
		return
	}
	align, header, rows := t.Align, t.Header, t.Rows
	if len(t.Shares) > 0 {
		align, header, rows = align+"l", append(header, ""), nil
	}
	for i, share := range t.Shares {
		rows = append(rows, append(t.Rows[i], strings.Repeat("█", int(share*barWidth+0.5))))
	}
	p.table(0, align, header, rows)
	for _, note := range t.Notes {
		p.linef(faint, "%s", note)
	}
	p.blank()
}

func (p *page) sites(heading string, t *view.Table) {
	const siteWidth = 56
	p.paragraph(section(heading, 0), t.Lead)
	p.table(margin, t.Align, nil, wrapLastColumn(t.Rows, siteWidth))
	p.blank()
}
