package logtext

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/lazy"
)

// Process is who printed a line, as far as its prefix tells. The zero Process is that of a line with no prefix.
type Process struct {
	// tag is the name that a log collector gave it.
	tag string
	// rankPlusOne is 0 when the line has no rank.
	rankPlusOne int
}

var (
	// These are torchrun's, srun --label's and mpirun --tag-output's.
	rankTag = lazy.Compile(`(?i)\[(?:rank|default)[ :=_]?(\d{1,7})\]|^\s*(\d{1,7}): |\[\d+,(\d{1,7})\]<std`)

	collectorTags = []struct {
		// sign is in every line that has the tag, and is quicker to look for.
		sign    string
		pattern lazy.Regexp
	}{
		{"[pod/", lazy.Compile(`\[(pod/[^\]\s]+)\]`)},                   // kubectl logs --prefix
		{" | ", lazy.Compile(`^([a-z][\w.-]*) +\| `)},                   // docker compose
		{"pid=", lazy.Compile(`\([^()]*?(pid=\d+(?:, ip=[^)\s]+)?)\)`)}, // Ray and vLLM
	}
)

// longestPrefix bounds what a logger puts before each line.
const longestPrefix = 300

// ProcessOf reads a line's prefix.
func ProcessOf(line string) Process {
	prefix := line[:min(len(line), longestPrefix)]
	var p Process
	for _, tag := range collectorTags {
		if !strings.Contains(prefix, tag.sign) {
			continue
		}
		if match := tag.pattern().FindStringSubmatch(prefix); match != nil {
			p.tag += match[1] + " "
		}
	}
	if !mayHaveRank(prefix) {
		return p
	}
	if match := rankTag().FindStringSubmatch(prefix); match != nil {
		rank, _ := strconv.Atoi(cmp.Or(match[1], match[2], match[3]))
		p.rankPlusOne = rank + 1
	}
	return p
}

// mayHaveRank spares most lines the pattern.
func mayHaveRank(prefix string) bool {
	return strings.HasPrefix(strings.TrimLeft(prefix, " \t0123456789"), ": ") || strings.Contains(prefix, "]<std") ||
		slices.ContainsFunc([]string{"[r", "[R", "[d", "[D"},
			func(tag string) bool { return strings.Contains(prefix, tag) })
}

// Known reports whether the prefix names a process at all.
func (p Process) Known() bool { return p != Process{} }

// Rank is -1 for a line that has none.
func (p Process) Rank() int { return p.rankPlusOne - 1 }
