package analyze

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpumem/internal/advise/rule"
	"gpumem/internal/framework"
	"gpumem/internal/judge"
	"gpumem/internal/read/oomlog"
	"gpumem/internal/testkit"
	"gpumem/internal/trace"
	"gpumem/internal/units"
)

// builtFailures each fill a job, and return the request that then fails, what is free on the card, and its size.
var builtFailures = map[judge.Verdict]func(*testkit.Job, testkit.Stack) (request, free, card int64){
	judge.Shortfall: func(job *testkit.Job, at testkit.Stack) (int64, int64, int64) {
		fill(job, at, 22)
		return 2 * units.GiB, units.GiB / 2, 23 * units.GiB
	},
	judge.Fragmentation: func(job *testkit.Job, at testkit.Stack) (int64, int64, int64) {
		var halves []testkit.Tensor
		for range 22 {
			job.Free(job.Alloc(units.GiB, at))
			halves = append(halves, job.Alloc(768*units.MiB, at))
			job.Alloc(256*units.MiB, testkit.Line(9))
		}
		job.Free(halves...)
		return 2 * units.GiB, units.GiB / 2, 23 * units.GiB
	},
	judge.Limit: func(job *testkit.Job, at testkit.Stack) (int64, int64, int64) {
		fill(job, at, 22)
		return 2 * units.GiB, 57 * units.GiB, 80 * units.GiB
	},
	judge.External: func(job *testkit.Job, at testkit.Stack) (int64, int64, int64) {
		fill(job, at, 4)
		return units.GiB, units.GiB / 2, 80 * units.GiB
	},
}

func fill(job *testkit.Job, at testkit.Stack, gib int) {
	for i := range gib {
		job.Alloc(units.GiB, at.Forward(100+i))
	}
}

// suits are the kinds of fix that may come first under each verdict.
var suits = map[judge.Verdict][]rule.Change{
	judge.Shortfall: {
		rule.Batch, rule.Length, rule.Checkpointing, rule.Shard, rule.Precision,
		rule.Cap, // a server's share
	},
	judge.Fragmentation: {rule.Allocator},
	judge.Limit:         {rule.Cap},
	judge.External:      {rule.Neighbour},
}

var placeholder = regexp.MustCompile(`\{[a-z ]+\}|%!|<nil>`)

// messageOf is what PyTorch prints for a recording's failure, under its traceback.
func messageOf(r *Report, at testkit.Stack) string {
	var text strings.Builder
	text.WriteString("Traceback (most recent call last):\n")
	for _, frame := range slices.Backward(at) {
		fmt.Fprintf(&text, "  File %q, line %d, in %s\n", frame.File, frame.Line, frame.Function)
	}
	gib := func(bytes int64) float64 { return float64(bytes) / units.GiB }
	o := r.OOM
	fmt.Fprintf(&text, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate %.2f GiB. GPU 0 has a total "+
		"capacity of %.2f GiB of which %.2f GiB is free. Of the allocated memory %.2f GiB is allocated by PyTorch, "+
		"and %.2f GiB is reserved by PyTorch but unallocated.\n",
		gib(*o.Requested), gib(*o.Capacity), gib(*o.DeviceFree), gib(*o.Allocated), gib(*o.Reserved-*o.Allocated))
	return text.String()
}

func fromSnapshot(t *testing.T, job *testkit.Job) *Report {
	a := analyzeDevice("", job.Timeline(t), units.Card{})
	a.Report.replays = &replays{on: a.Report}
	a.replay(false)
	a.Report.advise(Options{})
	return a.Report
}

func fromLog(t *testing.T, text string) *Report {
	log, err := oomlog.Scan(strings.NewReader(text), 0)
	testkit.Must(t, err)
	r := messageReport("", log, log.Messages[0], units.Card{})
	r.advise(Options{})
	return r
}

// stacksOfEachFramework has a forward pass under each framework that stacks can show, and under none.
func stacksOfEachFramework() map[string]testkit.Stack {
	stacks := map[string]testkit.Stack{"": testkit.Line(3).Forward(20)}
	for _, record := range framework.Records {
		if modules := record.Signs.Modules; len(modules) > 0 {
			file := strings.TrimSuffix(modules[0], ".py") + ".py"
			stacks[record.Signs.Name] = testkit.Line(3).Installed(file, "run").Forward(20)
		}
	}
	return stacks
}

func TestALogAndASnapshotOfOneFailureAgreeUnderEveryFramework(t *testing.T) {
	for name, at := range stacksOfEachFramework() {
		for verdict, build := range builtFailures {
			t.Run(fmt.Sprint(name, " ", verdict), func(t *testing.T) {
				job := testkit.NewJob()
				request, free, card := build(job, at)
				job.Device.Capacity = card
				job.Fail(request, free, at)
				snapshot := fromSnapshot(t, job)
				log := fromLog(t, messageOf(snapshot, at))
				for input, r := range map[string]*Report{"snapshot": snapshot, "log": log} {
					if name != "" && !slices.Contains(r.Frameworks, name) {
						t.Errorf("the %s shows %v", input, r.Frameworks)
					}
					suited := len(r.Fixes) > 0 && slices.Contains(suits[verdict], r.Fixes[0].Change)
					if r.Verdict != verdict || !suited {
						t.Fatalf("the %s gives %s, and %+v", input, r.Verdict, r.Fixes)
					}
					for _, fix := range r.Fixes {
						if words := fmt.Sprint(fix.Text, fix.Paste); placeholder.MatchString(words) {
							t.Errorf("the %s gives %s", input, words)
						}
					}
				}
			})
		}
	}
}

func TestALeakIsFixedFirstUnderEveryFramework(t *testing.T) {
	for name, at := range stacksOfEachFramework() {
		job := testkit.NewJob()
		for range 22 {
			job.Free(job.Alloc(units.GiB, at))
			job.Alloc(units.GiB, testkit.Line(9))
			job.EndStep()
		}
		job.Fail(units.GiB, units.GiB/2, at)
		if r := fromSnapshot(t, job); r.Verdict != judge.Leak || r.Fixes[0].Change != rule.Release {
			t.Errorf("under %q: %s, and %+v", name, r.Verdict, r.Fixes)
		}
	}
}

func TestNoRecordingWithAFailedEndingIsHealthy(t *testing.T) {
	endings := []trace.Ending{
		{Status: 1}, {Status: 137}, {Status: 139}, {Exception: "ValueError"},
		{Status: 1, Exception: "RuntimeError", Error: "RuntimeError: CUDA error: out of memory"},
		{Status: 1, Exception: "RuntimeError", Error: "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"},
		{Status: 1, Exception: "MemoryError", Error: "MemoryError"},
	}
	var healthyWhenEndedWell int
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		job := testkit.NewJob()
		sizes := []int64{random.Int64N(units.GiB) + 1, random.Int64N(units.GiB) + 1}
		for range random.IntN(15) + 1 {
			job.Free(job.Alloc(sizes[0], testkit.Line(1)), job.Alloc(sizes[1], testkit.Line(2)))
			job.EndStep()
		}
		if fromSnapshot(t, job).Verdict == judge.Healthy {
			healthyWhenEndedWell++
		}
		for _, ending := range endings {
			job.Recording.Ending = ending
			if r := fromSnapshot(t, job); r.Verdict == judge.Healthy || strings.Contains(r.Summary, "has not run out") {
				t.Errorf("seed %d, ending %+v: %+v", seed, ending, r.Diagnosis)
			}
		}
	}
	if healthyWhenEndedWell == 0 {
		t.Error("no job was healthy to begin with")
	}
}
