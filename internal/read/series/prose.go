package series

import (
	"slices"
	"strings"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/read/logtext"
	"gpumem/internal/units"
)

// leastBareBytes is the least number with no unit that can only be bytes.
const leastBareBytes = 1 << 24

// mostLabelWords is how many words before a number can be its name.
const mostLabelWords = 6

// notReadings mark an error's text, a traceback or a program's source, whose sizes are no readings.
var notReadings = []string{"ut of memory", "ried to allocate", "by PyTorch", "OutOfMemory", "ailed to",
	"memory in use."}

// proseLine reads a line such as "step 4: allocated 0.3 GiB reserved 1.2 GiB", whatever its order and punctuation.
type proseLine struct {
	text   string
	tokens []token
	// all is what every word of the line says together. Megatron gives its unit once, for all of its figures.
	all label
	// namesFollow says that each size comes before its name, as in "3.2 GB allocated".
	namesFollow bool

	sample
	// done are the samples of devices earlier on the line.
	done []sample
	// ofPart says that the line is about one of a model's parts.
	ofPart bool
	// countsBatches says that the step is a batch's number, which may as well be its size.
	countsBatches bool
	// headEnd is the index of the line's step, or else of its first size. It is 0 until one of them is read.
	headEnd int
}

// readProse's result lies in scratch, and lasts until that is next used.
func readProse(text string, scratch *proseLine) []sample {
	if slices.ContainsFunc(notReadings, func(phrase string) bool { return strings.Contains(text, phrase) }) {
		return nil
	}
	return parseProse(text, scratch).samples()
}

// parseProse takes over the room of an earlier line.
func parseProse(text string, line *proseLine) *proseLine {
	tokens := tokensOf(text, line.tokens[:0])
	*line = proseLine{text: text, tokens: tokens, all: labelOf(tokens), sample: newSample(), done: line.done[:0]}
	line.namesFollow = line.hasNamesAfterSizes()
	for at := 0; at < len(line.tokens); at++ {
		if line.tokens[at].kind == number {
			at = line.readNumber(at)
			if line.headEnd == 0 && (line.step != unknown || !line.empty()) {
				line.headEnd = at
			}
		}
	}
	line.evaluating, line.countsTokens = line.namesEvaluation(), line.namesGeneration()
	return line
}

func (l *proseLine) is(at int, text string) bool {
	return at >= 0 && at < len(l.tokens) && l.tokens[at].text == text
}

func (l *proseLine) isKind(at int, kind tokenKind) bool {
	return at >= 0 && at < len(l.tokens) && l.tokens[at].kind == kind
}

// unitAt is 0 unless a unit stands there.
func (l *proseLine) unitAt(at int) float64 {
	if !l.isKind(at, word) {
		return 0
	}
	return unitSizes[l.tokens[at].text]
}

func endsField(t token) bool {
	return t.kind == number || t.kind == mark && strings.Contains(",;|\t{}", t.text)
}

// before returns the tokens that name the number at an index, back to the last field's end.
func (l *proseLine) before(at int) []token {
	from := at
	for words := 0; from > 0 && words < mostLabelWords && !endsField(l.tokens[from-1]); from-- {
		if l.tokens[from-1].kind == word {
			words++
		}
	}
	if l.isKind(from-1, number) && l.unitAt(from) > 0 {
		from++ // the last number's unit
	}
	return l.tokens[from:at]
}

// after returns the words that follow a size directly.
func (l *proseLine) after(unit int) []token {
	end := unit + 1
	for l.isKind(end, word) {
		end++
	}
	return l.tokens[unit+1 : end]
}

// hasNamesAfterSizes goes by the line's first size that has a figure's name on either side.
func (l *proseLine) hasNamesAfterSizes() bool {
	for at := range l.tokens {
		if !l.isKind(at, number) || l.unitAt(at+1) == 0 {
			continue
		}
		if before := labelOf(l.before(at)); before.namesFigure() || before.has(saysOther|saysUsed) {
			return false
		}
		if labelOf(l.after(at + 1)).has(saysAllocated | saysReserved | saysPeak | saysUsed) {
			// In "total 80 GB allocated 3 GB" the name is the next number's.
			last := len(l.tokens) - 1
			for !l.isKind(last, number) || l.unitAt(last+1) == 0 {
				last--
			}
			return len(l.after(last+1)) > 0
		}
	}
	return false
}

// readNumber returns the index of the last token that it used.
func (l *proseLine) readNumber(at int) int {
	name := l.before(at)
	if l.is(at+1, "%") || l.is(at-1, "-") && !l.isKind(at-2, word) {
		return at
	}
	if l.isOfHost(at) || l.unitAt(at+1) == 0 && (l.readInputSize(at, name) || l.readCounter(at, name)) {
		return at
	}
	// Sizes may come in a row, as in "used/total (GB): 3/80" and "3 GB / 80 GB".
	row := []int{at}
	for {
		next := row[len(row)-1] + 1
		if l.unitAt(next) > 0 {
			next++
		}
		if !l.is(next, "/") || !l.isKind(next+1, number) {
			break
		}
		row = append(row, next+1)
	}
	last := row[len(row)-1]
	if l.namesFollow && l.unitAt(last+1) > 0 {
		name = l.after(last + 1)
	}
	labels := []label{labelOf(name)}
	if len(row) > 1 {
		labels = labelsOfRow(name, len(row))
	}
	for i, named := range labels {
		l.readSize(row[i], named, max(l.unitAt(last+1), 0))
	}
	return last
}

