// Package readings holds the memory that a job printed as it went, or that a tool sampled: a series.
package readings

import (
	"slices"
	"sort"
	"time"
)

// Figure is one thing that a reading can give.
type Figure uint8

// The figures. A peak is the most since the start, or since the job last reset it.
const (
	Allocated Figure = iota
	PeakAllocated
	Reserved
	PeakReserved
	// Used is what the driver counts, as nvidia-smi does, or a figure that the job calls only "memory".
	Used
	// HighestAllocated is the highest of a step's lines, where they differ. Allocated is then the lowest.
	HighestAllocated
	// Figures counts those above.
	Figures
)

var figureNames = [Figures]string{
	"allocated", "peak allocated", "reserved", "peak reserved", "memory in use", "highest allocated",
}

func (f Figure) String() string { return figureNames[f] }

// Axis is what a series is laid out along.
type Axis string

// The axes, from the most telling to the least.
const (
	Steps   Axis = "step"
	Epochs  Axis = "epoch"
	Seconds Axis = "second"
	// Count numbers the readings, where nothing else places them.
	Count Axis = "reading"
)

// Unknown stands for a number that a series does not give.
const Unknown = -1

// Reading is the figures at one place along the axis, in bytes or Unknown.
type Reading struct {
	At    float64
	Bytes [Figures]int64
	// InputSize is the length or the batch size that the log had last printed, or 0.
	InputSize int64
	// Offset is where it stands in its file.
	Offset int64
}

// Series is one process's readings on one device, or a whole card's.
type Series struct {
	// Device, Rank and PID may be Unknown.
	Device, Rank, PID int
	Axis              Axis
	// Start is the time of the first reading, where the axis is Seconds.
	Start time.Time
	// Readings are in rising order of At.
	Readings []Reading
	// Precision is the value of each figure's last printed digit, in bytes.
	Precision [Figures]int64
	// Capacity is the card's size, and Others what other processes held of it at the end. Each is 0 if unknown.
	Capacity, Others int64
	// Errors and Retries are PyTorch's own counts of its out-of-memory errors, and of the flushes that avoided one.
	Errors, Retries int
	// Evaluation has the lines of a training job's evaluation, which count steps of their own. It may be nil.
	Evaluation *Series
	// Restarts are the offsets of the lines which say that the job may have started again.
	Restarts []int64
	// MayMixProcesses says that lines which name no rank come alike for one step, as they do from several processes.
	MayMixProcesses bool
	// CountsTokens says that most lines were printed while a model generated.
	CountsTokens bool
	// DeviceInferred says that no column names the card, and Device is its place among the rows.
	DeviceInferred bool
	// FromTable says that the readings are the rows of a CSV file.
	FromTable bool
	// Sampled says that the file was too long for every reading to be taken.
	Sampled bool
	// EndsBadly says that the log ends in a traceback or a kill.
	EndsBadly bool
}

// Busy reports whether any reading is more than an idle card shows.
func (s *Series) Busy() bool {
	const idle = 128 << 20
	return slices.ContainsFunc(s.Readings, func(r Reading) bool { return slices.Max(r.Bytes[:]) > idle })
}

// Before returns the series as far as an offset in its file.
func (s *Series) Before(offset int64) *Series {
	before := *s
	before.Readings = s.Readings[:sort.Search(len(s.Readings),
		func(i int) bool { return s.Readings[i].Offset >= offset })]
	if s.Evaluation != nil {
		before.Evaluation = s.Evaluation.Before(offset)
	}
	return &before
}

// Part returns the series between two indexes of its readings.
func (s *Series) Part(from, to int) *Series {
	part := *s
	part.Readings = s.Readings[from:to]
	return &part
}

// Span is how far the readings reach along the axis.
func (s *Series) Span() float64 { return s.Readings[len(s.Readings)-1].At - s.Readings[0].At }

// Point is one figure of one reading.
type Point struct {
	At    float64
	Bytes int64
}

// Curve is one figure through the readings that have it.
func (s *Series) Curve(figure Figure) []Point {
	if !slices.ContainsFunc(s.Readings, func(r Reading) bool { return r.Bytes[figure] != Unknown }) {
		return nil
	}
	curve := make([]Point, 0, len(s.Readings))
	for _, reading := range s.Readings {
		if reading.Bytes[figure] != Unknown {
			curve = append(curve, Point{At: reading.At, Bytes: reading.Bytes[figure]})
		}
	}
	return curve
}
