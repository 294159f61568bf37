package series

import (
	"time"

	"gpumem/internal/evidence/readings"
)

const unknown = readings.Unknown

// largestSize is more than any card holds.
const largestSize = 1 << 44

// owner is whose memory a line gives. Each number may be unknown.
type owner struct {
	device, rank, pid int
	// evaluating keeps a job's evaluation apart from its training: each has its own level and its own count of steps.
	evaluating bool
}

// sample is what one line gives of one owner's memory.
type sample struct {
	owner
	step, epoch float64
	time        time.Time
	bytes       [readings.Figures]int64
	precision   [readings.Figures]int64
	capacity    int64
	// inputSize is the product of the lengths and batch sizes on the line, or 0.
	inputSize    float64
	countsTokens bool
	// wording is a hash of the line's words, without its numbers.
	wording uint64
	// errors and retries are running counts.
	errors, retries int
}

func newSample() sample {
	s := sample{owner: owner{device: unknown, rank: unknown, pid: unknown}, step: unknown, epoch: unknown}
	for figure := range s.bytes {
		s.bytes[figure] = unknown
	}
	return s
}

// set keeps the first value that a line gives for a figure.
func (s *sample) set(figure readings.Figure, a amount, unit float64) {
	if size := a.value * unit; s.bytes[figure] == unknown && size >= 0 && size < largestSize {
		s.bytes[figure], s.precision[figure] = int64(size), int64(a.precision*unit)
	}
}

func (s *sample) setCapacity(a amount, unit float64) {
	if size := a.value * unit; size > 0 && size < largestSize {
		s.capacity = int64(size)
	}
}

func (s *sample) has(figure readings.Figure) bool { return s.bytes[figure] != unknown }

func (s *sample) empty() bool { return s.bytes == noFigures }

var noFigures = newSample().bytes

// index reads a device's, a rank's or a process's number.
func index(a amount) int {
	const most = 1 << 30
	if a.value < 0 || a.value > most || a.precision != 1 {
		return unknown
	}
	return int(a.value)
}
