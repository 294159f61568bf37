package diagnose

import (
	"fmt"

	"gpumem/internal/stack"
	"gpumem/internal/units"
)

// Code names a kind of finding.
type Code string

// The codes.
const (
	LeakCode       Code = "leak"
	PinnedSegments Code = "pinned_segments"
	VaryingSizes   Code = "varying_sizes"
	LargeRequest   Code = "large_request"
	PrivatePools   Code = "private_pools"
	Streams        Code = "streams"
	PendingFrees   Code = "pending_frees"
	CacheFlushes   Code = "cache_flushes"
	Retries        Code = "retries"
	CaughtOOM      Code = "caught_oom"
)

// Codes lists them all.
var Codes = []Code{LeakCode, PinnedSegments, VaryingSizes, LargeRequest, PrivatePools, Streams, PendingFrees, CacheFlushes, Retries, CaughtOOM}

// Finding is one fact that bears on the verdict. A figure that does not apply is nil.
type Finding struct {
	Code         Code        `json:"code"`
	Text         string      `json:"text"`
	Bytes        *int64      `json:"bytes"`
	BytesPerStep *int64      `json:"bytes_per_step"`
	Site         *stack.Site `json:"site"`
	Count        int         `json:"count,omitempty"`
	StepsToFull  *int64      `json:"steps_until_full,omitempty"`
}

// Material reports whether cached bytes are enough, of all that is reserved, to be worth a finding.
func Material(bytes, reserved int64) bool { return bytes >= 16*units.MiB && bytes >= reserved/20 }

// LeakFinding describes one leaking site. stepsToFull is negative when the room is unknown.
func LeakFinding(leak Growth, stepsToFull int64) Finding {
	where := leak.Site.String() + " keeps"
	if !leak.Site.Known() {
		where = "The job keeps"
	}
	f := Finding{Code: LeakCode, Bytes: &leak.Held, BytesPerStep: &leak.PerStep, Site: leak.Site.OrNil()}
	f.Text = fmt.Sprintf("%s %s more each step, %s so far", where, units.Bytes(leak.PerStep), units.Bytes(leak.Held))
	if stepsToFull >= 0 {
		f.StepsToFull = &stepsToFull
		f.Text += "; the card is full in about " + units.Count(int(stepsToFull), "step")
	}
	return f
}

// PinnedFinding names the site whose live blocks keep the most free memory from being released.
func PinnedFinding(site stack.Site, live, stranded int64) Finding {
	return Finding{Code: PinnedSegments, Bytes: &stranded, Site: site.OrNil(), Text: fmt.Sprintf(
		"Live tensors from %s (%s) keep %s of free memory split into pieces", site, units.Bytes(live), units.Bytes(stranded))}
}

// VaryingFinding names a site whose requests keep changing size.
func VaryingFinding(site stack.Site, sizes int, smallest, largest int64) Finding {
	return Finding{Code: VaryingSizes, Bytes: &largest, Site: site.OrNil(), Count: sizes, Text: fmt.Sprintf(
		"%s asks for %d different sizes, from %s to %s", site, sizes, units.Bytes(smallest), units.Bytes(largest))}
}

// LargeRequestFinding names a request that is over half the room.
func LargeRequestFinding(site stack.Site, size, room int64) (Finding, bool) {
	who := site.String()
	if !site.Known() {
		who = "The job"
	}
	return Finding{Code: LargeRequest, Bytes: &size, Site: site.OrNil(), Text: fmt.Sprintf(
		"%s asks for one tensor of %s, with %s of room in all", who, units.Bytes(size), units.Bytes(room))}, room > 0 && size > room/2
}

// PrivatePoolsFinding reports memory cached in private pools; pools is 0 when their number is unknown.
func PrivatePoolsFinding(bytes int64, pools int) Finding {
	where := "private pools"
	if pools > 0 {
		where = units.Count(pools, "private pool")
	}
	return Finding{Code: PrivatePools, Bytes: &bytes, Count: pools, Text: fmt.Sprintf(
		"%s is set aside in %s (CUDA graphs or MemPool), where other tensors cannot go", units.Bytes(bytes), where)}
}

// StreamsFinding reports memory cached for streams other than the one that needs it.
func StreamsFinding(bytes int64, streams int) Finding {
	return Finding{Code: Streams, Bytes: &bytes, Count: streams, Text: fmt.Sprintf(
		"%s is cached for %s, and streams never share their caches", units.Bytes(bytes), units.Count(streams, "other stream"))}
}

// PendingFinding reports freed memory that waits for another stream.
func PendingFinding(bytes int64, site stack.Site) Finding {
	return Finding{Code: PendingFrees, Bytes: &bytes, Site: site.OrNil(), Text: fmt.Sprintf(
		"Up to %s was freed but still waiting for another stream (record_stream), most of it from %s", units.Bytes(bytes), site)}
}

// FlushesFinding reports empty_cache calls inside the loop.
func FlushesFinding(count int, site stack.Site) Finding {
	text := fmt.Sprintf("empty_cache ran %s inside the loop", times(count))
	if site.Known() {
		text += ", at " + site.String()
	}
	return Finding{Code: CacheFlushes, Count: count, Site: site.OrNil(), Text: text + "; each call slows the next step"}
}

// RetriesFinding reports the times that the allocator emptied its cache to survive.
func RetriesFinding(count int) Finding {
	return Finding{Code: Retries, Count: count, Text: fmt.Sprintf(
		"PyTorch had to empty its cache %s to stay within the card", times(count))}
}

// CaughtFinding reports errors that the job went on from, with the cause of the worst.
func CaughtFinding(count int, worst *Failure, cause Verdict, site stack.Site) Finding {
	return Finding{Code: CaughtOOM, Count: count, Bytes: &worst.Requested, Site: site.OrNil(), Text: fmt.Sprintf(
		"The job caught %s and went on. The worst asked for %s at %s, with %s live and %s cached; its cause: %s",
		units.Count(count, "out-of-memory error"), units.Bytes(worst.Requested), site, units.Bytes(worst.Allocated), units.Bytes(worst.Cached()), cause)}
}

// EarlierFinding reports the errors in a log that a process had before its last. rising says that live tensors grew
// from each to the next, starting at first.
func EarlierFinding(count int, rising bool, first, last int64) Finding {
	text := fmt.Sprintf("The log has %s from this process, which it caught or was restarted after", units.Count(count, "earlier error"))
	if rising {
		text += fmt.Sprintf(". Live tensors rose with each, from %s to %s, as they do in a leak", units.Bytes(first), units.Bytes(last))
	}
	return Finding{Code: CaughtOOM, Count: count, Text: text}
}

func times(count int) string {
	if count == 1 {
		return "once"
	}
	return units.Count(count, "time")
}
