package view

import (
	"fmt"
	"slices"
	"strings"

	"gpumem/internal/analyze"
	"gpumem/internal/printable"
	"gpumem/internal/units"
)

// Overview compares several reports.
type Overview struct {
	// Groups has a row for each group of reports that agree, less Hidden of them.
	Groups Table `json:"groups"`
	Hidden int   `json:"hidden"`
	// Members index the result's reports for each row. The first of each is the one to open.
	Members [][]int `json:"members"`
	// First is the report that failed before the others, if any is known to have.
	First *int `json:"first"`
	// Focus says which report to read first. Missing names the ranks and files that could overturn that.
	Focus   string   `json:"focus"`
	Missing []string `json:"missing"`
	// Choices list every report: first those that failed, in the order that they did, and then the rest by verdict.
	Choices []Choices `json:"choices"`
}

// Choices are reports under one heading.
type Choices struct {
	Heading string `json:"heading"`
	// Reports index the result's. Marks go before their names.
	Reports []int    `json:"reports"`
	Marks   []string `json:"marks"`
}

const mostGroups = 12

// OverviewOf returns nil for a result with one report.
func OverviewOf(result *analyze.Result, depth Depth) *Overview {
	o := result.Overview
	if o == nil {
		return nil
	}
	v := &Overview{Focus: names(result.Reports[o.Focus]) + " " + o.Reason}
	v.Groups = Table{
		Align:  "lllrl",
		Header: []string{units.Count(len(result.Reports), "report"), "verdict", "failed", "peak", "line"},
	}
	for i, group := range o.Groups {
		if i >= mostGroups && !depth.Verbose && !slices.Contains(group, o.Focus) {
			v.Hidden++
			continue
		}
		var members []*analyze.Report
		for _, index := range group {
			members = append(members, result.Reports[index])
		}
		v.Groups.add(groupRow(members)...)
		v.Groups.Marks = append(v.Groups.Marks, failureMark(members[0]))
		v.Members = append(v.Members, withFirst(o.Focus, group))
	}
	if failed := result.Failures(); len(failed) > 1 && o.Ordered {
		v.First = &failed[0]
	}
	v.Choices = choicesOf(result, v.First)
	if len(o.MissingRanks) > 0 {
		v.Missing = append(v.Missing, fmt.Sprintf(
			"No snapshot from %s. A rank that was killed writes none, and may be the one at fault.",
			numbered("rank", o.MissingRanks)))
	}
	if len(o.Unreadable) > 0 {
		v.Missing = append(v.Missing, fmt.Sprintf("%s could not be read whole, and may hide an earlier failure.",
			someOf(o.Unreadable)))
	}
	return v
}

// someOf names the first few of a list of files.
func someOf(paths []string) string {
	const mostNamed = 3
	named := strings.Join(paths[:min(len(paths), mostNamed)], ", ")
	if len(paths) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(paths)-mostNamed)
	}
	return printable.Line(named)
}

func failureMark(r *analyze.Report) Tone {
	if r.Fatal() {
		return Bad
	}
	return ""
}

// withFirst moves one report to the front of a group that has it.
func withFirst(report int, group []int) []int {
	at := slices.Index(group, report)
	if at < 0 {
		return group
	}
	return slices.Concat(group[at:at+1], group[:at], group[at+1:])
}

func choicesOf(result *analyze.Result, first *int) (all []Choices) {
	add := func(heading string, index int, mark string) {
		at := slices.IndexFunc(all, func(c Choices) bool { return c.Heading == heading })
		if at < 0 {
			at = len(all)
			all = append(all, Choices{Heading: heading})
		}
		all[at].Reports, all[at].Marks = append(all[at].Reports, index), append(all[at].Marks, mark)
	}
	for _, index := range result.Failures() {
		mark := "✕ "
		if first != nil && index == *first {
			mark = "✕ first: "
		}
		add("ran out of memory", index, mark)
	}
	for index, r := range result.Reports {
		if !r.Fatal() {
			add(string(r.Verdict), index, "")
		}
	}
	return all
}

func groupRow(members []*analyze.Report) []string {
	var most *int64
	for _, member := range members {
		if allocated := member.Needed(); allocated != nil && (most == nil || *allocated > *most) {
			most = allocated
		}
	}
	first, failed, line := members[0], "no", ""
	if first.Fatal() {
		failed = "yes"
	} else if first.OOM != nil {
		failed = "earlier"
	}
	if site := first.Site(); site != nil {
		line = site.Frame.String()
	}
	verdict := string(first.Verdict)
	if first.Rising() {
		verdict += ", but rising"
	}
	return []string{names(members...), verdict, failed, Size(most), line}
}
