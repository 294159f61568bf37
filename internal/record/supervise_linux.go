package record

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func supported() error { return nil }

var relayed = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU}

// supervise runs cmd in this process group, so that the terminal treats it as it would without gpumem.
func supervise(cmd *exec.Cmd) (status int, killedBy os.Signal, err error) {
	signals := make(chan os.Signal, len(relayed))
	for _, s := range relayed {
		// Listening for a signal that nohup ignores would stop the job from ignoring it.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	// SIGKILL cannot be relayed, so the kernel does it, when the thread that started the job dies.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	// Only now, or the job would inherit it. A report into a closed pipe must not replace the job's status.
	signal.Ignore(syscall.SIGPIPE)
	group := newWitness()
	defer func() { group.dismiss() }()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			jobGroup, _ := syscall.Getpgid(cmd.Process.Pid)
			if !group.got(s) || jobGroup != syscall.Getpgrp() {
				_ = cmd.Process.Signal(s) // fails only if the job has just ended
			}
			group.dismiss()
			group = newWitness()
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, nil, err
			}
			if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
				return 128 + int(wait.Signal()), wait.Signal(), nil
			}
			return cmd.ProcessState.ExitCode(), nil, nil
		}
	}
}

// Raise ends this process by the signal that ended the job, so that its parent sees the same. It returns for a
// signal that Go would answer with a stack dump; the caller then exits with 128 plus its number.
func Raise(s os.Signal) {
	if number, ok := s.(syscall.Signal); ok && (s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP || s == syscall.SIGKILL) {
		if syscall.Kill(os.Getpid(), number) == nil {
			time.Sleep(time.Second) // delivery to another thread takes a moment
		}
	}
}
