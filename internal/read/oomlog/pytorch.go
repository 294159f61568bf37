package oomlog

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/lazy"
	"gpumem/internal/units"
)

// pytorchTriggers also find the CUDA errors that PyTorch passes on.
var pytorchTriggers = []trigger{
	{text: "OutOfMemory", opens: true},
	{text: "Allocation on device"},
	{text: "out of memory", lookBack: 60, opens: true},
	{text: "Tried to allocate"},
	{text: "total capac", lookBack: 80},
	{text: "by PyTorch", lookBack: 600, closes: true},
	{text: "Out of memory", alone: true},
	{text: "OutOfDeviceMemory", alone: true},
	{text: "Preemptively rejecting", alone: true},
	{text: "OUT_OF_MEMORY", alone: true},
	{text: "ALLOC_FAILED", alone: true},
	{text: "NVML_SUCCESS", alone: true},
	{text: "MemoryAllocation", alone: true},
	{text: "Invalid buffer size", alone: true},
}

// pytorchBeside is what PyTorch prints apart from its message. Checked against the reports of 2.13.
var pytorchBeside = logged.Wording{FailsOnce: true, ProgramBy: alwaysPyTorch, Clauses: []logged.Clause{
	logged.Fails(logged.Warned, "allocation failed|with OOM on|bytes (free",
		`memory allocation failed with OOM on device {device} while trying to allocate {requested} `+
			`\(free: {free}, total: {total}\)`),
	logged.Fails(logged.Warned, "mapping failed|with OOM on|bytes (free",
		`memory mapping failed with OOM on device {device} while trying to map {requested} `+
			`\(free: {free}, total: {total}\)`),
	logged.Says(logged.Setting, "mapping failed|trying to map", `mapping failed with OOM … trying to map`,
		logged.Expandable),
	logged.Says(logged.Setting, "expandable_segments not|on this platform",
		`expandable_segments not supported on this platform`, logged.NoExpandable),
	logged.Says(logged.Sequel, "RuntimeError:|Traceback (most", "", logged.Ended),
}}

func alwaysPyTorch(logged.Facts) string { return logged.PyTorch }

// pytorchFigures takes a glance first, since most hits need no more and a log can have millions.
func pytorchFigures(h hit, wordings wordingCache) (logged.Figures, bool) {
	const glanceBytes, glanceLength = 2 << 10, 2 * reach
	const usualLead, bytesPerCharacter = 1024, 4
	lookBack := h.lookBack
	before, from := h.before(usualLead+bytesPerCharacter*lookBack), h.from(lookAhead)
	// A message ends where the next begins, and a server's log may have hundreds within reach.
	if later := from[min(2*reach, len(from)):]; bytes.Contains(later, []byte("Tried to allocate")) {
		from = from[:min(2*reach+bytes.Index(later, []byte("Tried to allocate"))+reach, len(from))]
	}
	var p passage
	whole := bytes.Contains(h.from(reach), []byte("Tried to"))
	if !whole {
		p = newPassage(before, h.from(glanceBytes), lookBack+reach, glanceLength, withoutColumns)
	}
	if whole || p.mayHaveFigures(lookBack) {
		p = newPassage(before, from, lookBack+reach, messageLength, withoutColumns)
	}
	return p.figures(lookBack, wordings)
}

// mayHaveFigures also holds for a passage too short to tell, as when long prefixes or padding filled what was read.
func (p passage) mayHaveFigures(lookBack int) bool {
	_, near := p.near(lookBack)
	return len(p.text)-p.hit < reach || strings.Contains(near, requestPhrase) ||
		strings.Contains(near, "Allocationondevice")
}

