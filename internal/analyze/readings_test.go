package analyze_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"gpumem/internal/testkit"
)

// linesOf repeats a format, whose two verbs take a count and the MiB for that count.
func linesOf(format string, from, to int, mib func(count int) int) string {
	var text strings.Builder
	for count := from; count < to; count++ {
		fmt.Fprintf(&text, format+"\n", count, mib(count))
	}
	return text.String()
}

func level(mib int) func(int) int { return func(int) int { return mib } }

// climb starts from some MiB at a count.
func climb(mib, at, rate int) func(int) int {
	return func(count int) int { return mib + rate*(count-at) }
}

// epochsOf has 100 training steps in each epoch, whose count goes on, and then 30 of evaluation, whose count does not.
func epochsOf(epochs int, training, evaluation func(int) int) (log string) {
	for epoch := range epochs {
		log += linesOf("[train] step %d allocated %d MiB", 100*epoch, 100*epoch+100, training)
		log += linesOf("[val] step %d allocated %d MiB", 0, 30, evaluation)
	}
	return log
}

// saidOf is all that the report to read first says, as one text.
func saidOf(t *testing.T, log string) string {
	result := folderOf(t, map[string]string{"job.log": log})
	r := result.Reports[0]
	if result.Overview != nil {
		r = result.Reports[result.Overview.Focus]
	}
	said := fmt.Sprint(len(result.Reports), " ", r.Verdict, " ", r.Confidence, codesOf(r), ": ", r.Summary)
	for _, finding := range r.Findings {
		said += " " + finding.Text + "."
	}
	for _, fix := range r.Fixes {
		said += " " + fix.Text
	}
	for _, warning := range r.Warnings {
		said += " " + warning.Code
	}
	return said
}

func TestALogsPhasesRunsAndRanksAreToldApart(t *testing.T) {
	const step = "step %d allocated %d MiB"
	leak, failure := linesOf(step, 0, 100, climb(9000, 0, 700)), message(1, 79, 79.9)
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"a leak whose log ends in a lighter evaluation": {epochsOf(5, climb(9000, 0, 8), level(4000)),
			[]string{"1 leak", "8 MiB a step", "over 499 steps"}},
		"a heavier evaluation": {epochsOf(5, level(9216), level(10240)), []string{"1 healthy", "reach 10.00 GiB"}},
		"an evaluation that gives its memory back": {
			epochsOf(2, level(9000), climb(9000, 0, 100)) + linesOf("[train] "+step, 200, 300, level(9000)),
			[]string{"1 healthy"}},
		"an evaluation that is still climbing": {epochsOf(1, level(9000), climb(9000, 0, 100)),
			[]string{"1 leak low", "100 MiB a step", "may be given back", "part_of_series"}},
		"an evaluation that climbs until it fails": {epochsOf(1, level(9000), climb(9000, 0, 2400)) + failure,
			[]string{"1 leak medium", "2.34 GiB a step", "no_grad", "part_of_series"}},
		"the last val_loss on a training line": {
			linesOf(step, 0, 20, climb(9000, 0, 8)) + linesOf("val_loss 0.3 "+step, 20, 100, climb(9000, 0, 8)),
			[]string{"1 leak", "over 99 steps"}},
		"a leak in each of two runs": {
			leak + "Resuming from step 100\n" + linesOf(step, 100, 150, climb(9000, 100, 700)),
			[]string{"1 leak", "700 MiB a step", "over 49 steps", "part_of_series"}},
		"a leak before a level run": {leak + "Resuming\n" + linesOf(step, 100, 130, level(9000)),
			[]string{"1 leak low", "an earlier run"}},
		"the same, in lines that look wrapped": {
			linesOf(step+" reserved 80000 MiB", 100, 200, climb(10_000, 100, 90)) + "Resuming\n" +
				linesOf(step+" reserved 80000 MiB", 200, 230, level(10_000)), []string{"1 leak low", "an earlier run"}},
		"a slight rise in evaluation": {epochsOf(1, level(20_480), climb(2000, 0, 1)),
			[]string{"1 healthy", "reach 20.00 GiB"}},
		"one dip near the end": {
			leak + "step 100 allocated 9000 MiB\n" + linesOf(step, 101, 103, climb(9000, 0, 700)),
			[]string{"1 leak medium"}},
		"metrics that are named like phases": {linesOf(step, 0, 20, climb(9000, 0, 8)) +
			linesOf("best_val 0.5 decode_time 0.1 loss/token 2 "+step, 20, 100, climb(9000, 0, 8)),
			[]string{"1 leak medium", "over 99 steps"}},
		"memory that each epoch gives back": {leak + leak + leak[:len(leak)/4], []string{"1 inconclusive"}},
		"the same, until it fails":          {leak + leak + leak + failure, []string{"1 leak", "over 99 steps"}},
		"a resume that gives nothing back": {
			linesOf(step, 0, 50, level(9000)) + "resuming training\n" + linesOf(step, 50, 99, level(9000)),
			[]string{"1 healthy", "over 98 steps"}},
		"lines from before the optimizer's state": {
			"step 0 allocated 2048 MiB\n" + linesOf(step, 1, 101, climb(8192, 1, 10)), []string{"from 8.00 GiB"}},
		"one of three ranks that name none": {
			linesOf(step+"\nstep %[1]d allocated 9000 MiB\nstep %[1]d allocated 9000 MiB", 0, 99, climb(9000, 0, 20)),
			[]string{"1 inconclusive low growth", "20 MiB a step", "print its rank"}},
		"a forward pass that grows": {
			linesOf("step %[1]d before: allocated 9000 MiB\nstep %[1]d after: allocated %d MiB", 0, 99,
				climb(9000, 0, 20)),
			[]string{"1 inconclusive low rising_demand"}},
		"an epoch some lines above": {
			linesOf("Epoch %d/90\nloss 2.5\nMemory:\nAllocated: %d MB", 1, 25, climb(9000, 0, 300)),
			[]string{"1 leak medium", "300 MiB an epoch"}},
		"torchtitan's card": {"[titan] - INFO - CUDA capacity: NVIDIA H100 with 95.00GiB memory\n" +
			linesOf("step: %d loss: 2.5 memory: %d.00GiB(50.00%%)", 0, 41, climb(10, 0, 1)),
			[]string{"full in about 44 steps"}},
	} {
		t.Run(name, func(t *testing.T) { testkit.Contains(t, saidOf(t, c.log), c.want...) })
	}
}

