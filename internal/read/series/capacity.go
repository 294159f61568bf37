package series

import (
	"strings"

	"gpumem/internal/lazy"
	"gpumem/internal/read/logtext"
	"gpumem/internal/units"
)

// cardSize is how torchtitan starts. Its readings give only a rounded share of the card.
var cardSize = lazy.Compile(`\b[A-Z]{3,4} capacity: .* with ([\d.]+)GiB memory`)

func capacityIn(line string) (s sample, found bool) {
	if !strings.Contains(line, " capacity: ") {
		return s, false
	}
	match := cardSize().FindStringSubmatch(line)
	if match == nil {
		return s, false
	}
	s = newSample()
	s.rank = logtext.ProcessOf(line).Rank()
	s.setCapacity(amountOf(match[1]), units.GiB)
	return s, true
}
