// Package html writes a report as one page that needs no network.
package html

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/diagnose"
	"gpumem/internal/printable"
)

// PlotPoints is how many points the chart keeps, which bounds how far it can zoom.
const PlotPoints = 8000

// budget is how many bytes of data a page may hold, leaving room for its own source under 3 MB.
const budget = 2_800_000

var (
	//go:embed page/page.html
	pageSource string
	//go:embed page/page.css
	style string
	//go:embed page/*.js
	scripts embed.FS
)

// scriptOrder ends with the script that starts the page. They share one scope.
var scriptOrder = []string{"common", "room", "chart", "leaks", "map", "tables", "page"}

// Write renders a result. Input reaches the page only as JSON with its markup escaped, and the scripts set it only as text.
func Write(w io.Writer, result *analyze.Result) error {
	data, err := encode(result)
	if err != nil {
		return err
	}
	script := "\"use strict\";\n"
	for _, name := range scriptOrder {
		source, err := scripts.ReadFile("page/" + name + ".js")
		if err != nil {
			return err
		}
		script += string(source)
	}
	hash := sha256.Sum256([]byte(script))
	_, err = strings.NewReplacer(
		"{{hash}}", base64.StdEncoding.EncodeToString(hash[:]), "{{style}}", style, "{{script}}", script, "{{data}}", data,
	).WriteString(w, pageSource)
	return err
}

// view is what the page shows of one report.
type view struct {
	Label string `json:"label"`
	diagnose.Diagnosis
	// Report is nil, and so are the drawings, when the page had no room for them.
	Report *analyze.Report `json:"report,omitempty"`
	Series *analyze.Series `json:"series,omitempty"`
	Maps   []analyze.Map   `json:"maps,omitempty"`
	WhatIf *whatIfView     `json:"whatif,omitempty"`
}

type whatIfView struct {
	Room    *int64      `json:"room"`
	Rows    []whatIfRow `json:"rows"`
	Caveats []string    `json:"caveats"`
}

type whatIfRow struct {
	Name         string `json:"name"`
	Outcome      string `json:"outcome"`
	PeakReserved int64  `json:"peak_reserved"`
	Retries      int    `json:"retries"`
}

// encode starts every report at its verdict alone, then spends the budget: on the report to read first, on the first
// of each group, on the text of the rest, and last on their drawings.
func encode(result *analyze.Result) (string, error) {
	views, left := make([]string, len(result.Reports)), budget
	var firstError error
	upgrade := func(i int, level detail) {
		encoded, err := json.Marshal(viewOf(result.Reports[i], level))
		if extra := len(encoded) - len(views[i]); err != nil {
			firstError = err
		} else if extra > 0 && (extra <= left || level == verdictOnly) {
			views[i], left = string(encoded), left-extra
		}
	}
	focus, leaders := 0, []int{0}
	if o := result.Overview; o != nil {
		focus, leaders = o.Focus, []int{o.Focus}
		for _, group := range o.Groups {
			leaders = append(leaders, group[0])
		}
	}
	for i := range views {
		upgrade(i, verdictOnly)
	}
	for _, i := range leaders {
		upgrade(i, withDrawings)
	}
	for _, level := range []detail{withText, withDrawings} {
		for i := range views {
			upgrade(i, level)
		}
	}
	overview, err := json.Marshal(result.Overview)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(`{"focus":%d,"overview":%s,"views":[%s]}`, focus, overview, strings.Join(views, ",")), firstError
}

type detail int

const (
	verdictOnly detail = iota
	withText
	withDrawings
)

func viewOf(r *analyze.Report, level detail) view {
	const mostRows = 30
	v := view{Label: printable.Line(r.Label()), Diagnosis: r.Diagnosis}
	if r.Device != nil {
		v.Label += fmt.Sprintf(", GPU %d", *r.Device)
	}
	if level == verdictOnly {
		return v
	}
	v.Report = new(*r)
	v.Report.Places, v.Report.EndSites = r.Places[:min(len(r.Places), mostRows)], r.EndSites[:min(len(r.EndSites), mostRows)]
	if r.Peak != nil {
		v.Report.Peak = new(*r.Peak)
		v.Report.Peak.Sites = r.Peak.Sites[:min(len(r.Peak.Sites), mostRows)]
	}
	if level == withText {
		return v
	}
	v.Series, v.Maps = r.Detail.Series, r.Detail.Maps
	if table := r.Detail.WhatIf; table != nil {
		v.WhatIf = &whatIfView{Room: table.Room, Caveats: table.Caveats}
		for _, run := range table.Runs {
			v.WhatIf.Rows = append(v.WhatIf.Rows, whatIfRow{run.Name(), run.Outcome(table.EndsAtFailure), run.PeakReserved, run.Retries})
		}
	}
	return v
}
