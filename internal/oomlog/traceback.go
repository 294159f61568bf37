package oomlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/stack"
)

var tracebackFrame = regexp.MustCompile(`File "([^"]+)", line (\d{1,9}), in ([\w<>.]+)`)

// siteAbove finds the user's line in the traceback that ends just above a message.
func siteAbove(raw []byte, rank int) stack.Site {
	text := string(raw)
	if !strings.Contains(text, `", line `) {
		return stack.Site{}
	}
	// Only escaped text has its escapes undone, since a Windows path may hold \n.
	if strings.Contains(text, `File \"`) {
		text = escapes.Replace(text)
	}
	const longestGap = 8 // lines of source and markers between two frames
	var frames []stack.Frame
	gap := 0
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		line = colours.ReplaceAllString(line, "")
		if rank != Unknown && rankOf(line[:min(len(line), longestPrefix)]) != rank {
			continue
		}
		if match := tracebackFrame.FindStringSubmatch(line); match != nil {
			number, _ := strconv.Atoi(match[2])
			frames, gap = append(frames, stack.Frame{File: match[1], Line: number, Function: match[3]}), 0
		} else if gap++; gap > longestGap || strings.Contains(line, "Traceback (most recent call last)") {
			break
		}
	}
	table := stack.NewTable()
	return table.Info(table.AddFrames(frames...)).Site
}
