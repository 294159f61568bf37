package html

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"gpumem/internal/analyze"
	"gpumem/internal/input"
	"gpumem/internal/report/view"
	"gpumem/internal/testkit"
)

func pageOf(t *testing.T, paths ...string) string {
	result := analyze.Files(input.Expand(paths), analyze.Options{
		Input: testkit.Input(nil), Device: -1, WhatIf: true,
		Draw: view.Wanted{Points: PlotPoints, UsualMaps: true}.Draw,
	})
	var page strings.Builder
	testkit.Must(t, Write(&page, result, view.Depth{Top: 10}))
	return page.String()
}

func TestManyRanksStayUnderThreeMegabytes(t *testing.T) {
	page := pageOf(t, slices.Repeat([]string{testkit.Recording("leak-kept-wrapped-oom")}, 24)...)
	if drawn := strings.Count(page, `"series":`); len(page) >= 3e6 || drawn < 2 || drawn == 24 ||
		strings.Count(page, `"fixes":`) != 24 {
		t.Errorf("%d bytes, with %d reports drawn", len(page), drawn)
	}
}

func TestTheSegmentMapIsToScaleAndTellsStacks(t *testing.T) {
	b := openBrowser(t)
	b.show(testkit.Recording("thirty-holes-oom"))
	testkit.Contains(t, b.text("main"), "FRAGMENTATION", "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
		"gets past")
	testkit.Contains(t, b.hover(".map .pinning"), "40 MiB live, and pinning", "workloads.py:210 block", "pin_holes")
	ratio := evaluate[float64](
		b,
		`document.querySelector(".map .request").getBBox().width / document.querySelector(".map `+
			`.free").getBBox().width`,
	)
	if math.Abs(ratio-2048.0/400) > 0.01 {
		t.Errorf("a 2 GiB request is drawn %v times as wide as a 400 MiB hole", ratio)
	}
	b.do(chromedp.MouseClickXY(b.centre(`button[aria-pressed="false"]`)))
	if testkit.Contains(
		t,
		b.text(`button[aria-pressed="true"]`),
		"at the peak",
	); strings.Contains(
		b.text(".map"),
		"failed request",
	) {
		t.Error("the peak's map shows the failure")
	}
}

func TestTheChartZoomsAndComesBack(t *testing.T) {
	b := openBrowser(t)
	b.show(testkit.Recording("leak-kept-wrapped-oom"))
	testkit.Contains(t, b.hover(".chart"), "allocated", "reserved 8.")
	testkit.Contains(t, b.text(".chart"), "event 0", "event 11999", "out of memory", "▾")
	x, y := b.centre(".chart")
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft), chromedp.MouseEvent("mouseMoved", x+100, y),
		chromedp.MouseEvent("mouseReleased", x+100, y, chromedp.ButtonLeft))
	var first int
	if _, err := fmt.Sscanf(b.text(".chart .first"), "event %d", &first); err != nil || first < 5000 || first > 6000 ||
		strings.Contains(b.text(".chart"), "out of memory") {
		t.Errorf("after a drag from the middle: %s", b.text(".chart"))
	}
	b.do(chromedp.MouseClickXY(b.centre(".legend button")))
	testkit.Contains(t, b.text(".chart .first"), "event 0")
}

func TestMarkupInANameStaysText(t *testing.T) {
	b := openBrowser(t)
	b.show(testkit.Path("testdata/bad/markup-in-names.pickle.xz"))
	testkit.Contains(t, b.text("main"), "</script><b>x")
	testkit.Contains(t, b.hover(".map .live"), "</script><b>x")
	if count := evaluate[int](b, `document.querySelectorAll("main b, #tip code b").length`); count > 0 {
		t.Errorf("%d elements came from the input", count)
	}
}

func TestThePickerShowsEveryKindOfReport(t *testing.T) {
	b := openBrowser(t)
	paths := []string{testkit.Path("examples"), testkit.Path("testdata/logs"),
		testkit.Recording("shortfall-one-tensor-oom"), testkit.Recording("graphs-private-oom")}
	b.show(paths...)
	mismatched := evaluate[[]string](b, `[...document.querySelectorAll("option")].filter(option => {
		option.selected = true;
		option.closest("select").dispatchEvent(new Event("change"));
		return !option.text.endsWith(document.querySelector(".verdict").textContent) ||
			/NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML);
	}).map(option => option.text)`)
	if options := evaluate[int](b, `document.querySelectorAll("option").length`); len(mismatched) > 0 || options < 40 {
		t.Errorf("of %d reports, these did not show: %q", options, mismatched)
	}
}
