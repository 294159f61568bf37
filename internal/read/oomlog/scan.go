package oomlog

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/read/logtext"
	"gpumem/internal/read/series"
)

// MaxMessages bounds the distinct messages kept from one log.
const MaxMessages = 1000

const (
	// mostSightings bounds memory when processes come and go without end.
	mostSightings = 100_000
	// copiesSearched is how many copies of a message are searched for a traceback.
	copiesSearched = 3

	// A log that ends within its first chunk is tidied as a whole. Later chunks stay in a core's cache.
	firstChunkSize, chunkSize = 1 << 20, 128 << 10
	// lookBehind holds a traceback, and lookAhead a message that was wrapped and padded.
	lookBehind = 32 << 10
	lookAhead  = 8 << 10
	bufferSize = lookBehind + chunkSize + lookAhead
)

type scanner struct {
	// hits are the present chunk's.
	hits []hit
	Log
	// base is the offset in the log of the chunk being read. lines counts those before its offset counted.
	base, lines int64
	counted     int
	// sightings counts the pairs of a message and a process that printed it.
	sightings int

	// These are for PyTorch's message. current is the trigger last seen in the one that ends by currentEnd.
	seen       map[logged.Figures]*Message
	numberless wordingCache
	figureMemo memo[figuresRead]
	current    hit
	currentEnd int64

	// These are for the other programs, and for pasted tables.
	clauses          map[*clause]clauseAt
	clauseMemo       memo[logged.Facts]
	settings         map[*logged.Wording]notes
	latest           map[*logged.Wording]*Message
	cards, summaries notes

	// conf is the allocator's settings, as last shown.
	conf   string
	series series.Collector
}

// clauseAt is where in the log a clause was last read, and by which of its triggers.
type clauseAt struct {
	index int
	at    int64
}

// Scan reads a log of any size in bounded memory. size is in bytes, or 0 if it is not known. It only saves memory.
func Scan(source io.Reader, size int64) (*Log, error) {
	s := scanner{
		seen: map[logged.Figures]*Message{}, numberless: wordingCache{}, clauses: map[*clause]clauseAt{},
		settings: map[*logged.Wording]notes{}, latest: map[*logged.Wording]*Message{},
		cards: notes{}, summaries: notes{},
	}
	buffer := make([]byte, 0, firstBufferSize(size))
	var linesBefore int64 // of buffer[0]
	for done := 0; ; {
		n, err := io.ReadFull(source, buffer[len(buffer):cap(buffer)])
		buffer = withPlainSpaces(buffer[:len(buffer)+n], max(len(buffer)-1, 0))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			if done == 0 {
				// What people paste or export is short. In a longer log, only the text near a message is tidied.
				buffer = []byte(logtext.AsPrinted(string(buffer)))
			}
			s.scanChunk(buffer, done, len(buffer), linesBefore)
			return s.finish(), nil
		} else if err != nil {
			return nil, err
		}
		end := len(buffer) - lookAhead
		s.scanChunk(buffer, done, end, linesBefore)
		dropped := end - lookBehind
		s.base, linesBefore = s.base+int64(dropped), linesBefore+int64(bytes.Count(buffer[:dropped], []byte{'\n'}))
		kept := buffer[dropped:]
		if cap(buffer) > bufferSize {
			buffer = make([]byte, 0, bufferSize)
		}
		buffer, done = append(buffer[:0], kept...), lookBehind
	}
}

func firstBufferSize(logSize int64) int {
	const forWholeLog = lookBehind + firstChunkSize + lookAhead
	if logSize >= forWholeLog {
		return bufferSize
	}
	return forWholeLog
}

func (s *scanner) finish() *Log {
	for _, m := range s.Messages {
		s.settle(m)
	}
	s.dropEchoes()
	for _, m := range s.Messages {
		// To any other program, the driver's error is a request that was refused.
		if m.Program != logged.PyTorch && m.Form == logged.Runtime {
			m.Form, m.Facts[logged.FromDriver] = logged.Refused, 1
		}
	}
	s.markSuperseded()
	s.Series, s.SeriesError = s.series.Series()
	return &s.Log
}

