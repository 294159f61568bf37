package text

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twcache"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"gpumem/internal/printable"
)

// longestCell bounds the work of wrapping, which grows with the square of a cell's words.
const longestCell = 2000

var alignments = map[byte]tw.Align{'l': tw.AlignLeft, 'r': tw.AlignRight, 'b': tw.AlignLeft}

// tablewriter's cache of widths takes 640 KiB while it is still empty, and a report has few cells.
func init() { twwidth.SetCacheCapacity(0) }

// rowWriter serves all the rows of a page, since each new table allocates 640 KiB.
type rowWriter struct {
	table    *tablewriter.Table
	rendered bytes.Buffer
}

func newRowWriter() *rowWriter {
	w := &rowWriter{}
	w.table = tablewriter.NewTable(&w.rendered,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Symbols: tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithRowAutoWrap(tw.WrapNormal),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
		// Reset makes this cache anew, at its full size.
		tablewriter.WithStringerCacheCustom(twcache.NewLRU[reflect.Type, reflect.Value](1)),
	)
	return w
}

// rowLines has tablewriter wrap and align one row.
func (p *page) rowLines(align string, widths []int, row []string) []string {
	var alignment tw.CellAlignment
	cells, padTo := make([]string, len(row)), tw.Mapper[int, int]{}
	for i, cell := range row {
		alignment.PerColumn = append(alignment.PerColumn, alignments[align[i]])
		cells[i] = breakable(printable.Line(cell), widths[i])
		padTo[i] = widths[i] + len(gap)
	}
	if p.rows == nil {
		p.rows = newRowWriter()
	}
	table, rendered := p.rows.table, &p.rows.rendered
	table.Reset()
	rendered.Reset()
	table.Options(tablewriter.WithRowAlignmentConfig(alignment), tablewriter.WithColumnWidths(padTo))
	p.err = cmp.Or(p.err, table.Append(cells), table.Render())
	return strings.Split(strings.ReplaceAll(strings.TrimSuffix(rendered.String(), "\n"), glue, " "), "\n")
}

// glue stands for a space at which tablewriter must not break. It is a private-use character, one column wide.
const glue = "\ue000"

// breakable leaves a cell's spaces only where it may wrap: not before a size's unit, and also inside a word that is
// too long for the column, which would otherwise be cut off.
func breakable(cell string, width int) string {
	if widthOf(cell) <= width {
		return strings.ReplaceAll(cell, " ", glue)
	}
	var pieces []string
	for _, word := range cellWords(printable.Clip(cell, longestCell)) {
		broken := ansi.Hardwrap(strings.ReplaceAll(word, " ", glue), width, true)
		pieces = append(pieces, strings.Split(broken, "\n")...)
	}
	return strings.Join(pieces, " ")
}
