package record

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// runTrial runs cmd until it ends, its processes have done their steps, or ctx ends. It leaves no process behind.
func runTrial(ctx context.Context, cmd *exec.Cmd, marks string) (status int, err error) {
	const poll = 50 * time.Millisecond
	// Orphans come back to this process, even those that a launcher gave a session of their own.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// In a group of its own the job does not get Ctrl-C, at which some save a checkpoint over a real one.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer killDescendants()
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for progress := (trialProgress{marks: marks}); ctx.Err() == nil && !progress.done(); {
		select {
		case <-ended:
			status, _ = endingOf(cmd.ProcessState)
			return status, nil
		case <-time.After(poll):
		}
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	<-ended
	return 0, nil
}

// trialProgress follows the processes that have done their steps and wait to be ended.
type trialProgress struct {
	marks   string
	firstAt time.Time
}

func (p *trialProgress) done() bool {
	// Ranks keep in step, so a process that is this far behind is not one.
	const patience = 15 * time.Second
	waiting, _ := filepath.Glob(filepath.Join(p.marks, "waiting-*"))
	working, _ := filepath.Glob(filepath.Join(p.marks, "listening-*"))
	if len(waiting) == 0 {
		return false
	}
	if p.firstAt.IsZero() {
		p.firstAt = time.Now()
	}
	return len(working) == 0 || time.Since(p.firstAt) > patience
}

// killDescendants kills this process's children, and then the orphans that each leaves, until there are none.
func killDescendants() {
	for found := true; found; {
		found = false
		all, _ := procfs.AllProcs()
		for _, process := range all {
			if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() &&
				syscall.Kill(process.PID, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(process.PID, nil, 0, nil)
				found = true
			}
		}
	}
}