// withPlainSpaces replaces the no-break spaces of text copied from a web page, from an offset on.
func withPlainSpaces(buffer []byte, from int) []byte {
	if noBreak := []byte("\u00a0"); bytes.Contains(buffer[from:], noBreak) {
		return append(buffer[:from], bytes.ReplaceAll(buffer[from:], noBreak, []byte(" "))...)
	}
	return buffer
}

func (s *scanner) scanChunk(buffer []byte, from, to int, linesBefore int64) {
	s.lines, s.counted = linesBefore, 0
	s.hits = theFinder().hitsIn(buffer, from, to, s.hits)
	for _, h := range s.hits {
		h.read(s, h)
	}
	s.series.Read(buffer, from, to, s.base)
}

func (s *scanner) offset(h hit) int64 { return s.base + int64(h.at) }

func (s *scanner) readPyTorch(h hit) {
	if s.offset(h) < s.currentEnd && h.continues(s.current) {
		s.current = h
		return
	}
	figures, found := s.figuresAt(h)
	if !found {
		return
	}
	s.currentEnd = 0
	if figures.Form < logged.Rejected {
		s.current, s.currentEnd = h, s.offset(h)+lookAhead
	}
	key := keyOf(figures)
	if s.seen[key] == nil {
		s.seen[key] = s.add(figures)
	}
	m := s.seen[key]
	s.noteCopy(m, h)
}

// keyOf is the same for copies of a message. Ranks that fail alike each list another's PID.
func keyOf(figures logged.Figures) logged.Figures {
	figures.LargestOther = 0
	return figures
}

type figuresRead struct {
	logged.Figures
	found bool
}

func (s *scanner) figuresAt(h hit) (logged.Figures, bool) {
	// Before a message's first words, only the exception's name and the backend's count.
	lead := longestLine
	if h.opens {
		lead = len("RuntimeError: CUDA ")
	}
	read := s.figureMemo.recall(h, lead, func(h hit) (read figuresRead) {
		read.Figures, read.found = pytorchFigures(h, s.numberless)
		return read
	}, func(a, b figuresRead) bool { return a == b })
	return read.Figures, read.found
}

func (s *scanner) noteCopy(m *Message, h hit) {
	who := h.printer()
	m.Copies++
	s.noteSighting(m, who, s.offset(h))
	if m.Copies == 1 {
		s.lines += int64(bytes.Count(h.buffer[s.counted:h.at], []byte{'\n'}))
		s.counted = h.at
		m.Line, m.Rank, m.offset = s.lines+1, who.Rank(), s.offset(h)
		m.Time = logtext.TimeIn(string(h.lead()))
	}
	if m.Copies > copiesSearched {
		return
	}
	// A notebook, or a job that logs the error before raising it, has the traceback above a later copy.
	if !m.Traceback.Python {
		m.Traceback = tracebackAt(h, who)
	}
	if m.wording == nil {
		s.adopt(m, h)
	}
	s.addScene(m, h)
}

func (s *scanner) noteSighting(message *Message, who logtext.Process, at int64) {
	if _, seen := message.lastAt[who]; !seen {
		if s.sightings >= mostSightings && len(message.lastAt) > 0 {
			return
		}
		s.sightings++
	}
	message.lastAt[who] = at
}

func (s *scanner) add(figures logged.Figures) *Message {
	message := &Message{
		Message: logged.Message{Figures: figures, Facts: logged.Facts{}}, lastAt: map[logtext.Process]int64{},
	}
	if len(s.Messages) == MaxMessages {
		// The last message of a log is the one most likely to have been fatal, so it always has a place.
		delete(s.seen, keyOf(s.Messages[MaxMessages-1].Figures))
		s.Messages, s.Omitted = s.Messages[:MaxMessages-1], s.Omitted+s.Messages[MaxMessages-1].Copies
	}
	s.Messages = append(s.Messages, message)
	return message
}

// ScanText is Scan for the text of one exception.
func ScanText(text string) *Log {
	log, _ := Scan(strings.NewReader(text), 0) // reading a string cannot fail
	return log
}

// LastIn returns the last message in the text of an exception, or nil.
func LastIn(text string) *Message {
	if text == "" {
		return nil
	}
	messages := ScanText(text).Messages
	if len(messages) == 0 {
		return nil
	}
	return messages[len(messages)-1]
}
