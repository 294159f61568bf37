package oomlog

import (
	"bytes"
	"strings"

	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
)

// messageLength bounds a message once white space is gone. A card shared by many processes has a clause for each.
const messageLength = 4000

// longestPrefix bounds what a logger puts before each line.
const longestPrefix = 300

// passage is the text around a trigger, less line prefixes, side columns, colours and white space.
type passage struct {
	text string
	// hit is where the trigger starts in text.
	hit int
	// lead is the end of the trigger's line before it, whole. Two errors in a row can share what looks like a prefix.
	lead string
}

// reach is how far after a trigger its message's request may stand, and context how far a wording with no figures
// extends.
const reach, context = 200, 40

var (
	escapes = strings.NewReplacer(`\r\n`, "\n", `\n`, "\n", `\r`, "\n", `\t`, " ", `\u001b`, "\x1b", `\x1b`, "\x1b",
		`\u0000`, "\x00", `\"`, `"`, "\r\n", "\n", "\r", "\n")
	sideColumn = lazy.Compile(`\S( {3,}[^ :].*| +\S+\.py:\d+ *)$`)
)

func linesOf(raw []byte) []string {
	text := string(raw)
	if bytes.IndexByte(raw, '\\') >= 0 || bytes.IndexByte(raw, '\r') >= 0 {
		text = escapes.Replace(text)
	}
	return strings.Split(logtext.WithoutColours(text), "\n")
}

// newPassage cleans the text before a trigger and the text from it on, until it has enough of each.
// tidy takes the white space out of a line.
func newPassage(before, from []byte, enoughBefore, enoughAfter int, tidy func(string) string) passage {
	earlier, later := linesOf(before), linesOf(from)
	lead := earlier[len(earlier)-1]
	template := lead[:min(len(lead), longestPrefix)]
	var p passage
	printer := logtext.ProcessOf(template)
	cell := strings.Count(lead, "│")

	clean := func(line string) string {
		if printer.Known() {
			const longerNumbers = 8
			if who := logtext.ProcessOf(line[:min(len(line), len(template)+longerNumbers)]); who.Known() &&
				who != printer {
				return ""
			}
		}
		if cells := strings.Split(line, "│"); len(cells) > cell && len(cells) > 1 {
			line = cells[cell]
		} else {
			line = line[logtext.SharedPrefix(template, line):]
		}
		return tidy(line)
	}

	width := max(widthOf(earlier), widthOf(later), len(lead)+len(later[0]))
	p.lead, p.text = squeeze(lead[max(len(lead)-context, 0):]), squeeze(afterPrefix(lead, template, later))
	for i := len(earlier) - 2; i >= 0 && len(p.text) < enoughBefore; i-- {
		line := clean(earlier[i])
		p.text = line + breakBetween(line, p.text, width-len(earlier[i])) + p.text
	}
	p.hit = len(p.text)
	rest, _, _ := strings.Cut(later[0], "│")
	text := append([]byte(p.text), tidy(rest)...)
	spare := width - len(lead) - len(later[0])
	for _, line := range later[1:] {
		if len(text)-p.hit > enoughAfter || holdsWholeMessage(text[p.hit:]) {
			break
		}
		if next := clean(line); next != "" {
			text = append(text, breakBetween(string(text[max(len(text)-1, 0):]), next, spare)+next...)
			spare = width - len(line)
		}
	}
	p.text = string(text)
	return p
}

func widthOf(lines []string) (width int) {
	for _, line := range lines {
		width = max(width, len(line))
	}
	return width
}

// breakBetween keeps a number from running on into the next line's, unless its own line had no room to spare.
func breakBetween(line, next string, spare int) string {
	const unevenPrefixes = 8
	if line != "" && next != "" && isDigit(line[len(line)-1]) && isDigit(next[0]) && spare > unevenPrefixes {
		return "¶"
	}
	return ""
}

// afterPrefix takes the prefix off the trigger's own line, going by what the next line shares with it.
func afterPrefix(lead, template string, later []string) string {
	if at := strings.LastIndex(lead, "│"); at >= 0 {
		return lead[at+len("│"):]
	}
	if len(later) > 1 {
		// The next line may be another copy of the message, and share more than a prefix.
		if shared := logtext.SharedPrefix(later[1], template); !strings.Contains(later[1], "memory.") {
			return lead[shared:]
		}
	}
	return lead
}

func withoutColumns(line string) string { return squeeze(withoutSideColumn(line)) }

func withoutSideColumn(line string) string {
	if !strings.Contains(line, "   ") && !strings.Contains(line, ".py:") {
		return line
	}
	if at := sideColumn().FindStringSubmatchIndex(line); at != nil && !strings.Contains(line[at[2]:], "iB") {
		return line[:at[2]]
	}
	return line
}

// holdsWholeMessage reports whether text reaches a message's closing advice, or the next message.
func holdsWholeMessage(text []byte) bool {
	return bytes.Contains(text, []byte("Seedocumentation")) || bytes.Count(text, []byte(requestPhrase)) > 1
}

func squeeze(text string) string {
	kept := make([]byte, 0, len(text))
	for i := range len(text) {
		if text[i] != ' ' && text[i] != '\t' {
			kept = append(kept, text[i])
		}
	}
	return string(kept)
}

func (p passage) near(lookBack int) (from int, text string) {
	from = max(p.hit-lookBack, 0)
	return from, p.text[from:min(p.hit+reach, len(p.text))]
}

// bounded returns the text from start up to the next message.
func (p passage) bounded(start int, opening string) string {
	text := p.text[start:min(start+messageLength, len(p.text))]
	if next := strings.Index(text[len(opening):], opening); next >= 0 {
		return text[:len(opening)+next]
	}
	return text
}
