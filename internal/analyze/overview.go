package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/judge"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

// Overview compares many reports. Its numbers index Result.Reports.
type Overview struct {
	// Groups hold the reports that agree, in order of their first.
	Groups [][]int `json:"groups"`
	// Focus is the report to read first, and Reason why.
	Focus  int    `json:"focus"`
	Reason string `json:"reason"`
	// MissingRanks are the gaps in the ranks seen.
	MissingRanks []int `json:"missing_ranks"`
	// Ordered says that one clock, or one file, gives the order of the failures.
	Ordered bool `json:"ordered"`
	// Unreadable names the inputs that could not be read, or are cut short. One of them may have failed earlier.
	Unreadable []string `json:"unreadable"`
}

// groupKey is the same for reports that agree.
func (r *Report) groupKey() string {
	return fmt.Sprint(r.Verdict, r.OOM != nil, r.Fatal(), r.Rising(), *cmp.Or(r.Site(), &stack.Site{}))
}

// Fatal reports whether the report is of an error that ended its process.
func (r *Report) Fatal() bool { return r.OOM != nil && (r.Message == nil || !r.Message.Superseded) }

// Rising reports whether the report is of readings that keep rising, for a reason that they do not show.
func (r *Report) Rising() bool { return r.growth() > 0 }

// growth is what such readings gained, in bytes, or 0.
func (r *Report) growth() int64 {
	if r.Series == nil || r.OOM != nil || r.Verdict != judge.Inconclusive {
		return 0
	}
	figure, rising := r.Case.Series.LastingRise()
	if !rising {
		return 0
	}
	return max(r.Case.Series.Of[figure].Gained(), 1)
}

// Needed is the most memory that the report shows allocated or, of readings that lack that figure, held. It may be nil.
func (r *Report) Needed() *int64 {
	switch {
	case r.Peak != nil:
		return &r.Peak.Allocated
	case r.End != nil:
		return &r.End.Allocated
	case r.OOM != nil:
		return r.OOM.Allocated
	case r.Series != nil && r.Case.Series.MostAllocated() > 0:
		return new(r.Case.Series.MostAllocated())
	case r.Series != nil:
		return new(cmp.Or(r.Case.Series.MostReserved(), r.Case.Series.Of[readings.Used].Highest))
	}
	return nil
}

func overview(reports []*Report, unreadable []string) *Overview {
	o := &Overview{MissingRanks: missingRanks(reports), Unreadable: append([]string{}, unreadable...)}
	for _, r := range reports {
		if r.isCutShort() && !slices.Contains(o.Unreadable, r.Source) {
			o.Unreadable = append(o.Unreadable, r.Source)
		}
	}
	failedAt, ordered := orderOfFailures(reports)
	o.Ordered = ordered
	groupOf, groupSizes := map[string]int{}, map[string]int{}
	for i, r := range reports {
		key := r.groupKey()
		if _, seen := groupOf[key]; !seen {
			groupOf[key] = len(o.Groups)
			o.Groups = append(o.Groups, nil)
		}
		o.Groups[groupOf[key]] = append(o.Groups[groupOf[key]], i)
		groupSizes[key]++
	}
	focus := slices.MinFunc(reports, func(a, b *Report) int { return readFirst(a, b, failedAt, groupSizes) })
	o.Focus = slices.Index(reports, focus)
	othersFailed := slices.ContainsFunc(reports, func(r *Report) bool { return r != focus && r.Fatal() })
	switch {
	case focus.Message != nil && !othersFailed &&
		slices.ContainsFunc(reports, func(r *Report) bool { return r != focus && r.OOM != nil }):
		o.Reason = "is the last failure"
	case focus.OOM != nil && !othersFailed:
		o.Reason = "is the one that ran out of memory"
	case focus.OOM != nil && !ordered:
		o.Reason = "is one of several that failed (order unknown)"
	case focus.OOM != nil && focus != earliest(reports, failedAt):
		o.Reason = "says the most, though another failed before it"
	case focus.OOM != nil && focus.Message != nil:
		o.Reason = "is the first fatal failure"
	case focus.OOM != nil:
		o.Reason = "failed first"
	case focus.Rising():
		o.Reason = "keeps rising"
	case len(o.Groups) > 1:
		o.Reason = "stands out"
	default:
		o.Reason = "uses the most memory"
	}
	return o
}

// readFirst is negative when a says more of what went wrong than b does.
func readFirst(a, b *Report, failedAt func(*Report) int64, groupSizes map[string]int) int {
	// Each criterion is better when lower; the first that tells two reports apart decides.
	criteria := func(r *Report) []int64 {
		return []int64{
			oneIf(r.OOM != nil && !r.Fatal()),
			oneIf(r.Verdict == judge.Inconclusive || r.Verdict == judge.Healthy),
			oneIf(r.OOM == nil),
			oneIf(!r.Rising()),
			oneIf(r.Verdict == judge.Inconclusive && (r.Series == nil || r.OOM != nil)),
			failedAt(r),
			int64(groupSizes[r.groupKey()]),
			oneIf(!r.Rising() || !r.IsOfAProcess()),
			r.untilFull(),
			-r.growth(),
			-*cmp.Or(r.Needed(), new(int64)),
		}
	}
	return slices.Compare(criteria(a), criteria(b))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// IsOfAProcess tells a process's readings from its card's, which rise with them and do not say whose memory it is.
func (r *Report) IsOfAProcess() bool { return r.Series != nil && r.Series.PID != nil }

// untilFull is along the readings' axis. It is the largest number where the card is not filling.
func (r *Report) untilFull() int64 {
	if r.Series == nil || r.Series.UntilFull == nil {
		return math.MaxInt64
	}
	return int64(min(*r.Series.UntilFull, math.MaxInt32))
}

func (r *Report) isCutShort() bool {
	return slices.ContainsFunc(r.Warnings, func(w trace.Warning) bool { return w.Code == "truncated_file" })
}
