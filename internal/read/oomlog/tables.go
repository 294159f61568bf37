package oomlog

import (
	"maps"
	"strings"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/lazy"
)

// People paste these tables beside an error. They are read by the line, since their columns are only gaps.
var tableTriggers = []*trigger{
	{text: "NVIDIA-SMI ", read: (*scanner).readNvidiaSMI},
	{text: "CUDA memory summary", read: (*scanner).readSummary},
}

var (
	cardRow    = lazy.Compile(`\| +(\d{1,3}) +\w.*\| *[0-9A-Fa-f]+:[0-9A-Fa-f:.]+ `)
	memoryRow  = lazy.Compile(`(\d{1,9})MiB */ *(\d{1,9})MiB`)
	processRow = lazy.Compile(`\| +(\d{1,3}) +(?:\S+ +\S+ +)?(\d{1,9}) +[CGM+]+ .* (\d{1,9})MiB *\|`)

	summaryDevice = lazy.Compile(`device ID (\d{1,3})\b`)
	summaryErrors = lazy.Compile(`CUDA OOMs: [1-9]`)
	summaryRows   = map[logged.Fact]lazy.Regexp{
		logged.Allocated: lazy.Compile(`Allocated memory *\| *(\d{1,12} [KMG]i?B)`),
		logged.Reserved:  lazy.Compile(`GPU reserved memory *\| *(\d{1,12} [KMG]i?B)`),
	}
)

func (s *scanner) readNvidiaSMI(h hit) {
	var card float64
	largest := map[float64]float64{}
	for _, line := range linesOf(h.from(lookAhead))[1:] {
		if strings.Contains(line, h.text) {
			return
		} else if !strings.Contains(line, "|") {
			continue
		}
		if row := cardRow().FindStringSubmatch(line); row != nil {
			card = amountOf(row[1])
		} else if row := memoryRow().FindStringSubmatch(line); row != nil {
			size := amountOf(row[2] + "MiB")
			s.cards[int(card)] = logged.Facts{logged.Neighbours: amountOf(row[1] + "MiB"), logged.CardListed: size,
				logged.Total: size}
		} else if row := processRow().FindStringSubmatch(line); row != nil {
			if on, size := amountOf(row[1]), amountOf(row[3]); size > largest[on] {
				largest[on] = size
				s.cards.add(logged.Facts{logged.DeviceIndex: on, logged.NeighbourPID: amountOf(row[2])})
			}
		}
	}
}

// readSummary passes over a summary from before any error, which shows another moment.
func (s *scanner) readSummary(h hit) {
	text := strings.Join(linesOf(h.from(lookAhead/2)), "\n")
	on := summaryDevice().FindStringSubmatch(text)
	if on == nil || !summaryErrors().MatchString(text) {
		return
	}
	facts := logged.Facts{logged.DeviceIndex: amountOf(on[1]), logged.Summarised: 1}
	for fact, pattern := range summaryRows {
		row := pattern().FindStringSubmatch(text)
		if row == nil {
			return
		}
		capture(facts, string(fact), squeeze(row[1]))
	}
	s.summaries.add(facts)
}

// addTables gives a message what the tables tell of its device. PyTorch's own figures go before theirs.
func (s *scanner) addTables(m *Message) {
	if m.Form == logged.Host || m.Program == logged.PyTorch && m.Allocated != logged.Unknown {
		return
	}
	maps.Copy(m.Facts, s.cards.about(m.Device))
	if m.Form == logged.Caching && m.Allocated == logged.Unknown {
		maps.Copy(m.Facts, s.summaries.about(m.Device))
	}
}
