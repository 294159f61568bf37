package oomlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/stack"
)

var (
	pythonFrame = regexp.MustCompile(`File "([^"]+)", line (\d{1,9}), in ([\w<>.]+)`)
	// IPython gives a cell or a file with its line. Before version 8 it gave the line only by an arrow in the source below.
	cellFrame    = regexp.MustCompile(`Cell In ?\[(\d+)\], line (\d{1,9})(?:, in (\w+))?`)
	ipythonFrame = regexp.MustCompile(`^(?:File )?(\S+\.py|<ipython-input\S+>)(?::(\d{1,9}),)? in (?:\w+\.)*(\w*)`)
	arrow        = regexp.MustCompile(`^-+> *(\d{1,9})`)
	exception    = regexp.MustCompile(`(Error|Exception|Interrupt)(: |$)`)
)

// frameIn reads a traceback's frame. marked is the line that the nearest arrow below points at.
func frameIn(line string, marked int) (stack.Frame, bool) {
	match := pythonFrame.FindStringSubmatch(line)
	if match == nil {
		if match = cellFrame.FindStringSubmatch(line); match != nil {
			match[1] = "<ipython-input-" + match[1] + ">"
		} else if match = ipythonFrame.FindStringSubmatch(line); match == nil {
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

// tracebackAbove reads the traceback that ends just above a message, whose own line ends raw.
func tracebackAbove(raw []byte, rank int) stack.Info {
	text := string(raw)
	if !strings.Contains(text, ", line ") && !strings.Contains(text, "-> ") {
		return stack.Info{}
	}
	// Only escaped text has its escapes undone, since a Windows path may hold \n.
	if strings.Contains(text, `File \"`) {
		text = escapes.Replace(text)
	}
	const longestGap = 16 // lines of source and markers between two frames
	var frames []stack.Frame
	gap, marked, lines := 0, 0, strings.Split(text, "\n")
	for i, line := range slices.Backward(lines) {
		line = strings.TrimSpace(colours.ReplaceAllString(line, ""))
		if rank != Unknown && rankOf(line[:min(len(line), longestPrefix)]) != rank {
			continue
		}
		if match := arrow.FindStringSubmatch(line); match != nil {
			marked, _ = strconv.Atoi(match[1])
		}
		endsAnother := i < len(lines)-1 && marked == 0 && exception.MatchString(line)
		if frame, ok := frameIn(line, marked); ok {
			frames, gap = append(frames, frame), 0
		} else if gap++; gap > longestGap || endsAnother || strings.Contains(line, "Traceback (most recent call last)") {
			break
		}
	}
	table := stack.NewTable()
	return *table.Info(table.AddFrames(frames...))
}
