// Package input finds files, knows each by its content, and takes off its wrappings within limits.
package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"gpumem/internal/units"
)

// Limits bound what one file may cost.
type Limits struct {
	Size   int64 // bytes after decompression
	Depth  int   // containers within containers
	String int64 // bytes in one string
	// Expansion is how many values a snapshot may stand for, through shared objects, for each of its bytes.
	Expansion int
}

// DefaultLimits lie well above any real file.
var DefaultLimits = Limits{Size: 32 * units.GiB, Depth: 100, String: 16 * units.MiB, Expansion: 4}

// Options say how to read files.
type Options struct {
	Limits Limits
	Stdin  io.Reader
	// Progress, if set, is told of every read from a stored file. It may be called from several goroutines.
	Progress func(bytes int)
}

// Format is what lies inside all wrappings.
type Format uint8

// The formats that gpumem reads.
const (
	Pickle Format = iota
	// OldPickle is protocol 0 or 1.
	OldPickle
	LegacyTorchSave
	JSON
	Text
)

// Content is an unwrapped file. Text and JSON come as UTF-8.
type Content struct {
	Format Format
	// QuotesSnapshot marks Text that has a JSON snapshot's keys behind something else, such as a comment.
	QuotesSnapshot bool

	reader  *bufio.Reader
	read    int64
	limit   int64
	cleanup []func()
}

// ForeignError reports a file that is not something gpumem reads, as opposed to a damaged one.
type ForeignError struct {
	What string
	// Advice replaces the usual next step, which is to record a snapshot.
	Advice string
}

func (e *ForeignError) Error() string {
	advice := e.Advice
	if advice == "" {
		advice = "record one with torch.cuda.memory._record_memory_history() and _dump_snapshot(), or with gpumem run"
	}
	return fmt.Sprintf("not a memory snapshot: it is %s; %s", e.What, advice)
}

// ReadError reports a failure below the content: in the disk, a wrapping, or the limit on size.
type ReadError struct{ message string }

func (e *ReadError) Error() string { return e.message }

func tooLarge(limit int64) error {
	return &ReadError{fmt.Sprintf("it holds more than %s; raise --max-size to read it", units.Bytes(limit))}
}

// Open unwraps a file. The path "-" is standard input.
func Open(file File, options Options) (*Content, error) {
	c := &Content{limit: options.Limits.Size}
	stored, err := c.openStored(file, options)
	if err == nil {
		err = c.unwrap(stored)
	}
	if file.Path == "-" && errors.Is(err, errEmpty) {
		err = errors.New("standard input is empty; errors go to standard error, so pipe a job with 2>&1")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Content) openStored(named File, options Options) (io.Reader, error) {
	if named.member != nil {
		if options.Progress != nil {
			c.cleanup = append(c.cleanup, func() { options.Progress(int(named.Size)) })
		}
		return c.openMember(named.member)
	}
	if named.Path == "-" {
		return options.Stdin, nil
	}
	file, err := os.Open(named.Path)
	if err != nil {
		return nil, explainOpen(err)
	}
	c.cleanup = append(c.cleanup, func() { _ = file.Close() })
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, explainOpen(err)
	case info.IsDir():
		return nil, errors.New("it is a folder; name one snapshot in it")
	case !info.Mode().IsRegular():
		return file, nil
	}
	return &storedFile{file, info.Size(), options.Progress}, nil
}

func explainOpen(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("%w; check the path and its permissions", err)
}

// storedFile is a regular file: its size is known, and it can be read out of order.
type storedFile struct {
	file     *os.File
	size     int64
	progress func(int)
}

func (f *storedFile) Read(p []byte) (int, error) { return f.report(f.file.Read(p)) }

func (f *storedFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.report(f.file.ReadAt(p, offset))
}

func (f *storedFile) report(n int, err error) (int, error) {
	if f.progress != nil {
		f.progress(n)
	}
	return n, err
}

// Read implements io.Reader. A wrapping that is cut short ends as a plain file would, so its content can be salvaged.
func (c *Content) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if c.read += int64(n); c.read > c.limit {
		return 0, tooLarge(c.limit)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	if err != nil {
		return n, damaged(err)
	}
	return n, nil
}

func damaged(err error) error {
	return &ReadError{fmt.Sprintf("it cannot be read or unpacked: %v; copy it again", err)}
}

// BytesRead counts unwrapped bytes.
func (c *Content) BytesRead() int64 { return c.read }

// Close releases the file and anything that unwrapping it needed.
func (c *Content) Close() {
	for _, cleanup := range slices.Backward(c.cleanup) {
		cleanup()
	}
}
