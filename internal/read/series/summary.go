package series

import (
	"strings"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/lazy"
)

// These are lines of torch.cuda.memory_summary().
var (
	summaryHeading = lazy.Compile(`CUDA memory summary, device ID (\d+)`)
	summaryCounts  = lazy.Compile(`CUDA OOMs: (\d+) .* retries: (\d+)`)
	summaryRow     = lazy.Compile(`\| (Allocated|GPU reserved) memory *\| *(\d+) (\w+) *\| *(\d+) (\w+)`)
	// summaryOther is any other of its rows.
	summaryOther = lazy.Compile(`\|(.*\|){5}`)
)

// summary gathers one table's rows into a sample.
type summary struct {
	sample
	open bool
}

// read reports whether a line is part of a summary, and gives its sample at the last row that counts.
func (s *summary) read(line string) (samples []sample, isPart bool) {
	if !strings.Contains(line, "|") {
		return nil, false
	}
	if strings.Contains(line, "memory summary") {
		if heading := summaryHeading().FindStringSubmatch(line); heading != nil {
			*s = summary{sample: newSample(), open: true}
			s.device = index(amountOf(heading[1]))
			return nil, true
		}
	}
	if !s.open {
		return nil, false
	}
	if counts := summaryCounts().FindStringSubmatch(line); counts != nil {
		s.errors, s.retries = max(index(amountOf(counts[1])), 0), max(index(amountOf(counts[2])), 0)
		return nil, true
	}
	row := summaryRow().FindStringSubmatch(line)
	if row == nil {
		return nil, summaryOther().MatchString(line)
	}
	now, peak := readings.Allocated, readings.PeakAllocated
	if row[1] != "Allocated" {
		now, peak = readings.Reserved, readings.PeakReserved
	}
	s.set(now, amountOf(row[2]), unitSizes[strings.ToLower(row[3])])
	s.set(peak, amountOf(row[4]), unitSizes[strings.ToLower(row[5])])
	if now == readings.Allocated {
		return nil, true
	}
	s.open = false
	return []sample{s.sample}, true
}
