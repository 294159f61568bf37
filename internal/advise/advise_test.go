package advise_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"gpumem/internal/advise"
	"gpumem/internal/advise/rule"
	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/framework"
	"gpumem/internal/judge"
	"gpumem/internal/testkit"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
	"gpumem/internal/units"
)

// shortfall is a training step whose batch must be divided by 4, under some frameworks.
func shortfall(frameworks ...string) *rule.Case {
	c := &rule.Case{}
	c.Verdict, c.Program, c.Frameworks, c.Traits = judge.Shortfall, logged.PyTorch, frameworks, stack.Backward
	c.At = stack.Info{Phase: stack.Forward, Traits: stack.ModuleCall, Frameworks: frameworks}
	need := &evidence.Need{Bytes: 40 * units.GiB, Basis: evidence.Measured}
	need.Remedies = evidence.Remedies{Divisor: 4, KeepsGraph: true}
	c.Failure = &evidence.Failure{Requested: units.GiB, Allocated: 20 * units.GiB, Reserved: 20 * units.GiB, Need: need}
	return c
}

func with(c *rule.Case, changes ...func(*rule.Case)) *rule.Case {
	for _, change := range changes {
		change(c)
	}
	return c
}

func own(batch, accumulation int) func(*rule.Case) {
	return func(c *rule.Case) { c.Scene.Settings.Batch, c.Scene.Settings.Accumulation = batch, accumulation }
}

func temporariesOf(optimizer string) func(*rule.Case) {
	return func(c *rule.Case) {
		c.Algorithm, c.At.Phase = stack.AlgorithmNamed(optimizer), stack.OptimizerStep
		c.Need().Remedies.Fused = evidence.Effect{Saves: 30 * units.GiB, Enough: true}
	}
}

func failedAt(traits stack.Trait) func(*rule.Case) {
	return func(c *rule.Case) { c.At.Traits |= traits }
}
func hasBatchNorm(c *rule.Case)          { c.Traits |= stack.BatchNorm }
func onlyInfers(c *rule.Case)            { c.Traits, c.Need().Remedies.KeepsGraph = 0, false }
func checkpointingIsEnough(c *rule.Case) { c.Need().Remedies.Checkpointing.Enough = true }

func TestTheFirstFixOfAShortfall(t *testing.T) {
	for name, c := range map[string]struct {
		of *rule.Case
		// is has the first fix's change, results and lines. No fix may say never.
		is, says, never string
	}{
		"a loop of its own": {shortfall(), "batch changed []", "divide the loss by 4", "batch_size"},
		"inference":         {with(shortfall(), onlyInfers), "batch same []", "at most 25%", "loss"},
		"BatchNorm":         {with(shortfall(), hasBatchNorm), "batch changed []", "BatchNorm", "To keep"},
		"Trainer's values are known": {
			with(shortfall("trainer"), own(32, 8)),
			"batch equivalent [per_device_train_batch_size=8, gradient_accumulation_steps=32]",
			"from 32 to 8", "divide",
		},
		"Trainer with BatchNorm": {
			with(shortfall("trainer"), hasBatchNorm), "batch changed []", "BatchNorm", "To keep",
		},
		"Lightning's accumulation is not known": {
			with(shortfall("lightning"), own(32, 0)), "batch equivalent []", "multiply accumulate_grad_batches by 4",
			"accumulate_grad_batches=",
		},
		"a batch too small to divide": {
			with(shortfall("trainer"), own(2, 1), checkpointingIsEnough),
			`checkpointing same [gradient_checkpointing=True, gradient_checkpointing_kwargs={"use_reentrant": False}]`,
			"TrainingArguments", "batch",
		},
		"AdamW": {with(shortfall(), temporariesOf("AdamW")), "optimizer same [fused=True]", "in place", "foreach"},
		"NAdam": {with(shortfall(), temporariesOf("NAdam")), "optimizer same [foreach=False]", "at a time", "fused"},
		"an unknown optimizer": {
			with(shortfall(), temporariesOf("Lion")), "optimizer same [foreach=False]", "at a time", "fused",
		},
		"ultralytics": {
			with(shortfall("ultralytics"), own(16, 0), checkpointingIsEnough), "batch changed [batch=4]", "imgsz",
			"Recompute",
		},
		"diffusers' training": {
			with(shortfall("diffusers", "accelerate"), checkpointingIsEnough), "checkpointing same []",
			"enable_gradient_checkpointing", "pipeline",
		},
		"diffusers' inference": {
			with(shortfall("diffusers"), failedAt(stack.Pipeline), checkpointingIsEnough), "shard same []",
			"cpu_offload", "loss",
		},
	} {
		fixes := advise.Fixes(c.of)
		var texts strings.Builder
		for _, fix := range fixes {
			fmt.Fprintln(&texts, fix.Text, fix.Paste)
		}
		is := fmt.Sprint(fixes[0].Change, " ", fixes[0].Results, " ", fixes[0].Paste)
		if is != c.is || !strings.Contains(texts.String(), c.says) || strings.Contains(texts.String(), c.never) {
			t.Errorf("%s: got %s, of\n%s", name, is, &texts)
		}
	}
}

