// Package analyze gathers evidence from snapshots and logs, has it judged, and ranks the fixes.
package analyze

import (
	"strings"

	"gpumem/internal/diagnose"
	"gpumem/internal/snapshot"
	"gpumem/internal/stack"
	"gpumem/internal/timeline"
	"gpumem/internal/whatif"
)

// Result is the answer for a set of inputs.
type Result struct {
	Reports []*Report `json:"reports"`
	// Overview compares the reports when there are several.
	Overview *Overview `json:"overview,omitempty"`
	// Errors name the inputs that could not be read.
	Errors []error `json:"-"`
	// Skipped names the files in folders that were neither snapshots nor logs of a failure.
	Skipped []string `json:"-"`
	// BrokenLinks names the links in folders that lead nowhere, and that are not named as snapshots are.
	BrokenLinks []string `json:"-"`
	// Inputs are the paths of all the others.
	Inputs []string `json:"-"`
}

// Report is the answer for one device of a snapshot, or for one distinct message in a log. What is unknown is nil.
type Report struct {
	Source string `json:"source"`
	Device *int   `json:"device"`
	Rank   *int   `json:"rank"`
	diagnose.Diagnosis
	End *timeline.Usage `json:"end"`
	// EndSites are the lines that hold live memory, for a snapshot that has no peak to show them at.
	EndSites []SiteBytes        `json:"end_sites,omitempty"`
	Peak     *Peak              `json:"peak"`
	OOM      *OOM               `json:"oom"`
	Findings []diagnose.Finding `json:"findings"`
	Fixes    []Fix              `json:"fixes"`
	Warnings []Warning          `json:"warnings"`
	Steps    *int               `json:"steps"`
	// Conf is the allocator's settings when the snapshot was taken.
	Conf *string `json:"conf"`
	// Places and CachedSizes describe the failure or, without one, the fullest moment at peak reserved, or else the end.
	Places      []Place     `json:"places"`
	CachedSizes []SizeClass `json:"cached_sizes"`
	Message     *Message    `json:"message,omitempty"`
	Detail      Detail      `json:"-"`

	advice    advice
	worldSize int
	// label is the end of Source, as much as tells it from the other inputs.
	label string
}

// Peak is the most that was allocated and the most that was reserved, which need not have coincided.
type Peak struct {
	Allocated int64 `json:"allocated"`
	Reserved  int64 `json:"reserved"`
	// Event, Usage, Sites and Kinds describe the moment of greatest allocated. Sites and Kinds each add up to Allocated.
	Event int            `json:"event"`
	Usage timeline.Usage `json:"usage"`
	Sites []SiteBytes    `json:"sites"`
	Kinds []KindBytes    `json:"kinds"`
}

// SiteBytes is the live memory of one site.
type SiteBytes struct {
	Site   *stack.Site `json:"site"`
	Bytes  int64       `json:"bytes"`
	Blocks int         `json:"blocks"`
}

// KindBytes is the live memory of one kind of tensor, as inferred.
type KindBytes struct {
	Kind  timeline.Kind `json:"kind"`
	Bytes int64         `json:"bytes"`
}

// OOM is the fatal request.
type OOM struct {
	Requested        *int64      `json:"requested"`
	Allocated        *int64      `json:"allocated"`
	Reserved         *int64      `json:"reserved"`
	DeviceFree       *int64      `json:"device_free"`
	LargestFreeBlock *int64      `json:"largest_free_block"`
	Capacity         *int64      `json:"capacity"`
	Site             *stack.Site `json:"site"`
	// Outside is the capacity less the room and the overhead.
	Outside *int64          `json:"outside"`
	Event   *int            `json:"event"`
	TimeUS  *int64          `json:"time_us"`
	Usage   *timeline.Usage `json:"usage"`
	// Card says where the card's memory was. Its parts add up to Capacity, and it is empty when that is unknown.
	Card []CardPart `json:"card"`
}

// CardPart is one holder of the card's memory.
type CardPart struct {
	Holder string `json:"holder"`
	Bytes  int64  `json:"bytes"`
}

// Place is the memory of one stream in one pool.
type Place struct {
	Stream uint64    `json:"stream"`
	Pool   [2]uint64 `json:"pool"`
	timeline.Usage
}

// SizeClass counts the free blocks from From up to, but not including, Below bytes.
type SizeClass struct {
	From   int64 `json:"from"`
	Below  int64 `json:"below"`
	Blocks int   `json:"blocks"`
	Bytes  int64 `json:"bytes"`
}

// Message places a report within its log.
type Message struct {
	Line   int64 `json:"line"`
	Copies int   `json:"copies"`
	// Superseded says that the same process failed again later, so this error did not end it.
	Superseded bool `json:"superseded"`
	// Processes counts those that printed it, as far as line prefixes tell, and Ranks are theirs.
	Processes int   `json:"processes"`
	Ranks     []int `json:"ranks"`
}

// Fix is one thing to change.
type Fix struct {
	Text string `json:"text"`
	// Conf is the whole value of PYTORCH_CUDA_ALLOC_CONF, for a fix that changes settings.
	Conf *string `json:"conf"`
	// Paste holds lines for a shell or a Python file.
	Paste []string `json:"paste,omitempty"`
}

// Warning says what limits the evidence.
type Warning = snapshot.Warning

// Detail is what only drawings need. Options say which parts are gathered.
type Detail struct {
	Series  *Series
	Maps    []Map
	Profile []StackBytes
	WhatIf  *whatif.Result
}

func newReport(source string) *Report {
	return &Report{
		Source: source, Findings: []diagnose.Finding{}, Fixes: []Fix{}, Warnings: []Warning{},
		Places: []Place{}, CachedSizes: []SizeClass{},
	}
}

func (r *Report) warn(code, text string) {
	r.Warnings = append(r.Warnings, Warning{Code: code, Text: text})
}

// Finding returns the first finding with this code, or nil.
func (r *Report) Finding(code diagnose.Code) *diagnose.Finding {
	for i := range r.Findings {
		if r.Findings[i].Code == code {
			return &r.Findings[i]
		}
	}
	return nil
}

// Site is the line most to blame, or nil.
func (r *Report) Site() *stack.Site {
	if leak := r.Finding(diagnose.LeakCode); leak != nil && r.Verdict == diagnose.Leak {
		return leak.Site
	}
	if r.OOM != nil {
		return r.OOM.Site
	}
	return nil
}

// Matches reports whether any report has a verdict or a finding with one of these names.
// A name may start with "verdict:" or "finding:" to mean only that.
func (r *Result) Matches(names []string) bool {
	for _, report := range r.Reports {
		for _, name := range names {
			verdict := diagnose.Verdict(strings.TrimPrefix(name, "verdict:"))
			code := diagnose.Code(strings.TrimPrefix(name, "finding:"))
			if report.Verdict == verdict || report.Finding(code) != nil {
				return true
			}
		}
	}
	return false
}
