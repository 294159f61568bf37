package analyze

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"gpumem/internal/input"
	"gpumem/internal/oomlog"
	"gpumem/internal/snapshot"
	"gpumem/internal/timeline"
	"gpumem/internal/units"
)

// Options say how to analyse.
type Options struct {
	Input input.Options
	Card  units.Card
	// Device is the one device to report on, or negative for all.
	Device int
	// Points is how many points each Series has; 0 leaves it out.
	Points int
	// At is a moment to draw: "peak", "oom", "end" or an event's number. It is an error if the recording lacks it.
	At string
	// UsualMaps also draws the failure, the peak and the end, where there are such.
	UsualMaps       bool
	Profile, WhatIf bool
}

var errNoMessage = errors.New("no GPU out-of-memory message in this text")

var errQuoted = &input.ForeignError{What: "text with a snapshot's JSON inside it", Advice: "remove what comes before the opening brace"}

// Files analyses files in parallel. The result is in their order, and does not depend on timing.
func Files(files []input.File, options Options) *Result {
	outcomes := make([][]outcome, len(files))
	slots := make(chan struct{}, workers(files))
	var group sync.WaitGroup
	next := firstTurn()
	for i, file := range files {
		slots <- struct{}{}
		mine := next
		next = mine.following()
		group.Go(func() {
			outcomes[i] = analyzeFile(file, options, mine)
			mine.pass()
			<-slots
		})
	}
	group.Wait()

	result := collect(slices.Concat(outcomes...))
	assignLabels(result.Reports)
	for _, report := range result.Reports {
		report.rankFixes()
		report.borrowTable()
	}
	if len(result.Reports) > 1 {
		result.Overview = overview(result.Reports)
	}
	if len(result.Reports) == 0 && len(result.Errors) == 0 {
		result.Errors = append(result.Errors, fmt.Errorf("%s: no snapshot and no out-of-memory message in %s; record the job with gpumem run",
			files[0].Name(), units.Count(len(files), "file")))
	}
	return result
}

// outcome is what came of one file.
type outcome struct {
	file    input.File
	reports []*Report
	err     error
}

func collect(outcomes []outcome) *Result {
	result := &Result{Reports: []*Report{}}
	anyRead := slices.ContainsFunc(outcomes, func(o outcome) bool { return o.err == nil })
	for _, o := range outcomes {
		if !bystander(o.file, o.err) {
			result.Inputs = append(result.Inputs, o.file.Path)
		}
		switch {
		case anyRead && errors.Is(o.err, snapshot.ErrOtherDevice):
			// Ranks often have one device each.
		case o.err == nil:
			result.Reports = append(result.Reports, o.reports...)
		case !bystander(o.file, o.err):
			result.Errors = append(result.Errors, fmt.Errorf("%s: %w", o.file.Name(), o.err))
		case errors.Is(o.err, input.ErrBrokenLink):
			result.BrokenLinks = append(result.BrokenLinks, o.file.Name())
		default:
			result.Skipped = append(result.Skipped, o.file.Name())
		}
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

// bystander reports whether a file merely shares a folder with the evidence, as scripts and checkpoints do.
func bystander(file input.File, err error) bool {
	namedAsSnapshot := strings.Contains(filepath.Base(file.Name()), ".pickle")
	return file.Found && !namedAsSnapshot && (input.IsForeign(err) || errors.Is(err, errNoMessage) || errors.Is(err, input.ErrBrokenLink))
}

// analyzeFile has several outcomes for a tar archive.
func analyzeFile(file input.File, options Options, turn *turn) (outcomes []outcome) {
	input.Each(file, options.Input, func(member input.File, content *input.Content, err error) {
		var reports []*Report
		if err == nil {
			reports, err = analyzeContent(member, content, options, turn)
		}
		outcomes = append(outcomes, outcome{member, reports, err})
	})
	input.SortByName(outcomes, func(o outcome) string { return o.file.Name() })
	return outcomes
}

func analyzeContent(file input.File, content *input.Content, options Options, turn *turn) ([]*Report, error) {
	if content.Format == input.Text {
		log, err := oomlog.Scan(content)
		if err != nil {
			return nil, err
		}
		if len(log.Messages) == 0 && content.QuotesSnapshot {
			return nil, errQuoted
		}
		if file.Found {
			// Scripts and notes in a folder speak of running out of memory too.
			log.Messages = slices.DeleteFunc(log.Messages, func(m *oomlog.Message) bool { return m.Form == oomlog.Vague })
		}
		return logReports(file.Name(), log, content.Cut(), options)
	}

	snap, err := snapshot.Read(content, options.Input.Limits)
	if err != nil {
		return nil, err
	}
	devices, err := snap.Select(options.Device)
	if err != nil {
		return nil, err
	}
	var exams []*exam
	var reports []*Report
	for _, device := range devices {
		e := examine(file.Name(), timeline.Build(snap, device), options.Card)
		if err := e.gatherDetail(options, len(devices) > 1); err != nil {
			return nil, err
		}
		exams, reports = append(exams, e), append(reports, e.report)
	}
	for _, e := range turn.claim(exams, file.InTar()) {
		e.replay(options.WhatIf)
	}
	return reports, nil
}
