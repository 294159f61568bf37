package record

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpumem/internal/driverlog"
	"gpumem/internal/jobstats"
	"gpumem/internal/timeline"
)

// publisher does for gpumem watch, from outside, what the hook does in a PyTorch process.
type publisher struct {
	logs, marks, folder string
	names               driverlog.Names
	stats               map[jobstats.Job]*jobstats.Stats
}

// follow publishes until ctx ends. It rests 50 times as long as it worked, so it takes 2% of a core at most.
func (p *publisher) follow(ctx context.Context) {
	const leastRest, mostRest, restPerWork = time.Second, time.Minute, 50
	p.stats = map[jobstats.Job]*jobstats.Stats{}
	for rest := leastRest; ; {
		select {
		case <-ctx.Done():
			for job := range p.stats {
				job.Withdraw()
			}
			return
		case <-time.After(rest):
		}
		began := time.Now()
		pruneLogs(p.logs)
		entries, _ := os.ReadDir(p.logs)
		for _, entry := range entries {
			p.publish(entry.Name())
		}
		rest = min(max(leastRest, restPerWork*time.Since(began)), mostRest)
	}
}

// mostEndedLogs keeps a job that starts thousands of short processes from filling its temporary folder.
const mostEndedLogs = 32

// pruneLogs removes the logs of ended processes, but for the latest.
func pruneLogs(folder string) {
	var ended []fs.FileInfo
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		pid, _, _ := strings.Cut(entry.Name(), "-")
		_, alive := jobstats.Own(pid)
		if info, err := entry.Info(); err == nil && !alive {
			ended = append(ended, info)
		}
	}
	slices.SortFunc(ended, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range ended[min(mostEndedLogs, len(ended)):] {
		_ = os.Remove(filepath.Join(folder, info.Name()))
	}
}

func (p *publisher) publish(name string) {
	pid, _, _ := strings.Cut(name, "-")
	job, alive := jobstats.Own(pid)
	if _, err := os.Stat(filepath.Join(p.marks, "publisher-"+pid)); err == nil || !alive {
		return
	}
	log, err := readRaw(filepath.Join(p.logs, name), time.Now(), &p.names)
	if err != nil || log.IsPyTorchsCache() {
		return
	}
	log.Running = true
	recording, err := log.Recording()
	if err != nil {
		return
	}
	if p.stats[job] == nil {
		p.stats[job] = &jobstats.Stats{}
	}
	stats := p.stats[job]
	stats.Devices = nil
	for _, device := range recording.Devices {
		stats.Devices = append(stats.Devices, countersOf(timeline.Build(recording, device)))
	}
	if job.TakeRequest() {
		stats.Answered++
		folder := filepath.Join(p.folder, "earlier")
		_ = os.MkdirAll(folder, 0o777) // storing says whether that failed
		stats.Answer, _ = store(log, folder, fmt.Sprint(name, "-request", strconv.Itoa(stats.Answered)))
	}
	_ = job.Publish(stats) // watch then shows the process as any other
}

func countersOf(t *timeline.Timeline) jobstats.Device {
	const mostPoints = 128
	end, steps := t.End().Usage(), t.Steps.Count()
	d := jobstats.Device{
		Allocated: end.Allocated, Reserved: end.Reserved, PeakAllocated: t.PeakAllocated, PeakReserved: t.PeakReserved,
		EarlyReserved: t.PeakReserved, OOMs: len(t.Caught), StepsPerPoint: (steps + mostPoints - 1) / mostPoints,
	}
	if steps == 0 {
		return d
	}
	floors := t.Floors(t.Steps).Totals
	for stretch := range slices.Chunk(floors[:steps-steps%d.StepsPerPoint], d.StepsPerPoint) {
		d.Floor = append(d.Floor, slices.Min(stretch))
	}
	return d
}
