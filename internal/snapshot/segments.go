package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gpumem/internal/snapshot/pickle"
	"gpumem/internal/trace"
)

const maxDevice = 1023

func (s *schema) readSegments(list pickle.Value) error {
	if !s.IsList(list) {
		return errors.New("its segments are not a list")
	}
	count := 0
	for item := range s.Items(list) {
		if err := s.readSegment(item); err != nil {
			return fmt.Errorf("segment %d: %w", count, err)
		}
		count++
	}
	for index := range maxDevice + 1 {
		device := s.devices[index]
		if device == nil {
			continue
		}
		slices.SortFunc(device.Segments, func(a, b trace.Segment) int { return cmp.Compare(a.Address, b.Address) })
		for i := 1; i < len(device.Segments); i++ {
			if before := device.Segments[i-1]; before.Address+uint64(before.Size) > device.Segments[i].Address {
				return fmt.Errorf("two segments of device %d overlap at %#x", index, device.Segments[i].Address)
			}
		}
	}
	return nil
}

func (s *schema) readSegment(v pickle.Value) error {
	dict, err := s.dict(v)
	if dict == nil {
		return cmp.Or(err, errors.New("it is not a dict"))
	}
	size, ok := sizeOf(dict["total_size"])
	address, device := dict["address"], dict["device"]
	switch {
	case !ok:
		return errors.New("its total_size is not a size")
	case address.Kind != pickle.Int || address.Bits+uint64(size) < address.Bits:
		return errors.New("its address is not an address")
	case device.Kind != pickle.Missing && (device.Kind != pickle.Int || device.Bits > maxDevice):
		return errors.New("its device is not a GPU's number")
	case !s.IsList(dict["blocks"]):
		return errors.New("its blocks are not a list")
	}
	segment := trace.Segment{
		Place:   trace.Place{Stream: dict["stream"].Bits, Pool: s.poolOf(dict["segment_pool_id"])},
		Address: address.Bits, Size: size,
		Small:      s.Text(dict["segment_type"]) == "small",
		Expandable: dict["is_expandable"].Kind == pickle.Bool && dict["is_expandable"].Bits == 1,
	}
	// Older versions give blocks no address; the sum of the sizes before one is right in every version.
	var offset int64
	for item := range s.Items(dict["blocks"]) {
		block, inUse, err := s.readBlock(item)
		if err != nil {
			return fmt.Errorf("block at offset %d: %w", offset, err)
		}
		block.Address = segment.Address + uint64(offset)
		if offset += block.Size; offset > size {
			return fmt.Errorf("its blocks add up to more than its %d bytes", size)
		}
		if inUse && block.Size > 0 {
			segment.Blocks = append(segment.Blocks, block)
		}
	}
	if size > 0 {
		owner := s.device(int(device.Bits))
		owner.Segments = append(owner.Segments, segment)
	}
	return nil
}

func (s *schema) readBlock(v pickle.Value) (block trace.Block, inUse bool, err error) {
	dict, err := s.dict(v)
	if dict == nil {
		return block, false, cmp.Or(err, errors.New("it is not a dict"))
	}
	var ok bool
	if block.Size, ok = sizeOf(dict["size"]); !ok {
		return block, false, errors.New("its size is not a size")
	}
	switch state := s.Text(dict["state"]); state {
	case "inactive":
		return block, false, nil
	case "active_pending_free", "active_awaiting_free":
		block.Pending = true
	case "active_allocated":
	default:
		return block, false, fmt.Errorf("its state %.40q is unknown", state)
	}
	requested, frames := dict["requested_size"], dict["frames"]
	// Up to PyTorch 2.0 the owner is the first item of a history.
	for item := range s.Items(dict["history"]) {
		owner, err := s.dict(item)
		if err != nil {
			return block, false, err
		}
		requested, frames = owner["real_size"], owner["frames"]
		break
	}
	if block.Requested, _ = sizeOf(requested); block.Requested == 0 || block.Requested > block.Size {
		block.Requested = block.Size
	}
	block.Stack = s.stackOf(frames)
	return block, true, nil
}
