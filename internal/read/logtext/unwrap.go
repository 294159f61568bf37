package logtext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"gpumem/internal/lazy"
)

// No terminal, mail or web page wraps outside these widths.
const narrowest, widest = 40, 240

var (
	// ownLine is how lines begin that are never the rest of another.
	ownLine = lazy.Compile(`^(  |\t|-+> |File "|Traceback \(|Cell In|[│╭╰]|[$+] \w)`)
	// exception starts a line of its own, unless it is quoted within another's text.
	exception = lazy.Compile(`^(\w+\.)*\w*(Error|Exception)(:|$)`)
	// wholeEnding is how a line ends whose last word cannot go on.
	wholeEnding = lazy.Compile(`\d ?([KMGT]i?B|%)$`)
)

// Unwrap joins the lines that were broken at a width, between words or anywhere. An empty line is left for each that
// was joined, so that the others keep their numbers.
//
// A line that only happens to be the longest can be joined to the next. Lines that look like the start of something
// are therefore left alone, which makes that rare and harmless.
func Unwrap(lines []string) []string {
	w := wrapping{lines: lines, width: widthOf(lines)}
	if w.width < narrowest || w.width > widest {
		return lines
	}
	w.betweenWords, w.words = w.breaksBetweenWords(), innerWords(lines)
	joined := make([]string, len(lines))
	for start := 0; start < len(lines); {
		var whole strings.Builder
		whole.WriteString(lines[start])
		end := start + 1
		for ; end < len(lines) && w.continues(start, end); end++ {
			if w.lostASpace(end, whole.String()) {
				whole.WriteByte(' ')
			}
			whole.WriteString(lines[end])
		}
		joined[start], start = whole.String(), end
	}
	return joined
}

type wrapping struct {
	lines        []string
	width        int
	betweenWords bool
	// words are those that stand whole somewhere, away from a line's ends.
	words map[string]bool
}

func columns(line string) int { return utf8.RuneCountInString(line) }

func widthOf(lines []string) (width int) {
	for _, line := range lines {
		width = max(width, columns(line))
	}
	return width
}

func innerWords(lines []string) map[string]bool {
	words := map[string]bool{}
	for _, line := range lines {
		fields := strings.Fields(line)
		for i := 1; i < len(fields)-1; i++ {
			words[fields[i]] = true
		}
	}
	return words
}

// breaksBetweenWords goes by which is commoner: a line that is full, or one that only lacked room for the next word.
func (w *wrapping) breaksBetweenWords() bool {
	full, nearlyFull := 0, 0
	for i := 1; i < len(w.lines); i++ {
		switch {
		case !w.continues(i-1, i) || !strings.Contains(w.lines[i-1], " "):
		case w.isFull(i - 1):
			full++
		default:
			nearlyFull++
		}
	}
	return nearlyFull >= max(full, 1)
}

func (w *wrapping) isFull(i int) bool { return columns(w.lines[i]) == w.width }

func firstWord(line string) string {
	word, _, _ := strings.Cut(line, " ")
	return word
}

// continues reports whether line i is more of the one that began at start.
func (w *wrapping) continues(start, i int) bool {
	first, before, line := w.lines[start], w.lines[i-1], w.lines[i]
	if before == "" || line == "" || isRow(line) {
		return false
	}
	if strings.HasPrefix(first, "|") {
		// A table's row goes on to its border, however many spaces lie before that.
		return strings.HasSuffix(line, "|") && (line == "|" || line[0] != '|')
	}
	lackedRoom := columns(before)+len(" ")+columns(firstWord(line)) > w.width
	return lackedRoom && !startsAnew(first, line) && !isOfOnePrint(before, line)
}

func isRow(line string) bool {
	return len(line) > narrowest && (line[0] == '|' || line[0] == '+') && line[len(line)-1] == line[0]
}

// isOfOnePrint reports whether a line is mostly the one before it, but for its numbers.
func isOfOnePrint(before, line string) bool {
	common, _ := alike(before, line)
	return 2*common > len(line) && len(line) > narrowest/2
}

// startsAnew reports whether a line looks like one of its own, after the one that began with first.
func startsAnew(first, line string) bool {
	const telling = 4 // characters in common, a number counting as one
	common, _ := alike(first, line)
	raises, raised := exception().MatchString(line), exception().MatchString(first)
	repeats := common >= telling && raises == raised
	return repeats || raises && !raised || ownLine().MatchString(line) || WithoutStamp(line) != line ||
		ProcessOf(line).Known() && ProcessOf(first).Known()
}

// lostASpace reports whether one stood at the break before line i. sofar is what the line continues.
func (w *wrapping) lostASpace(i int, sofar string) bool {
	last, next := sofar[strings.LastIndexByte(sofar, ' ')+1:], firstWord(w.lines[i])
	inPath := strings.HasPrefix(last, `"`) && strings.Count(last, `"`) == 1
	switch {
	case last == "" || next == "" || inPath || strings.HasSuffix(last, "-") && len(last) > 1:
		return false
	case !w.isFull(i - 1), wholeEnding().MatchString(w.lines[i-1]):
		return true
	case w.words[last+next]:
		return false
	case w.words[last] && w.words[next] && unicode.IsLetter(rune(next[0])):
		return true
	}
	return w.betweenWords
}
