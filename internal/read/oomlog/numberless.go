package oomlog

import (
	"slices"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/lazy"
)

type wording struct {
	form    logged.Form
	pattern lazy.Regexp
}

// numberless are the failures that give no sizes, most specific first.
var numberless = []wording{
	{logged.NVMLAssertion, lazy.Compile(`NVML_SUCCESS==r.{0,200}CachingAllocator`)},
	{logged.Library, lazy.Compile(`(CU|HIP)[A-Z]+_(STATUS_)?ALLOC_FAILED`)},
	{logged.Runtime, lazy.Compile(
		`(?i)(cuda|hip)(driver|runtime)?error(\(2\))?:outofmemory|(cuda|hip)_?error_?(out_?of_?memory|` +
			`memoryallocation)|ErrorOutOfDeviceMemory`)},
	{logged.Vague, lazy.Compile(
		`(?i)(cuda|hip|xpu|npu|gpu|mpsbackend|RESOURCE_EXHAUSTED).{0,30}outofmemory|` +
			`torch\.(cuda\.)?OutOfMemoryError:|outofmemory.{0,20}(cuda|gpu)`)},
}

// wordingCache remembers what the patterns made of a text, since a server's log repeats one error without end.
type wordingCache map[string]int

// read finds the wording with no figures that either text has.
func (c wordingCache) read(text, other string) (logged.Form, bool) {
	key := maskNumbers(text + "\n" + other)
	index, seen := c[key]
	if !seen {
		index = slices.IndexFunc(
			numberless,
			func(w wording) bool { return w.pattern().MatchString(text) || w.pattern().MatchString(other) },
		)
		if len(c) == mostRemembered {
			clear(c)
		}
		c[key] = index
	}
	if index < 0 {
		return 0, false
	}
	return numberless[index].form, true
}

// maskNumbers makes timestamps alike. A digit in brackets is an error's code, and stays.
func maskNumbers(text string) string {
	masked := []byte(text)
	for i := 1; i < len(masked); i++ {
		if isDigit(masked[i]) && masked[i-1] != '(' {
			masked[i] = '0'
		}
	}
	return string(masked)
}

// tip is talk of an error that has not happened, or of one that the program got past.
var tip = lazy.Compile(
	`(?i)(if(you|it|there)|tip:|hint:|avoid|prevent|(may|might|can|could)(cause|lead|run)|incaseof|_bfc\)ran)` +
		`.{0,30}outofmemory`)
