package record

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
	"unsafe"
)

func supported() error { return nil }

// notRelayed are the signals that cannot be caught, or that are not meant for the job when gpumem gets them.
var notRelayed = []syscall.Signal{
	syscall.SIGKILL, syscall.SIGSTOP,
	// These tell gpumem of its own children, pipes and threads.
	syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG, syscall.SIGPROF,
	// The terminal sends these to the whole group.
	syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT, syscall.SIGWINCH,
}

const (
	firstRealTimeSignal = 34
	lastSignal          = 64
)

// surviveFirstRealTimeSignal ignores the one signal that Go leaves to the C library, and so can neither catch nor
// relay. It would otherwise end gpumem, and the job with it.
func surviveFirstRealTimeSignal() {
	const ignore, maskBytes = 1, 8
	action := struct{ handler, flags, restorer, mask uintptr }{handler: ignore}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, firstRealTimeSignal, uintptr(unsafe.Pointer(&action)), 0,
		maskBytes, 0, 0)
}

// supervise runs cmd in this process group, so that the terminal treats it as it would without gpumem.
// It calls beforeTerminating when it is about to relay SIGTERM.
func supervise(cmd *exec.Cmd, beforeTerminating func()) (status int, killedBy os.Signal, err error) {
	signals := make(chan os.Signal, lastSignal)
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		// Listening for a signal that nohup ignores would stop the job from ignoring it.
		if !slices.Contains(notRelayed, s) && !signal.Ignored(s) {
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
	surviveFirstRealTimeSignal()
	group := newWitness()
	defer func() { group.dismiss() }()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			jobGroup, _ := syscall.Getpgid(cmd.Process.Pid)
			if !group.got(s) || jobGroup != syscall.Getpgrp() {
				if s == syscall.SIGTERM {
					beforeTerminating()
				}
				_ = cmd.Process.Signal(s) // fails only if the job has just ended
			}
			group.dismiss()
			group = newWitness()
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, nil, err
			}
			status, killedBy = endingOf(cmd.ProcessState)
			return status, killedBy, nil
		}
	}
}

// endingOf gives the status as a shell does.
func endingOf(state *os.ProcessState) (status int, killedBy os.Signal) {
	const signalled = 128
	if wait, ok := state.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return signalled + int(wait.Signal()), wait.Signal()
	}
	return state.ExitCode(), nil
}

// Raise ends this process by the signal that ended the job, so that its parent sees the same. It returns for a
// signal that Go would answer with a stack dump; the caller then exits with 128 plus its number.
func Raise(s os.Signal) {
	if number, ok := s.(syscall.Signal); ok &&
		(s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP || s == syscall.SIGKILL) {
		if syscall.Kill(os.Getpid(), number) == nil {
			time.Sleep(time.Second) // delivery to another thread takes a moment
		}
	}
}

// mayExecute is false on a file system mounted noexec, where a library would not load.
func mayExecute(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_EXEC, syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(mapped) == nil
}
