// Package whatif replays a job's requests through the allocator model, under other settings or on another card.
package whatif

import (
	"fmt"

	"gpumem/internal/allocator"
	"gpumem/internal/timeline"
	"gpumem/internal/workload"
)

// Model is a workload with what its recording shows of the allocator. It serves any number of replays.
type Model struct {
	// Check says how well the model reproduces the recording.
	Check Check

	timeline *timeline.Timeline
	job      *workload.Workload
	// older lays out the default pool at the start.
	older []allocator.Existing
	tie   allocator.TieBreak
}

// NewModel holds the allocator model against a usable timeline, whose workload is job.
func NewModel(t *timeline.Timeline, job *workload.Workload) *Model {
	m := &Model{timeline: t, job: job}
	for _, segment := range t.At(timeline.Start) {
		if !segment.Pool.Private() {
			m.older = append(m.older, m.existing(segment))
		}
	}
	m.Check = m.calibrate()
	return m
}

// Of returns the same allocator under a changed workload.
func (m *Model) Of(job *workload.Workload) *Model {
	changed := *m
	changed.job = job
	return &changed
}

// changed applies changes by name.
func (m *Model) changed(names []string) (*Model, error) {
	job := m.job
	for _, name := range workload.InOrder(names) {
		change, err := workload.ParseChange(name)
		if err == nil {
			job, err = change(job)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return m.Of(job), nil
}

func (m *Model) existing(segment timeline.Segment) allocator.Existing {
	existing := allocator.Existing{
		Address: segment.Address, Size: segment.Size, Stream: int(m.job.Streams[segment.Stream]),
		Small: segment.Small, Expandable: segment.Expandable,
	}
	for _, piece := range segment.Pieces {
		if piece.Size > 0 {
			address := segment.Address + uint64(piece.Offset)
			existing.Blocks = append(
				existing.Blocks,
				allocator.ExistingBlock{Tensor: piece.Block, Address: address, Size: piece.Size},
			)
		}
	}
	return existing
}

// privateTensors counts the allocations that are left where the recording put them.
func (m *Model) privateTensors() (count int) {
	for i := range m.job.Tensors {
		if tensor := &m.job.Tensors[i]; tensor.Private && tensor.Event != timeline.Start &&
			tensor.Born != workload.Never {
			count++
		}
	}
	return count
}
