package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpumem/internal/report/json"
	"gpumem/internal/report/text"
)

// output is where a command's result goes, and in which format.
type output struct {
	format, path string
	force        bool
	// fallback is the destination when there is no path.
	fallback func() io.Writer
}

func addOutput(cmd *cobra.Command, formats ...string) *output {
	o := &output{fallback: cmd.OutOrStdout}
	addChoice(cmd, &o.format, "format", "output format", append([]string{"text", "json"}, formats...)...)
	cmd.Flags().StringVarP(&o.path, "output", "o", "", "write to this `file`, whose ending sets the format unless --format does")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		endings := map[string]string{".json": "json", ".html": "html", ".csv": "csv", ".pprof": "pprof", ".pb.gz": "pprof"}
		for ending, format := range endings {
			if strings.HasSuffix(strings.ToLower(o.path), ending) && !cmd.Flags().Changed("format") && (format == "json" || slices.Contains(formats, format)) {
				o.format = format
			}
		}
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "let -o replace a file that exists")
	return o
}

func (o *output) toFile() bool { return o.path != "" && o.path != "-" }

// check refuses, before any work is done, a file that writing would destroy or that has no folder.
func (o *output) check(inputs ...string) error {
	info, _ := os.Stat(o.path)
	switch folder, _ := os.Stat(filepath.Dir(o.path)); {
	case !o.toFile():
		return nil
	case folder == nil || info != nil && info.IsDir():
		return fmt.Errorf("cannot write %s; give -o a file in a folder that exists", o.path)
	case info == nil:
		return nil
	}
	for _, path := range inputs {
		if other, err := os.Stat(path); err == nil && os.SameFile(info, other) {
			return usagef("-o %s is also an input; choose another name", o.path)
		}
	}
	if info.Mode().IsRegular() && info.Size() > 0 && !o.force {
		return fmt.Errorf("%s exists; add --force to replace it, or choose another name", o.path)
	}
	return nil
}

func (o *output) write(render func(io.Writer) error) error {
	if !o.toFile() {
		return render(o.fallback())
	}
	file := &lateFile{path: o.path}
	err := errors.Join(render(file), file.close())
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return fmt.Errorf("cannot write %s: %w; choose another place with -o", o.path, pathErr.Err)
	}
	return err
}

// lateFile is created at its first write, so that a renderer that fails beforehand destroys nothing.
type lateFile struct {
	path string
	file *os.File
}

func (f *lateFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.Create(f.path); err != nil {
			return 0, err
		}
	}
	return f.file.Write(p)
}

func (f *lateFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// writeResult writes a result as JSON, or as text through its renderer.
func writeResult[T any](o *output, result T, style text.Style, asText func(io.Writer, T, text.Style) error) error {
	return o.write(func(w io.Writer) error {
		if o.format == "json" {
			return json.Write(w, result)
		}
		style.Colour = wantsColour(w)
		return asText(w, result, style)
	})
}

// terminalOf returns nil unless the stream is a terminal.
func terminalOf(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
}

func wantsColour(w io.Writer) bool { return terminalOf(w) != nil && os.Getenv("NO_COLOR") == "" }