// figures reads the message that the trigger belongs to. lookBack is how far before the trigger it may have begun.
func (p passage) figures(lookBack int, wordings wordingCache) (logged.Figures, bool) {
	if strings.HasPrefix(p.text[p.hit:], metalLimitPhrase) {
		return parseMetalLimit(p.text[p.hit:min(p.hit+context, len(p.text))])
	}
	from, near := p.near(lookBack)
	at := strings.Index(near, requestPhrase)
	if behind := strings.LastIndex(near[:min(p.hit-from+len(requestPhrase), len(near))], requestPhrase); behind >= 0 {
		at = behind
	}
	// A short message on the line above is within reach too.
	if opening := "outofmemory."; strings.HasPrefix(p.text[p.hit:], opening+requestPhrase) {
		at = p.hit + len(opening) - from
	}
	// So is one on the line below, which has words of its own before its request.
	if at >= 0 && from+at-p.hit > context && strings.HasSuffix(near[:at], "outofmemory.") {
		at = -1
	}
	async := strings.Index(near, "Allocationondevice")
	switch {
	case async >= 0 && (at < 0 || async < at):
		return parseAsync(p.bounded(from+async, "Allocationondevice")), true
	case at >= 0:
		f := parseRequest(p.text[:from+at], p.bounded(from+at, requestPhrase))
		if f.Form == logged.Caching && f.Backend == "" && from+at >= p.hit {
			f.Backend = backendBefore(p.lead + p.text[p.hit:from+at]) // it was taken for a part of the prefix
		}
		return f, f.Requested != logged.Unknown || f.Form != logged.Caching || f.Backend != ""
	case strings.Contains(near, "preemptivelyrejected"), strings.Contains(near, "Preemptivelyrejecting"):
		return parseRejection(p.text[from:]), true
	}
	after := p.text[p.hit:min(p.hit+context, len(p.text))]
	if strings.HasPrefix(after, "NVML_SUCCESS") {
		after = p.text[p.hit:min(p.hit+2*reach, len(p.text))]
	}
	if strings.Contains(p.lead, "excepttorch.") {
		return logged.Figures{}, false // source code
	}
	around := p.text[max(p.hit-context, 0):p.hit] + after
	form, found := wordings.read(around, p.lead+after)
	if found && form == logged.Vague && tip().MatchString(around) {
		return logged.Figures{}, false
	}
	return logged.UnknownFigures(form), found
}

// The parsers below read text with all white space removed, so that it does not matter where lines were broken.

const (
	requestPhrase = "Triedtoallocate"
	// blockLimitPhrase is from Intel's extension, on cards that cannot address more in one block.
	blockLimitPhrase = "withsizelargerthan"
	// metalLimitPhrase is the same on a Mac. It does not say what the limit is.
	metalLimitPhrase = "Invalidbuffersize"
)

var (
	// PyTorch 2.3 prints the device's number as a raw byte.
	devicePattern = lazy.Compile(`^.{0,40}?(?:[GN]PU|device)(?:(\d{1,4})|([\x00-\x08\x0e-\x1a]))`)
	backends      = []string{"CUDA", "HIP", "XPU", "NPU"}
)

func deviceIn(text string) int {
	text = text[:min(len(text), 2*context)]
	if !strings.Contains(text, "PU") && !strings.Contains(text, "device") {
		return logged.Unknown
	}
	match := devicePattern().FindStringSubmatch(text)
	if match == nil {
		return logged.Unknown
	}
	if match[2] != "" {
		return int(match[2][0])
	}
	device, _ := strconv.Atoi(match[1])
	return device
}

// backendBefore reads the name in the words that lead up to a request.
func backendBefore(lead string) string {
	lead, found := strings.CutSuffix(strings.TrimSuffix(lead, "."), "outofmemory")
	for _, backend := range backends {
		if found && strings.HasSuffix(lead, backend) {
			return backend
		}
	}
	return ""
}

// parseRequest reads a message that has "Tried to allocate": text starts with that phrase, and lead is what came
// before.
func parseRequest(lead, text string) logged.Figures {
	f := logged.UnknownFigures(logged.Caching)
	if strings.HasPrefix(text, requestPhrase+"morethan1EB") {
		return logged.UnknownFigures(logged.SizeBug)
	}
	f.Requested = sizeAfter(text, requestPhrase)
	if at := strings.LastIndex(lead, "MPSbackend"); at >= 0 && !strings.Contains(lead[at:], requestPhrase) {
		f.Form, f.Backend = logged.MPS, "MPS"
		f.Allocated, f.Others, f.Cap = sizeAfter(lead[at:], "MPSallocated:"), sizeAfter(lead[at:],
			"otherallocations:"), sizeAfter(lead[at:], "maxallowed:")
		return f
	}
	f.Backend = backendBefore(lead)
	if strings.Contains(text, "PYTORCH_HIP_ALLOC_CONF") {
		f.Backend = "HIP"
	}
	f.Device, f.Cap = deviceIn(text), sizeBefore(text, "allowed")
	if f.Total = sizeAfter(text, "totalcapacityof", "totalcapactyof"); f.Total == logged.Unknown {
		f.Total = sizeBefore(text, "totalcapacity", "capacity")
	}
	f.Free = sizeBefore(text, "isfree", "free")

	f.Allocated, f.Reserved = sizeBefore(text, "alreadyallocated"), sizeBefore(text, "reservedintotal")
	if f.Allocated != logged.Unknown || f.Reserved != logged.Unknown {
		if strings.Contains(text, "totalcapacity;") {
			f.Hint = logged.Predates
		}
		if cached := sizeBefore(text, "cached"); f.Reserved == logged.Unknown && cached != logged.Unknown {
			f.Reserved, f.Hint = f.Allocated+cached, logged.PredatesSettings
		}
		if at := strings.LastIndex(lead, blockLimitPhrase); at >= 0 && !strings.Contains(lead[at:], requestPhrase) {
			f.Backend, f.Hint, f.Cap = "XPU", logged.BlockTooLarge, sizeAfter(lead[at:], blockLimitPhrase)
		}
		return f
	}
	f.Allocated, f.PrivatePools = sizeBefore(text, "isallocatedbyPyTorch"), sizeBefore(text, "allocatedinprivatepools")
	if unused := sizeBefore(text, "isreservedbyPyTorch"); f.Allocated != logged.Unknown && unused != logged.Unknown {
		f.Reserved = f.Allocated + unused
		f.Allocated = max(f.Allocated-max(f.PrivatePools, 0), 0)
	}
	for _, ending := range endings {
		if f.Hint == logged.NoHint && strings.Contains(text, ending.text) {
			f.Hint = ending.hint
		}
	}
	readProcesses(&f, text)
	return f
}

