// Package oomlog finds out-of-memory messages in logs, however they were wrapped, and reads their numbers.
package oomlog

import (
	"regexp"
	"strconv"
	"strings"

	"gpumem/internal/stack"
	"gpumem/internal/units"
)

// Unknown stands for a number that a message does not give.
const Unknown = -1

// Form is a family of wordings.
type Form uint8

// The forms. Those from Runtime on have no numbers.
const (
	// Caching is the native allocator's message, on CUDA, HIP, XPU or NPU.
	Caching Form = iota
	Async
	MPS
	// SizeBug is a request of an exabyte or more.
	SizeBug
	// Rejected is throw_on_cudamalloc_oom at work.
	Rejected
	Runtime
	Library
	NVMLAssertion
	Vague
)

// Hint is what a message's closing advice shows of PyTorch's version and settings.
type Hint uint8

// The hints.
const (
	NoHint Hint = iota
	// Predates means a wording from before expandable segments.
	Predates
	ExpandableOn
	// PastReserve means that the stream's address space for expandable segments ran out.
	PastReserve
	// PoolRefused means that a MemPool's own allocator gave no memory.
	PoolRefused
)

var endings = []struct {
	text string
	hint Hint
}{
	{"exceedstheexpandable-segmentreserve", PastReserve},
	{"backingthisMemPoolreturnednullptr", PoolRefused},
	{"expandable_segmentsisenabled", ExpandableOn},
}

// Figures are what a message says. Sizes are in bytes, good to the two decimals printed, or Unknown.
type Figures struct {
	Form    Form
	Hint    Hint
	Backend string
	Device  int
	// Requested is the segment asked of the driver, not the tensor's size, except for Async and Rejected.
	Requested, Total, Free, Cap int64
	// Allocated leaves out PrivatePools, which despite the message's wording is free memory.
	Allocated, Reserved, PrivatePools int64
	// Own is all that this process held, and Others what the other listed processes did.
	Own, Others int64
}

// Message is one distinct message in a log.
type Message struct {
	Figures
	// Line is that of the first copy, and Traceback what the one above it shows.
	Line      int64
	Traceback stack.Info
	Copies    int
	// Rank is that of the first copy, or Unknown.
	Rank int
	// Superseded says that every process that printed it failed again later.
	Superseded bool
	// lastAt is the offset in the log of each process's last copy.
	lastAt map[process]int64
}

func unknownFigures(form Form) Figures {
	return Figures{form, NoHint, "", Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown, Unknown}
}

// The parsers below read text with all white space removed, so that it does not matter where lines were broken.

const requestPhrase = "Triedtoallocate"

var sizeUnits = []struct {
	name string
	size float64
}{{"GiB", units.GiB}, {"MiB", units.MiB}, {"KiB", units.KiB}, {"TiB", units.TiB}, {"GB", units.GiB}, {"MB", units.MiB}, {"KB", units.KiB}, {"bytes", 1}}