func TestARiseIsNoLeakWhereTheLogShowsAnotherReason(t *testing.T) {
	const step = "step %d allocated %d MiB"
	rising, failure := climb(9000, 0, 700), message(1, 79, 79.9)
	var sweep, folds, varying, twoLines string
	for trial := range 8 {
		flat := linesOf(step, 0, 20, level(9000+2000*trial))
		sweep, folds = sweep+fmt.Sprintf("Trial: batch_size=%d\n", 8+8*trial)+flat, folds+flat
	}
	for gib := 1; gib <= 40; gib++ {
		twoLines += fmt.Sprintf("before: allocated %d GiB\nafter: allocated %d GiB\n", gib, gib+3)
	}
	for count := range 100 {
		varying += fmt.Sprintf("step %d seq_len %d allocated %d MiB\n", count, 100+count*37%61, rising(count))
	}
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"longer inputs": {linesOf("step %d seq_len 1%03[1]d allocated %d MiB", 0, 100, rising),
			[]string{"inconclusive low rising_demand", "Cap the input length"}},
		"the same, until it fails": {linesOf("step %d max_len=1%03[1]d allocated %d MiB", 0, 100, rising) + failure,
			[]string{"1 shortfall", "need not be a leak"}},
		"inputs that only vary": {varying, []string{"1 leak medium"}},
		"a list's length":       {linesOf("step %d len 1%03[1]d allocated %d MiB", 0, 100, rising), []string{"1 leak"}},
		"ever larger batches":   {sweep, []string{"inconclusive low rising_demand"}},
		"a jump at each fold":   {folds, []string{"1 leak low", "7 jumps"}},
		"a KV cache":            {linesOf("decode "+step, 0, 100, rising), []string{"inconclusive", "KV cache"}},
		"given back at the end": {linesOf(step, 0, 200, climb(9000, 0, 9)) + "done: allocated 9000 MiB\n",
			[]string{"inconclusive", "given back"}},
		"the host's memory": {linesOf("step %[1]d allocated 9000 MiB\nbuffer: allocated %d MB (host)", 0, 100,
			climb(100, 0, 50)), []string{"1 healthy"}},
		"a batch's size under the step": {linesOf("Step %d\nfetched batch 32\nallocated %d MiB", 0, 100, rising),
			[]string{"1 leak medium", "700 MiB a step"}},
		"two lines a step, and no count": {twoLines, []string{"from 1.00 GiB to 40.00 GiB"}},
		"short lines under a longer one": {"Generating with max_new_tokens=2048, use_cache=True\n" +
			linesOf("[run] step %d: memory allocated: %d.0 MB", 10, 99, rising), []string{"1 leak", "over 88 steps"}},
	} {
		t.Run(name, func(t *testing.T) { testkit.Contains(t, saidOf(t, c.log), c.want...) })
	}
}

