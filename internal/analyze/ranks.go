package analyze

import (
	"path/filepath"
	"strconv"

	"gpumem/internal/lazy"
)

var (
	// A rank is a word of its own, so pagerank_20 has none.
	rankInName = lazy.Compile(`(?i)(?:^|[^a-z])(lora.?)?(?:global|local)?rank[-_=]?(\d{1,5})(?:\b|_)`)
	rankFolder = lazy.Compile(`(?i)^rank[-_=]?(\d{1,5})$`)
)

// rankIn reads a rank from a path such as dumps/rank3.pickle or rank3/memory.pickle. An adapter's rank is not one.
func rankIn(source string) *int {
	var digits string
	if match := rankFolder().FindStringSubmatch(filepath.Base(filepath.Dir(source))); match != nil {
		digits = match[1]
	}
	for _, match := range rankInName().FindAllStringSubmatch(filepath.Base(source), -1) {
		if match[1] == "" {
			digits = match[2]
		}
	}
	if rank, err := strconv.Atoi(digits); err == nil {
		return &rank
	}
	return nil
}

// missingRanks leaves logs out: a rank that did not fail prints no message.
func missingRanks(reports []*Report) []int {
	seen, count := map[int]bool{}, 0
	for _, r := range reports {
		if r.Rank != nil && r.Message == nil && r.Series == nil {
			seen[*r.Rank], count = true, max(count, *r.Rank+1, r.worldSize)
		}
	}
	missing := []int{}
	for rank := 0; rank < count && len(seen) > 1; rank++ {
		if !seen[rank] {
			missing = append(missing, rank)
		}
	}
	return missing
}
