//go:build linux && cgo

package cuda

import (
	"errors"
	"math"
)

// The attributes of a pool, and of graph memory.
const (
	poolFollowEvents = iota + 1
	poolOpportunistic
	poolInternalDependencies
	poolReleaseThreshold
	poolReserved
	poolPeakReserved
	poolUsed
	poolPeakUsed

	graphUsed, graphPeakUsed, graphReserved, graphPeakReserved = 0, 1, 2, 3
)

func (d *device) FreeMemory() (int64, error) {
	free, err := d.result("cuMemGetInfo_v2", d.slot(1))
	return int64(free), err
}

func (d *device) NewPool(options PoolOptions) (Pool, error) {
	const pinned, onDevice = 1, 1
	// CUmemPoolProps, as little-endian words: type and handle types; location type and id; a Windows pointer; maxSize.
	properties := d.scratch[1:]
	clear(properties)
	properties[0], properties[1], properties[3] = pinned, onDevice|d.handle<<32, uint64(options.MaxSize)
	pool, err := d.result("cuMemPoolCreate", d.slot(1))
	if err != nil {
		return 0, err
	}
	threshold := uint64(options.ReleaseThreshold)
	if options.ReleaseThreshold == math.MaxInt64 {
		threshold = math.MaxUint64
	}
	flag := map[bool]uint64{true: 1}
	for attribute, value := range map[uint64]uint64{
		poolReleaseThreshold: threshold, poolFollowEvents: flag[options.FollowEvents],
		poolOpportunistic: flag[options.Opportunistic], poolInternalDependencies: flag[options.InternalDependencies],
	} {
		d.scratch[0] = value
		if err := d.call("cuMemPoolSetAttribute", pool, attribute, d.slot(0)); err != nil {
			return 0, errors.Join(err, d.DestroyPool(Pool(pool)))
		}
	}
	return Pool(pool), nil
}

func (d *device) usage(call string, owner uint64, attributes [4]uint64) (Usage, error) {
	var u Usage
	for i, field := range []*int64{&u.Used, &u.Reserved, &u.PeakUsed, &u.PeakReserved} {
		var err error
		if *field, err = d.attribute(call, owner, attributes[i]); err != nil {
			return Usage{}, err
		}
	}
	return u, nil
}

func (d *device) PoolUsage(pool Pool) (Usage, error) {
	return d.usage("cuMemPoolGetAttribute", uint64(pool),
		[4]uint64{poolUsed, poolReserved, poolPeakUsed, poolPeakReserved})
}

func (d *device) GraphUsage() (Usage, error) {
	return d.usage("cuDeviceGetGraphMemAttribute", d.handle,
		[4]uint64{graphUsed, graphReserved, graphPeakUsed, graphPeakReserved})
}

func (d *device) TrimPool(pool Pool) error { return d.call("cuMemPoolTrimTo", uint64(pool), 0) }

func (d *device) TrimGraphs() error { return d.call("cuDeviceGraphMemTrim", d.handle) }

func (d *device) DestroyPool(pool Pool) error { return d.call("cuMemPoolDestroy", uint64(pool)) }

func (d *device) AllocAsync(pool Pool, stream Stream, size int64) (Address, error) {
	address, err := d.result("cuMemAllocFromPoolAsync", uint64(size), uint64(pool), uint64(stream))
	return Address(address), err
}

func (d *device) FreeAsync(stream Stream, address Address) error {
	return d.call("cuMemFreeAsync", uint64(address), uint64(stream))
}

func (d *device) Alloc(size int64) (Address, error) {
	address, err := d.result("cuMemAlloc_v2", uint64(size))
	return Address(address), err
}

func (d *device) Free(address Address) error { return d.call("cuMemFree_v2", uint64(address)) }
