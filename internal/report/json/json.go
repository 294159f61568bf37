// Package json writes results as JSON. Sizes are integer bytes, unknown is null, and the same result gives the same
// bytes.
package json

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
)

// Schema is raised only by a change that would break a reader.
const Schema = 1

// Write prints a result, which must be a struct, as an indented object that begins with the schema.
func Write(w io.Writer, result any) error {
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

// WriteLine is Write on one line.
func WriteLine(w io.Writer, result any) error {
	line, err := encode(result)
	if err == nil {
		_, err = w.Write(line)
	}
	return err
}

// rawControls are legal inside JSON strings, but a terminal would act on them.
var rawControls = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func encode(result any) ([]byte, error) {
	body, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	body = rawControls.ReplaceAllFunc(
		body,
		func(control []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0]) },
	)
	return fmt.Appendf(nil, "{\"schema\":%d,%s\n", Schema, body[1:]), nil
}
