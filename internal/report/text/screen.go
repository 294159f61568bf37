package text

import (
	"fmt"
	"io"
	"strings"

	"gpumem/internal/watch"
)

// The escapes that a live view uses. With wrapping off, the terminal itself cuts a line that is too long.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// Screen is a live view on a terminal's alternate screen.
type Screen struct {
	Out   io.Writer
	Style Style
	// Rows returns the terminal's present height.
	Rows func() int
}

// Enter takes over the screen.
func (s Screen) Enter() error { return s.send(enterScreen) }

// Leave puts back what was there.
func (s Screen) Leave() error { return s.send(leaveScreen) }

// Draw replaces the view with a sample, cut to the terminal's height.
func (s Screen) Draw(sample *watch.Sample) error {
	var body strings.Builder
	if err := Node(&body, sample, s.Style); err != nil {
		return err
	}
	lines := append([]string{"gpumem watch  " + sample.Time.Local().Format("15:04:05") + "  (Ctrl-C quits)", ""},
		strings.Split(strings.TrimRight(body.String(), "\n"), "\n")...)
	if rows := max(s.Rows(), 2); len(lines) > rows {
		lines = append(lines[:rows-1], fmt.Sprintf("%d more lines; narrow with --device or --pid", len(lines)-rows+1))
	}
	return s.send(home + eraseLine + strings.Join(lines, "\r\n"+eraseLine) + eraseBelow)
}

func (s Screen) send(text string) error {
	_, err := io.WriteString(s.Out, text)
	return err
}
