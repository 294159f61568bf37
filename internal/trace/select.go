package trace

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrOtherDevice means that a file is sound, but not about the device that was asked for.
var ErrOtherDevice = errors.New("it holds nothing about device")

// Select returns the device with this index, or every device when index is negative.
func (r *Recording) Select(index int) ([]*Device, error) {
	if len(r.Devices) == 0 {
		return nil, errors.New(
			"the snapshot holds no GPU memory and no events; dump it from the process that uses the GPU, " +
				"after it has allocated")
	}
	if index < 0 {
		return r.Devices, nil
	}
	var present []int
	for _, device := range r.Devices {
		present = append(present, device.Index)
	}
	if i := slices.Index(present, index); i >= 0 {
		return r.Devices[i : i+1], nil
	}
	return nil, fmt.Errorf("%w %d; choose --device from %v", ErrOtherDevice, index, present)
}

// Busiest returns the device with this index or, when index is negative, the one that failed or has the longest trace.
func (r *Recording) Busiest(index int) (*Device, error) {
	devices, err := r.Select(index)
	if err != nil {
		return nil, err
	}
	weight := func(d *Device) int {
		for i := range d.Events.Len() {
			if d.Events.At(i).Action == OOM {
				return math.MaxInt32
			}
		}
		return d.Events.Len()
	}
	return slices.MaxFunc(devices, func(a, b *Device) int { return weight(a) - weight(b) }), nil
}
