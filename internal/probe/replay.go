package probe

import (
	"context"
	"fmt"

	"gpumem/internal/probe/cuda"
	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
	"gpumem/internal/whatif"
)

// Replayed sets a real pool's peak beside the one that PyTorch's native allocator had on the same requests.
type Replayed struct {
	Source string    `json:"source"`
	GPU    cuda.Info `json:"gpu"`
	Budget int64     `json:"budget"`
	// Allocations counts those replayed, a recorded fatal request included.
	Allocations           int   `json:"allocations"`
	RecordedPeakAllocated int64 `json:"recorded_peak_allocated"`
	RecordedPeakReserved  int64 `json:"recorded_peak_reserved"`
	PeakUsed              int64 `json:"peak_used"`
	PeakReserved          int64 `json:"peak_reserved"`
	// Helps says that the pool did clearly better, and Answer says how.
	Helps         bool     `json:"helps"`
	Answer        string   `json:"answer"`
	Caveats       []string `json:"caveats"`
	VerifiedBytes int64    `json:"verified_bytes"`
}

// Replay plays a trace through a pool set up as PyTorch's cudaMallocAsync backend sets up its own.
func Replay(ctx context.Context, device cuda.Device, t *timeline.Timeline, budget int64) (*Replayed, error) {
	if !t.Usable {
		return nil, whatif.ErrNoTrace
	}
	spare, err := affordable(device)
	if err != nil {
		return nil, err
	}
	needed, room := t.PeakAllocated, int64(0)
	if t.Fatal >= 0 {
		usage, event := t.At(t.Fatal).Usage(), t.Event(t.Fatal)
		needed, room = max(needed, usage.Allocated+event.Size), usage.Reserved+int64(event.Address)
	}
	// The driver rounds a pool's cap up to whole chunks, which would take it past the budget.
	const chunk = 32 * units.MiB
	l := newLab(ctx, device, min(budget, spare)/chunk*chunk)
	player := player{lab: l, timeline: t, streams: map[uint64]cuda.Stream{}, blocks: map[int]*block{}}
	fitted := needed <= l.budget && player.play()
	usage := cuda.Usage{}
	if fitted {
		usage = l.usage(player.pool)
	}
	if err := l.finish(); err != nil {
		return nil, err
	}
	if !fitted {
		return nil, needMore(needed, min(budget, spare), spare)
	}
	r := &Replayed{
		GPU: device.Info(), Budget: l.budget, Allocations: player.count, VerifiedBytes: l.verified,
		RecordedPeakAllocated: t.PeakAllocated, RecordedPeakReserved: t.PeakReserved, PeakUsed: usage.PeakUsed, PeakReserved: usage.PeakReserved,
	}
	r.conclude(t, room)
	return r, nil
}

func needMore(needed, budget, spare int64) error {
	enough := units.RoundUp(max(needed, budget)*3/2, units.GiB)
	if needed >= spare || budget >= spare {
		return fmt.Errorf("the replay holds %s at its peak, and with the pool's cache needs more than the %s that this card can spare; use a larger or emptier one",
			units.Bytes(needed), units.Bytes(spare))
	}
	return fmt.Errorf("the replay holds %s at its peak, and does not fit a budget of %s; allow --budget %dGiB",
		units.Bytes(needed), units.Bytes(budget), min(enough, units.RoundUp(spare, units.GiB))/units.GiB)
}

func (r *Replayed) conclude(t *timeline.Timeline, room int64) {
	const clearly = 0.95
	pool, native := units.Bytes(r.PeakReserved), units.Bytes(r.RecordedPeakReserved)
	switch {
	case room > 0 && r.PeakReserved <= room:
		r.Helps, r.Answer = true, fmt.Sprintf("backend:cudaMallocAsync gets past the failed request: it reserves %s of the %s that the job had.", pool, units.Bytes(room))
	case room > 0:
		r.Answer = fmt.Sprintf("backend:cudaMallocAsync reserves %s to get past the failed request, more than the %s that the job had.", pool, units.Bytes(room))
	case units.Share(r.PeakReserved, r.RecordedPeakReserved) < clearly:
		r.Helps, r.Answer = true, fmt.Sprintf("backend:cudaMallocAsync helps: it reserves %s where the recording took %s.", pool, native)
	default:
		r.Answer = fmt.Sprintf("backend:cudaMallocAsync does not help: it reserves %s where the recording took %s.", pool, native)
	}
	r.Caveats = []string{}
	add := func(applies bool, text string) {
		if applies {
			r.Caveats = append(r.Caveats, text)
		}
	}
	add(r.Helps, "PyTorch cannot record snapshots under that backend. gpumem whatif may find a native setting that does as well.")
	add(room > 0, "The trace ends at the failed request, so the job may need more later.")
	add(t.OlderBlocks > 0, "The trace is partial: older blocks are placed first, into an empty pool.")
	add(r.PeakReserved > r.Budget-budgetStep, "The pool reached the budget, so with more room it might reserve more.")
}

type player struct {
	*lab
	timeline *timeline.Timeline
	pool     *pool
	streams  map[uint64]cuda.Stream
	blocks   map[int]*block
	count    int
}

// play reports whether every request fitted.
func (p *player) play() bool {
	t := p.timeline
	p.pool = p.newPool(p.budget, keeping)
	p.pool.checked = true
	for i, b := range t.Blocks[:t.OlderBlocks] {
		var stream uint64
		if b.Span >= 0 {
			stream = t.Spans[b.Span].Stream
		}
		if !p.request(i, stream, b.Requested) {
			return false
		}
	}
	flushes := t.Flushes()
	for i := range t.Len() {
		event, subject := t.Event(i), t.Subject(i)
		stream := t.Snapshot.Places[event.Place].Stream
		switch {
		case i == t.Fatal:
			return p.request(-1, stream, event.Size)
		case flushes[i]:
			p.trim(p.pool)
		case subject < 0 || event.Action.Grows() || event.Action.Shrinks():
		case event.Action == snapshot.Alloc:
			if !p.request(subject, stream, event.Size) {
				return false
			}
		case int(t.Blocks[subject].Freed) == i:
			p.free(p.blocks[subject])
			delete(p.blocks, subject)
		}
	}
	return true
}

func (p *player) request(id int, recordedStream uint64, size int64) bool {
	if _, known := p.streams[recordedStream]; !known {
		p.streams[recordedStream] = p.newStream()
	}
	p.blocks[id], p.count = p.try(p.pool, p.streams[recordedStream], max(size, 1)), p.count+1
	return p.blocks[id] != nil
}
