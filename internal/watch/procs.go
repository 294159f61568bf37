package watch

import (
	"bytes"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"gpumem/internal/lazy"
	"gpumem/internal/printable"
	"gpumem/internal/record/jobstats"
)

// Procs is the path of a proc file system.
type Procs string

// ticksPerSecond is USER_HZ, which is 100 on every Linux that has an NVIDIA driver.
const ticksPerSecond = 100

type osProcess struct {
	Identity
	born time.Time
	job  jobstats.Job
}

// started is 0 for a process that is gone.
func (p Procs) started(pid int) uint64 {
	ticks, _ := jobstats.Started(string(p), pid)
	return ticks
}

func (p Procs) proc(pid int) (procfs.Proc, error) {
	fs, err := procfs.NewFS(string(p))
	if err != nil {
		return procfs.Proc{}, err
	}
	return fs.Proc(pid)
}

// Reach returns a path by which to open a file that a process has named. In a container it has a root of its own.
func (p Procs) Reach(pid int, path string) string {
	throughRoot := filepath.Join(string(p), strconv.Itoa(pid), "root", path)
	if _, err := os.Stat(throughRoot); err != nil {
		return path // the process has ended since
	}
	return throughRoot
}

// read returns a file that procfs does not parse on every system, and nothing if it is gone or forbidden.
func (p Procs) read(path ...string) []byte {
	data, _ := os.ReadFile(filepath.Join(string(p), filepath.Join(path...)))
	return data
}

var (
	// A container's cgroup ends in its id. From inside a cgroup namespace, the path names no runtime.
	containerPath = lazy.Compile(
		`(?:docker|containerd|crio|libpod|kubepods|/pod[0-9a-f]|/\.\.)\S*?[-/:]([0-9a-f]{12})[0-9a-f]{52}`)
	// From Slurm 26.05 a job's cgroup has its SLUID, which squeue also takes, in place of its number.
	slurmPath = lazy.Compile(`slurm\S*/(?:job_(\d+)|(s[0-9A-HJKMNP-TV-Z]{13})\b)`)
)

func firstMatch(pattern lazy.Regexp, data []byte) *string {
	if match := pattern().FindSubmatch(data); match != nil {
		return new(string(bytes.Join(match[1:], nil)))
	}
	return nil
}

// mayUseAGPU rules out a local process that merely has the same number. Another user's maps cannot be read to tell.
func mayUseAGPU(maps []byte) bool {
	return len(maps) == 0 || bytes.Contains(maps, []byte("nvidia")) || bytes.Contains(maps, []byte("libcuda"))
}

// find returns nil when the PID is gone, or is the driver's number for a process in another namespace.
func (p Procs) find(pid int, now time.Time) *osProcess {
	const longestCommand, effectiveUID = 500, 1
	proc, err := p.proc(pid)
	if err != nil {
		return nil
	}
	status, err := proc.NewStatus()
	dir := strconv.Itoa(pid)
	if err != nil || !mayUseAGPU(p.read(dir, "maps")) {
		return nil
	}
	process := &osProcess{job: jobstats.Job{
		Root:    filepath.Join(string(p), dir, "root"),
		UID:     int(status.UIDs[effectiveUID]),
		PID:     pid,
		Started: p.started(pid),
	}}
	if n := len(status.NSpids); n > 0 {
		process.job.PID = int(status.NSpids[n-1])
	}
	cgroup := p.read(dir, "cgroup")
	process.Container = firstMatch(containerPath, cgroup)
	process.SlurmJob = firstMatch(slurmPath, cgroup)
	process.User = new(strconv.Itoa(process.job.UID))
	if account, err := user.LookupId(*process.User); err == nil {
		process.User = &account.Username
	}
	arguments, _ := proc.CmdLine()
	if command := strings.TrimSpace(strings.Join(arguments, " ")); command != "" {
		process.Command = new(printable.Clip(printable.Line(command), longestCommand))
	}
	seconds, _, _ := strings.Cut(string(p.read("uptime")), " ")
	if uptime, err := strconv.ParseFloat(seconds, 64); err == nil {
		process.born = now.Add(
			-time.Duration((uptime - float64(process.job.Started)/ticksPerSecond) * float64(time.Second)),
		)
	}
	return process
}
