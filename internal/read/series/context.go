package series

import (
	"hash/maphash"
	"slices"
	"strings"
)

// This file reads what a line says of the job, beside its sizes and counters.

// namesEvaluation looks only at the line's head, since a training step often prints the last val_loss too.
func (l *proseLine) namesEvaluation() bool {
	if !l.all.has(saysEvaluation) {
		return false
	}
	for at, t := range l.tokens[:l.headEnd] {
		isMetric := l.is(at+1, "loss") || l.is(at+1, "acc") || l.is(at+1, "accuracy") || l.hasFractionAfter(at)
		if meanings[t.text] == saysEvaluation && !isMetric {
			return true
		}
	}
	return false
}

// hasFractionAfter tells a metric's name, as in "best_val=0.5", from a counter's.
func (l *proseLine) hasFractionAfter(at int) bool {
	if at++; l.is(at, "=") || l.is(at, ":") {
		at++
	}
	return l.isKind(at, number) && strings.Contains(l.tokens[at].text, ".") && l.unitAt(at+1) == 0
}

// namesGeneration knows "decode step 16" and "token 16".
func (l *proseLine) namesGeneration() bool {
	for at := range l.headEnd {
		decodes := (l.is(at, "decode") || l.is(at, "decoding")) && (l.is(at+1, "step") || l.isKind(at+1, number))
		countsTokens := l.is(at, "token") && l.isKind(at+1, number) && !l.is(at-1, "/") && !l.is(at-1, "per")
		if (decodes || countsTokens) && !l.hasFractionAfter(at) {
			return true
		}
	}
	return false
}

// isOfHost knows a size that "(host)" or "on CPU" follows.
func (l *proseLine) isOfHost(at int) bool {
	namesHost := l.is(at+3, "host") || l.is(at+3, "cpu")
	return l.unitAt(at+1) > 0 && namesHost && (l.is(at+2, "on") || l.is(at+2, "(") && l.is(at+4, ")"))
}

// inputSizeNames are the last words before a number that is the size of a step's input. A bare "len" is not among
// them, since a list that leaks has one too.
var inputSizeNames = [][]string{
	{"seqlen"}, {"seq", "len"}, {"seq", "length"}, {"sequence", "length"}, {"max", "len"}, {"max", "length"},
	{"input", "len"}, {"input", "length"}, {"prompt", "len"}, {"prompt", "length"}, {"context", "length"},
	{"batch", "size"}, {"bs"}, {"resolution"},
}

// readInputSize reports whether the number is a length or a batch size.
func (l *proseLine) readInputSize(at int, name []token) bool {
	for len(name) > 0 && name[len(name)-1].kind == mark {
		name = name[:len(name)-1]
	}
	for _, words := range inputSizeNames {
		ending := name[max(len(name)-len(words), 0):]
		if slices.EqualFunc(ending, words, func(t token, text string) bool { return t.text == text }) {
			l.inputSize = min(max(l.inputSize, 1)*amountOf(l.tokens[at].text).value, largestSize)
			return true
		}
	}
	return false
}

var wordsSeed = maphash.MakeSeed()

func (l *proseLine) hashOfWords() (sum uint64) {
	for _, t := range l.tokens {
		if t.kind == word {
			sum += maphash.String(wordsSeed, t.text)
		}
	}
	return sum
}
