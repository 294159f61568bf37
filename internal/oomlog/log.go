package oomlog

import "slices"

// Log is what a scan found.
type Log struct {
	// Messages are in order of first appearance.
	Messages []*Message
	// Omitted counts the messages beyond MaxMessages distinct ones.
	Omitted int
	// Lookalike is looked for only until there is a message.
	Lookalike Lookalike
}

// Lookalike is another failure that people take for the one that gpumem reads.
type Lookalike uint8

// The look-alikes.
const (
	NoLookalike Lookalike = iota
	HostMemory
	VLLMCache
)

var lookalikes = []struct {
	text []byte
	Lookalike
}{
	{[]byte("oom_kill"), HostMemory}, {[]byte("oom-kill"), HostMemory}, {[]byte("OOMKilled"), HostMemory}, {[]byte("Killed process"), HostMemory},
	{[]byte("DefaultCPUAllocator"), HostMemory}, {[]byte("`gpu_memory_utilization`"), VLLMCache},
}

// Before returns the messages that the process which printed last had printed earlier, in order of first appearance.
// A message that names no device is taken for another process's, unless it alone has a traceback.
func (l *Log) Before(last *Message) (earlier []*Message) {
	for _, m := range l.Messages {
		sameDevice := m.Device == last.Device && m.Device != Unknown || last.Traceback.Python && !m.Traceback.Python && last.Device == Unknown
		if m.lastAt < last.lastAt && m.Rank == last.Rank && sameDevice {
			earlier = append(earlier, m)
		}
	}
	return earlier
}

// dropEchoes removes what only repeats another message with less in it: a launcher's summary, or a copy cut short.
func (l *Log) dropEchoes() {
	all := slices.Clone(l.Messages)
	l.Messages = slices.DeleteFunc(l.Messages, func(m *Message) bool {
		return slices.ContainsFunc(all, func(other *Message) bool {
			if m.Form == Vague {
				return other.Form != Vague
			}
			sameRequest := m.Requested == other.Requested || m.Requested == Unknown
			return m.Form == other.Form && sameRequest && m.Allocated == Unknown && other.Allocated != Unknown
		})
	})
}

func (l *Log) markSuperseded() {
	for _, message := range l.Messages {
		for _, earlier := range l.Before(message) {
			earlier.Superseded = true
		}
	}
}
