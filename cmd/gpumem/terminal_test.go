//go:build linux && cgo

package main

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"gpumem/internal/testkit"
)

// startOnTerminal gives the process a terminal, whose output goes to its stdout transcript.
func (p *process) startOnTerminal(t *testing.T) *os.File {
	p.Stdout, p.Stderr = nil, nil
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 40, Cols: 80})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	go func() { _, _ = io.Copy(&p.stdout, terminal) }()
	return terminal
}

func press(t *testing.T, terminal *os.File, keys string) {
	_, err := terminal.WriteString(keys)
	testkit.Must(t, err)
}

func TestTheLiveViewFollowsTheTerminalAndRestoresIt(t *testing.T) {
	const enter, leave = "\x1b[?1049h", "\x1b[?1049l"
	p := newProcess(t, []string{standInNVML(t)}, "watch", "--interval", "1h")
	terminal := p.startOnTerminal(t)
	screens := func(entered, left int) {
		t.Helper()
		eventually(t, func() (string, bool) {
			seen := p.stdout.String()
			return seen, strings.Count(seen, enter) == entered && strings.Count(seen, leave) == left
		})
	}
	p.stdout.await(t, "NEARLY FULL")
	testkit.Must(t, pty.Setsize(terminal, &pty.Winsize{Rows: 5, Cols: 40}))
	eventually(t, func() (string, bool) { return p.stdout.String(), strings.Contains(p.stdout.String(), "more lines") })

	press(t, terminal, "\x1a")
	screens(1, 1)
	eventually(t, func() (string, bool) {
		testkit.Must(t, p.Process.Signal(syscall.SIGCONT))
		return p.stdout.String(), strings.Count(p.stdout.String(), enter) == 2
	})
	press(t, terminal, "\x03")
	p.finish(t).expect(t, 0)
	screens(2, 2)
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		p := newProcess(t, []string{setting}, "analyze", testkit.Path("examples/train.log"))
		p.startOnTerminal(t)
		p.stdout.await(t, "other processes")
		if out := p.finish(t).expect(t, 0).stdout; strings.Contains(out, "\x1b[1;31mFRAGMENTATION") != want ||
			strings.Contains(out, "\x1b") != want {
			t.Errorf("with %s: %q", setting, out)
		}
	}
}

func TestCtrlCReachesAJobOnce(t *testing.T) {
	p := newJob(t, nil, nil, countsSignals)
	terminal := p.startOnTerminal(t)
	p.stdout.await(t, "ready")
	press(t, terminal, "\x03")
	if count := p.stdout.await(t, "signals "); count != "1\r" {
		t.Errorf("the job had %s", count)
	}
	p.finish(t).expect(t, 0)
}
