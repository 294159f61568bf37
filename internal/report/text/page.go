// Package text lays out results for a terminal of 60 columns or more.
package text

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"gpumem/internal/judge"
	"gpumem/internal/lazy"
	"gpumem/internal/printable"
	"gpumem/internal/report/view"
)

const (
	// Lines are as wide as the terminal, between these.
	narrowest, widest = 60, 80
	// margin is the width of the labels that start a section.
	margin = 6
)

// Style says how much to show, and how.
type Style struct {
	Colour bool
	// Columns is the terminal's width, or 0 if that is unknown.
	Columns int
	view.Depth
	// fills takes all the Columns, however many or few, as a view that has the whole screen does.
	fills bool
}

func (s Style) width() int {
	if s.fills {
		return s.Columns
	}
	return min(max(cmp.Or(s.Columns, widest), narrowest), widest)
}

// The parameters of the escapes that colour text.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
	cyan   = "36"
	// reversed swaps the text's colour with the background's.
	reversed = "7"
)

// page collects output. Everything but its own colours passes through printable on the way in.
type page struct {
	Style
	out bytes.Buffer
	err error
	// rows is nil until the first table.
	rows *rowWriter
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

func (p *page) sentence(colour, text string) {
	for _, line := range wrap(printable.Line(text), p.width()) {
		p.raw(p.paint(colour, line))
	}
}

// trimEnd takes off blank lines.
func (p *page) trimEnd() {
	for bytes.HasSuffix(p.out.Bytes(), []byte("\n\n")) {
		p.out.Truncate(p.out.Len() - 1)
	}
}

// paragraph wraps text after a label, and indents the lines after the first to match.
func (p *page) paragraph(label, text string) {
	indent := widthOf(label)
	for i, line := range wrap(printable.Line(text), p.width()-indent) {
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

// widthOf is how many columns text takes on a terminal, where a Chinese character takes two.
func widthOf(text string) int { return twwidth.WidthWithOptions(text, twwidth.Options{}) }

var sizeUnit = lazy.Compile(`^([KMGTPE]i)?B[.,;:)]*$`)

// wordsOf splits text at spaces, but keeps a size with its unit.
func wordsOf(text string) (words []string) {
	for _, word := range strings.Fields(text) {
		if len(words) > 0 && sizeUnit().MatchString(word) {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func wrap(text string, limit int) []string { return fill(wordsOf(text), " ", limit) }

// fill puts as many words on each line as fit.
func fill(words []string, space string, limit int) []string {
	lines := []string{""}
	for _, word := range words {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case widthOf(*last)+len(space)+widthOf(word) <= limit:
			*last += space + word
		default:
			lines = append(lines, word)
		}
	}
	return lines
}

func verdictColour(verdict judge.Verdict) string {
	switch verdict {
	case judge.Healthy:
		return green
	case judge.Inconclusive:
		return yellow
	}
	return red
}

func (p *page) paintVerdict(d judge.Diagnosis) string {
	return p.paint(verdictColour(d.Verdict), strings.ToUpper(string(d.Verdict))) + fmt.Sprintf(" (%s confidence)",
		d.Confidence)
}

func (p *page) verdict(lead string, d judge.Diagnosis) {
	p.raw(p.paint(bold, lead) + p.paintVerdict(d))
	p.paragraph("", d.Summary)
}
