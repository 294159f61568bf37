package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/measure"
	"gpumem/internal/read/input"
	"gpumem/internal/read/oomlog"
	"gpumem/internal/trace"
	"gpumem/internal/units"
)

var (
	errNoMessage = errors.New("no GPU out-of-memory message in this text")
	errQuoted    = &input.ForeignError{
		What:   "text with a snapshot's JSON inside it",
		Advice: "remove what comes before the opening brace",
	}
)

// noMessageAdvice follows errNoMessage. A kill by the host leaves nothing in the job's own output.
const noMessageAdvice = "it has no memory readings and is no snapshot, so give the log that holds the error, " +
	"or record the job with gpumem run; if the job was only killed (status 137), give the output of dmesg"

func analyzeLog(file input.File, content *input.Content, options Options) ([]*Report, error) {
	log, err := oomlog.Scan(content, content.Size)
	if err != nil {
		return nil, err
	}
	if file.Found {
		// Scripts and notes in a folder speak of running out of memory too.
		log.Messages = slices.DeleteFunc(log.Messages, func(m *oomlog.Message) bool { return m.Form == logged.Vague })
	}
	var reports []*Report
	for _, message := range log.Messages {
		if options.Device < 0 || message.Device == options.Device || message.Device == logged.Unknown {
			reports = append(reports, messageReport(file.Name(), log, message, options.Card))
		}
	}
	series := seriesAlone(log, file)
	for _, s := range series {
		if options.Device < 0 || s.Device == options.Device || s.Device == readings.Unknown {
			reports = append(reports, seriesReport(file.Name(), s, options.Card))
		}
	}
	empty := len(log.Messages) == 0 && len(series) == 0
	switch {
	case len(log.Messages) == 0 && log.SeriesError != nil:
		return nil, log.SeriesError
	case empty && content.QuotesSnapshot:
		return nil, errQuoted
	case empty && content.Cut():
		return nil, errors.New("the file is cut short, and what is left has no out-of-memory message; copy it again")
	case empty:
		return nil, fmt.Errorf("%w; %s", errNoMessage, noMessageAdvice)
	case len(reports) == 0:
		return nil, fmt.Errorf("%w %d; leave out --device", trace.ErrOtherDevice, options.Device)
	case options.NeedsSegments:
		return nil, errors.New("a log has no segments to draw; leave out --at, or give a snapshot")
	case log.Omitted > 0:
		reports[len(reports)-1].warn("too_many_messages", fmt.Sprintf(
			"Only the first %d distinct messages and the last are reported; %d between them are left out.",
			oomlog.MaxMessages-1, log.Omitted))
	}
	for _, r := range reports {
		if content.Cut() {
			r.warn("truncated_file", "The file is cut short, so a later error may be missing from it.")
		}
	}
	return reports, nil
}

func known[T int | int64](n T) *T {
	if n == logged.Unknown {
		return nil
	}
	return &n
}

func messageReport(source string, log *oomlog.Log, m *oomlog.Message, card units.Card) *Report {
	e := measure.Message(&m.Message, plain(log.Before(m)), card)
	if !m.Superseded && m.Form != logged.Host {
		measure.AddSeries(&e, log.SeriesBefore(m))
	}
	r := newReport(source, e)
	r.Device = known(m.Device)
	r.Rank = cmp.Or(known(m.Rank), rankIn(source))
	r.Message = &Message{
		Line: m.Line, Copies: m.Copies, Superseded: m.Superseded, Processes: m.Processes(), Ranks: m.Ranks(),
		Time: m.Time,
	}
	return r
}

func plain(messages []*oomlog.Message) (plain []*logged.Message) {
	for _, m := range messages {
		plain = append(plain, &m.Message)
	}
	return plain
}
