package record

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gpumem/internal/lazy"

	"github.com/prometheus/procfs"
)

const (
	// unseenPatience is how long a process that the hook cannot follow may run. Helpers in a script end sooner.
	unseenPatience = 1500 * time.Millisecond
	// silentPatience is how long a job may start no Python before the user is told. It may only be copying data.
	silentPatience = 20 * time.Second
	sightInterval  = 250 * time.Millisecond
)

var pythonProgram = lazy.Compile(`^python[\d.]*t?$`)

// sight tells whether a trial's steps can be counted. If not, the job would train to its end.
type sight struct {
	marks            marks
	say              func(string)
	began, lookedAt  time.Time
	unseenSince      map[int]time.Time
	warnedOfNoPython bool
}

func newSight(m marks, say func(string)) *sight {
	return &sight{marks: m, say: say, began: time.Now(), unseenSince: map[int]time.Time{}}
}

func (s *sight) check() error {
	if reason := s.marks.text(markUnrecordable); reason != "" {
		return &BlindError{reason}
	}
	if s.marks.has(markCUDA) || time.Since(s.lookedAt) < sightInterval {
		return nil
	}
	s.lookedAt = time.Now()
	for _, process := range descendants() {
		reason := s.whyUnseen(process)
		switch since, before := s.unseenSince[process.PID]; {
		case reason == "":
			delete(s.unseenSince, process.PID)
		case !before:
			s.unseenSince[process.PID] = time.Now()
		case time.Since(since) > unseenPatience:
			return &BlindError{reason}
		}
	}
	if !s.warnedOfNoPython && !s.marks.has(markPython) && time.Since(s.began) > silentPatience {
		s.warnedOfNoPython = true
		s.say("no Python has loaded the hook yet, and without it the job will not be stopped. " + hookNotLoaded +
			". Ctrl-C stops the job")
	}
	return nil
}

// whyUnseen is empty for a process that the hook follows, or that does no work on a GPU.
func (s *sight) whyUnseen(process procfs.Proc) string {
	path, _ := process.Executable()
	program := filepath.Base(path)
	if pythonProgram().MatchString(program) && !s.isHooked(process) {
		return "its Python did not load the hook. " + hookNotLoaded
	}
	libraries, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(process.PID), "maps"))
	usesCUDA := bytes.Contains(libraries, []byte("/libcuda.so")) && program != "nvidia-smi"
	if usesCUDA && !bytes.Contains(libraries, []byte("/libtorch")) && !s.marks.has(markTorch) {
		return fmt.Sprintf("%s uses CUDA without PyTorch; gpumem run records any CUDA program", program)
	}
	return ""
}

// isHooked also holds for a fork of a hooked Python, which has the hook but left no mark of its own.
func (s *sight) isHooked(process procfs.Proc) bool {
	if s.marks.hasFor(markHooked, process.PID) {
		return true
	}
	stat, _ := process.Stat()
	parent, err := procfs.NewProc(stat.PPID)
	if err != nil {
		return false
	}
	own, _ := process.CmdLine()
	parents, _ := parent.CmdLine()
	return slices.Equal(own, parents) && s.isHooked(parent)
}
