package oomlog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
)

// MaxMessages bounds the distinct messages kept from one log.
const MaxMessages = 1000

const (
	// mostSightings bounds memory when processes come and go without end.
	mostSightings = 100_000
	// copiesSearched is how many copies of a message are searched for a traceback.
	copiesSearched = 3

	chunkSize = 1 << 20
	// lookBehind holds a traceback, and lookAhead a message that was wrapped and padded.
	lookBehind = 32 << 10
	lookAhead  = 8 << 10
)

// triggers are in the order that they have within one message. There are several, since a line break can split any one.
var triggers = []struct {
	text []byte
	// lookBack is how many characters earlier the message's request may stand.
	lookBack int
}{
	{[]byte("OutOfMemory"), 0},
	{[]byte("Allocation on device"), 0},
	{[]byte("out of memory"), 60},
	{[]byte("Tried to allocate"), 0},
	{[]byte("total capac"), 80},
	{[]byte("by PyTorch"), 600},
	{[]byte("Out of memory"), 0},
	{[]byte("Preemptively rejecting"), 0},
	{[]byte("OUT_OF_MEMORY"), 0},
	{[]byte("ALLOC_FAILED"), 0},
	{[]byte("NVML_SUCCESS"), 0},
	{[]byte("MemoryAllocation"), 0},
}

// lastOfMessage is the one trigger that a message repeats.
const lastOfMessage = 5

type scanner struct {
	Log
	seen     map[Figures]*Message
	wordings wordingCache
	// sightings counts the pairs of a message and a process that printed it.
	sightings int
	// current is the trigger last seen in the message being passed, whose text ends by currentEnd.
	current    int
	currentEnd int64
}

// Scan reads a log of any size in bounded memory.
func Scan(source io.Reader) (*Log, error) {
	s := scanner{seen: map[Figures]*Message{}, wordings: wordingCache{}}
	buffer := make([]byte, 0, lookBehind+chunkSize+lookAhead)
	var base, linesBefore int64 // of buffer[0]
	for done := 0; ; {
		n, err := io.ReadFull(source, buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			s.scanChunk(buffer, done, len(buffer), base, linesBefore)
			s.dropEchoes()
			s.markSuperseded()
			return &s.Log, nil
		} else if err != nil {
			return nil, err
		}
		end := len(buffer) - lookAhead
		s.scanChunk(buffer, done, end, base, linesBefore)
		dropped := end - lookBehind
		base, linesBefore = base+int64(dropped), linesBefore+int64(bytes.Count(buffer[:dropped], []byte{'\n'}))
		buffer, done = buffer[:copy(buffer, buffer[dropped:])], lookBehind
	}
}

type hit struct{ at, trigger int }

func (s *scanner) scanChunk(buffer []byte, from, to int, base, linesBefore int64) {
	var hits []hit
	for i, trigger := range triggers {
		region := buffer[:min(to+len(trigger.text)-1, len(buffer))]
		for at := from; ; at++ {
			next := bytes.Index(region[at:], trigger.text)
			if next < 0 {
				break
			}
			at += next
			hits = append(hits, hit{at, i})
		}
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.at, b.at) })
	counted := 0 // how much of buffer linesBefore covers
	for _, h := range hits {
		follows := h.trigger > s.current && h.trigger < lastOfMessage || h.trigger == lastOfMessage
		if follows && base+int64(h.at) < s.currentEnd {
			s.current = h.trigger
			continue
		}
		p, figures, ok := s.readAround(buffer, h)
		if !ok {
			continue
		}
		if s.currentEnd = 0; figures.Form < Rejected {
			s.current, s.currentEnd = h.trigger, base+int64(h.at)+lookAhead
		}
		message := s.count(figures)
		s.noteSighting(message, p.who, base+int64(h.at))
		if message.Copies == 1 {
			linesBefore += int64(bytes.Count(buffer[counted:h.at], []byte{'\n'}))
			counted = h.at
			message.Line, message.Rank = linesBefore+1, p.who.rank()
		}
		// A notebook, or a job that logs the error before raising it, has the traceback above a later copy.
		if message.Copies <= copiesSearched && !message.Traceback.Python {
			message.Traceback = tracebackAbove(buffer[max(h.at-lookBehind, 0):h.at], p.who)
		}
	}
	for _, other := range lookalikes {
		if len(s.Messages) == 0 && s.Lookalike == NoLookalike && bytes.Contains(buffer[from:], other.text) {
			s.Lookalike = other.Lookalike
		}
	}
}

// readAround takes a glance first, since most hits need no more and a log can have millions.
func (s *scanner) readAround(buffer []byte, h hit) (passage, Figures, bool) {
	const glanceBytes, glanceLength = 2 << 10, 2 * reach
	lookBack := triggers[h.trigger].lookBack
	before, from := buffer[max(h.at-1024-4*lookBack, 0):h.at], buffer[h.at:min(h.at+lookAhead, len(buffer))]
	var p passage
	whole := bytes.Contains(from[:min(len(from), reach)], []byte("Tried to"))
	if !whole {
		p = newPassage(before, from[:min(len(from), glanceBytes)], lookBack+reach, glanceLength)
	}
	if whole || p.mayHaveFigures(lookBack) {
		p = newPassage(before, from, lookBack+reach, messageLength)
	}
	figures, ok := p.figures(lookBack, s.wordings)
	return p, figures, ok
}

func (s *scanner) noteSighting(message *Message, who process, at int64) {
	if _, seen := message.lastAt[who]; !seen {
		if s.sightings >= mostSightings && len(message.lastAt) > 0 {
			return
		}
		s.sightings++
	}
	message.lastAt[who] = at
}

func (s *scanner) count(figures Figures) *Message {
	if message := s.seen[figures]; message != nil {
		message.Copies++
		return message
	}
	message := &Message{Figures: figures, Copies: 1, lastAt: map[process]int64{}}
	if len(s.Messages) == MaxMessages {
		// The last message of a log is the one most likely to have been fatal, so it always has a place.
		delete(s.seen, s.Messages[MaxMessages-1].Figures)
		s.Messages, s.Omitted = s.Messages[:MaxMessages-1], s.Omitted+s.Messages[MaxMessages-1].Copies
	}
	s.Messages, s.seen[figures] = append(s.Messages, message), message
	return message
}
