package fix

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpumem/internal/judge"
	"gpumem/internal/testkit"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// scene is a small job and a made-up failure of it. Lines that end in "# fails" were running, in a model's forward
// pass. The earlier in a file, the further in.
type scene struct {
	// files start with train.py. A line such as "== config.yaml" starts another.
	files   string
	command string
	verdict judge.Verdict
	// inference says that gradients were off.
	inference bool
	// frozen says that no parameter of the running model requires a gradient.
	frozen bool
	// caches says that the leak is of key-value caches.
	caches bool
	// variables and networks are those of the outermost frame.
	variables []trace.Value
	networks  []trace.Network
	holders   []trace.Holder
	// want is in the first cure, as describe gives it, and offered in any. never is in none.
	want, offered, never string
}

func writeFiles(t *testing.T, folder, files string) (failing []stack.Frame) {
	for part := range strings.SplitSeq("train.py"+files, "\n== ") {
		name, text, _ := strings.Cut(part, "\n")
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o777))
		testkit.Write(t, folder, name, text+"\n")
		for i, line := range strings.Split(text, "\n") {
			if strings.HasSuffix(line, "# fails") {
				failing = append(failing, stack.Frame{File: name, Line: i + 1})
			}
		}
	}
	return failing
}

func (s scene) facts(failing []stack.Frame) facts {
	const room, need, activations = 8 * units.GiB, 12 * units.GiB, 10 * units.GiB
	moduleCall := stack.Frame{File: "site-packages/torch/nn/modules/module.py", Function: "_call_impl"}
	calls := append([]stack.Frame{moduleCall}, failing...)
	outermost := failing[len(failing)-1]
	place := func(network *trace.Network) { network.File, network.Line = outermost.File, outermost.Line }
	f := facts{
		Verdict: cmp.Or(s.verdict, judge.Shortfall), Phase: stack.Forward, Room: room, Need: need, Requested: units.GiB,
		Parts: map[string]int64{"activations": activations}, GradientsOn: !s.inference, Stack: calls,
		Holders: s.holders, Live: []live{{calls, stack.Forward, room - 2*units.GiB, 40}},
		Networks: each(s.networks, place), ModelFrozen: s.frozen, KeepsCaches: s.caches,
	}
	if s.variables != nil {
		f.Scopes = []trace.Scope{{File: outermost.File, Line: outermost.Line, Variables: s.variables}}
	}
	return f
}

func curesFor(t *testing.T, job Job, failure facts) []candidate {
	t.Helper()
	job.Python = testkit.Program(t, "python3")
	proposed, err := job.propose(t.Context(), job.unchanged(), failure)
	testkit.Must(t, err)
	for _, fault := range proposed.Faults {
		t.Error(fault)
	}
	return proposed.Cures
}

func describe(cure candidate) string {
	return string(cure.Results) + " " + string(cure.Change) + ": " + cure.Text + "\n$ " + cure.CommandLine() + "\n" +
		cure.Patch
}

func checkScenes(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, err := JobIn(t.TempDir(), strings.Fields(cmp.Or(s.command, "python train.py")))
			testkit.Must(t, err)
			var first, all string
			for _, cure := range curesFor(t, job, s.facts(writeFiles(t, job.Folder, s.files))) {
				first, all = cmp.Or(first, describe(cure)), all+describe(cure)
			}
			if !strings.Contains(first, s.want) || !strings.Contains(all, s.offered) ||
				s.never != "" && strings.Contains(all, s.never) {
				t.Errorf("want %q first, %q offered and never %q; got\n%s", s.want, s.offered, s.never, all)
			}
		})
	}
}

func tensor(name string, shape ...int64) trace.Value {
	return trace.Value{Name: name, Kind: "tensor", Bytes: units.MiB, Tensor: trace.Tensor{Shape: shape}}
}

func withGraph(value trace.Value) trace.Value {
	value.Graph = true
	return value
}

func container(name, kind string, bytes int64, parts ...trace.Value) trace.Value {
	return trace.Value{Name: name, Kind: kind, Bytes: bytes, Count: 20, Parts: parts}
}
