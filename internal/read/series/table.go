package series

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
	"gpumem/internal/units"
)

type columnRole uint8

const (
	ignored columnRole = iota
	timeColumn
	stepColumn
	epochColumn
	deviceColumn
	// cardColumn tells cards apart by something other than their number.
	cardColumn
	pidColumn
	rankColumn
	figureColumn
	capacityColumn
	freeColumn
)

// columnNames are nvidia-smi's and gpumem watch's, and the usual ones of a job's own table.
var columnNames = map[string]columnRole{
	"timestamp": timeColumn, "time": timeColumn, "date": timeColumn, "datetime": timeColumn,
	"step": stepColumn, "global_step": stepColumn, "iter": stepColumn, "iteration": stepColumn, "epoch": epochColumn,
	"index": deviceColumn, "gpu": deviceColumn, "device": deviceColumn,
	"uuid": cardColumn, "gpu_uuid": cardColumn, "pci.bus_id": cardColumn, "gpu_bus_id": cardColumn,
	"pid": pidColumn, "rank": rankColumn,
	"memory.free": freeColumn,
	// These are the driver's own reserve, not an allocator's.
	"memory.reserved": ignored, "driver_reserved": ignored,
}

type column struct {
	role   columnRole
	name   string
	figure readings.Figure
	// unit is 0 where each cell must give its own.
	unit float64
}

// table reads the rows of a CSV file.
type table struct {
	separator rune
	columns   []column
	// cards numbers the cards in the order that they were first seen.
	cards map[string]int
}

func cellsOf(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := reader.Read() // a line that is no row has no cells
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

var (
	separators = []rune{',', ';', '\t', '|'}
	// columnName has no figure in it, which tells a header from a line of prose.
	columnName = lazy.Compile(`^([\pL_#][\pL\d_. /-]*([\[(][^\])]*[\])])?)?$`)
	sizeInText = lazy.Compile(`\d ?[KMG]i?B`)
	bracketed  = lazy.Compile(` *[\[(].*`)
)

// tableUnder returns the table that a line is the header of, or nil.
func tableUnder(line string) *table {
	if sizeInText().MatchString(line) {
		return nil
	}
	for _, separator := range separators {
		if !strings.ContainsRune(line, separator) && (separator != ',' || !strings.Contains(line, "memory.used")) {
			continue
		}
		names := cellsOf(line, separator)
		if slices.ContainsFunc(names, func(name string) bool { return !columnName().MatchString(name) }) {
			continue
		}
		t := &table{separator: separator, cards: map[string]int{}}
		inBytes := slices.Contains(names, "driver_reserved") // gpumem watch
		for _, name := range names {
			t.columns = append(t.columns, columnOf(name, inBytes))
		}
		if t.has(figureColumn) || t.has(freeColumn) && t.has(capacityColumn) {
			return t
		}
	}
	return nil
}

func (t *table) has(role columnRole) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.role == role })
}

// mayMixCards reports whether the table is a sampler's, of memory in use, with no column that says whose.
func (t *table) mayMixCards() bool {
	return !slices.ContainsFunc(t.columns, func(c column) bool {
		isCountOrOwner := c.role >= stepColumn && c.role <= rankColumn
		return isCountOrOwner || c.role == figureColumn && c.figure != readings.Used
	})
}

func columnOf(heading string, inBytes bool) column {
	tokens := tokensOf(heading, nil)
	name := labelOf(tokens)
	c := column{name: heading, unit: name.unit}
	bare := strings.ToLower(bracketed().ReplaceAllString(heading, ""))
	switch {
	case inBytes:
		c.unit = 1
	case c.unit == 0 && (strings.HasPrefix(bare, "memory.") || bare == "used_memory" || bare == "used_gpu_memory"):
		c.unit = units.MiB // nvidia-smi has no other
	}
	figure, isFigure := name.figure()
	const mostWords = 6
	role, known := columnNames[bare]
	switch {
	case known:
		c.role = role
	case c.unit == 0 || len(tokens) > 2*mostWords || strings.Contains(heading, "%"):
	case isFigure:
		c.role, c.figure = figureColumn, figure
	case name.namesCapacity():
		c.role = capacityColumn
	}
	return c
}

var (
	smiTime = lazy.Compile(`^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}$`)
	smiSize = lazy.Compile(`^\d+ MiB$`)
	whole   = lazy.Compile(`^\d+$`)
)

// smallestCard is the least that a bare number in nvidia-smi's output must be to pass for a card's MiB.
const smallestCard = 2000

