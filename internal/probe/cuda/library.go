//go:build linux && cgo

package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Every driver call that we make takes at most eleven integers or pointers. On Linux's 64-bit ABIs each has a
// register or stack slot of its own and the caller cleans up, so one signature serves them all.
typedef uint64_t word;
typedef int (*entry)(word, word, word, word, word, word, word, word, word, word, word);

static int call(void *function, const word *a) {
	return ((entry)function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}

static const char *text(word address) { return (const char *)address; }
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

const scratchWords = 64

// library is libcuda, with C memory for the results and structs that calls take by pointer.
type library struct {
	handle  unsafe.Pointer
	symbols map[string]unsafe.Pointer
	scratch *[scratchWords]uint64
}

// loadLibrary never unloads: the driver leaves threads behind that run its code.
func loadLibrary() (*library, error) {
	name := C.CString("libcuda.so.1")
	defer C.free(unsafe.Pointer(name))
	handle := C.dlopen(name, C.RTLD_NOW)
	if handle == nil {
		return nil, errors.New(
			"no NVIDIA driver was found (libcuda.so.1 does not load); run this on a machine with a GPU, " +
				"or start the container with --gpus all")
	}
	return &library{handle, map[string]unsafe.Pointer{}, (*[scratchWords]uint64)(C.calloc(scratchWords, 8))}, nil
}

func (l *library) close() { C.free(unsafe.Pointer(l.scratch)) }

// slot is the address of scratch word i.
func (l *library) slot(i int) uint64 { return uint64(uintptr(unsafe.Pointer(&l.scratch[i]))) }

// statusError is a CUresult other than success and out of memory.
type statusError struct {
	call, name string
	code       int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s failed with %s (%d)", e.call, e.name, e.code)
}

func (l *library) call(name string, args ...uint64) error {
	const outOfMemory = 2
	function := l.symbols[name]
	if function == nil {
		symbol := C.CString(name)
		defer C.free(unsafe.Pointer(symbol))
		if function = C.dlsym(l.handle, symbol); function == nil {
			return fmt.Errorf("the NVIDIA driver is too old: it lacks %s; update it to one for CUDA 11.4 or later",
				name)
		}
		l.symbols[name] = function
	}
	var padded [11]uint64
	copy(padded[:], args)
	switch code := int(C.call(function, (*C.word)(unsafe.Pointer(&padded[0])))); {
	case code == 0:
		return nil
	case code == outOfMemory:
		return fmt.Errorf("%s: %w", name, ErrOutOfMemory)
	case name == "cuGetErrorName":
		return &statusError{name, "", code}
	default:
		status := &statusError{name, "an unknown status", code}
		if l.call("cuGetErrorName", uint64(code), l.slot(0)) == nil {
			status.name = l.textAt(l.scratch[0])
		}
		return status
	}
}

// result makes a call whose first parameter receives a number or a handle.
func (l *library) result(name string, args ...uint64) (uint64, error) {
	l.scratch[0] = 0
	err := l.call(name, append([]uint64{l.slot(0)}, args...)...)
	return l.scratch[0], err
}

// attribute makes a call whose last parameter receives a number.
func (l *library) attribute(name string, args ...uint64) (int64, error) {
	l.scratch[0] = 0
	err := l.call(name, append(args, l.slot(0))...)
	return int64(l.scratch[0]), err
}

// withText makes a call whose last parameter is a string.
func (l *library) withText(text, name string, args ...uint64) (uint64, error) {
	copied := C.CString(text)
	defer C.free(unsafe.Pointer(copied))
	return l.result(name, append(args, uint64(uintptr(unsafe.Pointer(copied))))...)
}

func (l *library) textAt(address uint64) string { return C.GoString(C.text(C.word(address))) }
