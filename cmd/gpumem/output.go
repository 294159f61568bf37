package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpumem/internal/draft"
	"gpumem/internal/report"
	"gpumem/internal/report/html"
	"gpumem/internal/report/text"
	"gpumem/internal/report/view"
)

// output is where a command's result goes, and in which format.
type output struct {
	format, path string
	force        bool
	// fallback is the destination when there is no path.
	fallback func() io.Writer
	stdin    func() io.Reader
}

func addOutput(cmd *cobra.Command, formats ...string) *output {
	o := &output{fallback: cmd.OutOrStdout, stdin: cmd.InOrStdin}
	addChoice(cmd, &o.format, "format", "output format", append([]string{"text", "json"}, formats...)...)
	cmd.Flags().StringVarP(&o.path, "output", "o", "",
		"write to this `file`, whose ending sets the format unless --format does")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		endings := map[string]string{
			".json":  "json",
			".html":  "html",
			".csv":   "csv",
			".pprof": "pprof",
			".pb.gz": "pprof",
		}
		for ending, format := range endings {
			if strings.HasSuffix(strings.ToLower(o.path), ending) && !cmd.Flags().Changed("format") &&
				(format == "json" || slices.Contains(formats, format)) {
				o.format = format
			}
		}
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "let -o replace a file that exists")
	return o
}

func (o *output) toFile() bool { return o.path != "" && o.path != "-" }

// check refuses, before any work is done, a file that writing would destroy or that cannot be written.
func (o *output) check(inputs ...string) error {
	if !o.toFile() {
		return nil
	}
	folder, _ := os.Stat(filepath.Dir(o.path))
	target, err := os.Stat(o.path)
	switch {
	case folder == nil || !folder.IsDir() || target != nil && target.IsDir():
		return fmt.Errorf("cannot write %s; give -o a file in a folder that exists", o.path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		// The draft has a name of its own, so it would not show that this one is too long, or a loop of links.
		return o.explain(err)
	case target != nil && !target.Mode().IsRegular():
		return nil
	case target != nil && slices.ContainsFunc(inputs, func(path string) bool { return o.isInput(path, target) }):
		return usagef("-o %s is also an input; choose another name", o.path)
	case target != nil && target.Size() > 0 && !o.force:
		return fmt.Errorf("%s exists; add --force to replace it, or choose another name", o.path)
	}
	file, err := draft.New(o.path)
	if err == nil {
		file.Discard()
	}
	return o.explain(err)
}

func (o *output) isInput(path string, target fs.FileInfo) bool {
	info, err := os.Stat(path)
	if stdin, isFile := o.stdin().(*os.File); path == "-" && isFile {
		info, err = stdin.Stat()
	}
	return err == nil && os.SameFile(info, target)
}

// write replaces the file only once the whole result is written.
func (o *output) write(render func(io.Writer) error) error {
	if target, err := os.Stat(o.path); !o.toFile() || err == nil && !target.Mode().IsRegular() {
		return o.stream(render)
	}
	file, err := draft.New(o.path)
	if err != nil {
		return o.explain(err)
	}
	defer file.Discard()
	if err := render(file); err != nil {
		return o.explain(err)
	}
	return o.explain(file.Publish())
}

// stream writes in place, for output that is read while it grows.
func (o *output) stream(render func(io.Writer) error) error {
	if !o.toFile() {
		return render(o.fallback())
	}
	file, err := os.Create(o.path)
	if err == nil {
		err = errors.Join(render(file), file.Close())
	}
	return o.explain(err)
}

func (o *output) explain(err error) error {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot write %s: %w; choose another place with -o", o.path, cause)
	}
	return err
}

// writeResult writes a result as JSON, or as text through its renderer.
func writeResult[T any](o *output, result T, style text.Style, asText func(io.Writer, T, text.Style) error) error {
	return o.write(func(w io.Writer) error {
		if o.format == "json" {
			return report.WriteJSON(w, result)
		}
		return asText(w, result, fitted(style, w))
	})
}

// writeAnswer writes a result as JSON, or its view as text or as a page.
func writeAnswer[T any](o *output, result T, style text.Style, viewOf func(T, view.Depth) *view.Answer) error {
	return writeResult(o, result, style, func(w io.Writer, result T, style text.Style) error {
		if o.format == "html" {
			return html.WriteAnswer(w, viewOf(result, style.Depth))
		}
		return text.Answer(w, viewOf(result, style.Depth), style)
	})
}

// destination is the stream that the result goes to, or nil for a file.
func (o *output) destination() io.Writer {
	if o.toFile() {
		return nil
	}
	return o.fallback()
}

// fitted gives a style the colour and the width of the stream that it is for.
func fitted(style text.Style, w io.Writer) text.Style {
	if terminal := terminalOf(w); terminal != nil {
		style.Colour = os.Getenv("NO_COLOR") == ""
		style.Columns, _, _ = term.GetSize(int(terminal.Fd()))
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && style.Columns == 0 {
		style.Columns = columns
	}
	return style
}

// terminalOf returns nil unless the stream is a terminal.
func terminalOf(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
}
