package oomlog

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
	"gpumem/internal/trace/stack"
)

// The scene is what the rest of a log shows of a failure: the platform, the settings, and how far the job had come.

var sceneTriggers = []*trigger{
	{text: "ALLOC_CONF", read: (*scanner).readConf},
	{text: "Peak buffers", read: (*scanner).readPeakBuffers},
}

var (
	confValue = lazy.Compile(`^ALLOC_CONF[\]'"]* ?[=:] ?['"]?((?:,? ?[a-z_]+: ?(?:\[[\d:,>]+\]|[\w.]+))+)`)
	// confAdvised is a suggestion, such as the one at the end of PyTorch's message.
	confAdvised = lazy.Compile(`(?i)(try|consider|recommend|suggest|please|youcan).{0,40}$`)
)

func (s *scanner) readConf(h hit) {
	if bytes.Contains(h.before(context), []byte("try setting")) {
		return
	}
	value := confValue().FindSubmatch(h.from(reach))
	if value == nil {
		return
	}
	p := newPassage(h.before(longestLine), h.from(longestLine), reach, reach, withoutColumns)
	if !confAdvised().MatchString(p.text[:p.hit]) && !confAdvised().MatchString(p.lead) {
		s.conf = squeeze(string(value[1]))
	}
}

// bufferSource is the line that made one of XLA's buffers. The largest comes first.
var bufferSource = lazy.Compile(`source_file=\\?"+([^"]+?)\\?"+ +source_line=(\d{1,9})`)

// readPeakBuffers places a compiled computation's failure, whose traceback ends where the computation was called.
func (s *scanner) readPeakBuffers(h hit) {
	source := bufferSource().FindSubmatch(h.from(lookAhead))
	if source == nil || len(s.Messages) == 0 {
		return
	}
	m := s.Messages[len(s.Messages)-1]
	line, _ := strconv.Atoi(string(source[2]))
	frame := stack.Frame{File: string(source[1]), Line: line}
	switch {
	case m.Form != logged.Refused:
	case frame.Package() != "" && m.Traceback.Site.Known():
		m.Traceback.Site.Library = frame
	default:
		m.Traceback.Site, m.Traceback.Python = stack.Site{Frame: frame}, true
	}
}

var windowsPath = lazy.Compile(`\b[A-Z]:\\+[\w .-]+[\\>]|\\[Ll]ib\\+site-packages`)

// progressSigns say how far a job had come. The nearest line above the failure that has one decides.
var progressSigns = []struct {
	fact    logged.Fact
	pattern lazy.Regexp
}{
	{logged.Resumed, lazy.Compile(
		`(?i)\bresum(ing|ed|e from|e training)\b|continuing training from|restored all states|loaded checkpoint`)},
	{logged.Working, lazy.Compile(`(?i)loss['"]? ?[:= ] *\d|\d+ (done|finished|complete)|` +
		`\b(epoch|step|iter|iteration|batch)\b\W{0,3}[1-9].*\d\.\d|^\W*(epoch|train).*\d(it/s|s/it)`)},
}

// linesOfProgress is how many lines above a failure are searched for its progress. A traceback may take half.
const linesOfProgress = 300

func (s *scanner) addScene(m *Message, h hit) {
	m.Conf = cmp.Or(m.Conf, s.conf)
	// The settings of the frameworks that it was raised in count too, but after the program's own.
	facts := s.settings[&pytorchBeside].about(m.Device)
	for _, name := range slices.Backward(m.Traceback.Frameworks) {
		if w := wordingOf(name); w != nil && m.wording == nil {
			maps.Copy(facts, s.settings[w].about(m.Device))
		}
	}
	maps.Copy(facts, m.Facts)
	m.Facts = facts

	before := h.before(lookBehind)
	if onWindows(before) || strings.Contains(m.Traceback.Site.File, `\`) {
		m.Facts[logged.Windows] = 1
	}
	if m.Copies == 1 {
		if fact, shown := progressIn(before); shown {
			m.Facts[fact] = 1
		}
	}
}

func onWindows(text []byte) bool {
	for line := range bytes.Lines(text) {
		if bytes.Contains(line, []byte(`:\`)) && windowsPath().Match(line[:min(len(line), longestLine)]) {
			return true
		}
	}
	return false
}

func progressIn(before []byte) (logged.Fact, bool) {
	lines := splitLines(string(before))
	belowFrame := func(i int) bool { return i > 0 && strings.Contains(lines[i-1], `File "`) }
	for i := len(lines) - 2; i >= max(len(lines)-linesOfProgress, 0); i-- {
		line := lines[i]
		if len(line) > longestLine || strings.Contains(line, `File "`) || belowFrame(i) || !mayShowProgress(line) {
			continue
		}
		line = logtext.WithoutStamp(logtext.WithoutColours(line))
		for _, sign := range progressSigns {
			if sign.pattern().MatchString(line) {
				return sign.fact, true
			}
		}
	}
	return "", false
}

// mayShowProgress spares the patterns the earlier errors of a log that has little else.
func mayShowProgress(line string) bool { return !strings.Contains(line, "of memory") }

// sourceSigns read the lines of source in a traceback. People often leave out the frames that would say the same.
var sourceSigns = []struct {
	pattern lazy.Regexp
	traits  stack.Trait
	phase   stack.Phase
}{
	{lazy.Compile(`\.backward\(`), stack.Backward, stack.BackwardPass},
	{lazy.Compile(`\b(opt|optim|optimizer)\.step\(\)`), stack.Optimizer, stack.OptimizerStep},
	{lazy.Compile(`\.generate\(`), stack.Generating, stack.Generation},
	{lazy.Compile(`\.from_pretrained\(|\b(model|net)\.(to|cuda)\(`), stack.Setup, stack.Load},
	{lazy.Compile(`\b(model|net)\(`), stack.ModuleCall, stack.Forward},
}

// partSigns say which part of a model a line of source calls.
var partSigns = map[stack.Trait]lazy.Regexp{
	stack.Loss: lazy.Compile(
		`logits\.(float|to|contiguous)\(|softmax\(\w*logits|lm_head\(|shift_logits`),
	stack.VisionEncoder: lazy.Compile(`self\.(visual|vision_tower|vision_model|vision_encoder)\(`),
}

// addSourceSigns takes the frames, and the source of each, innermost first.
func addSourceSigns(info *stack.Info, frames []stack.Frame, sources []string) {
	for trait, sign := range partSigns {
		if slices.ContainsFunc(sources, sign().MatchString) {
			info.Traits |= trait
		}
	}
	for i, source := range sources {
		for _, sign := range sourceSigns {
			if info.Phase == stack.NoPhase && sign.pattern().MatchString(source) {
				info.Traits, info.Phase = info.Traits|sign.traits, sign.phase
			}
		}
		if info.Phase == stack.NoPhase && i == len(sources)-1 && frames[0].Function == "forward" {
			info.Phase = stack.Forward
		}
	}
}
