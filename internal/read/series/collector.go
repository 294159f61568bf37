// Package series reads the memory that a job prints as it goes, and the CSV of nvidia-smi and of gpumem watch.
package series

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
)

const (
	longestLine = 4 << 10
	// mostOwners bounds the series kept.
	mostOwners = 1024
	// headLines is how many lines may stand before a table with no header.
	headLines = 8
)

// Collector gathers readings from a text, piece by piece. The zero value is ready.
type Collector struct {
	owners  []owner
	tracks  map[owner]*track
	burst   burst
	sampled bool
	// resumeAt is the offset in the text of the next line to look at.
	resumeAt int64
	// lines counts those looked at. row counts all of a table's, as far as the offset rowAt.
	lines      int
	row, rowAt int64

	table   *table
	summary summary
	// line is scratch for the parser.
	line  proseLine
	above linesAbove
	// inputSize is the last that any line gave.
	inputSize float64
	// restarts are offsets in the text. A new one is noted only after a new reading.
	restarts      []int64
	lastReadingAt int64
	// tail is the end of the text so far.
	tail []byte
	err  error
}

// Read takes the lines that start between two offsets of a buffer, which must hold the rest of the last of them.
// base is the buffer's offset in the text.
func (c *Collector) Read(buffer []byte, from, to int, base int64) {
	const tailLength = 2 << 10
	c.tail = append(c.tail[:0], buffer[max(to-tailLength, 0):to]...)
	for c.err == nil {
		at := int(max(c.resumeAt-base, int64(from)))
		c.countRows(buffer, min(at, to), base)
		if at >= to {
			return
		}
		line := lineAt(buffer, at)
		c.resumeAt = base + int64(at+len(line)+1)
		if startsLine := at == 0 || buffer[at-1] == '\n' || buffer[at-1] == '\r'; startsLine {
			c.take(line, base+int64(at))
		}
		c.passOver()
	}
}

// countRows counts a table's rows that start before an offset of the buffer, where no column names their card. It also
// counts those passed over, since a row's number may be all that tells its card. A line with no digit is no row.
func (c *Collector) countRows(buffer []byte, to int, base int64) {
	if c.table == nil || !c.table.mayMixCards() {
		c.rowAt = base + int64(to)
		return
	}
	for c.rowAt < base+int64(to) {
		line := lineAt(buffer, int(c.rowAt-base))
		if slices.ContainsFunc(line, isDigit) {
			c.row++
		}
		c.rowAt += int64(len(line) + 1)
	}
}

func lineAt(buffer []byte, at int) []byte {
	rest := buffer[at:min(at+longestLine, len(buffer))]
	return rest[:lineEnd(rest)]
}

// lineEnd also ends a line at a carriage return, with which a progress bar redraws itself.
func lineEnd(text []byte) int {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		text = text[:end]
	}
	if end := bytes.IndexByte(text, '\r'); end >= 0 {
		return end
	}
	return len(text)
}

func (c *Collector) take(raw []byte, offset int64) {
	if len(raw) == 0 {
		return
	}
	c.lines++
	var samples []sample
	if c.table != nil || c.lines <= headLines || mayTellOfMemory(raw) {
		samples = c.samplesIn(logtext.WithoutColours(string(raw)))
	}
	if len(samples) == 0 {
		c.above.add(raw)
	} else {
		c.inputSize, c.lastReadingAt = cmp.Or(c.above.parse(), c.inputSize), offset
	}
	for _, s := range samples {
		c.inputSize = cmp.Or(s.inputSize, c.inputSize)
		if s.step == unknown && s.epoch == unknown && c.table == nil {
			c.above.place(&s)
		}
		c.add(s, offset)
	}
	// A short line is joined to the reading above it if that looks wrapped, so readings are searched too.
	c.noteRestart(raw, offset+int64(len(raw)))
}

func (c *Collector) samplesIn(line string) []sample {
	if c.table == nil && c.lines <= headLines && len(c.owners) == 0 {
		c.table = tableWithout(line)
	}
	if c.table != nil {
		s, isRow, err := c.table.read(line)
		if c.err = err; isRow {
			return []sample{s}
		}
	}
	if samples, isPart := c.summary.read(line); isPart {
		return samples
	}
	if s, found := capacityIn(line); found {
		return []sample{s}
	}
	if samples := readProse(line, &c.line); len(samples) > 0 {
		return samples
	}
	if !strings.ContainsAny(line, ":=") {
		if header := tableUnder(line); header != nil {
			c.table = header
		}
	}
	return nil
}

// keywords has a bit for each run of three letters that a memory line must hold one of.
var keywords = func() (set [1 << 15 / 8]byte) {
	for _, keyword := range []string{"mem", "llo", "rve", "ach", "vra", "eak", "gpu", "oom", "sed"} {
		key := 0
		for _, letter := range []byte(keyword) {
			key = nextKey(key, letter)
		}
		set[key/8] |= 1 << (key % 8)
	}
	return set
}()

// nextKey keeps five bits of each of the last three letters, which leaves out their case.
func nextKey(key int, b byte) int {
	if b < 'A' {
		b = 0
	}
	return (key<<5 | int(b&31)) & (1<<15 - 1)
}

// mayTellOfMemory is a quick test that passes every memory line, and few others.
func mayTellOfMemory(line []byte) bool {
	key := 0
	for _, b := range line {
		key = nextKey(key, b)
		if keywords[key/8]&(1<<(key%8)) != 0 {
			return true
		}
	}
	return bytes.Contains(line, []byte("Max_MA"))
}

var badEnding = lazy.Compile(
	`Traceback \(most recent|\w(Error|Exception): |\bKilled\b|Segmentation fault|core dumped|CANCELLED|SIG[A-Z]{3}`)
