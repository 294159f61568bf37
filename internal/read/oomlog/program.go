package oomlog

import (
	"maps"
	"slices"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/framework"
	"gpumem/internal/lazy"
)

// pytorchWords are how PyTorch passes on an error that has no figures. Spaces are gone.
var pytorchWords = lazy.Compile(`(RuntimeError|what\(\)):(CUDA|HIP|cuDNN|CUDAdriver|cudaruntime)error|` +
	`error:CU[A-Z]+_STATUS|torch|c10|THC|(CUDA|HIP|XPU|NPU|MPSbackend)outofmemory|NVML_SUCCESS|kernelerrorsmight`)

// adopt gives PyTorch's message, or the driver's own words, to the program that they were raised in.
// The traceback tells, or else words of its own in the lines so far.
func (s *scanner) adopt(m *Message, h hit) {
	fromPyTorch := m.Form < logged.Runtime || pytorchWords().MatchString(textAround(h))
	if m.Program != logged.PyTorch {
		m.Program = logged.AnyProgram
	}
	if fromPyTorch {
		m.Program = logged.PyTorch
	}
	for _, w := range wordings {
		facts := s.settings[w].about(m.Device)
		name, raisedIn := raisedIn(w, m.Traceback.Frameworks)
		if !raisedIn && facts.Has(logged.OwnWords) && (!fromPyTorch || !m.Traceback.Site.Known()) {
			name, raisedIn = programOf(w, facts), true
		}
		if raisedIn && (w.Kind == logged.OnPyTorch || w.Kind == logged.OwnAllocator && !fromPyTorch) {
			maps.Copy(m.Facts, facts)
			m.Program = name
			// The driver's words are also a part of many a program's own.
			if own := s.latest[w]; own == nil || own.wording == nil || fromPyTorch {
				s.latest[w] = m
			}
			return
		}
	}
}

func textAround(h hit) string {
	p := newPassage(h.before(longestLine), h.from(longestLine), reach, reach, withoutColumns)
	return p.lead + p.text[max(p.hit-context, 0):min(p.hit+reach, len(p.text))]
}

// raisedIn returns the first of a traceback's frameworks that has this wording.
func raisedIn(w *logged.Wording, frameworks []string) (string, bool) {
	at := slices.IndexFunc(frameworks, func(name string) bool { return wordingOf(name) == w })
	if at < 0 {
		return "", false
	}
	return frameworks[at], true
}

func wordingOf(name string) *logged.Wording {
	for _, record := range framework.Records {
		if record.Signs.Name == name {
			return record.Wording
		}
	}
	return nil
}

func programOf(w *logged.Wording, facts logged.Facts) string {
	if w.ProgramBy != nil {
		return w.ProgramBy(facts)
	}
	at := slices.IndexFunc(framework.Records, func(record *framework.Record) bool { return record.Wording == w })
	return framework.Records[at].Signs.Name
}
