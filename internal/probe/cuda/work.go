//go:build linux && cgo

package cuda

import (
	"errors"
	"time"
)

// wordSize is the unit in which the kernels fill and verify. A block's last few bytes may go untouched.
const wordSize = 8

func (d *device) NewStream() (Stream, error) {
	const nonBlocking = 1
	stream, err := d.result("cuStreamCreate", nonBlocking)
	return Stream(stream), err
}

func (d *device) Order(first, second Stream) error {
	const withoutTiming = 2
	event, err := d.result("cuEventCreate", withoutTiming)
	if err != nil {
		return err
	}
	if err = d.call("cuEventRecord", event, uint64(first)); err == nil {
		err = d.call("cuStreamWaitEvent", uint64(second), event, 0)
	}
	return errors.Join(err, d.call("cuEventDestroy_v2", event))
}

func (d *device) Synchronize(stream Stream) error {
	return d.call("cuStreamSynchronize", uint64(stream))
}

func (d *device) DestroyStream(stream Stream) error {
	return d.call("cuStreamDestroy_v2", uint64(stream))
}

// launch runs a kernel with enough threads for this many words. Every parameter of our kernels is 64 bits wide.
func (d *device) launch(kernel string, stream Stream, words int64, parameters ...uint64) error {
	const threadsPerBlock, mostBlocks = 256, 4096
	for i, parameter := range parameters {
		d.scratch[len(parameters)+i], d.scratch[i] = parameter, d.slot(len(parameters)+i)
	}
	blocks := uint64(min(words/threadsPerBlock+1, mostBlocks))
	return d.call("cuLaunchKernel", d.kernels[kernel], blocks, 1, 1, threadsPerBlock, 1, 1, 0, uint64(stream),
		d.slot(0), 0)
}

func (d *device) Fill(stream Stream, block Address, size int64, tag uint64) error {
	return d.launch("fill", stream, size/wordSize, uint64(block), uint64(size/wordSize), tag)
}

func (d *device) Verify(stream Stream, block Address, size int64, tag uint64) error {
	return d.launch("verify", stream, size/wordSize, uint64(block), uint64(size/wordSize), tag, uint64(d.mismatches))
}

func (d *device) Spin(stream Stream, duration time.Duration) error {
	return d.launch("spin", stream, 0, uint64(duration.Nanoseconds()))
}

func (d *device) Mismatches() (int64, error) {
	if err := d.call("cuCtxSynchronize"); err != nil {
		return 0, err
	}
	count, err := d.result("cuMemcpyDtoH_v2", uint64(d.mismatches), wordSize)
	return int64(count), err
}

func (d *device) Capture(stream Stream, work func()) (Graph, error) {
	const threadLocal = 1
	if err := d.call("cuStreamBeginCapture_v2", uint64(stream), threadLocal); err != nil {
		return 0, err
	}
	work()
	captured, err := d.attribute("cuStreamEndCapture", uint64(stream))
	if err != nil {
		return 0, err
	}
	graph, err := d.result("cuGraphInstantiateWithFlags", uint64(captured), 0)
	return Graph(graph), errors.Join(err, d.call("cuGraphDestroy", uint64(captured)))
}

func (d *device) Launch(graph Graph, stream Stream) error {
	return d.call("cuGraphLaunch", uint64(graph), uint64(stream))
}

func (d *device) DestroyGraph(graph Graph) error { return d.call("cuGraphExecDestroy", uint64(graph)) }