func toBytes(number string, unit float64) int64 {
	value, err := strconv.ParseFloat(number, 64)
	// PyTorch prints "no limit" and "not available" as 2^64 bytes.
	if err != nil || value*unit >= 1<<60 {
		return Unknown
	}
	return int64(value*unit + 0.5)
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// sizeAfter reads the size that directly follows the first of phrases to occur.
func sizeAfter(text string, phrases ...string) int64 {
	for _, phrase := range phrases {
		if _, rest, found := strings.Cut(text, phrase); found {
			end := 0
			for end < len(rest) && (isDigit(rest[end]) || rest[end] == '.') {
				end++
			}
			for _, unit := range sizeUnits {
				if strings.HasPrefix(rest[end:], unit.name) {
					return toBytes(rest[:end], unit.size)
				}
			}
		}
	}
	return Unknown
}

// sizeBefore reads the size that directly precedes any of phrases.
func sizeBefore(text string, phrases ...string) int64 {
	for _, phrase := range phrases {
		for rest := text; ; {
			before, after, found := strings.Cut(rest, phrase)
			if !found {
				break
			}
			if size := sizeAtEnd(before); size != Unknown {
				return size
			}
			rest = after
		}
	}
	return Unknown
}

func sizeAtEnd(text string) int64 {
	for _, unit := range sizeUnits {
		if number, found := strings.CutSuffix(text, unit.name); found {
			whole := strings.TrimRight(number, "0123456789")
			if n := len(whole); n >= 2 && whole[n-1] == '.' && isDigit(whole[n-2]) {
				whole = strings.TrimRight(whole[:n-1], "0123456789")
			}
			return toBytes(number[len(whole):], unit.size)
		}
	}
	return Unknown
}

var (
	// PyTorch 2.3 prints the device's number as a raw byte.
	devicePattern  = regexp.MustCompile(`^.{0,40}?(?:[GN]PU|device)(?:(\d{1,4})|([\x00-\x08\x0e-\x1a]))`)
	backendPattern = regexp.MustCompile(`(CUDA|HIP|XPU|NPU)outofmemory\.?$`)
)

func deviceIn(text string) int {
	match := devicePattern.FindStringSubmatch(text)
	if match == nil {
		return Unknown
	}
	if match[2] != "" {
		return int(match[2][0])
	}
	device, _ := strconv.Atoi(match[1])
	return device
}

// parseRequest reads a message that has "Tried to allocate": text starts with that phrase, and lead is what came before.
func parseRequest(lead, text string) Figures {
	f := unknownFigures(Caching)
	if strings.HasPrefix(text, requestPhrase+"morethan1EB") {
		return unknownFigures(SizeBug)
	}
	f.Requested = sizeAfter(text, requestPhrase)
	if at := strings.LastIndex(lead, "MPSbackend"); at >= 0 && !strings.Contains(lead[at:], requestPhrase) {
		f.Form, f.Backend = MPS, "MPS"
		f.Allocated, f.Others, f.Cap = sizeAfter(lead[at:], "MPSallocated:"), sizeAfter(lead[at:], "otherallocations:"), sizeAfter(lead[at:], "maxallowed:")
		return f
	}
	if match := backendPattern.FindStringSubmatch(lead[max(len(lead)-20, 0):]); match != nil {
		f.Backend = match[1]
	}
	if strings.Contains(text, "PYTORCH_HIP_ALLOC_CONF") {
		f.Backend = "HIP"
	}
	f.Device, f.Cap = deviceIn(text), sizeBefore(text, "allowed")
	if f.Total = sizeAfter(text, "totalcapacityof", "totalcapactyof"); f.Total == Unknown {
		f.Total = sizeBefore(text, "totalcapacity", "capacity")
	}
	f.Free = sizeBefore(text, "isfree", "free")

	if f.Allocated = sizeBefore(text, "alreadyallocated"); f.Allocated != Unknown {
		f.Reserved = sizeBefore(text, "reservedintotal")
		if cached := sizeBefore(text, "cached"); f.Reserved == Unknown && cached != Unknown {
			f.Reserved = f.Allocated + cached
		}
		if strings.Contains(text, "totalcapacity;") {
			f.Hint = Predates
		}
		return f
	}
	f.Allocated, f.PrivatePools = sizeBefore(text, "isallocatedbyPyTorch"), sizeBefore(text, "allocatedinprivatepools")
	if unused := sizeBefore(text, "isreservedbyPyTorch"); f.Allocated != Unknown && unused != Unknown {
		f.Reserved = f.Allocated + unused
		f.Allocated = max(f.Allocated-max(f.PrivatePools, 0), 0)
	}
	for _, ending := range endings {
		if f.Hint == NoHint && strings.Contains(text, ending.text) {
			f.Hint = ending.hint
		}
	}
	f.readProcesses(text)
	return f
}

// readProcesses adds up the process clauses. In a container a process does not recognise itself, so one whose size
// is this allocator's reserved memory plus a context is taken to be the job.
func (f *Figures) readProcesses(text string) {
	const largestContext, rounding = 3 * units.GiB, 16 * units.MiB
	clauses := strings.Split(text, "memoryinuse")
	var sizes []int64
	for _, clause := range clauses[:len(clauses)-1] {
		size := sizeAtEnd(clause)
		if strings.Contains(clause, "thisprocesshas") {
			f.Own = size
		} else if size != Unknown {
			sizes = append(sizes, size)
		}
	}
	if len(clauses) > 1 {
		f.Others = 0
	}
	named := strings.Contains(text, "thisprocesshas")
	for _, size := range sizes {
		f.Others += size
		if extra := size - f.Reserved; !named && extra > -rounding && extra < largestContext && (f.Own == Unknown || size < f.Own) {
			f.Own = size
		}
	}
	if !named && f.Own != Unknown {
		f.Others -= f.Own
	}
}

func parseAsync(text string) Figures {
	f := unknownFigures(Async)
	f.Backend, f.Device = "CUDA", deviceIn(text)
	f.Allocated, f.Requested = sizeAfter(text, "Currentlyallocated:"), sizeAfter(text, "Requested:")
	f.Total, f.Free, f.Cap = sizeAfter(text, "Devicelimit:"), sizeAfter(text, "toCUDA):"), sizeAfter(text, "memoryfraction):")
	return f
}

// parseRejection reads throw_on_cudamalloc_oom's error, or the warning before it, which alone has the figures.
func parseRejection(text string) Figures {
	f := unknownFigures(Rejected)
	text = text[:min(len(text), 2*reach)]
	if _, warning, found := strings.Cut(text, "Preemptivelyrejecting"); found {
		f.Requested, f.Reserved = sizeAfter(warning, "requested"), sizeAfter(warning, "total_allocated_memory(")
		f.Cap, f.Total = sizeAfter(warning, "memorylimit("), sizeAfter(warning, "%of")
		return f
	}
	f.Requested = sizeAfter(text, "Requestedsize:")
	return f
}

type wording struct {
	form    Form
	pattern *regexp.Regexp
}

// numberless are the failures that give no sizes, most specific first.
var numberless = []wording{
	{NVMLAssertion, regexp.MustCompile(`NVML_SUCCESS==r.{0,200}CachingAllocator`)},
	{Library, regexp.MustCompile(`(CU|HIP)[A-Z]+_(STATUS_)?ALLOC_FAILED`)},
	{Runtime, regexp.MustCompile(`(?i)(cuda|hip)(driver|runtime)?error(\(2\))?:outofmemory|(cuda|hip)_?error_?(out_?of_?memory|memoryallocation)`)},
	{Vague, regexp.MustCompile(`(?i)(cuda|hip|xpu|npu|gpu|mpsbackend|RESOURCE_EXHAUSTED).{0,20}outofmemory|torch\.(cuda\.)?OutOfMemoryError:|outofmemory.{0,20}(cuda|gpu)`)},
}