// readProcesses adds up the process clauses. In a container a process does not recognise itself, so one whose size
// is this allocator's reserved memory plus a context is taken to be the job.
func readProcesses(f *logged.Figures, text string) {
	const largestContext, rounding = 3 * units.GiB, 16 * units.MiB
	clauses := strings.Split(text, "memoryinuse")
	var sizes []int64
	var largest int64
	for _, clause := range clauses[:len(clauses)-1] {
		size := sizeAtEnd(clause)
		if strings.Contains(clause, "thisprocesshas") {
			f.Own = size
		} else if size != logged.Unknown {
			sizes = append(sizes, size)
			if pid := listedProcess().FindStringSubmatch(clause); pid != nil && size == slices.Max(sizes) {
				largest, _ = strconv.ParseInt(pid[1], 10, 64) // the pattern allows only digits that fit
			}
		}
	}
	if len(clauses) > 1 && !isShortened(text) {
		f.Others = 0
	}
	named := strings.Contains(text, "thisprocesshas")
	var all int64
	for _, size := range sizes {
		all += size
		if extra := size - f.Reserved; !named && extra > -rounding && extra < largestContext &&
			(f.Own == logged.Unknown || size < f.Own) {
			f.Own = size
		}
	}
	if !named && f.Own != logged.Unknown {
		all -= f.Own
	}
	if all > 0 {
		f.Others = all
	}
	f.Contexts = contextsAmong(sizes)
	// In a container the job's own process is listed like any other, under its PID on the host.
	if named {
		f.LargestOther = largest
	}
}

var listedProcess = lazy.Compile(`Process(\d{1,9})has`)

// isShortened reports whether someone cut words out of a message's middle.
func isShortened(text string) bool {
	figures, _, _ := strings.Cut(text, "byPyTorch")
	return strings.Contains(figures, "...") || strings.Contains(figures, "…")
}

// contextsAmong adds up the processes that hold no more than a context, if there are several and all alike.
func contextsAmong(sizes []int64) (sum int64) {
	const least, most, alike = 250 * units.MiB, 800 * units.MiB, 16 * units.MiB
	sizes = slices.DeleteFunc(sizes, func(size int64) bool { return size < least || size > most })
	if len(sizes) < 2 || slices.Max(sizes)-slices.Min(sizes) > alike {
		return 0
	}
	for _, size := range sizes {
		sum += size
	}
	return sum
}

// parseMetalLimit goes by the size too, since other programs use these words for other faults.
func parseMetalLimit(text string) (logged.Figures, bool) {
	const leastLimit = 256 * units.MiB
	f := logged.UnknownFigures(logged.MPS)
	f.Backend, f.Hint, f.Requested = "MPS", logged.BlockTooLarge, sizeAfter(text, metalLimitPhrase+":")
	return f, f.Requested >= leastLimit
}

func parseAsync(text string) logged.Figures {
	f := logged.UnknownFigures(logged.Async)
	f.Backend, f.Device = "CUDA", deviceIn(text)
	f.Allocated, f.Requested = sizeAfter(text, "Currentlyallocated:"), sizeAfter(text, "Requested:")
	f.Total, f.Free, f.Cap = sizeAfter(text, "Devicelimit:"), sizeAfter(text, "toCUDA):"), sizeAfter(text,
		"memoryfraction):")
	return f
}

// parseRejection reads throw_on_cudamalloc_oom's error, or the warning before it, which alone has the figures.
func parseRejection(text string) logged.Figures {
	f := logged.UnknownFigures(logged.Rejected)
	text = text[:min(len(text), 2*reach)]
	if _, warning, found := strings.Cut(text, "Preemptivelyrejecting"); found {
		f.Requested, f.Reserved = sizeAfter(warning, "requested"), sizeAfter(warning, "total_allocated_memory(")
		f.Cap, f.Total = sizeAfter(warning, "memorylimit("), sizeAfter(warning, "%of")
		return f
	}
	f.Requested = sizeAfter(text, "Requestedsize:")
	return f
}
