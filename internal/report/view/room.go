package view

import (
	"cmp"
	"fmt"
	"slices"

	"gpumem/internal/analyze"
	"gpumem/internal/diagnose"
	"gpumem/internal/units"
)

// Room sets what the job asked for against what it had.
type Room struct {
	// Parts lie end to end, and the job's room ends at Bytes.
	Parts []RoomPart `json:"parts"`
	Bytes int64      `json:"bytes"`
	Label string     `json:"label"`
	// The request runs from From to To.
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	Request string `json:"request"`
}

// RoomPart is one stretch of the bar. Style names its colour.
type RoomPart struct {
	Style string `json:"style"`
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

func roomOf(r *analyze.Report) *Room {
	oom := r.OOM
	if oom == nil || r.Verdict == diagnose.Inconclusive || oom.Requested == nil || oom.Allocated == nil ||
		oom.Reserved == nil {
		return nil
	}
	allocated, free := *oom.Allocated, *cmp.Or(oom.DeviceFree, new(int64))
	room := &Room{Bytes: *oom.Reserved + free, From: allocated, To: allocated + *oom.Requested}
	var leaked, outside int64
	for _, finding := range r.Findings {
		if finding.Code == diagnose.LeakCode {
			leaked = min(leaked+*finding.Bytes, allocated)
		}
	}
	if len(oom.Card) > 0 {
		outside = *oom.Capacity - room.Bytes
	}
	room.Parts = slices.DeleteFunc([]RoomPart{
		{"live", "live tensors", allocated - leaked},
		{"leaked", "leaked tensors", leaked},
		{"free", "cached, unused", *oom.Reserved - allocated},
		{"vacant", "free on the card", free},
		{"other", "contexts and other processes", outside},
	}, func(part RoomPart) bool { return part.Bytes <= 0 })

	room.Label = "the job's room: " + units.Bytes(room.Bytes)
	if r.Verdict == diagnose.Limit {
		room.Label = "the room, but for the cap: " + units.Bytes(room.Bytes)
	}
	room.Request = fmt.Sprintf("the %s request %s", units.Bytes(*oom.Requested), room.outcome(r.Verdict))
	if r.Verdict == diagnose.Shortfall && r.Need != nil {
		room.From, room.To = 0, r.Need.Bytes
		room.Request = "the step needs " + units.Bytes(room.To)
		if r.Need.Basis == diagnose.AtLeast {
			room.Request = "the step needs at least " + units.Bytes(room.To)
		}
	}
	return room
}

func (room *Room) outcome(verdict diagnose.Verdict) string {
	switch {
	case room.To > room.Bytes:
		return "is " + units.Bytes(room.To-room.Bytes) + " too much"
	case verdict == diagnose.Fragmentation:
		return "would fit if the unused memory were in one piece"
	case verdict == diagnose.Limit:
		return "would fit, but a cap refused it"
	}
	return "found " + units.Bytes(room.Bytes-room.From) + " left, in pieces"
}
