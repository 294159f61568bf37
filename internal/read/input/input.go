// Package input finds files, knows each by its content, and takes off its wrappings within limits.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/mikelolasagasti/xz"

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
	DriverLog
	// Profile is a trace in Chrome's format, as torch.profiler exports it.
	Profile
	Text
	tarArchive
)

// Content is an unwrapped file. Text and JSON come as UTF-8.
type Content struct {
	Format Format
	// QuotesSnapshot marks Text that has a JSON snapshot's keys behind something else, such as a comment.
	QuotesSnapshot bool
	// Size is in bytes. It is 0 for a pipe or a wrapped file, whose size shows only at its end.
	Size int64

	reader *bufio.Reader
	read   int64
	limit  int64
	// stored is how many bytes the file has taken so far, before unpacking.
	stored *int64
	// cut says that a wrapping ended early.
	cut     bool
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

// open unwraps a file. The path "-" is standard input.
func open(file File, options Options) (*Content, error) {
	if file.Err != nil {
		return nil, file.Err
	}
	c := &Content{limit: options.Limits.Size, stored: new(int64)}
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
		*c.stored = named.Size
		return c.openMember(named.member)
	}
	if named.Path == "-" {
		return counted{options.Stdin, c.stored}, nil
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
		return counted{file, c.stored}, nil
	}
	*c.stored = info.Size()
	return &storedFile{file, info.Size(), options.Progress}, nil
}

// counted adds up what is read from a stream.
type counted struct {
	source io.Reader
	total  *int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	*c.total += int64(n)
	return n, err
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
	if c.ended(err) {
		return n, io.EOF
	}
	if err != nil {
		return n, damaged(err)
	}
	return n, nil
}

// ended reports whether err is the end of the content, and notes an early one.
func (c *Content) ended(err error) bool {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, xz.ErrBuf) {
		c.cut = true
		return true
	}
	// Padding after a whole gzip stream reads as a bad header.
	return errors.Is(err, io.EOF) || errors.Is(err, gzip.ErrHeader)
}

// Cut reports whether a wrapping ended early. That is known once the content has been read to its end.
func (c *Content) Cut() bool { return c.cut }

// Drain reads to the end, where wrappings keep their checksums. unused is what was read but not needed.
// It reports whether anything but padding was left.
func (c *Content) Drain(unused []byte) (leftOver bool, err error) {
	const padding = "\x00 \t\r\n"
	leftOver = len(bytes.Trim(unused, padding)) > 0
	for buffer := make([]byte, headSize); err == nil; {
		var n int
		n, err = c.Read(buffer)
		leftOver = leftOver || len(bytes.Trim(buffer[:n], padding)) > 0
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return leftOver, err
}

func damaged(err error) error {
	if _, explained := errors.AsType[*ReadError](err); explained {
		return err
	}
	if errors.Is(err, xz.ErrMemlimit) {
		return &ReadError{fmt.Sprintf("its xz dictionary is over %s; unpack it with xz first",
			units.Bytes(largestDictionary))}
	}
	return &ReadError{fmt.Sprintf("it is damaged, or cannot be read: %v; copy it again", err)}
}

// BytesStored counts the bytes of the file itself. For a stream, they are those read so far.
func (c *Content) BytesStored() int64 { return *c.stored }

// BytesRead counts unwrapped bytes.
func (c *Content) BytesRead() int64 { return c.read }

// Close releases the file and anything that unwrapping it needed.
func (c *Content) Close() {
	for _, cleanup := range slices.Backward(c.cleanup) {
		cleanup()
	}
}
