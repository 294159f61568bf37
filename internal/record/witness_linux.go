package record

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// witness is an idle process beside the job. Ctrl-C, and a signal to the whole process group or cgroup, end it too.
// The job has then had that signal already, and a relayed copy would run its handler twice.
type witness struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// newWitness returns one that sees nothing if there is no shell, so that every signal is relayed.
func newWitness() *witness {
	w := &witness{exec.Command("/bin/sh", "-c", "ulimit -c 0; read line"), make(chan struct{})}
	// The pipe also ends it should gpumem be killed.
	if _, err := w.cmd.StdinPipe(); err != nil || w.cmd.Start() != nil {
		close(w.ended)
		return w
	}
	go func() {
		_ = w.cmd.Wait()
		close(w.ended)
	}()
	return w
}

// got reports whether the witness had a signal that gpumem has just had.
func (w *witness) got(s os.Signal) bool {
	const patience = 200 * time.Millisecond // a scheduler signals a job's processes one by one
	select {
	case <-w.ended:
	case <-time.After(patience):
		return false
	}
	if w.cmd.ProcessState == nil {
		return false
	}
	status, ok := w.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == s
}

func (w *witness) dismiss() {
	if w.cmd.Process != nil {
		_ = w.cmd.Process.Kill()
	}
	<-w.ended
}
