package text

import (
	"slices"
	"strings"

	"gpumem/internal/printable"
	"gpumem/internal/report/view"
)

const (
	gap = "  "
	// longestUnbroken is the longest word that a table makes room for.
	longestUnbroken = 36
)

// viewTable prints nothing for nil. Bars follow only figures, and only if they have room.
func (p *page) viewTable(t *view.Table) {
	const shortestBar, longestBar, longestAgainstRoom = 10, 24, 42
	if t == nil {
		return
	}
	align, header, rows := t.Align, t.Header, slices.Clone(t.Rows)
	length := min(p.width()-spanOf(widthsOf(append([][]string{header}, rows...)))-len(gap), longestAgainstRoom)
	if t.Room == 0 {
		length = min(length, longestBar)
	}
	if len(t.Shares) > 0 && length >= shortestBar && strings.HasSuffix(align, "r") {
		align, header = align+"b", append(slices.Clone(header), "")
		if t.Room > 0 {
			header[len(header)-1] = strings.Repeat(" ", columnsFor(t.Room, length-1)) + "room"
		}
		for i, share := range t.Shares {
			rows[i] = append(slices.Clone(rows[i]), barOf(share, t.Room, length))
		}
	}
	p.markedTable(align, header, rows, t.Marks)
	for _, note := range t.Notes {
		p.sentence(faint, note)
	}
	p.blank()
}

func columnsFor(share float64, length int) int { return int(share*float64(length) + 0.5) }

func barOf(share, room float64, length int) string {
	if room == 0 {
		return strings.Repeat("█", columnsFor(share, length))
	}
	filled, line := columnsFor(share, length-1), columnsFor(room, length-1)
	return strings.Repeat("█", min(filled, line)) + strings.Repeat(" ", max(line-filled, 0)) + "│" +
		strings.Repeat("▒", max(filled-line, 0))
}

// table aligns columns as the letters of align say: l for words, r for figures, b for a bar. header may be nil.
func (p *page) table(align string, header []string, rows [][]string) {
	p.markedTable(align, header, rows, nil)
}

// markedTable colours each row by its mark, if there are marks.
func (p *page) markedTable(align string, header []string, rows [][]string, marks []view.Tone) {
	colours := make([]string, len(rows))
	for i, mark := range marks {
		colours[i] = toneColours[mark]
	}
	if header != nil {
		rows, colours = slices.Insert(slices.Clone(rows), 0, header), slices.Insert(colours, 0, faint)
	}
	if len(rows) == 0 {
		return
	}
	for i, lines := range p.layOut(align, rows, header != nil, p.width()) {
		for _, line := range lines {
			p.raw(p.paint(colours[i], strings.TrimRight(line, " ")))
		}
	}
}

// layOut gives each row's lines.
func (p *page) layOut(align string, rows [][]string, hasHeader bool, room int) [][]string {
	widths, last := narrowed(rows, align, hasHeader, room), len(align)-1
	switch {
	case spanOf(widths) <= room || last == 0:
	case align[last] == 'l' && (align[0] != 'l' || widths[last] >= widths[0]):
		return p.withColumnApart(last, align, rows, hasHeader, room)
	case align[0] == 'l':
		return p.withColumnApart(0, align, rows, hasHeader, room)
	}
	laidOut := make([][]string, len(rows))
	for i, row := range rows {
		if hasHeader && i == 0 {
			laidOut[i] = p.headerLines(align, widths, row)
		} else {
			laidOut[i] = p.rowLines(align, widths, row)
		}
	}
	return laidOut
}

// headerLines sinks each heading to the last line, to stand right over its figures.
func (p *page) headerLines(align string, widths []int, header []string) []string {
	headings, height := make([][]string, len(header)), 0
	for i := range header {
		headings[i] = p.rowLines(align[i:i+1], widths[i:i+1], header[i:i+1])
		height = max(height, len(headings[i]))
	}
	lines := make([]string, height)
	for i, heading := range headings {
		above := slices.Repeat([]string{strings.Repeat(" ", widths[i]) + gap}, height-len(heading))
		for k, piece := range slices.Concat(above, heading) {
			lines[k] += piece
		}
	}
	return lines
}

// withColumnApart puts the first column above the rest of its row, or the last one below, so that no word is broken.
func (p *page) withColumnApart(column int, align string, rows [][]string, hasHeader bool, room int) [][]string {
	rest := make([][]string, len(rows))
	for i, row := range rows {
		rest[i] = slices.Delete(slices.Clone(row), column, column+1)
	}
	laidOut := p.layOut(align[:column]+align[column+1:], rest, hasHeader, room-len(gap))
	for i, row := range rows {
		above, below := laidOut[i], []string(nil)
		if row[column] != "" {
			below = p.rowLines("l", []int{room - len(gap)}, row[column:column+1])
		}
		if column == 0 {
			above, below = below, above
		}
		for _, line := range below {
			above = append(above, gap+line)
		}
		laidOut[i] = above
	}
	return laidOut
}

func widthsOf(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(printable.Line(cell)))
		}
	}
	return widths
}

func spanOf(widths []int) int {
	span := len(gap) * (len(widths) - 1)
	for _, width := range widths {
		span += width
	}
	return span
}

// longestWords gives the least width of each column.
func longestWords(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			for _, word := range cellWords(printable.Line(cell)) {
				widths[i] = max(widths[i], min(widthOf(word), longestUnbroken))
			}
		}
	}
	return widths
}

// narrowed gives widths that fit in room, if it can without breaking a word. Headings over figures give way first, and
// then the widest words.
func narrowed(rows [][]string, align string, hasHeader bool, room int) []int {
	widths, least := widthsOf(rows), longestWords(rows)
	if spanOf(widths) > room && hasHeader && len(rows) > 1 {
		for i, width := range widthsOf(rows[1:]) {
			if align[i] == 'r' {
				widths[i] = max(width, least[i])
			}
		}
	}
	for spanOf(widths) > room {
		widest := -1
		for i, width := range widths {
			if align[i] == 'l' && width > least[i] && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

// cellWords keeps a cell's indent, as part of its first word.
func cellWords(cell string) []string {
	words := wordsOf(cell)
	if len(words) > 0 {
		words[0] = cell[:len(cell)-len(strings.TrimLeft(cell, " "))] + words[0]
	}
	return words
}
