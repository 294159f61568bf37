package logtext

import (
	"bytes"
	"strings"

	"gpumem/internal/lazy"
)

// leadingStamp is a time at the start of a line: a clock's, perhaps with a date, llama.cpp's, or the kernel's.
var leadingStamp = lazy.Compile(`^(\[?(\d{4}[-/]\d\d[-/]\d\d[T _]|\d\d[-/]\d\d |[A-Z][a-z]{2} +\d\d? )?` +
	`\d\d?:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?\]?|\d+\.\d\d\.\d{3}\.\d+|\[ *\d+\.\d+\]|1\d{9}(\.\d+)?)([ ,\t]|: |$)`)

// WithoutStamp takes the time off the start of a line.
func WithoutStamp(line string) string { return line[len(leadingStamp().FindString(line)):] }

// AppendWithoutTimes appends a line less the dates and times in it, so that copies of one line are equal.
func AppendWithoutTimes(kept, line []byte) []byte {
	if first, _, _ := bytes.Cut(line, []byte(" ")); bytes.Count(first, []byte(".")) == len("...") {
		line = bytes.TrimLeft(line, "0123456789.") // llama.cpp's
	}
	for from := 0; ; {
		colon := bytes.IndexByte(line[from:], ':')
		if colon < 0 {
			return append(kept, line...)
		}
		colon += from
		if from = colon + 1; !isClock(line[colon:]) {
			continue
		}
		before := bytes.TrimRightFunc(line[:colon], isOfTime)
		const date = len("2026-01-02 ")
		if n := len(before); n >= date && before[n-1] == ' ' && before[n-4] == before[n-7] && isDigit(before[n-2]) {
			before = before[:n-date]
		}
		kept, line, from = append(kept, before...), bytes.TrimLeftFunc(line[colon:], isOfTime), 0
	}
}

// isOfTime holds for digits and + , - . / : which follow each other in ASCII, and for ISO 8601's two letters.
func isOfTime(r rune) bool { return r >= '+' && r <= ':' || r == 'T' || r == 'Z' }

// isClock reports whether text starts with minutes and seconds, as in ":04:05".
func isClock(text []byte) bool {
	return len(text) >= len(":04:05") && isDigit(text[1]) && isDigit(text[2]) && text[3] == ':' && isDigit(text[4])
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// SharedPrefix returns how much of line is a logger's prefix: what it has in common with template, any number matching
// any other, up to the end of a word. Prose can begin alike by chance, so the prefix must hold a logger's punctuation.
func SharedPrefix(template, line string) int {
	_, end := alike(template, line)
	const pytestsMark = "E "
	if !strings.ContainsAny(line[:end], ":[]|>#=/") && !strings.HasPrefix(line[:end], pytestsMark) {
		return 0
	}
	return end
}

// alike counts the characters and numbers with which line begins as template does,
// and returns where the last whole word of that ends.
func alike(template, line string) (count, wordEnd int) {
	i, j := 0, 0
	for i < len(template) && j < len(line) {
		if isDigit(template[i]) && isDigit(line[j]) {
			for i < len(template) && isDigit(template[i]) {
				i++
			}
			for j < len(line) && isDigit(line[j]) {
				j++
			}
			count++
			continue
		}
		if template[i] != line[j] {
			break
		}
		i, j, count = i+1, j+1, count+1
		if strings.IndexByte(" \t:]|)>,", line[j-1]) >= 0 {
			wordEnd = j
		}
	}
	return count, wordEnd
}
