package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/base64"
	"fmt"
	"io"
	"sync"

	"gpumem/internal/lazy"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"golang.org/x/text/transform"
)

const (
	// headSize is how much of a file its format is told from.
	headSize     = 64 << 10
	maxWrappings = 6
	// largestDictionary is four times what xz -9 asks for.
	largestDictionary = 256 << 20
)

var bzip2Start = lazy.Compile(`^BZh\d1AY&SY`)

// viewerPayload finds the snapshot in a page exported by PyTorch's viewer.
var viewerPayload = lazy.Compile(`(?s)^\s*<.*?local_files.*?"base64":\s*"`)

func (c *Content) unwrap(source io.Reader) error {
	for range maxWrappings {
		c.reader = bufio.NewReaderSize(source, headSize)
		head, err := c.reader.Peek(headSize)
		if err != nil && !c.ended(err) {
			return damaged(err)
		}
		var inner io.Reader
		isZip := bytes.HasPrefix(head, zipMagic)
		if isZip {
			inner, err = c.openZip(source)
		} else if inner, err = c.peel(head); err != nil {
			err = damaged(err)
		}
		if err != nil {
			return err
		}
		if inner == nil {
			if stored, ok := source.(*storedFile); ok {
				c.Size = stored.size
			}
			if c.Size > c.limit {
				return tooLarge(c.limit)
			}
			c.Format, err = sniff(head)
			c.QuotesSnapshot = c.Format == Text && bytes.Contains(head, []byte(`"total_size"`))
			return err
		}
		if _, isFile := source.(*storedFile); isFile && !isZip {
			inner = c.readAhead(inner)
		}
		source = inner
	}
	return fmt.Errorf("it is wrapped more than %d times over; unpack it first", maxWrappings-1)
}

// readAhead unpacks on one core while the content is decoded on another. Its source must never block.
func (c *Content) readAhead(source io.Reader) io.Reader {
	// Decoding a piece must take much longer than waking a core does.
	const pieceSize = 1 << 20
	reader, writer := io.Pipe()
	var unpacking sync.WaitGroup
	unpacking.Go(func() {
		pieces := bufio.NewWriterSize(writer, pieceSize)
		_, err := pieces.ReadFrom(source)
		_ = pieces.Flush() // what came before an error can be salvaged; this fails only if nobody reads any more
		writer.CloseWithError(err)
	})
	c.cleanup = append(c.cleanup, func() {
		_ = reader.Close()
		unpacking.Wait()
	})
	return bufio.NewReaderSize(reader, pieceSize)
}

// peel returns a reader of what one streamed wrapping holds, or nil when head shows none.
func (c *Content) peel(head []byte) (io.Reader, error) {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return gzip.NewReader(c.reader)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return xz.NewReader(c.reader, largestDictionary)
	case bzip2Start().Match(head[:min(len(head), 16)]):
		return bzip2.NewReader(c.reader), nil
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(c.reader, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		c.cleanup = append(c.cleanup, decoder.Close)
		return decoder, nil
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, err := c.reader.Discard(3)
		return c.reader, err
	}
	if encoding := wideEncoding(head); encoding != nil {
		return transform.NewReader(c.reader, encoding.NewDecoder()), nil
	}
	if match := viewerPayload().Find(head); match != nil {
		_, err := c.reader.Discard(len(match))
		return base64.NewDecoder(base64.StdEncoding, &untilQuote{source: c.reader}), err
	}
	return nil, nil
}

// untilQuote reads the rest of a quoted string that has no escapes.
type untilQuote struct {
	source io.Reader
	ended  bool
}

func (u *untilQuote) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	n, err := u.source.Read(p)
	if end := bytes.IndexByte(p[:n], '"'); end >= 0 {
		u.ended = true
		return end, nil
	}
	return n, err
}