// labelsOfRow shares a name out among sizes. With one name for two, the second is what the first is a part of.
func labelsOfRow(name []token, sizes int) []label {
	whole := labelOf(name)
	var labels []label
	for len(name) > 0 {
		end := slices.IndexFunc(name, func(t token) bool { return t.text == "/" })
		if end < 0 {
			end = len(name)
		}
		part := labelOf(name[:end])
		part.unit = whole.unit
		part.says |= whole.says & (saysGPU | saysMemory)
		labels, name = append(labels, part), name[min(end+1, len(name)):]
	}
	if len(labels) >= sizes {
		return labels[len(labels)-sizes:]
	}
	if _, named := whole.figure(); named && sizes == 2 && !whole.namesFigure() {
		return []label{whole, {says: saysTotal | saysMemory, unit: whole.unit}}
	}
	return []label{whole}
}

// readCounter reports whether the number counts something, such as steps or devices.
func (l *proseLine) readCounter(at int, name []token) bool {
	a := amountOf(l.tokens[at].text)
	var named meaning
	for _, t := range slices.Backward(name) {
		if t.kind == word {
			named = meanings[t.text]
			break
		}
	}
	// Trainer counts epochs in fractions.
	if a.precision != 1 && named != saysEpoch {
		return false
	}
	afterSlash := l.is(at-1, "/")
	switch {
	case l.is(at+1, "cuda") && l.is(at+4, "retries"):
		l.retries = index(a)
	case named == saysRank:
		l.rank = index(a)
	case named == saysGPU && !l.is(at+1, "/"):
		l.startDevice(index(a))
	case named == saysPart:
		l.ofPart = true
	case named == saysEpoch || l.is(at-5, "epoch") && l.is(at-1, "["):
		l.epoch = a.value
	case named == saysStep && !labelOf(name).has(saysTotal|saysPeak), l.is(at+1, "iterations"), l.is(at+1, "steps"):
		if l.step == unknown {
			l.step = a.value
			l.countsBatches = slices.ContainsFunc(name, func(t token) bool { return t.text == "batch" })
		}
	case l.step == unknown && l.isProgress(at):
		l.step = a.value
	default:
		return afterSlash
	}
	return true
}

// isProgress knows "[ 50/7330]" and a progress bar's "| 50/7330 [".
func (l *proseLine) isProgress(at int) bool {
	return (l.is(at-1, "[") || l.is(at-1, "|")) && l.is(at+1, "/") && (l.is(at+3, "]") || l.is(at+3, "["))
}

// startDevice also ends the figures of the device before it on the line.
func (l *proseLine) startDevice(device int) {
	if l.device != unknown && l.device != device && !l.empty() {
		l.done = append(l.done, l.sample)
		l.bytes = noFigures
	}
	l.device = device
}

// readSize takes the unit after the number, or else the one in its name, at the end of its row, or on its line.
func (l *proseLine) readSize(at int, name label, rowUnit float64) {
	a, unit := amountOf(l.tokens[at].text), l.unitAt(at+1)
	figure, isFigure := name.figure()
	onlyMemory := figure == readings.Used && !name.has(saysUsed|saysGPU)
	for _, other := range []float64{name.unit, rowUnit} {
		if unit == 0 {
			unit = other
		}
	}
	switch {
	case unit > 0 && onlyMemory && l.is(at+2, "(") && l.is(at+4, "%"):
		figure = readings.PeakReserved // torchtitan
	case unit > 0:
	case onlyMemory && a.precision == 1 && strings.Contains(l.text, "data_time"):
		figure, unit = readings.PeakAllocated, units.MiB // mmengine
	case name.says&^saysStep == saysPeak|saysMemory && a.precision == 1 && strings.Contains(l.text, "eta:"):
		unit = units.MiB // torchvision's training scripts, and the many made from them
	case a.value >= leastBareBytes && name.has(saysAllocated|saysReserved|saysMemory):
		unit = 1
	case name.has(saysAllocated|saysReserved) && !l.hasUnitAfterNumber():
		unit = l.all.unit
	}
	// "max 512 M" or "used 3 G" may be of anything.
	aboutMemory := l.all.has(saysMemory|saysAllocated|saysReserved) || l.all.has(saysGPU)
	switch {
	case unit == 0 || !aboutMemory:
	case isFigure:
		l.set(figure, a, unit)
	case name.namesCapacity():
		l.setCapacity(a, unit)
	}
}

func (l *proseLine) hasUnitAfterNumber() bool {
	for at := range l.tokens {
		if l.isKind(at, number) && l.unitAt(at+1) > 1 {
			return true
		}
	}
	return false
}

// samples leaves out a figure that may as well be the host's.
func (l *proseLine) samples() (samples []sample) {
	onHost := strings.Contains(l.text, "CPU") || strings.Contains(l.text, "cpu") || strings.Contains(l.text, " RAM")
	inLoop := l.step != unknown || l.epoch != unknown || strings.Contains(l.text, "loss")
	if l.ofPart {
		return nil
	}
	l.done = append(l.done, l.sample)
	samples = l.done[:0]
	for _, s := range l.done {
		if !l.all.has(saysGPU) && (onHost || !inLoop) {
			s.bytes[readings.Used] = unknown
		}
		if !s.empty() || s.retries > 0 {
			s.step, s.epoch, s.rank, s.evaluating = l.step, l.epoch, l.rank, l.evaluating
			s.wording, s.countsTokens, s.inputSize = l.hashOfWords(), l.countsTokens, l.inputSize
			samples = append(samples, s)
		}
	}
	for i := range samples {
		if samples[i].rank == unknown {
			samples[i].rank = logtext.ProcessOf(l.text).Rank()
		}
		if l.step == unknown {
			samples[i].time = logtext.TimeIn(l.text)
		}
	}
	return samples
}
