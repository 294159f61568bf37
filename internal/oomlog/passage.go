package oomlog

import (
	"bytes"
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
	// lead is the end of the trigger's line before it, whole. Two errors in a row can share what looks like a prefix.
	lead string
}

// reach is how far after a trigger its message's request may stand, and context how far a wording with no figures extends.
const reach, context = 200, 40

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

// newPassage cleans the text before a trigger and the text from it on, until it has enough of each.
func newPassage(before, from []byte, enoughBefore, enoughAfter int) passage {
	earlier, later := linesOf(before), linesOf(from)
	lead := earlier[len(earlier)-1]
	template := lead[:min(len(lead), longestPrefix)]
	p := passage{rank: rankOf(template)}
	cell := strings.Count(lead, "│")

	clean := func(line string) string {
		if p.rank != Unknown {
			if rank := rankOf(line[:min(len(line), longestPrefix, len(template)+8)]); rank != Unknown && rank != p.rank {
				return ""
			}
		}
		if cells := strings.Split(line, "│"); len(cells) > cell && len(cells) > 1 {
			line = cells[cell]
		} else {
			line = line[sharedPrefix(template, line):]
		}
		return squeeze(withoutSideColumn(line))
	}

	p.lead, p.text = squeeze(lead[max(len(lead)-context, 0):]), squeeze(afterPrefix(lead, template, later))
	for i := len(earlier) - 2; i >= 0 && len(p.text) < enoughBefore; i-- {
		p.text = clean(earlier[i]) + p.text
	}
	p.hit = len(p.text)
	rest, _, _ := strings.Cut(later[0], "│")
	text := append([]byte(p.text), squeeze(withoutSideColumn(rest))...)
	for _, line := range later[1:] {
		if len(text)-p.hit > enoughAfter || bytes.Contains(text[p.hit:], []byte("Seedocumentation")) {
			break
		}
		text = append(text, clean(line)...)
	}
	p.text = string(text)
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

var squeeze = strings.NewReplacer(" ", "", "\t", "").Replace

func (p passage) near(lookBack int) (from int, text string) {
	from = max(p.hit-lookBack, 0)
	return from, p.text[from:min(p.hit+reach, len(p.text))]
}

// mayHaveFigures also holds for a passage too short to tell, as when long prefixes or padding filled what was read.
func (p passage) mayHaveFigures(lookBack int) bool {
	_, near := p.near(lookBack)
	return len(p.text)-p.hit < reach || strings.Contains(near, requestPhrase) || strings.Contains(near, "Allocationondevice")
}

// figures reads the message that the trigger belongs to. lookBack is how far before the trigger it may have begun.
func (p passage) figures(lookBack int) (Figures, bool) {
	from, near := p.near(lookBack)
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
	after := p.text[p.hit:min(p.hit+context, len(p.text))]
	if strings.HasPrefix(after, "NVML_SUCCESS") {
		after = p.text[p.hit:min(p.hit+2*reach, len(p.text))]
	}
	if strings.Contains(p.lead, "excepttorch.") {
		return Figures{}, false // source code
	}
	for _, wording := range numberless {
		if wording.pattern.MatchString(p.text[max(p.hit-context, 0):p.hit]+after) || wording.pattern.MatchString(p.lead+after) {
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
