// Package report writes results for programs to read, as JSON and CSV. The packages below it write them for people,
// and for pprof and Prometheus.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"gpumem/internal/lazy"
)

// Schema is raised only by a change that would break a reader.
const Schema = 1

// WriteJSON prints a result, which must be a struct, as an indented object that begins with the schema. Sizes are
// integer bytes, unknown is null, and the same result gives the same bytes.
func WriteJSON(w io.Writer, result any) error {
	line, err := encode(result)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := json.Indent(&out, line, "", "  "); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

// WriteJSONLine is WriteJSON on one line.
func WriteJSONLine(w io.Writer, result any) error {
	line, err := encode(result)
	if err == nil {
		_, err = w.Write(line)
	}
	return err
}

// rawControls are legal inside JSON strings, but a terminal would act on them.
var rawControls = lazy.Compile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func encode(result any) ([]byte, error) {
	body, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	body = rawControls().ReplaceAllFunc(body, func(control []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0])
	})
	return fmt.Appendf(nil, "{\"schema\":%d,%s\n", Schema, body[1:]), nil
}