// tableWithout returns the table that a line of nvidia-smi's is a row of, for a file with no header, or nil.
// Its sizes must be what is used, with or without the card's size: the larger is then the card.
func tableWithout(line string) *table {
	cells := cellsOf(line, ',')
	if len(cells) == 0 || !smiTime().MatchString(cells[0]) && !slices.ContainsFunc(cells, smiSize().MatchString) {
		return nil
	}
	t := &table{separator: ',', columns: make([]column, len(cells)), cards: map[string]int{}}
	var sizes, numbers []int
	for i, cell := range cells {
		switch {
		case smiTime().MatchString(cell):
			t.columns[i].role = timeColumn
		case strings.HasPrefix(cell, "GPU-"):
			t.columns[i].role = cardColumn
		case smiSize().MatchString(cell):
			sizes = append(sizes, i)
		case whole().MatchString(cell):
			numbers = append(numbers, i)
		}
	}
	value := func(i int) float64 { return amountOf(strings.TrimSuffix(cells[i], " MiB")).value }
	if last := len(numbers) - 1; len(sizes) == 0 && last >= 1 && value(numbers[last]) >= smallestCard {
		sizes, numbers = numbers[last-1:], numbers[:last-1]
	}
	if len(sizes) == 0 || len(sizes) > 2 {
		return nil
	}
	slices.SortStableFunc(sizes, func(a, b int) int { return int(min(max(value(a)-value(b), -1), 1)) })
	t.columns[sizes[0]] = column{role: figureColumn, name: "memory.used", figure: readings.Used, unit: units.MiB}
	if len(sizes) == 2 {
		t.columns[sizes[1]] = column{role: capacityColumn, name: "memory.total", unit: units.MiB}
	}
	// With no units, a number after the card's name or later may be its utilization.
	if len(numbers) > 0 && numbers[0] <= 1 && (len(numbers) > 1 || strings.Contains(line, " MiB")) {
		t.columns[numbers[0]].role = deviceColumn
	}
	return t
}

// sizeCell is a number, whose thousands may be set off, and perhaps a unit.
var sizeCell = lazy.Compile(`^(\d{1,3}(?:[, '\x{a0}\x{202f}]\d{3})+|\d+)([.,]\d+)?([eE]\+?\d+)? *([A-Za-z]*)$`)

var notDigits = lazy.Compile(`\D`)

// size reports false for a cell with no number, such as [N/A].
func (c column) size(cell string) (a amount, unit float64, ok bool) {
	match := sizeCell().FindStringSubmatch(cell)
	if match == nil {
		return a, 0, false
	}
	a = amountOf(notDigits().ReplaceAllString(match[1], "") + strings.Replace(match[2], ",", ".", 1) + match[3])
	if match[4] != "" {
		unit, ok = unitSizes[strings.ToLower(match[4])]
		return a, unit, ok
	}
	return a, c.unit, true
}

// dottedThousands is 1.234, which no tool that counts whole MiB or bytes prints.
var dottedThousands = lazy.Compile(`^\d{1,3}(\.\d{3})+( |$)`)

// read reports whether the line is one of the table's rows.
func (t *table) read(line string) (s sample, isRow bool, err error) {
	cells := cellsOf(line, t.separator)
	if len(cells) < len(t.columns) {
		return s, false, nil
	}
	s = newSample()
	free := int64(unknown)
	for i, c := range t.columns {
		cell := cells[i]
		if c.role >= figureColumn && c.unit == units.MiB && strings.HasPrefix(c.name, "memory.") &&
			dottedThousands().MatchString(cell) {
			return s, false, fmt.Errorf("%s is %q, and nvidia-smi prints whole MiB; "+
				"give the file as it wrote it, not as a spreadsheet saved it", c.name, cell)
		}
		a, unit, isNumber := c.size(cell)
		switch {
		case c.role == timeColumn:
			s.time = timeInCell(cell, a, isNumber)
		case c.role == cardColumn && !t.has(deviceColumn), c.role == deviceColumn && !isNumber && cell != "":
			s.device = t.numberOf(cell)
		case !isNumber:
		case c.role == stepColumn:
			s.step = a.value
		case c.role == epochColumn:
			s.epoch = a.value
		case c.role == deviceColumn:
			s.device = index(amount{value: a.value, precision: 1})
		case c.role == pidColumn:
			s.pid = index(amount{value: a.value, precision: 1})
		case c.role == rankColumn:
			s.rank = index(amount{value: a.value, precision: 1})
		case c.role == figureColumn:
			s.set(c.figure, a, unit)
		case c.role == capacityColumn:
			s.setCapacity(a, unit)
		case c.role == freeColumn:
			free = int64(min(a.value*unit, largestSize))
		}
	}
	if free != unknown && free <= s.capacity && !s.has(readings.Used) {
		s.bytes[readings.Used] = s.capacity - free
	}
	if free != unknown && s.capacity == 0 && s.has(readings.Used) {
		s.capacity = s.bytes[readings.Used] + free
	}
	return s, !s.empty(), nil
}

func (t *table) numberOf(card string) int {
	if _, seen := t.cards[card]; !seen && len(t.cards) < mostOwners {
		t.cards[card] = len(t.cards)
	}
	return t.cards[card]
}

// timeInCell also takes seconds since 1970. Any other number may be a spreadsheet's days, or a duration.
func timeInCell(cell string, a amount, isNumber bool) time.Time {
	const earliest, latest = 1e9, 1e10
	if isNumber && a.value > earliest && a.value < latest {
		return time.UnixMicro(int64(a.value * 1e6)).UTC()
	}
	return logtext.TimeIn(cell)
}
