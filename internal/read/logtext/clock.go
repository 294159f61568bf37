// Package logtext undoes what happens to a log's lines on their way to us: stamps, wrapping and export as CSV.
package logtext

import (
	"strconv"
	"strings"
	"time"

	"gpumem/internal/lazy"
)

// longestStamp is how far into a line a logger's time may stand.
const longestStamp = 200

const timeOfDay = `(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?`

// stamps are the ways that loggers write a date and a time. None puts the day before a month in digits.
var stamps = []lazy.Regexp{
	// ISO 8601, Python's logging and nvidia-smi.
	lazy.Compile(`(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T _]` + timeOfDay +
		`(?P<zone>Z|[-+]\d\d:?\d\d)?`),
	// glog and PyTorch's C++: W0910 or W910.
	lazy.Compile(`\b[IWEF](?P<month>\d\d?)(?P<day>\d\d) ` + timeOfDay),
	// vLLM, detectron2 and mmengine.
	lazy.Compile(`(?:^|[^\d/-])(?P<month>\d\d)[-/](?P<day>\d\d) ` + timeOfDay),
	// syslog.
	lazy.Compile(`\b(?P<month>[A-Z][a-z]{2}) +(?P<day>\d\d?) ` + timeOfDay),
}

// TimeIn reads the first date and time at the start of a line, or returns the zero time.
// One with no zone is taken as UTC, and one with no year is in the year 0.
func TimeIn(line string) time.Time {
	line = line[:min(len(line), longestStamp)]
	if strings.Count(line, ":") < 2 {
		return time.Time{}
	}
	for _, stamp := range stamps {
		if match := stamp().FindStringSubmatch(line); match != nil {
			return timeOf(func(name string) string {
				if at := stamp().SubexpIndex(name); at >= 0 {
					return match[at]
				}
				return ""
			})
		}
	}
	return time.Time{}
}

func timeOf(part func(name string) string) time.Time {
	number := func(name string) int {
		n, _ := strconv.Atoi(part(name)) // a part that is left out is 0
		return n
	}
	month := time.Month(number("month"))
	if named, err := time.Parse("Jan", part("month")); err == nil {
		month = named.Month()
	}
	nanoseconds, _ := strconv.Atoi((part("fraction") + "000000000")[:9])
	zone := time.UTC
	if offset, err := time.Parse("-0700", strings.ReplaceAll(part("zone"), ":", "")); err == nil {
		zone = offset.Location()
	}
	t := time.Date(number("year"), month, number("day"), number("hour"), number("minute"), number("second"),
		nanoseconds, zone)
	if t.Month() != month || t.Day() != number("day") {
		return time.Time{} // no such date
	}
	return t.UTC()
}
