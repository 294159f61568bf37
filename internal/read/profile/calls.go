package profile

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/framework"
	"gpumem/internal/lazy"
	"gpumem/internal/trace/stack"
)

// backwardOperator starts the name of each node that autograd runs. A trace with no stacks has these too.
const backwardOperator = "autograd::engine::evaluate_function"

// deepestStack bounds the calls that are open at once on one thread.
const deepestStack = 256

// call is a stretch of time that one thread spent in a function.
type call struct {
	start, end float64
	frame      stack.FrameID
}

// pythonCall is "train.py(31): step". The line is where the function began or was resumed.
var pythonCall = lazy.Compile(`^(.+)\((\d{1,9})\): (.+)$`)

// frameNamed reports false for a call that tells nothing, as most built-in functions do.
func frameNamed(name []byte) (stack.Frame, bool) {
	switch {
	case bytes.HasPrefix(name, []byte("<built-in ")):
		return stack.Frame{}, false
	case bytes.HasPrefix(name, []byte(backwardOperator)):
		return stack.Frame{Function: "torch::autograd::Engine::evaluate_function"}, true
	case bytes.HasPrefix(name, []byte("nn.Module: ")):
		return stack.Frame{File: withOrigin("torch/nn/modules/module.py"), Function: "__call__"}, true
	}
	match := pythonCall().FindSubmatch(name)
	if match == nil {
		return stack.Frame{}, false
	}
	line, _ := strconv.Atoi(string(match[2]))
	return stack.Frame{File: withOrigin(string(match[1])), Line: line, Function: string(match[3])}, true
}

var (
	// libraries are those beside the frameworks that stand between a job's own code and an allocation.
	libraries = []string{
		"torch", "functorch", "triton", "torchvision", "torchaudio", "torchmetrics", "einops", "flash_attn", "xformers",
		"bitsandbytes", "apex", "safetensors", "tqdm",
	}
	// standardModules are those of Python's own that call back into a job or its libraries.
	standardModules = []string{
		"contextlib.py", "functools.py", "copy.py", "threading.py", "runpy.py", "concurrent", "multiprocessing",
		"asyncio",
	}
)

// withOrigin marks a library's file as one. The profiler cuts each folder of sys.path off the front of a path, so
// that a library's would pass for the job's own.
func withOrigin(path string) string {
	first, _, _ := strings.Cut(strings.ReplaceAll(path, `\`, "/"), "/")
	owns := func(f stack.Framework) bool { return slices.Contains(f.Packages, first) }
	switch {
	case slices.Contains(libraries, first) || slices.ContainsFunc(framework.Signs(), owns):
		return ".../site-packages/" + path
	case slices.Contains(standardModules, first):
		return ".../lib/python3/" + path
	}
	return path
}

// sortCalls puts a caller before its callees.
func sortCalls(calls []call) {
	slices.SortStableFunc(calls, func(a, b call) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
}

// callStacks gives each thread's stack at rising times.
type callStacks struct {
	table   *stack.Table
	threads map[thread]*cursor
	frames  []stack.FrameID
}

// cursor has one thread's calls that are still to start, and those that have started, outermost first.
type cursor struct{ later, open []call }

func newCallStacks(calls map[thread][]call, table *stack.Table) *callStacks {
	s := &callStacks{table: table, threads: map[thread]*cursor{}}
	for who, sorted := range calls {
		s.threads[who] = &cursor{later: sorted}
	}
	return s
}

func (s *callStacks) at(who thread, time float64) stack.ID {
	c := s.threads[who]
	if c == nil {
		return 0
	}
	c.open = slices.DeleteFunc(c.open, func(open call) bool { return open.end < time })
	for ; len(c.later) > 0 && c.later[0].start <= time; c.later = c.later[1:] {
		if c.later[0].end >= time && len(c.open) < deepestStack {
			c.open = append(c.open, c.later[0])
		}
	}
	s.frames = s.frames[:0]
	for _, open := range slices.Backward(c.open) {
		s.frames = append(s.frames, open.frame)
	}
	return s.table.Add(s.frames)
}
