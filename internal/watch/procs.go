package watch

import (
	"bytes"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gpumem/internal/jobstats"
	"gpumem/internal/printable"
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

// read returns the start of a file, and nothing if it is gone or forbidden.
func (p Procs) read(limit int64, path ...string) []byte {
	file, err := os.Open(filepath.Join(append([]string{string(p)}, path...)...))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return data
}

// started returns a process's start in ticks since boot, or 0.
func (p Procs) started(pid int) uint64 {
	// The command, in brackets, may hold anything. The start is the twentieth field after it.
	const field = 19
	stat := p.read(4096, strconv.Itoa(pid), "stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= field {
		return 0
	}
	ticks, _ := strconv.ParseUint(string(fields[field]), 10, 64)
	return ticks
}

var (
	uidLine      = regexp.MustCompile(`(?m)^Uid:\s+\d+\s+(\d+)`)
	innerPIDLine = regexp.MustCompile(`(?m)^NSpid:.*\s(\d+)\s*$`)
	// A container's cgroup ends in its id. From inside a cgroup namespace, the path names no runtime.
	containerPath = regexp.MustCompile(`(?:docker|containerd|crio|libpod|kubepods|/pod[0-9a-f]|/\.\.)\S*?[-/:]([0-9a-f]{12})[0-9a-f]{52}`)
	// From Slurm 26.05 a job's cgroup has its SLUID, which squeue also takes, in place of its number.
	slurmPath = regexp.MustCompile(`slurm\S*/(?:job_(\d+)|(s[0-9A-HJKMNP-TV-Z]{13})\b)`)
)

func firstMatch(pattern *regexp.Regexp, data []byte) *string {
	if match := pattern.FindSubmatch(data); match != nil {
		return new(string(bytes.Join(match[1:], nil)))
	}
	return nil
}

// find returns nil when the PID is gone, or is the driver's number for a process in another namespace.
func (p Procs) find(pid int, now time.Time) *osProcess {
	const longestCommand = 500
	dir := strconv.Itoa(pid)
	status := p.read(1<<16, dir, "status")
	uid := firstMatch(uidLine, status)
	// A local process that merely has the same number has loaded no GPU driver. Another user's maps cannot be read to tell.
	maps := p.read(16<<20, dir, "maps")
	if uid == nil || len(maps) > 0 && !bytes.Contains(maps, []byte("nvidia")) && !bytes.Contains(maps, []byte("libcuda")) {
		return nil
	}
	cgroup := p.read(1<<16, dir, "cgroup")
	process := &osProcess{
		Identity: Identity{User: uid, Container: firstMatch(containerPath, cgroup), SlurmJob: firstMatch(slurmPath, cgroup)},
		job:      jobstats.Job{Root: filepath.Join(string(p), dir, "root"), PID: pid, Started: p.started(pid)},
	}
	process.job.UID, _ = strconv.Atoi(*uid)
	if inner := firstMatch(innerPIDLine, status); inner != nil {
		process.job.PID, _ = strconv.Atoi(*inner)
	}
	if account, err := user.LookupId(*uid); err == nil {
		process.User = &account.Username
	}
	if command := strings.TrimSpace(strings.ReplaceAll(string(p.read(4096, dir, "cmdline")), "\x00", " ")); command != "" {
		process.Command = new(printable.Clip(printable.Line(command), longestCommand))
	}
	seconds, _, _ := strings.Cut(string(p.read(100, "uptime")), " ")
	if uptime, err := strconv.ParseFloat(seconds, 64); err == nil {
		process.born = now.Add(-time.Duration((uptime - float64(process.job.Started)/ticksPerSecond) * float64(time.Second)))
	}
	return process
}
