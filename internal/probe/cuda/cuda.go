// Package cuda is a small binding to the CUDA driver, loaded at run time so that building needs no toolkit.
package cuda

//go:generate clang-14 -x cuda --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib -O2 -Wall -Wextra -Werror -S kernels/kernels.cu -o kernels/kernels.ptx

import (
	"errors"
	"time"
)

// Pool is a CUmemoryPool.
type Pool uint64

// Stream is a CUstream.
type Stream uint64

// Graph is a CUgraphExec.
type Graph uint64

// Address lies in device memory.
type Address uint64

// ErrOutOfMemory is the driver's CUDA_ERROR_OUT_OF_MEMORY.
var ErrOutOfMemory = errors.New("CUDA_ERROR_OUT_OF_MEMORY")

// Info identifies a device.
type Info struct {
	Device int    `json:"device"`
	Name   string `json:"name"`
	// Version is the newest CUDA that the driver supports, as in "13.0".
	Version string `json:"cuda_version"`
	// CapsPools says that the driver, from 12.2 on, can hold a pool to a size.
	CapsPools bool `json:"caps_pools"`
}

// PoolOptions configure a new pool.
type PoolOptions struct {
	// MaxSize is 0 for no cap, and must be 0 unless Info.CapsPools.
	MaxSize int64
	// ReleaseThreshold is how much the pool may keep at a synchronisation.
	ReleaseThreshold int64
	// The policies by which one stream may reuse what another freed.
	FollowEvents, Opportunistic, InternalDependencies bool
}

// Usage is a pool's own counters, or those of the memory that graphs hold.
type Usage struct{ Used, Reserved, PeakUsed, PeakReserved int64 }

// Device is an open GPU. Only the goroutine that opened it may use it: its context belongs to that thread.
type Device interface {
	Info() Info
	FreeMemory() (int64, error)
	Close() error

	NewPool(PoolOptions) (Pool, error)
	PoolUsage(Pool) (Usage, error)
	TrimPool(Pool) error
	DestroyPool(Pool) error

	NewStream() (Stream, error)
	// Order makes second wait, through an event, for all that first has been given so far.
	Order(first, second Stream) error
	Synchronize(Stream) error
	DestroyStream(Stream) error

	AllocAsync(Pool, Stream, int64) (Address, error)
	FreeAsync(Stream, Address) error
	Alloc(int64) (Address, error)
	Free(Address) error

	// Fill writes a pattern made from tag over a block. Verify counts the words that no longer hold it into Mismatches.
	Fill(stream Stream, block Address, size int64, tag uint64) error
	Verify(stream Stream, block Address, size int64, tag uint64) error
	Mismatches() (int64, error)
	// Spin keeps a stream busy.
	Spin(Stream, time.Duration) error

	// Capture records what work gives to stream, and makes it a graph that can be launched.
	Capture(stream Stream, work func()) (Graph, error)
	Launch(Graph, Stream) error
	DestroyGraph(Graph) error
	GraphUsage() (Usage, error)
	TrimGraphs() error
}
