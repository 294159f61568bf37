package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/diagnose"
	"gpumem/internal/units"
)

// Analysis prints one report or, for several, a table of them all and then the one to read first.
func Analysis(w io.Writer, result *analyze.Result, style Style) error {
	p := &page{Style: style}
	reports := result.Reports
	if result.Overview != nil {
		p.overview(result)
		if !style.Verbose {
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
	return p.flush(w)
}

func (p *page) report(r *analyze.Report) {
	lead := "GPU: "
	if r.Device != nil {
		lead = fmt.Sprintf("GPU %d: ", *r.Device)
	}
	p.verdict(lead, r.Diagnosis)
	if r.Message != nil && r.Message.Processes > 1 {
		p.paragraph("", "The same message came from "+names([]*analyze.Report{r})+".")
	}
	p.blank()
	p.findings(r)
	p.fixes(r.Fixes)
	if len(r.Detail.Maps) > 0 {
		p.segmentMap(&r.Detail.Maps[0])
	} else {
		p.evidence(r)
	}
	for i, warning := range r.Warnings {
		p.paragraph(section("Note", i), warning.Text)
	}
	for bytes.HasSuffix(p.out.Bytes(), []byte("\n\n")) {
		p.out.Truncate(p.out.Len() - 1)
	}
}

func (p *page) findings(r *analyze.Report) {
	var lines []string
	leaks, hidden := 0, int64(0)
	for _, finding := range r.Findings {
		if finding.Code == diagnose.LeakCode {
			if leaks++; leaks > p.shown(leaks) {
				hidden += *finding.BytesPerStep
				continue
			}
		}
		lines = append(lines, finding.Text)
	}
	if hidden > 0 {
		lines = append(lines, fmt.Sprintf("%s leak %s a step between them (--top shows more)", units.Count(leaks-p.Top, "more line"), units.Bytes(hidden)))
	}
	if r.OOM != nil && r.OOM.Site != nil {
		// Only in a shortfall is the request that failed more than the last straw.
		at := len(lines)
		if r.Verdict == diagnose.Shortfall {
			at = 0
		}
		lines = slices.Insert(lines, at, "The failed request came from "+r.OOM.Site.String())
	}
	label := "Why"
	if r.Verdict == diagnose.Healthy || r.Verdict == diagnose.Inconclusive {
		label = "Seen"
	}
	for i, line := range lines {
		p.paragraph(section(label, i)+"- ", line+".")
	}
	if len(lines) > 0 {
		p.blank()
	}
}

func (p *page) fixes(fixes []analyze.Fix) {
	for i, fix := range fixes {
		label := fmt.Sprintf("%s%d. ", section("Fix", i), i+1)
		p.paragraph(label, fix.Text)
		for _, line := range fix.Paste {
			p.raw(strings.Repeat(" ", len(label)+2) + p.paint(cyan, line))
		}
	}
	if len(fixes) > 0 {
		p.blank()
	}
}
