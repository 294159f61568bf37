package oomlog

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/lazy"
)

// clause is one thing that a program prints, ready to be looked for.
type clause struct {
	logged.Clause
	wording *logged.Wording
	pattern func() *regexp.Regexp
}

func newClause(wording *logged.Wording, c logged.Clause) *clause {
	return &clause{c, wording, sync.OnceValue(func() *regexp.Regexp { return compile(c.Pattern) })}
}

var placeholder = lazy.Compile(`\{([a-z_]+):?(\w*)\}`)

func compile(pattern string) *regexp.Regexp {
	const amount = `\d+(?:,\d{3})*(?:\.\d+)?(?:[KMGT]i?B|bytes)?`
	pattern = placeholder().ReplaceAllString(squeeze(pattern), `(?P<${1}__${2}>`+amount+`)`)
	return regexp.MustCompile(strings.ReplaceAll(pattern, "…", `.{0,120}?`))
}

// clauseLength bounds a clause once white space is gone, on either side of a trigger.
const clauseLength = 240

// read returns what the clause tells, or nil if it does not stand at the trigger.
func (c *clause) read(h hit) logged.Facts {
	const rawLength = 3 << 10
	facts := logged.Facts{}
	for _, fact := range c.Shows {
		facts[fact] = 1
	}
	if c.Pattern == "" {
		return facts
	}
	p := newPassage(h.before(rawLength), h.from(rawLength), clauseLength, clauseLength, keepingColumns)
	start, after := max(p.hit-clauseLength, 0), p.text[p.hit:min(p.hit+clauseLength, len(p.text))]
	// What looked like a prefix may be the clause's own start, if the next line is a like one.
	lead := squeeze(string(h.before(min(len(h.lead()), clauseLength))))
	onItsLine := c.capture(lead, after, facts)
	if amongLines := c.capture(p.text[start:p.hit], after, facts); amongLines || onItsLine {
		return facts
	}
	return nil
}

func (c *clause) capture(before, after string, facts logged.Facts) bool {
	pattern, text := c.pattern(), before+after
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if match[0] > len(before) || match[1] <= len(before) {
			continue
		}
		for i, name := range pattern.SubexpNames() {
			if name != "" && match[2*i] >= 0 {
				capture(facts, name, text[match[2*i]:match[2*i+1]])
			}
		}
		return true
	}
	return false
}

// capture passes over a value too large to be meant, such as 2^64 for "no limit".
func capture(f logged.Facts, group, text string) {
	name, unit, _ := strings.Cut(group, "__")
	value, most := amountOf(text+unit), float64(largestSize)
	if name == "tensor" {
		name, value = string(logged.Requested), tensorBytes(text)
	} else if logged.Fact(name) == logged.DeviceIndex {
		most = mostDevices
	}
	if value < most {
		f[logged.Fact(name)] = value
	}
}

func amountOf(text string) float64 {
	number, unit := strings.ReplaceAll(text, ",", ""), 1.0
	if end := strings.IndexAny(number, "KMGTb"); end >= 0 {
		number, unit = number[:end], unitAt(number[end:])
	}
	value, _ := strconv.ParseFloat(number, 64)
	return value * unit
}

var (
	// newRecord is a time or a progress bar. Its digits must not be joined to a number that ended the line before.
	newRecord  = lazy.Compile(`^\s*(\d{4}[-/]\d\d[-/]|\d+:|\d+\.\d\d\.\d|\d+%|\d+/\d+[/ ]|\d+ root error)`)
	fileColumn = lazy.Compile(` +\S+\.py:\d+ *$`)
)

// keepingColumns tidies a line whose figures may be set out with wide gaps.
func keepingColumns(line string) string {
	if strings.Contains(line, ".py:") {
		line = fileColumn().ReplaceAllString(line, "")
	}
	if newRecord().MatchString(line) {
		return "¶" + squeeze(line)
	}
	return squeeze(line)
}
