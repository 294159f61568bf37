package fix

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gpumem/internal/advise/rule"
	"gpumem/internal/analyze"
	"gpumem/internal/edit"
	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/judge"
	"gpumem/internal/lazy"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/record"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

// mostStacks bounds the live stacks that the editor is given. The largest are kept.
const mostStacks = 400

// facts are what the editor is told of a failure. editor/gpumem_editor/facts.py reads them.
type facts struct {
	Verdict     judge.Verdict    `json:"verdict"`
	Phase       stack.Phase      `json:"phase"`
	Findings    []judge.Code     `json:"findings"`
	Room        int64            `json:"room"`
	Need        int64            `json:"need"`
	NeedIsBound bool             `json:"need_is_bound"`
	Parts       map[string]int64 `json:"parts"`
	Requested   int64            `json:"requested"`
	GradientsOn bool             `json:"gradients_on"`
	ModelFrozen bool             `json:"model_frozen"`
	KeepsCaches bool             `json:"keeps_caches"`
	CanExpand   bool             `json:"can_expand"`
	HostSpare   int64            `json:"host_spare"`
	Stack       []stack.Frame    `json:"stack"`
	Live        []live           `json:"live"`
	Backwards   []stack.Frame    `json:"backwards"`
	Holders     []trace.Holder   `json:"holders"`
	Scopes      []trace.Scope    `json:"scopes"`
	Networks    []trace.Network  `json:"networks"`
	Advice      []advice         `json:"advice"`

	// lines are the text that some of the stacks' lines had when they were recorded.
	lines []stack.SourceLine
}

// live is the blocks from one stack that were allocated at the failure.
type live struct {
	Stack  []stack.Frame `json:"stack"`
	Phase  stack.Phase   `json:"phase"`
	Bytes  int64         `json:"bytes"`
	Blocks int           `json:"blocks"`
}

type advice struct {
	Text    string       `json:"text"`
	Change  rule.Change  `json:"change"`
	Results rule.Results `json:"results"`
	Edits   []typedEdit  `json:"edits"`
}

type typedEdit struct {
	edit.Edit
	Python string `json:"python"`
}

// factsInTrace takes what is lost once the trace is dropped.
func factsInTrace(a *analyze.Analysis) facts {
	t := a.Timeline
	inside := &t.Recording.Inside
	f := facts{Holders: inside.Holders, Live: liveStacks(t, a.Layout), Backwards: backwardLines(a), lines: inside.Lines}
	if scene := inside.Failure; scene != nil {
		f.GradientsOn = scene.GradientsOn
		f.ModelFrozen = scene.Model != nil && scene.Model.Parameters > 0 && scene.Model.TrainedParameters == 0
		f.Scopes = each(scene.Scopes, func(s *trace.Scope) { s.File = stack.CellName(inside.Cells, s.File) })
		f.Networks = each(scene.Networks, func(n *trace.Network) { n.File = stack.CellName(inside.Cells, n.File) })
	}
	f.CanExpand = a.Evidence.Program == logged.PyTorch && !t.Settings.Expandable
	if a.Evidence.Failure != nil && t.Usable {
		f.Stack = t.Recording.Stacks.Calls(t.Event(a.Moment).Stack)
	}
	// A backward pass fails on a thread of its own, and another program's request may have no Python in its stack.
	known := f.Stack
	for _, frame := range waitingFrames(f.Scopes, t.Recording.Ending.Error) {
		isIt := func(other stack.Frame) bool { return other.File == frame.File && other.Line == frame.Line }
		if !slices.ContainsFunc(known, isIt) {
			f.Stack = append(f.Stack, frame)
		}
	}
	return f
}

// waitingFrames are the job's frames at the error, as the census saw them or else as its traceback gives them.
func waitingFrames(scopes []trace.Scope, traceback string) (frames []stack.Frame) {
	for _, scope := range scopes {
		frames = append(frames, stack.Frame{File: scope.File, Line: scope.Line})
	}
	if len(frames) == 0 {
		return framesIn(traceback)
	}
	return frames
}

var tracebackFrame = lazy.Compile(`File "([^"]+)", line (\d{1,9}), in (\S+)`)

// framesIn lists a traceback's frames, innermost first.
func framesIn(traceback string) (frames []stack.Frame) {
	for _, match := range slices.Backward(tracebackFrame().FindAllStringSubmatch(traceback, -1)) {
		line, _ := strconv.Atoi(match[2])
		frames = append(frames, stack.Frame{File: match[1], Line: line, Function: match[3]})
	}
	return frames
}

// backwardLines are all those that led to a backward pass, also after a failure that the job spilled through.
func backwardLines(a *analyze.Analysis) (lines []stack.Frame) {
	t, seen := cmp.Or(a.Spilled, a.Timeline), map[stack.ID]bool{}
	for _, pass := range t.BackwardPasses() {
		if !seen[pass.Stack] && len(seen) < mostStacks {
			seen[pass.Stack], lines = true, append(lines, t.Recording.Stacks.Calls(pass.Stack)...)
		}
	}
	return lines
}

