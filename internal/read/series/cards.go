package series

// cardsOf takes apart nvidia-smi's rows when no column names the card. It prints a round of rows, one for each card,
// within a moment, and then waits.
func (c *Collector) cardsOf(t *track) []*track {
	if c.table == nil || t.series.Device != unknown || len(t.points) < 2 || t.points[0].time == 0 {
		return []*track{t}
	}
	rounds := roundsOf(t.points)
	count := len(rounds[0])
	if count < 2 || len(rounds) < 2 {
		return []*track{t}
	}
	cards := make([]*track, count)
	for card := range cards {
		cards[card] = &track{series: t.series}
		cards[card].series.Device = card
	}
	for i, round := range rounds {
		switch isLast := i == len(rounds)-1; {
		case len(round) < count && c.sampled:
			continue // a burst began or ended within it, so its rows may be any cards'
		case len(round) > count, len(round) < count && !isLast:
			return []*track{t}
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
