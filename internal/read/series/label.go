package series

import "gpumem/internal/evidence/readings"

// meaning is what the words beside a number say of it. Meanings combine as bits.
type meaning uint16

const (
	saysAllocated meaning = 1 << iota
	saysReserved
	saysPeak
	saysUsed
	saysTotal
	saysMemory
	saysGPU
	// saysOther marks memory that is not the job's on the GPU, or a figure that is no level.
	saysOther
	saysStep
	saysEpoch
	saysRank
	// saysPart counts a model's parts. Memory that is printed for each of them rises, and is no leak.
	saysPart
	saysEvaluation
)

var meanings = func() map[string]meaning {
	all := map[string]meaning{}
	for meant, words := range map[meaning][]string{
		// MA and CA are DeepSpeed's, from memory_allocated and the old memory_cached.
		saysAllocated:        {"allocated", "alloc", "allocation", "ma"},
		saysReserved:         {"reserved", "reserve", "cached", "ca", "resv", "rsvd"},
		saysPeak:             {"peak", "max", "maximum"},
		saysUsed:             {"used", "usage", "use"},
		saysTotal:            {"total", "capacity"},
		saysMemory:           {"memory", "mem"},
		saysGPU:              {"gpu", "cuda", "device", "xpu", "npu"},
		saysMemory | saysGPU: {"vram", "gpumem"},
		saysOther: {
			"cpu", "host", "ram", "rss", "vms", "virtual", "swap", "system", "sys", "disk", "shared", "pinned", "kv",
			"free", "freed", "avail", "available", "unused", "unallocated", "inactive", "delta", "diff", "change",
			"increase", "limit", "requested", "weights", "retries", "num", "count", "percent", "pct", "ratio",
			"fraction", "utilization", "util",
		},
		saysStep: {"step", "steps", "iter", "iters", "iteration", "iterations", "batch", "update", "updates",
			"request"},
		saysEpoch: {"epoch", "ep"},
		saysRank:  {"rank"},
		saysEvaluation: {
			"val", "valid", "validation", "validating", "eval", "evaluation", "evaluating", "test", "testing",
		},
		saysPart: {"layer", "block", "shard", "module"},
	} {
		for _, text := range words {
			all[text] = meant
		}
	}
	return all
}()

// label is the words that name one number.
type label struct {
	says meaning
	// unit is 0 unless the words hold one, as in "allocated (GB)".
	unit float64
}

func labelOf(tokens []token) (l label) {
	for _, t := range tokens {
		if t.kind == word {
			l.says |= meanings[t.text]
			if unit := unitSizes[t.text]; unit > 0 && len(t.text) > 1 {
				l.unit = unit
			}
		}
	}
	return l
}

func (l label) has(meant meaning) bool { return l.says&meant != 0 }

// namesFigure reports whether the words say which of the allocator's figures a number is.
func (l label) namesFigure() bool { return l.has(saysAllocated | saysReserved | saysPeak) }

// figure is the one that the words name, if any.
func (l label) figure() (readings.Figure, bool) {
	switch {
	case l.has(saysOther):
	case l.has(saysReserved) && l.has(saysPeak):
		return readings.PeakReserved, true
	case l.has(saysReserved):
		return readings.Reserved, true
	case l.has(saysPeak):
		return readings.PeakAllocated, true
	case l.has(saysAllocated):
		return readings.Allocated, true
	case l.has(saysUsed|saysMemory) && !l.namesCapacity():
		return readings.Used, true
	}
	return 0, false
}

func (l label) namesCapacity() bool {
	return l.has(saysTotal) && !l.has(saysOther|saysUsed) && !l.namesFigure()
}