func TestALowerBoundGetsTheSpillLineWithTheJobsOwnCommand(t *testing.T) {
	c := shortfall()
	c.Need().Basis, c.Command = evidence.AtLeast, []string{"python", "my job.py", "$HOME"}
	want := "gpumem run --spill 21GiB -- python 'my job.py' '$HOME'"
	if fixes := fmt.Sprint(advise.Fixes(c)); !strings.Contains(fixes, want) {
		t.Errorf("got %s", fixes)
	}
}

func TestKeptCachesAreDroppedAndNotMoved(t *testing.T) {
	c := shortfall()
	c.Verdict, c.History = judge.Leak, &evidence.History{Leaks: []evidence.Growth{{PerStep: 1, OfCaches: true}}}
	c.Findings = judge.Findings{{Code: judge.LeakCode, Keeper: &trace.Holder{Name: "kept", Kind: trace.Collection}}}
	fixes := advise.Fixes(c)
	if !strings.Contains(fixes[0].Text, "key-value cache") || strings.Contains(fmt.Sprint(fixes), ".cpu()") {
		t.Errorf("got %v", fixes)
	}
}

func TestPinnedMemoryComesBeforePaddingOnlyIfNoSettingFits(t *testing.T) {
	for noSettingFits, want := range map[bool]string{true: "outlive their neighbours", false: "Pad inputs"} {
		c := shortfall()
		c.Verdict, c.Failure.NoSettingFits = judge.Fragmentation, noSettingFits
		c.Unused.Pinned = evidence.Pinned{Live: units.GiB, Stranded: 4 * units.GiB}
		c.Findings = judge.Findings{{Code: judge.VaryingSizes}, {Code: judge.PinnedSegments}}
		testkit.Contains(t, advise.Fixes(c)[0].Text, want)
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// anyCase need not be one that an input can give: no rule may rely on what another has checked.
func anyCase(random *rand.Rand) *rule.Case {
	record := pick(random, framework.Records...)
	c := shortfall(record.Signs.Name, pick(random, framework.Records...).Signs.Name)
	c.Program, c.Verdict = pick(random, logged.PyTorch, record.Signs.Name), pick(random, judge.Verdicts...)
	c.Traits, c.At.Traits = stack.Trait(random.Uint64()), stack.Trait(random.Uint64()&random.Uint64())
	c.At.Phase = stack.Phase(random.IntN(int(stack.Capture) + 1))
	c.Failure.Need = pick(random, nil, c.Failure.Need)
	c.Failure = pick(random, nil, c.Failure)
	if c.Failure == nil || random.IntN(2) == 0 {
		c.Message = &logged.Message{Figures: logged.UnknownFigures(logged.Form(random.IntN(int(logged.Host))))}
	}
	return c
}

func TestEveryProgramHasAWholeFixForEveryVerdictThatNamesACause(t *testing.T) {
	unfilled := regexp.MustCompile(`\{[a-z ]+\}|%!|<nil>`)
	for seed := range uint64(20_000) {
		c := anyCase(rand.New(rand.NewPCG(seed, 0)))
		fixes := advise.Fixes(c)
		namesACause := rule.Either(rule.Shortfall, rule.Fragmentation, rule.Leak, rule.Limit, rule.External)(c)
		if namesACause && len(fixes) == 0 {
			t.Fatalf("seed %d: no fix for %s in %s under %v", seed, c.Verdict, c.Program, c.Frameworks)
		}
		for _, fix := range fixes {
			if words := fmt.Sprint(fix.Text, fix.Paste); unfilled.MatchString(words) {
				t.Fatalf("seed %d: %s", seed, words)
			}
			if len(fix.Edits) > 0 && fix.Results == rule.OnlyLooks {
				t.Fatalf("seed %d: %q edits the job, and has no results", seed, fix.Text)
			}
		}
	}
}
