package watch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpumem/internal/nvml"
	"gpumem/internal/units"
)

// nearlyFull is the share of a card in use from which it is flagged.
const nearlyFull = 0.95

// Filter narrows what is shown. Totals still count every process.
type Filter struct {
	// Device is negative for all, and PID 0.
	Device, PID int
}

// Watcher takes samples. It remembers only the processes that are on a GPU now, each in bounded space.
type Watcher struct {
	reader  nvml.Reader
	procs   Procs
	filter  Filter
	tracked map[trackKey]*track
}

// trackKey includes the start time, so that a PID used again starts a new history.
type trackKey struct {
	gpu     string
	pid     int
	started uint64
}

type track struct {
	process *osProcess
	history history
}

// New returns a watcher, having checked that there is something to watch.
func New(reader nvml.Reader, procs Procs, filter Filter) (*Watcher, error) {
	devices, err := reader.Read()
	switch {
	case err != nil:
		return nil, err
	case len(devices) == 0:
		return nil, errors.New("the driver sees no GPU; check nvidia-smi, or start the container with --gpus all")
	case filter.Device > devices[len(devices)-1].Index:
		return nil, fmt.Errorf("there is no device %d: the driver numbers them 0 to %d; choose another --device",
			filter.Device, devices[len(devices)-1].Index)
	}
	return &Watcher{reader: reader, procs: procs, filter: filter}, nil
}

// Sample reads the node. Whatever cannot be read is reported in the sample.
func (w *Watcher) Sample(now time.Time) *Sample {
	sample := &Sample{Time: now.UTC().Truncate(time.Millisecond), GPUs: []GPU{}}
	devices, err := w.reader.Read()
	if err != nil {
		sample.Problem = err.Error()
		return sample
	}
	previous := w.tracked
	w.tracked = make(map[trackKey]*track, len(previous))
	for _, device := range devices {
		if w.filter.Device < 0 || device.Index == w.filter.Device {
			sample.GPUs = append(sample.GPUs, w.sampleGPU(device, previous, now))
		}
	}
	return sample
}

func (w *Watcher) sampleGPU(device nvml.Device, previous map[trackKey]*track, now time.Time) GPU {
	gpu := GPU{Device: device, Holders: []Process{}}
	attributed, allKnown, growth := int64(0), device.Processes != nil, 0.0
	for _, holder := range device.Processes {
		key := trackKey{gpu.ID(), holder.PID, w.procs.started(holder.PID)}
		t := previous[key]
		if t == nil {
			t = &track{process: w.procs.find(holder.PID, now)}
		}
		w.tracked[key] = t
		process := t.observe(holder, device, now)
		if allKnown = allKnown && holder.Used != nil; allKnown {
			attributed += *holder.Used
		}
		if process.BytesPerSecond != nil {
			growth += *process.BytesPerSecond
		}
		gpu.Holders = append(gpu.Holders, process)
	}
	slices.SortFunc(gpu.Holders, func(a, b Process) int {
		return cmp.Or(cmp.Compare(*cmp.Or(b.Used, new(int64)), *cmp.Or(a.Used, new(int64))), cmp.Compare(a.PID, b.PID))
	})
	if w.filter.PID != 0 && len(gpu.Holders) > 0 {
		gpu.MostlyOthers = gpu.Holders[0].PID != w.filter.PID
		gpu.Holders = slices.DeleteFunc(gpu.Holders, func(p Process) bool { return p.PID != w.filter.PID })
	}
	if allKnown && device.Used != nil {
		gpu.Unattributed = new(max(*device.Used-attributed, 0))
	}
	if device.Free != nil && device.Total != nil && *device.Total > 0 {
		gpu.NearlyFull = 1-units.Share(*device.Free, *device.Total) >= nearlyFull
		gpu.SecondsUntilFull = untilFull(device.Free, growth)
	}
	return gpu
}

func untilFull(free *int64, bytesPerSecond float64) *float64 {
	if free == nil || bytesPerSecond <= 0 {
		return nil
	}
	return new(float64(*free) / bytesPerSecond)
}

func (t *track) observe(holder nvml.Process, device nvml.Device, now time.Time) Process {
	process := Process{PID: holder.PID, Used: holder.Used, Trend: TooEarly}
	var born time.Time
	if t.process != nil {
		process.Identity, born = t.process.Identity, t.process.born
		if stats, err := t.process.job.Read(now); err == nil {
			process.Job = jobOn(device, holder, stats)
		}
	}
	if holder.Used == nil {
		return process
	}
	t.history.add(now, *holder.Used)
	var rate float64
	process.History = t.history.sizes()
	if process.Trend, rate = t.history.trend(born); process.Trend == Growing {
		process.BytesPerSecond, process.SecondsUntilFull = &rate, untilFull(device.Free, rate)
	}
	return process
}
