package series

import (
	"math"
	"strconv"
	"strings"

	"gpumem/internal/units"
)

type tokenKind uint8

const (
	word tokenKind = iota
	number
	// mark is any other character but a space.
	mark
)

// token is a piece of a line. A name such as max_memory_allocated or MaxMemAllocated is a word for each part.
type token struct {
	kind tokenKind
	// text is in lower case.
	text string
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
func isUpper(b byte) bool { return b >= 'A' && b <= 'Z' }
func isLower(b byte) bool { return b >= 'a' && b <= 'z' }

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	var lower strings.Builder
	lower.Grow(len(text))
	for _, b := range []byte(text) {
		if isUpper(b) {
			b += 'a' - 'A'
		}
		lower.WriteByte(b)
	}
	return lower.String()
}

func tokensOf(line string, tokens []token) []token {
	text := lowerASCII(line)
	for at := 0; at < len(line); {
		kind, end := mark, at+1
		switch b := line[at]; {
		case b == ' ' || b == '_' || b == '"' || b == '\'' || b == '\\':
			at++
			continue
		case isDigit(b):
			kind, end = number, numberEnd(line, at)
		case isUpper(b) || isLower(b):
			kind, end = word, wordEnd(line, at)
		}
		tokens = append(tokens, token{kind: kind, text: text[at:end]})
		at = end
	}
	return tokens
}

// wordEnd stops where a capital starts a new part of a name, but keeps GiB and its like whole.
func wordEnd(line string, at int) int {
	if strings.HasPrefix(line[at+1:], "iB") {
		return at + len("GiB")
	}
	end := at + 1
	for end < len(line) && (isLower(line[end]) || isUpper(line[end]) && isUpper(line[end-1])) {
		end++
	}
	return end
}

// numberEnd takes in thousands set off by commas, a fraction and an exponent.
func numberEnd(line string, at int) int {
	digitsFrom := func(i int) int {
		for i < len(line) && isDigit(line[i]) {
			i++
		}
		return i
	}
	const group = len(",000")
	end := digitsFrom(at)
	for grouped := end-at < group; grouped && strings.HasPrefix(line[end:], ",") && digitsFrom(end+1) == end+group; {
		end += group
	}
	if strings.HasPrefix(line[end:], ".") && digitsFrom(end+1) > end+1 {
		end = digitsFrom(end + 1)
	}
	if rest := line[end:]; strings.HasPrefix(rest, "e+") || strings.HasPrefix(rest, "e-") {
		end = digitsFrom(end + len("e+"))
	}
	return end
}

// amount is a printed number, with the value of its last digit.
type amount struct{ value, precision float64 }

func amountOf(text string) amount {
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // what is no number is 0
	_, decimals, _ := strings.Cut(text, ".")
	const largest = 1e18 // keeps every sum finite
	return amount{value: min(value, largest), precision: math.Pow10(-len(decimals))}
}

// unitSizes are all binary, as the jobs that print GB divide by 1024 three times.
var unitSizes = map[string]float64{
	"b": 1, "byte": 1, "bytes": 1,
	"kb": units.KiB, "kib": units.KiB,
	"m": units.MiB, "mb": units.MiB, "mib": units.MiB, "megabytes": units.MiB,
	"g": units.GiB, "gb": units.GiB, "gib": units.GiB, "gigabytes": units.GiB,
	"tb": units.TiB, "tib": units.TiB,
}