func liveStacks(t *timeline.Timeline, layout timeline.Layout) []live {
	type origin struct {
		stack stack.ID
		phase stack.Phase
	}
	groups := map[origin]live{}
	for piece := range layout.Live() {
		from := origin{piece.Stack, t.Recording.Stacks.Info(piece.Stack).Phase}
		if piece.Block >= 0 {
			from.phase = t.PhaseOf(t.Blocks[piece.Block].Born, piece.Stack)
		}
		groups[from] = live{Phase: from.phase, Bytes: groups[from].Bytes + piece.Size, Blocks: groups[from].Blocks + 1}
	}
	origins := slices.SortedFunc(maps.Keys(groups), func(a, b origin) int {
		return cmp.Or(cmp.Compare(groups[b].Bytes, groups[a].Bytes), cmp.Compare(a.stack, b.stack),
			cmp.Compare(a.phase, b.phase))
	})
	var largest []live
	for _, from := range origins[:min(len(origins), mostStacks)] {
		group := groups[from]
		group.Stack = t.Recording.Stacks.Calls(from.stack)
		largest = append(largest, group)
	}
	return largest
}

// with adds what the finished report says.
func (f facts) with(report *analyze.Report) facts {
	f.Verdict, f.Phase, f.HostSpare = report.Verdict, report.Phase, record.HostCanSpare()
	for _, finding := range report.Findings {
		f.Findings = append(f.Findings, finding.Code)
	}
	f.KeepsCaches = report.Case.History.KeepsCaches()
	if failure := report.Case.Failure; failure != nil {
		f.Room, f.Need, f.Requested = failure.RoomAtLeast(), failure.Needed(), failure.Requested
	}
	if oom := report.OOM; report.Case.Failure == nil && oom != nil && oom.Requested != nil {
		f.Room, f.Need, f.Requested = max(report.Case.Card.Room(), 0), *oom.Requested, *oom.Requested
	}
	f.NeedIsBound = report.Need == nil || report.Need.Basis == evidence.AtLeast
	if report.Need != nil {
		f.Parts = map[string]int64{}
		for _, part := range report.Need.Parts {
			f.Parts[part.Kind.String()] = part.Bytes
		}
	}
	if site := report.Site(); site != nil && !slices.Contains(f.Stack, site.Frame) && len(f.Scopes) == 0 {
		f.Stack = append(slices.Clone(f.Stack), site.Frame)
	}
	for _, fix := range report.Fixes {
		given := advice{Text: fix.Text, Change: fix.Change, Results: fix.Results}
		for _, e := range fix.Edits {
			given.Edits = append(given.Edits, typedEdit{e, edit.Python(e.Value)})
		}
		f.Advice = append(f.Advice, given)
	}
	return f
}

// within names the job's files by their paths in its folder.
func (f facts) within(folder string) facts {
	known := map[string]string{}
	local := func(file string) string {
		if _, seen := known[file]; !seen {
			known[file] = pathWithin(folder, file)
		}
		return known[file]
	}
	localFrames := func(frames []stack.Frame) []stack.Frame {
		return each(frames, func(frame *stack.Frame) { frame.File = local(frame.File) })
	}
	f.Stack, f.Backwards = localFrames(f.Stack), localFrames(f.Backwards)
	f.Live = each(f.Live, func(group *live) { group.Stack = localFrames(group.Stack) })
	f.Scopes = each(f.Scopes, func(scope *trace.Scope) { scope.File = local(scope.File) })
	f.Networks = each(f.Networks, func(network *trace.Network) { network.File = local(network.File) })
	return f
}

// checkSource refuses source that is not what was recorded, since the facts would then point at other lines.
func (f facts) checkSource(folder string) error {
	files := map[string][]string{}
	for _, line := range f.lines {
		path := pathWithin(folder, line.File)
		if _, isRead := files[path]; !isRead && filepath.IsLocal(path) {
			text, _ := os.ReadFile(filepath.Join(folder, path))
			files[path] = strings.Split(string(text), "\n")
		}
		now := files[path]
		if len(now) <= 1 || line.Line < 1 || !isASCII(line.Text) {
			continue // it is not the job's file, or the file's encoding would have to be known
		}
		if line.Line > len(now) || !strings.Contains(now[line.Line-1], line.Text) {
			return fmt.Errorf("%s has changed at line %d since it was recorded", path, line.Line)
		}
	}
	return nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// each changes a copy of the items.
func each[T any](items []T, change func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i])
	}
	return items
}

var installed = lazy.Compile(`(site|dist)-packages/|/lib(64)?/python\d`)

// pathWithin finds a recorded file in the folder, by the longest end of its path that is there. The recording may have
// been made in an overlay, or on another machine. Any other file keeps its path.
func pathWithin(folder, file string) string {
	if installed().MatchString(file) || strings.HasPrefix(file, "<") {
		return file
	}
	if inside, err := filepath.Rel(folder, file); err == nil && filepath.IsLocal(inside) {
		return inside
	}
	if _, err := os.Stat(file); err == nil && filepath.IsAbs(file) {
		return file // it is there, outside the folder
	}
	for rest := strings.TrimPrefix(file, "/"); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if info, err := os.Stat(filepath.Join(folder, rest)); err == nil && info.Mode().IsRegular() {
			return filepath.Clean(rest)
		}
	}
	return file
}
