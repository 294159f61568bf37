// Package csv writes samples as rows: one for each GPU, then one for each of its processes. Unknown is empty.
package csv

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"gpumem/internal/printable"
	"gpumem/internal/watch"
)

var columns = []string{
	"time", "kind", "gpu", "uuid", "total", "driver_reserved", "used", "free", "unattributed",
	"pid", "user", "command", "container", "slurm_job", "trend", "bytes_per_second", "seconds_until_full",
	"allocated", "reserved", "cached_unused", "verdict",
}

// Writer writes the header before its first sample.
type Writer struct {
	out     *csv.Writer
	started bool
}

// NewWriter returns a writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: csv.NewWriter(w)} }

// Write writes and flushes one sample.
func (w *Writer) Write(sample *watch.Sample) error {
	var rows [][]string
	if !w.started {
		rows, w.started = append(rows, columns), true
	}
	for _, gpu := range sample.GPUs {
		add := func(kind string, cells map[string]string) {
			cells["time"], cells["kind"], cells["gpu"], cells["uuid"] = sample.Time.Format(
				time.RFC3339Nano,
			), kind, gpu.ID(), text(
				&gpu.UUID,
			)
			row := make([]string, len(columns))
			for i, column := range columns {
				row[i] = cells[column]
			}
			rows = append(rows, row)
		}
		add("gpu", map[string]string{
			"total": number(
				gpu.Total,
			),
			"driver_reserved":    number(gpu.DriverReserved),
			"used":               number(gpu.Used),
			"free":               number(gpu.Free),
			"unattributed":       number(gpu.Unattributed),
			"seconds_until_full": number(gpu.SecondsUntilFull),
		})
		for _, p := range gpu.Holders {
			cells := map[string]string{
				"used": number(p.Used), "pid": strconv.Itoa(p.PID), "user": text(p.User), "command": text(p.Command),
				"container": text(p.Container), "slurm_job": text(p.SlurmJob), "trend": string(p.Trend),
				"bytes_per_second": number(p.BytesPerSecond), "seconds_until_full": number(p.SecondsUntilFull),
			}
			if job := p.Job; job != nil {
				cells["allocated"], cells["reserved"] = number(&job.Allocated), number(&job.Reserved)
				cells["cached_unused"], cells["verdict"] = number(&job.CachedUnused), string(job.Verdict)
			}
			add("process", cells)
		}
	}
	return w.out.WriteAll(rows)
}

func number[T int64 | float64](n *T) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

// text keeps a spreadsheet from taking a cell for a formula.
func text(s *string) string {
	if s == nil || *s == "" {
		return ""
	}
	cell := printable.Line(*s)
	if strings.ContainsAny(cell[:1], "=+-@") {
		return "'" + cell
	}
	return cell
}
