//go:build linux && cgo

package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"runtime"
)

//go:embed kernels/kernels.ptx
var kernelSource string

// The driver versions that brought graph memory and capped pools.
const (
	oldestVersion = 11040
	capsFrom      = 12020
)

type device struct {
	*library
	info       Info
	handle     uint64
	kernels    map[string]uint64
	mismatches Address
	// undo holds what Close must do, in the order that it was set up.
	undo []func() error
}

// Open binds the calling goroutine to its thread and to a GPU, numbered as CUDA_VISIBLE_DEVICES leaves them.
func Open(ordinal int) (Device, error) {
	lib, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	d := &device{library: lib, info: Info{Device: ordinal}, kernels: map[string]uint64{}}
	for _, step := range []func() error{d.start, d.identify, d.enterContext, d.loadKernels} {
		if err := step(); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func (d *device) start() error {
	const stubLibrary, noDevice, versionMismatch = 34, 100, 803
	err := d.call("cuInit", 0)
	if status := (*statusError)(nil); errors.As(err, &status) {
		switch status.code {
		case noDevice:
			return errors.New("the driver sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi")
		case stubLibrary:
			return errors.New(
				"libcuda.so.1 is the toolkit's stub, not a driver; take its folder out of LD_LIBRARY_PATH")
		case versionMismatch:
			return errors.New(
				"the NVIDIA library and kernel module are of different versions; reboot, or reinstall the driver")
		}
	}
	if err != nil {
		return fmt.Errorf("the NVIDIA driver does not start: %w; check nvidia-smi", err)
	}
	version, err := d.result("cuDriverGetVersion")
	d.info.Version, d.info.CapsPools = fmt.Sprintf("%d.%d", version/1000, version%1000/10), version >= capsFrom
	if err == nil && version < oldestVersion {
		return fmt.Errorf("the NVIDIA driver supports only CUDA %s; update it to one for 11.4 or later", d.info.Version)
	}
	return err
}

func (d *device) identify() error {
	const poolsSupported, longestName = 115, 255
	count, err := d.result("cuDeviceGetCount")
	if err != nil {
		return err
	}
	if uint64(d.info.Device) >= count {
		return fmt.Errorf("there is no device %d: the driver sees %d, numbered from 0; choose another --device",
			d.info.Device, count)
	}
	if d.handle, err = d.result("cuDeviceGet", uint64(d.info.Device)); err != nil {
		return err
	}
	if err := d.call("cuDeviceGetName", d.slot(0), longestName, d.handle); err != nil {
		return err
	}
	d.info.Name = d.textAt(d.slot(0))
	supported, err := d.result("cuDeviceGetAttribute", poolsSupported, d.handle)
	if err == nil && supported == 0 {
		return fmt.Errorf("the %s does not support cudaMallocAsync pools; probe needs another GPU", d.info.Name)
	}
	return err
}

func (d *device) enterContext() error {
	context, err := d.result("cuDevicePrimaryCtxRetain", d.handle)
	if err != nil {
		return fmt.Errorf("cannot start on device %d: %w; see who holds it with gpumem watch --once", d.info.Device,
			err)
	}
	d.undo = append(d.undo, func() error { return d.call("cuDevicePrimaryCtxRelease_v2", d.handle) })
	return d.call("cuCtxSetCurrent", context)
}

func (d *device) loadKernels() error {
	module, err := d.withText(kernelSource, "cuModuleLoadData")
	if err != nil {
		return fmt.Errorf(
			"the driver cannot compile the probe's kernels: %w; check that libnvidia-ptxjitcompiler is installed", err)
	}
	d.undo = append(d.undo, func() error { return d.call("cuModuleUnload", module) })
	for _, name := range []string{"fill", "verify", "spin"} {
		if d.kernels[name], err = d.withText(name, "cuModuleGetFunction", module); err != nil {
			return err
		}
	}
	if d.mismatches, err = d.Alloc(wordSize); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { return d.Free(d.mismatches) })
	return errors.Join(d.call("cuMemsetD8_v2", uint64(d.mismatches), 0, wordSize), d.call("cuCtxSynchronize"))
}

func (d *device) Info() Info { return d.info }

func (d *device) Close() error {
	var errs []error
	for i := len(d.undo) - 1; i >= 0; i-- {
		errs = append(errs, d.undo[i]())
	}
	d.close()
	runtime.UnlockOSThread()
	return errors.Join(errs...)
}
