package oomlog

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/framework"
	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
	"gpumem/internal/trace/stack"
)

const (
	tracebackHeading = "Traceback (most recent call last)"
	// longestGap is how many lines of source and markers may stand between two frames.
	longestGap = 16
)

var (
	// CSV doubles the quotes, and wrapping can take a space.
	pythonFrame = lazy.Compile(`File ?"+([^"]+)"+ ?, ?line ?(\d{1,9}), ?in ?([\w<>.]+)`)
	// IPython gives a cell or a file with its line. Before version 8 it gave the line only by an arrow in the source.
	cellFrame    = lazy.Compile(`Cell In ?\[(\d+)\], line (\d{1,9})(?:, in (\w+))?`)
	ipythonFrame = lazy.Compile(`^"?(?:File )?(\S+\.py|<ipython-input\S+>)(?::(\d{1,9}),)? in (?:\w+\.)*(\w*)`)
	arrow        = lazy.Compile(`^-+> *(\d{1,9})`)
	exception    = lazy.Compile(`(Error|Exception|Interrupt)(: |$)`)

	// jsonField starts a line of a JSON record that was laid out with a line for each field.
	jsonField = lazy.Compile(`^\s*"[\w@.]+": *"`)
	// richFrame is a frame's heading in the rich library's box, without its spaces.
	richFrame = lazy.Compile(`^(\S+):(\d{1,9})in([\w<>.]+)$`)

	unflatten = strings.NewReplacer(` File "`, "\nFile \"", tracebackHeading, "\n"+tracebackHeading)
)

// tracebackAt reads a message's traceback: the one above it, or else one that was logged just below it.
func tracebackAt(h hit, who logtext.Process) stack.Info {
	if above := tracebackAbove(h.before(lookBehind), who); above.Python {
		return above
	}
	return tracebackAbove(tracebackBelow(h), logtext.Process{})
}

// tracebackBelow returns the text of a traceback that follows a message, up to its exception.
// It is nil if there is none, or if that exception is another.
func tracebackBelow(h hit) []byte {
	const mostLinesBetween = 3
	// Only Python's own heading has the colon. IPython's and rich's tracebacks always end with their exception.
	if !bytes.Contains(h.from(longestLine), []byte(tracebackHeading+":")) {
		return nil
	}
	lines := splitLines(string(h.from(lookAhead)))
	lines = slices.DeleteFunc(lines, func(line string) bool { return logtext.WithoutStamp(line) == "" })
	heading := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, tracebackHeading) })
	if heading < 0 || heading > 1+mostLinesBetween || logtext.ProcessOf(lines[heading]) != h.printer() && heading > 0 {
		return nil
	}
	lines = lines[heading:]
	lastFrame := 0
	for i, line := range lines {
		switch {
		case pythonFrame().MatchString(line):
			lastFrame = i
		case i > 0 && exception().MatchString(line):
			// Its own copy of the message, or another message, will find it from below.
			return nil
		case i > lastFrame+mostLinesBetween:
			return []byte(strings.Join(lines[:lastFrame+2], "\n") + "\n")
		}
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// tracebackAbove reads the traceback that ends just above a message, whose own line ends raw.
func tracebackAbove(raw []byte, who logtext.Process) stack.Info {
	text := string(raw)
	if !strings.Contains(text, "line") && !strings.Contains(text, "-> ") && !strings.Contains(text, "❱") {
		return stack.Info{}
	}
	var frames []stack.Frame
	var sources []string
	var source string
	var gap, marked int
	lines := tracebackLines(text, who)
	for i, line := range slices.Backward(lines) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if match := arrow().FindStringSubmatch(line); match != nil {
			marked, _ = strconv.Atoi(match[1])
		}
		if frame, ok := frameIn(line, marked); ok {
			frames, sources = append(frames, frame), append(sources, source)
			gap, source = 0, ""
			continue
		}
		gap++
		if i < len(lines)-1 && (marked == 0 || arrow().MatchString(line)) {
			source = line
		}
		endsAnother := i < len(lines)-1 && marked == 0 && exception().MatchString(line)
		if gap > longestGap || endsAnother || strings.Contains(line, tracebackHeading) {
			break
		}
	}
	table := stack.NewTable(framework.Signs()...)
	info := *table.Info(table.AddFrames(frames...))
	addSourceSigns(&info, frames, sources)
	return info
}

// tracebackLines undoes what was done to a traceback on its way into the log, and keeps one process's lines.
func tracebackLines(text string, who logtext.Process) []string {
	lines := splitLines(text)
	if field := jsonField().FindString(lines[len(lines)-1]); field != "" {
		lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, field) })
	}
	text = strings.Join(lines, "\n")
	// Only escaped text has its escapes undone, since a Windows path may hold \n.
	if strings.Contains(text, `File \"`) || strings.Contains(text, `\u001b[`) {
		text = escapes.Replace(text)
	}
	lines = unwrapAbove(splitLines(logtext.WithoutColours(text)))
	if who.Known() && logtext.ProcessOf(lines[len(lines)-1]) == who {
		lines = slices.DeleteFunc(lines, func(line string) bool { return logtext.ProcessOf(line) != who })
	}
	lines = unwrapAbove(withoutPrefixes(lines))
	return splitLines(unflatten.Replace(strings.Join(unbox(lines), "\n")))
}

// unwrapAbove leaves the last line, which is only the start of the message's.
func unwrapAbove(lines []string) []string {
	last := len(lines) - 1
	return append(logtext.Unwrap(lines[:last:last]), lines[last])
}

// withoutPrefixes takes off each line what stands before the last frame's.
func withoutPrefixes(lines []string) []string {
	var prefix string
	for i := range lines {
		lines[i] = logtext.WithoutStamp(lines[i])
		if before, _, found := strings.Cut(lines[i], `  File "`); found {
			prefix = before
		}
	}
	for i, line := range lines {
		lines[i] = line[logtext.SharedPrefix(prefix, line):]
	}
	return lines
}

func splitLines(text string) []string {
	return strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n")
}

// unbox rewrites the rich library's box as Python's own frames. A frame's heading may run over several rows.
func unbox(lines []string) []string {
	var plain []string
	var heading string
	for i, line := range lines {
		_, row, boxed := strings.Cut(line, "│")
		if !boxed || i == len(lines)-1 {
			plain = append(plain, line)
			continue
		}
		if pythonFrame().MatchString(row) {
			plain = append(plain, row)
			continue
		}
		row = squeeze(strings.TrimRight(row, "│ "))
		if row != "" && !strings.ContainsAny(row, "│╭╰❱") {
			heading += row
			continue
		}
		if match := richFrame().FindStringSubmatch(heading); match != nil {
			plain = append(plain, fmt.Sprintf(`File "%s", line %s, in %s`, match[1], match[2], match[3]))
		}
		heading = ""
	}
	return plain
}

// frameIn reads a traceback's frame. marked is the line that the nearest arrow below points at.
func frameIn(line string, marked int) (stack.Frame, bool) {
	match := pythonFrame().FindStringSubmatch(line)
	if match == nil {
		if match = cellFrame().FindStringSubmatch(line); match != nil {
			match[1] = "<ipython-input-" + match[1] + ">"
		} else if match = ipythonFrame().FindStringSubmatch(line); match == nil {
			return stack.Frame{}, false
		}
	}
	frame := stack.Frame{File: match[1], Line: marked, Function: match[3]}
	if number, err := strconv.Atoi(match[2]); err == nil {
		frame.Line = number
	}
	if frame.Function == "" {
		frame.Function = "<module>"
	}
	return frame, true
}
