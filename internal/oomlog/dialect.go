package oomlog

// Dialect is one program's wording. It turns that program's lines into the same Figures as any other's.
type Dialect struct {
	Program string
	// triggers are in the order that they have within one message. Several are needed where a line break can split one.
	triggers []trigger
	// read reports whether the text at a trigger is a message, and says who printed it.
	read func(hit, wordingCache) (Figures, process, bool)
}

var dialects = []*Dialect{&pytorch}

// trigger is text that has a dialect look closer.
type trigger struct {
	text string
	// lookBack is how many characters earlier the message's request may stand.
	lookBack int
	// closes marks a trigger that a message may repeat at its end, and alone one that never continues a message.
	closes, alone bool
}

// hit is a trigger found in a stretch of the log.
type hit struct {
	buffer  []byte
	at      int
	dialect *Dialect
	// index is the trigger's, in its dialect.
	index int
}

func (h hit) trigger() trigger { return h.dialect.triggers[h.index] }

func (h hit) before(bytes int) []byte { return h.buffer[max(h.at-bytes, 0):h.at] }

func (h hit) from(bytes int) []byte { return h.buffer[h.at:min(h.at+bytes, len(h.buffer))] }

// continues reports whether the hit can be a later part of the message that had an earlier one.
func (h hit) continues(earlier hit) bool {
	return h.dialect == earlier.dialect && !h.trigger().alone && (h.index > earlier.index || h.trigger().closes)
}
