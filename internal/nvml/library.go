//go:build linux && cgo

package nvml

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

type library struct {
	nvml.Interface
	present map[string]bool
	// brokenLists marks a driver whose process records are larger than the binding's.
	brokenLists bool
}

// Open loads the library.
func Open() (Reader, error) {
	l := &library{Interface: nvml.New(), present: map[string]bool{}}
	switch status := l.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New(
			"no NVIDIA driver was found (libnvidia-ml.so.1 does not load); " +
				"run this on a machine with a GPU, or start the container with --gpus all")
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return nil, errors.New("the NVIDIA kernel module is not loaded; check that nvidia-smi works")
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return nil, errors.New(
			"the NVIDIA library and kernel module are of different versions; reboot, or reinstall the driver")
	default:
		return nil, fmt.Errorf("NVML does not start: %s; check that nvidia-smi works", reason(status))
	}
	if l.has("nvmlSystemGetDriverVersion") {
		if version, status := l.SystemGetDriverVersion(); status == nvml.SUCCESS {
			var major, minor int
			_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
			l.brokenLists = err == nil && major == 535 && minor >= 43 && minor <= 86
		}
	}
	return l, nil
}

func (l *library) Close() error {
	if status := l.Shutdown(); status != nvml.SUCCESS {
		return fmt.Errorf("NVML does not shut down: %s", reason(status))
	}
	return nil
}

// has must guard every call that a driver may lack: the loader ends the process at a missing symbol.
func (l *library) has(symbol string) bool {
	present, known := l.present[symbol]
	if !known {
		present = l.Extensions().LookupSymbol(symbol) == nil
		l.present[symbol] = present
	}
	return present
}

func reason(status nvml.Return) string {
	switch status {
	case nvml.ERROR_NOT_SUPPORTED:
		return "not supported"
	case nvml.ERROR_NO_PERMISSION:
		return "no permission"
	case nvml.ERROR_GPU_IS_LOST:
		return "the GPU has fallen off the bus"
	case nvml.ERROR_FUNCTION_NOT_FOUND:
		return "the driver is too old"
	}
	return fmt.Sprintf("NVML error %d", int(status))
}
