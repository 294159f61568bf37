package record

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"gpumem/internal/lazy"

	"github.com/prometheus/procfs"
)

const (
	// idleAfter is how long a file stays open and unchanged before it is taken for a database, not a write under way.
	idleAfter = 10 * time.Second
	// longestWrite bounds the wait for a file that never stops changing.
	longestWrite    = 5 * time.Minute
	writingInterval = 500 * time.Millisecond
)

// harmlessToCut are files that stay open for a job's whole life, and lose only their last lines to a kill.
var harmlessToCut = lazy.Compile(
	`\.(log|out|err|txt|csv|tsv|jsonl|wandb|lock)$|tfevents|^/(dev|proc|sys)/| \(deleted\)$`)

// writing follows the files that a trial's processes have open to write. A kill then would leave one empty or torn.
type writing struct {
	say      func(string)
	lookedAt time.Time
	open     map[string]openFile
}

type openFile struct {
	size      int64
	changedAt time.Time
}

func newWriting(say func(string)) *writing { return &writing{say: say} }

// look is cheap to call often.
func (w *writing) look() {
	if time.Since(w.lookedAt) >= writingInterval {
		w.underWay(descendants())
	}
}

// underWay returns a file that is being written, or "".
func (w *writing) underWay(processes []procfs.Proc) (busy string) {
	before := w.open
	w.open, w.lookedAt = map[string]openFile{}, time.Now()
	for _, process := range processes {
		for path, size := range filesBeingWritten(process) {
			file, seen := before[path]
			if !seen || file.size != size {
				file = openFile{size, time.Now()}
			}
			w.open[path] = file
			if time.Since(file.changedAt) < idleAfter {
				busy = path
			}
		}
	}
	return busy
}

// freezeBetweenWrites stops every process of the job at a moment when none is part way through a file.
func (w *writing) freezeBetweenWrites() {
	const poll, tellAfter = 20 * time.Millisecond, time.Second
	began, told := time.Now(), false
	for time.Since(began) < longestWrite {
		processes := descendants()
		busy := w.underWay(processes)
		if busy == "" {
			// One may open a file at any time, so only a look at frozen processes is sure.
			signalAll(processes, syscall.SIGSTOP)
			time.Sleep(poll)
			if w.underWay(processes) == "" {
				return
			}
			signalAll(processes, syscall.SIGCONT)
		} else if !told && time.Since(began) > tellAfter {
			told = true
			w.say("waiting for the job to finish writing " + busy)
		}
		time.Sleep(poll)
	}
}

func signalAll(processes []procfs.Proc, signal syscall.Signal) {
	for _, process := range processes {
		_ = syscall.Kill(process.PID, signal) // fails only if it has just ended
	}
}

// filesBeingWritten gives their sizes. It leaves out those that are appended to, and the process's own output.
func filesBeingWritten(process procfs.Proc) map[string]int64 {
	const standardError = 2
	sizes := map[string]int64{}
	descriptors, _ := process.FileDescriptors()
	for _, descriptor := range descriptors {
		number := strconv.Itoa(int(descriptor))
		link := filepath.Join("/proc", strconv.Itoa(process.PID), "fd", number)
		path, _ := os.Readlink(link)
		if descriptor <= standardError || !filepath.IsAbs(path) || harmlessToCut().MatchString(path) {
			continue
		}
		info, err := os.Stat(link)
		if err == nil && info.Mode().IsRegular() && isOpenToOverwrite(process, number) {
			sizes[path] = info.Size()
		}
	}
	return sizes
}

func isOpenToOverwrite(process procfs.Proc, descriptor string) bool {
	info, err := process.FDInfo(descriptor)
	if err != nil {
		return false
	}
	flags, _ := strconv.ParseInt(info.Flags, 8, 64)
	return flags&syscall.O_ACCMODE != syscall.O_RDONLY && flags&syscall.O_APPEND == 0
}
