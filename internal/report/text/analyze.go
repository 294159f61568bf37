package text

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gpumem/internal/advise"
	"gpumem/internal/analyze"
	"gpumem/internal/judge"
	"gpumem/internal/printable"
	"gpumem/internal/report/view"
	"gpumem/internal/units"
)

// Analysis prints one report or, for several, a table of them all and then the one to read first.
func Analysis(w io.Writer, result *analyze.Result, style Style) error {
	p := &page{Style: style}
	p.analysis(result)
	return p.flush(w)
}

func (p *page) analysis(result *analyze.Result) {
	reports := result.Reports
	if result.Overview != nil {
		p.overview(view.OverviewOf(result, p.Depth))
		if !p.Verbose {
			reports = reports[result.Overview.Focus:][:1]
		}
	}
	for _, r := range reports {
		if result.Overview != nil {
			p.blank()
			p.linef(faint, "%s", r.Place())
		}
		p.report(r)
	}
}

func (p *page) overview(o *view.Overview) {
	const nameWidth = 22
	rows := slices.Clone(o.Groups.Rows)
	for _, row := range rows {
		row[0] = printable.ClipMiddle(row[0], nameWidth)
	}
	p.table(o.Groups.Align, o.Groups.Header, rows)
	if o.Hidden > 0 {
		p.linef("", "and %s (--verbose shows all)", units.Count(o.Hidden, "more group"))
	}
	p.blank()
	for _, missing := range o.Missing {
		p.sentence(yellow, missing)
	}
	if p.Verbose {
		p.paragraph("", o.Focus+".")
		return
	}
	p.paragraph("", o.Focus+"; its report follows. --verbose shows every one.")
}

func (p *page) report(r *analyze.Report) {
	v, drawn := view.Of(r, p.Depth), r.Drawing
	lead := "GPU: "
	if r.Verdict == judge.Host {
		lead = "Job: "
	}
	if r.Device != nil {
		lead = fmt.Sprintf("GPU %d: ", *r.Device)
	}
	if r.IsOfAProcess() {
		lead = fmt.Sprintf("%s, PID %d: ", strings.TrimSuffix(lead, ": "), *r.Series.PID)
	}
	p.verdict(lead, r.Diagnosis)
	if v.Senders != "" {
		p.paragraph("", v.Senders)
	}
	p.blank()
	p.reasons("Why", v.Why)
	p.fixes(v.Fixes)
	p.reasons("Seen", v.Seen)
	if len(drawn.Maps) > 0 {
		p.segmentMap(&drawn.Maps[0], drawn.Stacks)
	} else {
		p.evidence(r, v, drawn.Series)
	}
	for i, note := range v.Notes {
		p.paragraph(section("Note", i), note)
	}
	p.trimEnd()
}

func (p *page) list(heading string, items []string) {
	for i, item := range items {
		p.paragraph(section(heading, i)+"- ", item)
	}
	if len(items) > 0 {
		p.blank()
	}
}

func (p *page) reasons(heading string, reasons []view.Reason) {
	indent := strings.Repeat(" ", margin+len("- "))
	for i, reason := range reasons {
		p.paragraph(section(heading, i)+"- ", reason.Text)
		if reason.Source != "" {
			p.code(indent+"  ", reason.Source)
		}
		for _, detail := range reason.Details {
			p.paragraph(indent, detail)
		}
	}
	if len(reasons) > 0 {
		p.blank()
	}
}

// code quotes a line of the job's source. What does not fit goes on, further in.
func (p *page) code(indent, source string) {
	const hanging = "  "
	for i, line := range wrap(printable.Line(source), p.width()-len(indent)-len(hanging)) {
		if i > 0 {
			line = hanging + line
		}
		p.raw(indent + p.paint(faint, line))
	}
}

func (p *page) fixes(fixes []advise.Fix) {
	for i, fix := range fixes {
		label := fmt.Sprintf("%s%d. ", section("Fix", i), i+1)
		p.paragraph(label, fix.Text)
		// A line to paste cannot be wrapped, so a narrow terminal gives up its margin.
		indent := len(label) + 2
		for _, line := range fix.Paste {
			if p.width() < widest {
				indent = min(indent, max(p.width()-len(line), 0))
			}
		}
		for _, line := range fix.Paste {
			p.raw(strings.Repeat(" ", indent) + p.paint(cyan, line))
		}
		p.patch(indent, fix.Patch)
	}
	if len(fixes) > 0 {
		p.blank()
	}
}
