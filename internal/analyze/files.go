package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"gpumem/internal/measure/drawing"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/read/input"
	"gpumem/internal/snapshot"
	"gpumem/internal/trace"
	"gpumem/internal/units"
)

// Options say how to analyse.
type Options struct {
	Input input.Options
	Card  units.Card
	// Device is the one device to report on, or negative for all.
	Device int
	// WhatIf replays the usual settings, whatever the verdict.
	WhatIf bool
	// Draw is what each report's Drawing is to have. It is made while the trace is at hand.
	Draw drawing.Wanted
	// Note, if set, is shown each analysis while its trace is at hand. It is called from several goroutines.
	Note func(*Analysis)
	// MostDrawings, unless 0, is about how many are kept.
	MostDrawings int
	// Command is the job's own, where that is known. Hints use it.
	Command []string
	// Rehearsed is the --card that the command ran under, or 0.
	Rehearsed int64
	// NeedsSegments refuses logs, which have none to draw.
	NeedsSegments bool
}

// Files analyses files in parallel. The result is in their order, and does not depend on timing.
func Files(files []input.File, options Options) *Result {
	shared := &sharedWork{
		replays: map[string]*replays{}, likeliest: map[string]*Report{}, keepsDrawing: map[*Report]bool{},
		spareDrawings: cmp.Or(options.MostDrawings, math.MaxInt),
	}
	outcomes := make([][]outcome, len(files))
	var group errgroup.Group
	group.SetLimit(workers(files))
	awaitEarlier := func() {}
	for i, file := range files {
		done, await := make(chan struct{}), awaitEarlier
		awaitEarlier = func() { <-done }
		w := worker{options, shared, await, sync.OnceFunc(func() { await(); close(done) })}
		group.Go(func() error {
			defer w.letNextIn()
			outcomes[i] = w.analyzeFile(file)
			return nil
		})
	}
	_ = group.Wait() // each file's error is in its outcome

	result := collect(slices.Concat(outcomes...))
	assignLabels(result.Reports)
	for _, report := range result.Reports {
		report.advise(options)
	}
	if len(result.Reports) > 1 {
		result.Overview = overview(result.Reports, result.unreadable)
	}
	if len(result.Reports) == 0 && len(result.Errors) == 0 {
		result.Errors = append(result.Errors,
			fmt.Errorf("%s: no snapshot and no out-of-memory message in %s; record the job with gpumem run",
				files[0].Name(), units.Count(len(files), "file")))
	}
	return result
}

// workers bounds memory: each worker holds one file's events, about a sixth of the file's size.
func workers(files []input.File) int {
	const most, bytesAtOnce = 8, 4 * units.GiB
	var largest int64 = 1
	for _, file := range files {
		largest = max(largest, file.Size)
	}
	return max(min(runtime.GOMAXPROCS(0), most, int(bytesAtOnce/largest)), 1)
}

// worker analyses one file. It may use shared between awaitEarlier and letNextIn.
type worker struct {
	Options
	shared                  *sharedWork
	awaitEarlier, letNextIn func()
}

// outcome is what came of one file.
type outcome struct {
	file    input.File
	reports []*Report
	err     error
}

// analyzeFile has several outcomes for a tar archive.
func (w worker) analyzeFile(file input.File) (outcomes []outcome) {
	input.Each(file, w.Input, func(member input.File, content *input.Content, err error) {
		var reports []*Report
		if err == nil && content.Format == input.Text {
			reports, err = analyzeLog(member, content, w.Options)
		} else if err == nil {
			reports, err = w.analyzeSnapshot(member, content)
		}
		outcomes = append(outcomes, outcome{member, reports, err})
	})
	input.SortByName(outcomes, func(o outcome) string { return o.file.Name() })
	return outcomes
}

func (w worker) analyzeSnapshot(file input.File, content *input.Content) (reports []*Report, err error) {
	recording, err := snapshot.Read(content, w.Input.Limits)
	if err != nil {
		return nil, err
	}
	devices, err := recording.Select(w.Device)
	if err != nil {
		return nil, err
	}
	releaseScratch(content)
	var analyses []*Analysis
	for _, device := range devices {
		t := timeline.Build(recording, device)
		releaseScratch(content)
		a := analyzeDevice(file.Name(), t, w.Card)
		a.Report.Drawing = drawing.Of(a.Measured, w.Draw)
		if w.Note != nil {
			w.Note(a)
		}
		analyses = append(analyses, a)
		reports = append(reports, a.Report)
	}
	w.awaitEarlier()
	toReplay := w.shared.admit(analyses)
	if !file.InTar() {
		w.letNextIn()
	}
	for _, a := range toReplay {
		a.replay(w.WhatIf)
	}
	return reports, nil
}

// releaseScratch returns to the system what a stage used on a large file: the decoder's memo, or the timeline's index.
// The collector would wait until the heap had doubled, and the memo's pieces are too short for the timeline's arrays.
func releaseScratch(content *input.Content) {
	const large = 32 * units.MiB
	if content.BytesRead() > large {
		debug.FreeOSMemory()
	}
}

func collect(outcomes []outcome) *Result {
	result := &Result{Reports: []*Report{}}
	anyRead := slices.ContainsFunc(outcomes, func(o outcome) bool { return o.err == nil })
	for _, o := range outcomes {
		if !o.unrelated() {
			result.Inputs = append(result.Inputs, o.file.Path)
		}
		switch {
		case anyRead && errors.Is(o.err, trace.ErrOtherDevice):
			// Ranks often have one device each.
		case o.err == nil:
			result.Reports = append(result.Reports, o.reports...)
		case !o.unrelated():
			result.Errors = append(result.Errors, fmt.Errorf("%s: %w", o.file.Name(), o.err))
			result.unreadable = append(result.unreadable, o.file.Name())
		case errors.Is(o.err, input.ErrBrokenLink):
			result.BrokenLinks = append(result.BrokenLinks, o.file.Name())
		default:
			result.Skipped = append(result.Skipped, o.file.Name())
		}
	}
	return result
}

// unrelated reports whether a file merely shares a folder with the evidence, as scripts and checkpoints do.
func (o outcome) unrelated() bool {
	if !o.file.Found || strings.Contains(filepath.Base(o.file.Name()), ".pickle") {
		return false
	}
	return input.IsForeign(o.err) || errors.Is(o.err, errNoMessage) || errors.Is(o.err, input.ErrBrokenLink)
}
