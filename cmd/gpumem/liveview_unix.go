//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOfTerminal(signals chan<- os.Signal) {
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP)
}

func asksToSuspend(s os.Signal) bool { return s == syscall.SIGTSTP }

// suspend returns once the shell resumes the process.
func suspend() error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
		return err
	}
	<-resumed
	return nil
}
