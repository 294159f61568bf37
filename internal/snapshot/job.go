package snapshot

import (
	"gpumem/internal/snapshot/pickle"
	"gpumem/internal/trace"
)

func (s *schema) readJob(v pickle.Value) (*trace.Job, error) {
	dict, err := s.dict(v)
	if dict == nil {
		return nil, err
	}
	job := &trace.Job{Rank: -1, WorldSize: countOf(dict["world_size"])}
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
		device.Floor = trace.Floor{StepsPerPoint: countOf(facts["steps_per_point"])}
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
