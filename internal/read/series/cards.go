package series

import (
	"math"
	"slices"

	"gpumem/internal/evidence/readings"
)

// cardsOf takes apart nvidia-smi's rows when no column names the card. It prints a round of rows, one for each card,
// within a moment, and then waits.
func (c *Collector) cardsOf(t *track) []*track {
	if c.table == nil || !c.table.mayMixCards() || len(t.points) < 2 {
		return []*track{t}
	}
	cards := t.cardsByTime(c.sampled)
	if cards == nil && !t.isEvenlyTimed() {
		cards = t.cardsByLevel()
	}
	if cards == nil {
		return []*track{t}
	}
	return cards
}

// isEvenlyTimed holds for a single card's rows, whose first few each come after much the same wait.
func (t *track) isEvenlyTimed() bool {
	var waits []int64
	for i := 1; i < min(len(t.points), mostCards+1); i++ {
		waits = append(waits, t.points[i].time-t.points[i-1].time)
	}
	return slices.Max(waits) < 2*slices.Min(waits)
}

func (t *track) emptyCards(count int) []*track {
	cards := make([]*track, count)
	for card := range cards {
		cards[card] = &track{series: t.series}
		cards[card].series.Device, cards[card].series.DeviceInferred = card, true
	}
	return cards
}

// cardsByTime returns nil unless the waits part the rows into rounds of one length.
func (t *track) cardsByTime(sampled bool) []*track {
	rounds := roundsOf(t.points)
	count := len(rounds[0])
	if count < 2 || count > mostCards || len(rounds) < 2 {
		return nil
	}
	cards := t.emptyCards(count)
	for i, round := range rounds {
		switch isLast := i == len(rounds)-1; {
		case len(round) < count && sampled:
			continue // a burst began or ended within it, so its rows may be any cards'
		case len(round) > count, len(round) < count && !isLast:
			return nil
		}
		for card, p := range round {
			cards[card].points = append(cards[card].points, p)
		}
	}
	return cards
}

// roundsOf divides two or more points at each wait.
func roundsOf(points []point) (rounds [][]point) {
	const moment, waitsLonger = 50_000, 10 // microseconds, and times
	wait, first := max(moment, waitsLonger*(points[1].time-points[0].time)), 0
	for i := 1; i < len(points); i++ {
		if points[i].time-points[i-1].time > wait {
			rounds, first = append(rounds, points[first:i]), i
		}
	}
	return append(rounds, points[first:])
}

const (
	mostCards = 16
	// Rows are taken for several cards' if each is this many times nearer to the row one round before than to the last.
	nearerWithinACard = 10
	// Any multiple of the number of cards does nearly as well, so the fewest that come within this factor are taken.
	nearlyAsNear = 2
)

// cardsByLevel finds the number of rows after which the levels come round again. It returns nil if they do not.
func (t *track) cardsByLevel() []*track {
	moves := []float64{t.meanMove(1)} // by the number of cards, less one
	for count := 2; count <= min(mostCards, len(t.points)/readings.LeastForTrend); count++ {
		moves = append(moves, t.meanMove(count))
	}
	least := slices.Min(moves)
	count := 1 + slices.IndexFunc(moves, func(move float64) bool { return move <= nearlyAsNear*least })
	if count == 1 || nearerWithinACard*moves[count-1] > moves[0] {
		return nil
	}
	cards := t.emptyCards(count)
	for _, p := range t.points {
		card := cards[t.cardOf(p, count)]
		card.points = append(card.points, p)
	}
	return cards
}

func (t *track) cardOf(p point, cards int) int { return int((p.row - t.points[0].row) % int64(cards)) }

// meanMove is how far a card's memory moves from one of its rows to the next, if there are so many cards.
func (t *track) meanMove(cards int) float64 {
	var last [mostCards]*point
	var moved float64
	for i := range t.points {
		p := &t.points[i]
		card := t.cardOf(*p, cards)
		if last[card] != nil {
			moved += math.Abs(float64(p.bytes[readings.Used] - last[card].bytes[readings.Used]))
		}
		last[card] = p
	}
	return moved / float64(len(t.points)-cards)
}
