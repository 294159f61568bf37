package logtext

import (
	"strings"

	"gpumem/internal/lazy"
)

var colours = lazy.Compile(`(\x1b|\^\[)\n?\[[0-9;?\n]*[A-Za-z]`)

// WithoutColours removes a terminal's escape sequences, also as a pager shows them or a line break splits them.
func WithoutColours(text string) string {
	if !strings.Contains(text, "\x1b") && !strings.Contains(text, "^[") {
		return text
	}
	return colours().ReplaceAllString(text, "")
}
