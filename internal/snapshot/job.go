package snapshot

import "gpumem/internal/snapshot/pickle"

// Job is what gpumem run adds to a snapshot, under the key "gpumem". PyTorch records none of it.
type Job struct {
	// Rank is -1, and WorldSize 0, outside a distributed job.
	Rank, WorldSize int
}

// Floor is a series of the least allocated memory over a job's whole life, which outlasts the trace's ring buffer.
type Floor struct {
	Points []int64
	// StepsPerPoint is 0 when the job has no optimizer, so that the points are stretches of time.
	StepsPerPoint int
}

func (s *schema) readJob(v pickle.Value) (*Job, error) {
	dict, err := s.dict(v)
	if dict == nil {
		return nil, err
	}
	job := &Job{Rank: -1, WorldSize: countOf(dict["world_size"])}
	if dict["rank"].Kind == pickle.Int {
		job.Rank = countOf(dict["rank"])
	}
	for item := range s.Items(dict["devices"]) {
		facts, err := s.dict(item)
		if err != nil {
			return nil, err
		}
		device := s.devices[countOf(facts["device"])]
		if device == nil {
			continue
		}
		device.Capacity, _ = sizeOf(facts["capacity"])
		device.Floor = Floor{StepsPerPoint: countOf(facts["steps_per_point"])}
		for point := range s.Items(facts["floor"]) {
			if err := s.spend(1); err != nil {
				return nil, err
			}
			size, _ := sizeOf(point)
			device.Floor.Points = append(device.Floor.Points, size)
		}
	}
	return job, nil
}

func countOf(v pickle.Value) int {
	if v.Kind != pickle.Int || v.Bits > 1<<20 {
		return 0
	}
	return int(v.Bits)
}
