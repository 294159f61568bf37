// Package units reads sizes as people type them and prints them one way.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gpumem/internal/lazy"
)

// Binary multiples of a byte.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var sizePattern = lazy.Compile(`^(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?b?)|b|bytes?)?$`)

// Parse reads a size such as "80GiB", "80G", "79.15 GiB" or plain bytes. Every multiple is binary.
func Parse(text string) (int64, error) {
	size, _, err := parse(text)
	return size, err
}

func parse(text string) (size int64, unit string, err error) {
	match := sizePattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, "", fmt.Errorf("%q is not a size; write it like 80GiB, 79.15GiB, 81559MiB or plain bytes", text)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		value = math.Ldexp(value, 10*(strings.Index("kmgt", match[2])+1))
	}
	if err != nil || value >= 1<<60 {
		return 0, "", fmt.Errorf("%q is too large a size", text)
	}
	return int64(value), match[2] + match[3], nil
}

// Bytes prints a size to three significant digits or more.
func Bytes(size int64) string {
	value, unit := float64(size), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if math.Abs(value) < 1023.5 {
			break
		}
		value, unit = value/1024, next
	}
	switch magnitude := math.Abs(value); {
	case size == 0:
		return "0"
	case unit == "GiB" || unit == "TiB":
		return fmt.Sprintf("%.2f %s", value, unit)
	case magnitude >= 100 || value == math.Trunc(value):
		return fmt.Sprintf("%.0f %s", value, unit)
	default:
		return fmt.Sprintf("%.1f %s", value, unit)
	}
}

// Amount is Bytes for a sentence, where 0 reads better as "nothing".
func Amount(size int64) string {
	if size == 0 {
		return "nothing"
	}
	return Bytes(size)
}

// Share is part / whole, and 0 of nothing.
func Share(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// Percent prints part as a whole percentage of whole.
func Percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*Share(part, whole))
}

// Count prints a number with its noun: "1 step", "3 retries".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "s"), strings.HasSuffix(noun, "sh"), strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Duration prints a rough length of time in its largest sensible unit.
func Duration(seconds float64) string {
	const day = 24 * time.Hour
	switch {
	case seconds < 90:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 1.5*time.Hour.Seconds():
		return fmt.Sprintf("%.0f min", seconds/time.Minute.Seconds())
	case seconds < 2*day.Seconds():
		return fmt.Sprintf("%.1f h", seconds/time.Hour.Seconds())
	default:
		return fmt.Sprintf("%.0f days", seconds/day.Seconds())
	}
}

// RoundUp rounds size up to a multiple of step.
func RoundUp(size, step int64) int64 {
	return (size + step - 1) / step * step
}