// monitorOf is nvidia-smi's CSV of one card of 80 GiB, with a row a minute: 100 for each of several stretches.
func monitorOf(stretches ...func(minute int) int) string {
	text, at := "timestamp, memory.used [MiB], memory.total [MiB]\n", time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	for _, mib := range stretches {
		for minute := range 100 {
			at = at.Add(time.Minute)
			text += fmt.Sprintf("%s, %d MiB, 81920 MiB\n", at.Format("2006/01/02 15:04:05.000"), mib(minute))
		}
	}
	return text
}

func TestACardsJobsAreToldApart(t *testing.T) {
	idle, leak := level(4), climb(20_000, 0, 100)
	const filling = "the card is full in"
	for name, c := range map[string]struct {
		table  string
		want   []string
		denied string
	}{
		"a leak after a larger job": {monitorOf(level(60_000), idle, leak),
			[]string{"100 MiB a minute", filling + " about 8.7 h", "part_of_series"}, "given back"},
		"a leak that has ended": {monitorOf(idle, leak, idle), []string{"to 29.20 GiB", "given back"}, filling},
		"a leak before another job": {monitorOf(leak, idle, level(60_000)),
			[]string{"100 MiB a minute", "given back"}, filling},
		"ever larger jobs": {monitorOf(level(9000), idle, level(18_000), idle, level(27_000), idle, level(36_000), idle,
			level(45_000), idle, level(54_000)), []string{"does not keep rising"}, filling},
		"a job that often flushes": {monitorOf(func(minute int) int { return 600 + 200*minute*min(minute%4, 1) }),
			[]string{"reaches"}, "part_of_series"},
		"a slow leak on a full card": {monitorOf(climb(80_000, 0, 10)), []string{filling}, "does not"},
	} {
		t.Run(name, func(t *testing.T) {
			said := saidOf(t, c.table)
			if testkit.Contains(t, said, c.want...); strings.Contains(said, c.denied) {
				t.Error(said)
			}
		})
	}
}

func TestRowsWithNoIndexAndNoTimeAreToldApartByTheirLevels(t *testing.T) {
	const header = "memory.used [MiB]\n"
	for _, rounds := range []int{100, 6000} { // the longer is sampled
		rows := linesOf("15000 MiB\n%[2]d MiB\n15000 MiB", 0, rounds, climb(9000, 0, 6000/rounds))
		testkit.Contains(t, saidOf(t, header+rows), "3 inconclusive low growth", fmt.Sprint(6000/rounds, " MiB a read"))
	}
	rows := linesOf("15000 MiB\n%[2]d MiB\n12000 MiB", 0, 6000, climb(9000, 0, 1))
	for how, saved := range map[string]string{
		"with carriage returns": strings.ReplaceAll(header+rows, "\n", "\r"),
		"with blank rows":       header + strings.Replace(rows, "000 MiB\n", "000 MiB\n \n", 9001),
		"in capitals":           "MEMORY.USED [MiB]\n" + rows,
	} {
		t.Run(how, func(t *testing.T) {
			testkit.Contains(t, saidOf(t, saved), "3 inconclusive low growth", "8.79 GiB to 14.6", "inferred_cards")
		})
	}
	oneCard := linesOf("%[2]d MiB", 0, 100, climb(9000, 0, 60))
	testkit.Contains(t, saidOf(t, header+oneCard), "1 inconclusive low growth")
}

func TestAJobsOwnTableIsOneSeriesWithFiniteFigures(t *testing.T) {
	table := "timestamp,step,allocated_mb\n"
	for step := range 200 {
		table += fmt.Sprintf("2026-01-02 10:%02d:00.%03d,%d,%d\n", step/10, step%10, step, 9000+8*step)
	}
	testkit.Contains(t, saidOf(t, table), "1 leak", "8 MiB a step")
	_, err := json.Marshal(folderOf(t, map[string]string{"a.csv": table + "2026-01-02 11:00:00,1e999,9000\n"}))
	testkit.Must(t, err)
}
