package pickle

import (
	"errors"
	"io"
)

// windowSize keeps the bytes being decoded in the processor's cache.
const windowSize = 128 << 10

// window is a read buffer whose unread part, data[pos:], the decoder scans in place.
type window struct {
	source io.Reader
	data   []byte
	pos    int
	base   int64 // offset of data[0] in the stream
	err    error
}

func (w *window) offset() int64 { return w.base + int64(w.pos) }

// take returns the next n bytes, valid until the next call. It grows only as data really arrives.
func (w *window) take(n int) ([]byte, error) {
	for len(w.data)-w.pos < n {
		if errors.Is(w.err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if w.err != nil {
			return nil, w.err
		}
		w.refill()
	}
	w.pos += n
	return w.data[w.pos-n : w.pos], nil
}

func (w *window) refill() {
	unread := w.data[w.pos:]
	if len(unread) == cap(w.data) {
		w.data = make([]byte, max(windowSize, 2*len(unread)))
	}
	buffer := w.data[:cap(w.data)]
	kept := len(unread)
	copy(buffer, unread)
	var n int
	n, w.err = w.source.Read(buffer[kept:])
	w.data, w.base, w.pos = buffer[:kept+n], w.offset(), 0
}

// skip passes over n bytes without keeping them.
func (w *window) skip(n uint64) error {
	for n > 0 {
		step := min(n, windowSize/2)
		if _, err := w.take(int(step)); err != nil {
			return err
		}
		n -= step
	}
	return nil
}
