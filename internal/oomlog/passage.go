package oomlog

import (
	"regexp"
	"strconv"
	"strings"
)

// messageLength bounds a message once white space is gone. A card shared by many processes has a clause for each.
const messageLength = 4000

// longestPrefix bounds what a logger puts before each line.
const longestPrefix = 300

// passage is the text around a trigger, less line prefixes, side columns, colours and white space.
type passage struct {
	text string
	// hit is where the trigger starts in text.
	hit  int
	rank int
}

var (
	escapes = strings.NewReplacer(`\r\n`, "\n", `\n`, "\n", `\r`, "\n", `\t`, " ", `\u001b`, "\x1b", `\x1b`, "\x1b",
		`\u0000`, "\x00", `\"`, `"`, "\r\n", "\n", "\r", "\n", "\u00a0", " ")
	colours    = regexp.MustCompile(`(\x1b|\^\[)\[[0-9;?]*[A-Za-z]`)
	rankTag    = regexp.MustCompile(`(?i)\[(?:rank|default)[ :=_]?(\d{1,7})\]|^\s*(\d{1,7}): `)
	sideColumn = regexp.MustCompile(`\S( {3,}[^ :].*| +\S+\.py:\d+ *)$`)
)

func linesOf(raw []byte) []string {
	text := escapes.Replace(string(raw))
	if strings.Contains(text, "\x1b") || strings.Contains(text, "^[") {
		text = colours.ReplaceAllString(text, "")
	}
	return strings.Split(text, "\n")
}

// newPassage cleans the text before a trigger and the text from it on.
func newPassage(before, from []byte) passage {
	earlier, later := linesOf(before), linesOf(from)
	lead := earlier[len(earlier)-1]
	template := lead[:min(len(lead), longestPrefix)]
	p := passage{rank: rankOf(template)}
	cell := strings.Count(lead, "│")

	var text strings.Builder
	add := func(line string) {
		if rank := rankOf(line[:min(len(line), longestPrefix, len(template)+8)]); p.rank != Unknown && rank != Unknown && rank != p.rank {
			return
		}
		if cells := strings.Split(line, "│"); len(cells) > cell && len(cells) > 1 {
			line = cells[cell]
		} else {
			line = line[sharedPrefix(template, line):]
		}
		squeezeInto(&text, withoutSideColumn(line))
	}
	for _, line := range earlier[:len(earlier)-1] {
		add(line)
	}
	squeezeInto(&text, afterPrefix(lead, template, later))
	p.hit = text.Len()
	rest, _, _ := strings.Cut(later[0], "│")
	squeezeInto(&text, withoutSideColumn(rest))
	for _, line := range later[1:] {
		if soFar := text.String()[p.hit:]; len(soFar) > messageLength || strings.Contains(soFar, "Seedocumentation") {
			break
		}
		add(line)
	}
	p.text = text.String()
	return p
}

// afterPrefix takes the prefix off the trigger's own line, going by what the next line shares with it.
func afterPrefix(lead, template string, later []string) string {
	if at := strings.LastIndex(lead, "│"); at >= 0 {
		return lead[at+len("│"):]
	}
	if len(later) > 1 {
		// The next line may be another copy of the message, and share more than a prefix.
		if shared := sharedPrefix(later[1], template); !strings.Contains(later[1], "memory.") {
			return lead[shared:]
		}
	}
	return lead
}

func withoutSideColumn(line string) string {
	if !strings.Contains(line, "   ") && !strings.Contains(line, ".py:") {
		return line
	}
	if at := sideColumn.FindStringSubmatchIndex(line); at != nil && !strings.Contains(line[at[2]:], "iB") {
		return line[:at[2]]
	}
	return line
}

func rankOf(prefix string) int {
	if !strings.ContainsAny(prefix, "[:") {
		return Unknown
	}
	match := rankTag.FindStringSubmatch(prefix)
	if match == nil {
		return Unknown
	}
	rank, _ := strconv.Atoi(match[1] + match[2])
	return rank
}

// sharedPrefix returns how much of line is a logger's prefix: what it has in common with template, any number matching
// any other, up to the end of a word. Prose can begin alike by chance, so the prefix must hold a logger's punctuation.
func sharedPrefix(template, line string) int {
	i, j, end := 0, 0, 0
	for i < len(template) && j < len(line) {
		if isDigit(template[i]) && isDigit(line[j]) {
			for i < len(template) && isDigit(template[i]) {
				i++
			}
			for j < len(line) && isDigit(line[j]) {
				j++
			}
			continue
		}
		if template[i] != line[j] {
			break
		}
		i, j = i+1, j+1
		if strings.IndexByte(" \t:]|)>", line[j-1]) >= 0 {
			end = j
		}
	}
	if !strings.ContainsAny(line[:end], ":[]|>#=/") && !strings.HasPrefix(line[:end], "E ") {
		return 0
	}
	return end
}

func squeezeInto(text *strings.Builder, line string) {
	for i := range len(line) {
		if b := line[i]; b != ' ' && b != '\t' {
			text.WriteByte(b)
		}
	}
}

// figures reads the message that the trigger belongs to. lookBack is how far before the trigger it may have begun.
func (p passage) figures(lookBack int) (Figures, bool) {
	const reach = 200
	from := max(p.hit-lookBack, 0)
	near := p.text[from:min(p.hit+reach, len(p.text))]
	at := strings.Index(near, requestPhrase)
	if behind := strings.LastIndex(near[:min(p.hit-from+len(requestPhrase), len(near))], requestPhrase); behind >= 0 {
		at = behind
	}
	async := strings.Index(near, "Allocationondevice")
	switch {
	case async >= 0 && (at < 0 || async < at):
		return parseAsync(p.bounded(from+async, "Allocationondevice")), true
	case at >= 0:
		f := parseRequest(p.text[:from+at], p.bounded(from+at, requestPhrase))
		return f, f.Requested != Unknown || f.Form != Caching || f.Backend != ""
	case strings.Contains(near, "preemptivelyrejected"):
		f := unknownFigures(Rejected)
		f.Requested = sizeAfter(p.text[from:], "Requestedsize:")
		return f, true
	}
	const context = 40
	near = p.text[max(p.hit-context, 0):min(p.hit+context, len(p.text))]
	if strings.Contains(near, "NVML_SUCCESS") {
		near = p.text[p.hit:min(p.hit+2*reach, len(p.text))]
	}
	for _, wording := range numberless {
		if wording.pattern.MatchString(near) {
			return unknownFigures(wording.form), true
		}
	}
	return Figures{}, false
}

// bounded returns the text from start up to the next message.
func (p passage) bounded(start int, opening string) string {
	text := p.text[start:min(start+messageLength, len(p.text))]
	if next := strings.Index(text[len(opening):], opening); next >= 0 {
		return text[:len(opening)+next]
	}
	return text
}
