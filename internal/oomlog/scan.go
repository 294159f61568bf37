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

type scanner struct {
	Log
	seen     map[Figures]*Message
	wordings wordingCache
	// sightings counts the pairs of a message and a process that printed it.
	sightings int
	// current is the trigger last seen in the message being passed, whose text ends by currentEnd.
	current    hit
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

// hitsIn finds the triggers that start between two offsets, in order.
func hitsIn(buffer []byte, from, to int) (hits []hit) {
	for _, dialect := range dialects {
		for index, trigger := range dialect.triggers {
			region, text := buffer[:min(to+len(trigger.text)-1, len(buffer))], []byte(trigger.text)
			for at := from; ; at++ {
				next := bytes.Index(region[at:], text)
				if next < 0 {
					break
				}
				at += next
				hits = append(hits, hit{buffer, at, dialect, index})
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.at, b.at) })
	return hits
}

func (s *scanner) scanChunk(buffer []byte, from, to int, base, linesBefore int64) {
	counted := 0 // how much of buffer linesBefore covers
	for _, h := range hitsIn(buffer, from, to) {
		offset := base + int64(h.at)
		if offset < s.currentEnd && h.continues(s.current) {
			s.current = h
			continue
		}
		figures, who, ok := h.dialect.read(h, s.wordings)
		if !ok {
			continue
		}
		s.currentEnd = 0
		if figures.Form < Rejected {
			s.current, s.currentEnd = h, offset+lookAhead
		}
		message := s.count(figures)
		s.noteSighting(message, who, offset)
		if message.Copies == 1 {
			linesBefore += int64(bytes.Count(buffer[counted:h.at], []byte{'\n'}))
			counted = h.at
			message.Program, message.Line, message.Rank = h.dialect.Program, linesBefore+1, who.rank()
		}
		// A notebook, or a job that logs the error before raising it, has the traceback above a later copy.
		if message.Copies <= copiesSearched && !message.Traceback.Python {
			message.Traceback = tracebackAbove(h.before(lookBehind), who)
		}
	}
	for _, other := range lookalikes {
		if len(s.Messages) == 0 && s.Lookalike == NoLookalike && bytes.Contains(buffer[from:], other.text) {
			s.Lookalike = other.Lookalike
		}
	}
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
