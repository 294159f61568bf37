package snapshot

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"gpumem/internal/input"
	"gpumem/internal/snapshot/pickle"
	"gpumem/internal/units"
)

// maxOldPickle bounds protocols 0 and 1, which gopickle holds in memory at ten times their size.
const maxOldPickle = 512 * units.MiB

// Load reads the one snapshot that path holds.
func Load(path string, options input.Options) (*Snapshot, error) {
	content, err := input.Open(input.File{Path: path}, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer content.Close()
	snap, err := Read(content, options.Limits)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return snap, nil
}

// Read decodes unwrapped content. A file that is cut short gives what it holds, with Cut set.
func Read(content *input.Content, limits input.Limits) (*Snapshot, error) {
	f := newFolder(pickle.Limits{Depth: limits.Depth, String: limits.String})
	root, err := decode(content, f.Builder)
	truncated := errors.Is(err, io.ErrUnexpectedEOF)
	var cutKey pickle.Value
	if truncated {
		root, cutKey = f.Salvage()
	} else if err != nil {
		return nil, advise(err)
	}

	const allowance = 1 << 16
	s := schema{folder: f, devices: map[int]*Device{}, budget: content.BytesRead()*int64(limits.Expansion) + allowance}
	snap, err := s.read(root)
	switch {
	case truncated && (err != nil || len(snap.Devices) == 0):
		return nil, fmt.Errorf("the file ends after %d bytes, before any whole segment; "+
			"if the job was killed while dumping, or the copy stopped early, dump or copy it again", content.BytesRead())
	case err != nil:
		return nil, advise(err)
	case !truncated:
	case cutKey.Kind == pickle.Missing || f.Text(cutKey) == "segments":
		snap.Cut = CutInSegments
	case f.Text(cutKey) == "device_traces" || f.events.Len() == 0:
		snap.Cut = CutInTrace
	default:
		snap.Cut = CutAfterTrace
	}
	return snap, nil
}

// advise adds a next step to an error that has none.
func advise(err error) error {
	var foreign *input.ForeignError
	var limit *pickle.LimitError
	var read *input.ReadError
	if errors.As(err, &foreign) || errors.As(err, &limit) || errors.As(err, &read) {
		return err
	}
	return fmt.Errorf("not a valid memory snapshot: %w; copy it again, or write a new one with torch.cuda.memory._dump_snapshot()", err)
}

func decode(content *input.Content, builder *pickle.Builder) (pickle.Value, error) {
	switch content.Format {
	case input.Text:
		return pickle.Value{}, &input.ForeignError{What: "text (for a log, use gpumem analyze)"}
	case input.JSON:
		return decodeJSON(content, builder)
	case input.OldPickle:
		data, err := io.ReadAll(io.LimitReader(content, maxOldPickle+1))
		if err != nil {
			return pickle.Value{}, err
		}
		if len(data) > maxOldPickle {
			return pickle.Value{}, fmt.Errorf("pickle protocols 0 and 1 are read only up to %s", units.Bytes(maxOldPickle))
		}
		return pickle.DecodeOld(data, builder)
	}
	decoder := pickle.NewDecoder(content, builder)
	if content.Format == input.LegacyTorchSave {
		// A magic number, a version and facts about the system come before the object.
		for range 3 {
			if _, err := decoder.Decode(); err != nil {
				return pickle.Value{}, err
			}
		}
	}
	return decoder.Decode()
}

// ErrOtherDevice means that a file is sound, but not about the device that was asked for.
var ErrOtherDevice = errors.New("it holds nothing about device")

// Select returns the device with this index, or every device when index is negative.
func (s *Snapshot) Select(index int) ([]*Device, error) {
	if len(s.Devices) == 0 {
		return nil, errors.New("the snapshot holds no GPU memory and no events; dump it from the process that uses the GPU, after it has allocated")
	}
	if index < 0 {
		return s.Devices, nil
	}
	var present []int
	for _, device := range s.Devices {
		present = append(present, device.Index)
	}
	if i := slices.Index(present, index); i >= 0 {
		return s.Devices[i : i+1], nil
	}
	return nil, fmt.Errorf("%w %d; choose --device from %v", ErrOtherDevice, index, present)
}

// Busiest returns the device with this index or, when index is negative, the one that failed or has the longest trace.
func (s *Snapshot) Busiest(index int) (*Device, error) {
	devices, err := s.Select(index)
	if err != nil {
		return nil, err
	}
	weight := func(d *Device) int {
		for i := range d.Trace.Len() {
			if d.Trace.At(i).Action == OOM {
				return d.Trace.Len() + pickle.MaxIndex
			}
		}
		return d.Trace.Len()
	}
	return slices.MaxFunc(devices, func(a, b *Device) int { return weight(a) - weight(b) }), nil
}
