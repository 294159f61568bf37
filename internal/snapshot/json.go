package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"gpumem/internal/snapshot/pickle"
)

// decodeJSON feeds one JSON value to the builder, token by token. unused is what it read beyond that value.
func decodeJSON(source io.Reader, builder *pickle.Builder) (root pickle.Value, unused []byte, err error) {
	guard := &tokenGuard{source: source, builder: builder}
	decoder := json.NewDecoder(guard)
	decoder.UseNumber()
	for depth := 0; ; {
		token, err := decoder.Token()
		guard.sinceToken = 0
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err == nil {
			depth, err = pushToken(builder, token, depth)
		}
		if err == nil {
			err = builder.CheckDensity(decoder.InputOffset())
		}
		if err != nil {
			return root, nil, fmt.Errorf("JSON at byte %d: %w", decoder.InputOffset(), err)
		}
		if depth == 0 {
			unused, _ = io.ReadAll(decoder.Buffered())
			root, err = builder.Result()
			return root, unused, err
		}
	}
}

func pushToken(builder *pickle.Builder, token json.Token, depth int) (int, error) {
	value := pickle.Value{Kind: pickle.None}
	switch t := token.(type) {
	case json.Delim:
		switch t {
		case '{':
			return depth + 1, builder.Open(pickle.Dict)
		case '[':
			return depth + 1, builder.Open(pickle.List)
		}
		return depth - 1, builder.Close()
	case string:
		if err := builder.CheckString(uint64(len(t))); err != nil {
			return depth, err
		}
		value = builder.Intern([]byte(t))
	case json.Number:
		value = number(string(t))
	case bool:
		value.Kind = pickle.Bool
		if t {
			value.Bits = 1
		}
	}
	builder.Push(value)
	return depth, nil
}

func number(text string) pickle.Value {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return pickle.Value{Kind: pickle.Int, Bits: n}
	}
	// Tools that rewrite JSON may spell a whole number as 512.0 or 5.12e2.
	f, _ := strconv.ParseFloat(text, 64)
	if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return pickle.Value{Kind: pickle.Int, Bits: uint64(int64(f))}
	}
	return pickle.Value{Kind: pickle.Float, Bits: math.Float64bits(f)}
}

// tokenGuard stops the JSON decoder from buffering a string of any length.
type tokenGuard struct {
	source     io.Reader
	builder    *pickle.Builder
	sinceToken uint64
}

func (g *tokenGuard) Read(p []byte) (int, error) {
	const longestEscape = uint64(len(`\u0000`))
	if err := g.builder.CheckString(g.sinceToken / longestEscape); err != nil {
		return 0, err
	}
	// The decoder looks through a run of white space again after every read, so reads must grow with its buffer.
	n, err := io.ReadFull(g.source, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	g.sinceToken += uint64(n)
	return n, err
}
