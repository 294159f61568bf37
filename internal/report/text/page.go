// Package text lays out results for a terminal of 80 columns.
package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"gpumem/internal/diagnose"
	"gpumem/internal/printable"
	"gpumem/internal/report/view"
	"gpumem/internal/units"
)

const (
	width = 80
	// margin is the width of the labels that start a section.
	margin = 6
)

// Style says how much to show, and how.
type Style struct {
	Colour bool
	view.Depth
}

// The parameters of the escapes that colour text.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
	cyan   = "36"
)

// page collects output. Everything but its own colours passes through printable on the way in.
type page struct {
	Style
	out bytes.Buffer
	err error
}

func (p *page) flush(w io.Writer) error {
	if p.err == nil {
		_, p.err = p.out.WriteTo(w)
	}
	return p.err
}

func (p *page) paint(colour, text string) string {
	if text = printable.Line(text); !p.Colour || colour == "" || text == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

func (p *page) raw(painted string) { p.out.WriteString(strings.TrimRight(painted, " ") + "\n") }

func (p *page) blank() { p.raw("") }

func (p *page) linef(colour, format string, args ...any) {
	p.raw(p.paint(colour, fmt.Sprintf(format, args...)))
}

// paragraph wraps text after a label, and indents the lines after the first to match.
func (p *page) paragraph(label, text string) {
	indent := utf8.RuneCountInString(label)
	for i, line := range wrap(printable.Line(text), width-indent) {
		if i == 0 {
			p.raw(p.paint(bold, label) + line)
		} else {
			p.raw(strings.Repeat(" ", indent) + line)
		}
	}
}

// section returns the label for item i of a section: its name for the first, and blanks for the rest.
func section(name string, i int) string {
	if i > 0 {
		name = ""
	}
	return fmt.Sprintf("%-*s", margin, name)
}

// wrap breaks at spaces, but keeps a size with its unit.
func wrap(text string, limit int) []string {
	var words []string
	for _, word := range strings.Fields(text) {
		if unit := strings.TrimRight(word, ".,;:)"); len(words) > 0 &&
			(unit == "B" || len(unit) == 3 && strings.HasSuffix(unit, "iB")) {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
	}
	lines := []string{""}
	for _, word := range words {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case utf8.RuneCountInString(*last)+1+utf8.RuneCountInString(word) <= limit:
			*last += " " + word
		default:
			lines = append(lines, word)
		}
	}
	return lines
}

// wrapLastColumn continues a long last cell on rows of its own.
func wrapLastColumn(rows [][]string, limit int) (wrapped [][]string) {
	for _, row := range rows {
		last := len(row) - 1
		cells := slices.Clone(row)
		for _, line := range wrap(row[last], limit) {
			for piece := range slices.Chunk([]rune(line+" "), limit+1) {
				cells[last] = strings.TrimRight(string(piece), " ")
				wrapped = append(wrapped, cells)
				cells = make([]string, len(row))
			}
		}
	}
	return wrapped
}

// table aligns columns as the letters of align say, l or r. header may be nil.
func (p *page) table(indent int, align string, header []string, rows [][]string) {
	var alignment tw.CellAlignment
	for _, letter := range align {
		alignment.PerColumn = append(
			alignment.PerColumn,
			map[rune]tw.Align{'l': tw.AlignLeft, 'r': tw.AlignRight}[letter],
		)
	}
	var rendered bytes.Buffer
	table := tablewriter.NewTable(
		&rendered,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Symbols: tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithPadding(
			tw.Padding{Right: "  ", Overwrite: true},
		),
		tablewriter.WithRowAlignmentConfig(alignment),
	)
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable.Line(cell)
		}
		if err := table.Append(cells); err != nil {
			p.err = err
		}
	}
	if err := table.Render(); err != nil {
		p.err = err
	}
	colour := map[bool]string{true: faint}[header != nil]
	for line := range strings.Lines(rendered.String()) {
		p.raw(strings.Repeat(" ", indent) + p.paint(colour, strings.TrimRight(line, " \n")))
		colour = ""
	}
}

func verdictColour(verdict diagnose.Verdict) string {
	switch verdict {
	case diagnose.Healthy:
		return green
	case diagnose.Inconclusive:
		return yellow
	}
	return red
}

func (p *page) paintVerdict(d diagnose.Diagnosis) string {
	return p.paint(verdictColour(d.Verdict), strings.ToUpper(string(d.Verdict))) + fmt.Sprintf(" (%s confidence)",
		d.Confidence)
}

func (p *page) verdict(lead string, d diagnose.Diagnosis) {
	p.raw(p.paint(bold, lead) + p.paintVerdict(d))
	p.paragraph("", d.Summary)
}

func signed(bytes int64) string {
	if bytes > 0 {
		return "+" + units.Bytes(bytes)
	}
	return units.Bytes(bytes)
}
