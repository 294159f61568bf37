package snapshot

import (
	"encoding/json"
	"slices"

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
		device.Cap, _ = sizeOf(facts["cap"])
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

// readInside passes over what it cannot read, since the snapshot stands without it.
func (s *schema) readInside(job pickle.Value) (inside trace.Inside) {
	const mostHolders, mostLocals, mostDimensions = 100, 32, 64
	dict, _ := s.dict(job)
	if json.Unmarshal([]byte(s.Text(dict["inside"])), &inside) != nil || inside.Format != trace.InsideFormat {
		return trace.Inside{}
	}
	inside.Holders = inside.Holders[:min(len(inside.Holders), mostHolders)]
	if scene := inside.Failure; scene != nil {
		scene.Locals = slices.DeleteFunc(
			scene.Locals[:min(len(scene.Locals), mostLocals)],
			func(local trace.Local) bool {
				return len(local.Shape) > mostDimensions
			},
		)
	}
	s.stacks.AddSource(inside.Lines)
	return inside
}

func countOf(v pickle.Value) int {
	if v.Kind != pickle.Int || v.Bits > 1<<20 {
		return 0
	}
	return int(v.Bits)
}
