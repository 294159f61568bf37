package allocator

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"gpumem/internal/edit"
	"gpumem/internal/lazy"
	"gpumem/internal/units"
)

// Variable is the environment variable that the allocator reads its settings from.
type Variable string

const (
	// CUDAVariable works in every version of PyTorch for CUDA.
	CUDAVariable Variable = "PYTORCH_CUDA_ALLOC_CONF"
	// HIPVariable works in every version for ROCm, while CUDAVariable is unset.
	HIPVariable Variable = "PYTORCH_HIP_ALLOC_CONF"
)

// VariableOn returns the variable for a build of PyTorch.
func VariableOn(rocm bool) Variable {
	if rocm {
		return HIPVariable
	}
	return CUDAVariable
}

// ROCmCaveat goes with advice to use expandable segments there.
const ROCmCaveat = "On ROCm, expandable segments need ROCm 7.0 and PyTorch 2.12; older builds warn and ignore them."

var errAsyncBackend = errors.New(
	"backend:cudaMallocAsync leaves placement to the driver, so no model can predict it; " +
		"measure it on a GPU with: gpumem probe replay SNAPSHOT")

// optionPattern matches one option; commas inside a bracketed list do not end it.
var optionPattern = lazy.Compile(`(\[[^\]]*\]|[^,])+`)

// Parse reads a value of PYTORCH_CUDA_ALLOC_CONF as PyTorch 2.11 does.
// With an error it still returns the settings from every option that it could read.
func Parse(conf string) (Settings, error) {
	s := Default()
	var first error
	// A pasted assignment is as good as its value.
	if _, value, assigned := strings.Cut(conf, "_ALLOC_CONF="); assigned {
		conf = strings.Trim(value, `"'`)
	}
	for _, option := range optionPattern().FindAllString(strings.Join(strings.Fields(conf), ""), -1) {
		key, value, _ := strings.Cut(option, ":")
		if err := s.set(key, value); err != nil && first == nil {
			first = fmt.Errorf("%q: %w", option, err)
		}
	}
	for _, limit := range []int64{s.MaxSplit, s.MaxNonSplitRounding} {
		if limit != 0 && limit < s.LargeSegment && first == nil {
			first = fmt.Errorf(
				"max_split_size_mb and max_non_split_rounding_mb must be at least the large segment size, %d",
				s.LargeSegment/units.MiB)
		}
	}
	return s, first
}

func (s *Settings) set(key, value string) (err error) {
	switch key {
	case "expandable_segments":
		s.Expandable, err = parseBool(value)
	case "max_split_size_mb":
		err = setMiB(&s.MaxSplit, value)
	case "max_non_split_rounding_mb":
		err = setMiB(&s.MaxNonSplitRounding, value)
	case "large_segment_size_mb":
		err = setMiB(&s.LargeSegment, value)
	case "roundup_power2_divisions":
		s.Divisions, err = parseDivisions(value)
	case "garbage_collection_threshold":
		share, err := strconv.ParseFloat(value, 64)
		if err != nil || !(share > 0 && share < 1) {
			return errors.New("the value must lie strictly between 0 and 1")
		}
		s.GCThreshold = share
	case "per_process_memory_fraction":
		share, err := strconv.ParseFloat(value, 64)
		if err != nil || !(share > 0 && share <= 1) {
			return errors.New("the value must be above 0 and at most 1")
		}
		if s.Fraction = share; share == 1 {
			s.Fraction = 0
		}
	case "backend":
		if value == "cudaMallocAsync" || value == "hipMallocAsync" {
			return errAsyncBackend
		} else if value != "native" {
			return errors.New("the backend must be native or cudaMallocAsync")
		}
	default:
		return s.keep(key, value)
	}
	return err
}

// keep accepts the options that do not move blocks.
func (s *Settings) keep(key, value string) error {
	switch {
	case slices.Contains(switches, key):
		if _, err := parseBool(value); err != nil {
			return err
		}
	case !strings.HasPrefix(key, "pinned_") &&
		!slices.Contains(reserves, key), !plainOption().MatchString(key + ":" + value):
		return errors.New("PyTorch has no such option; write key:value, with expandable_segments, max_split_size_mb, " +
			"max_non_split_rounding_mb, roundup_power2_divisions, garbage_collection_threshold, " +
			"per_process_memory_fraction or large_segment_size_mb")
	}
	s.Other = strings.TrimPrefix(s.Other+","+key+":"+value, ",")
	return nil
}

var (
	switches = []string{
		"release_lock_on_cudamalloc", "release_lock_on_hipmalloc", "graph_capture_record_stream_reuse",
		"throw_on_cudamalloc_oom",
	}
	// reserves bound address space, which the model takes to be ample.
	reserves = []string{"expandable_segments_reserve", "expandable_segments_reserve_by_class"}
	// plainOption keeps anything that a shell would act on out of a line that users paste.
	plainOption = lazy.Compile(`^\w+:([\w.]+|\[[\w.:,-]+\])$`)
)

func parseBool(value string) (bool, error) {
	if value != "True" && value != "False" {
		return false, errors.New("the value must be exactly True or False")
	}
	return value == "True", nil
}

func setMiB(size *int64, value string) error {
	mib, err := strconv.ParseInt(value, 10, 25)
	if err != nil || mib*units.MiB <= ownSegmentFrom {
		return errors.New("the value must be a whole number of MiB above 10")
	}
	*size = mib * units.MiB
	return nil
}

func parsePowerOfTwo(text string, zeroAllowed bool) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n&(n-1) != 0 || n == 0 && !zeroAllowed {
		return 0, fmt.Errorf("%q is not a power of two", text)
	}
	return int(n), nil
}

func parseDivisions(value string) (table [16]int, err error) {
	fill := func(from, to, divisions int) {
		for slot := from; slot < to; slot++ {
			table[slot] = divisions
		}
	}
	list, isList := strings.CutPrefix(value, "[")
	if !isList {
		divisions, err := parsePowerOfTwo(value, false)
		fill(0, len(table), divisions)
		return table, err
	}
	list, closed := strings.CutSuffix(list, "]")
	if !closed {
		return table, errors.New("the list has no closing bracket; write it like [256:1,512:2,>:4]")
	}
	next := 0
	for i, pair := range strings.Split(list, ",") {
		key, count, _ := strings.Cut(pair, ":")
		divisions, err := parsePowerOfTwo(count, true)
		if err != nil {
			return table, err
		}
		if key == ">" {
			fill(next, len(table), divisions)
			continue
		}
		mib, err := parsePowerOfTwo(key, false)
		if err != nil {
			return table, err
		}
		slot := min(bits.Len(uint(mib))-1, len(table)-1)
		if i == 0 {
			fill(0, slot, divisions)
		}
		table[slot], next = divisions, slot+1
	}
	return table, nil
}

// Conf spells the settings as a whole value for PYTORCH_CUDA_ALLOC_CONF. It is empty for the defaults.
func (s *Settings) Conf() string {
	var options []string
	add := func(set bool, key string, value any) {
		if set {
			options = append(options, fmt.Sprintf("%s:%v", key, value))
		}
	}
	add(s.Expandable, "expandable_segments", "True")
	add(s.MaxSplit != 0, "max_split_size_mb", s.MaxSplit/units.MiB)
	add(s.MaxNonSplitRounding != 0, "max_non_split_rounding_mb", s.MaxNonSplitRounding/units.MiB)
	add(s.LargeSegment != defaultLargeSegment, "large_segment_size_mb", s.LargeSegment/units.MiB)
	add(s.Divisions != [16]int{}, "roundup_power2_divisions", s.spellDivisions())
	add(s.GCThreshold != 0, "garbage_collection_threshold", s.GCThreshold)
	add(s.Fraction != 0, "per_process_memory_fraction", s.Fraction)
	if s.Other != "" {
		options = append(options, s.Other)
	}
	return strings.Join(options, ",")
}

func (s *Settings) spellDivisions() string {
	if slices.Min(s.Divisions[:]) == slices.Max(s.Divisions[:]) {
		return strconv.Itoa(s.Divisions[0])
	}
	var pairs []string
	for slot, divisions := range s.Divisions {
		pairs = append(pairs, fmt.Sprintf("%d:%d", 1<<slot, divisions))
	}
	return "[" + strings.Join(pairs, ",") + "]"
}

// Edits put conf into effect.
func (v Variable) Edits(conf string) []edit.Edit {
	cuda, hip := edit.Env(string(CUDAVariable)), edit.Env(string(HIPVariable))
	switch {
	case conf == "":
		return []edit.Edit{cuda.Removed(), edit.Env("PYTORCH_ALLOC_CONF").Removed(), hip.Removed()}
	case v == HIPVariable:
		return []edit.Edit{cuda.Removed(), hip.To(conf)}
	}
	return []edit.Edit{cuda.To(conf)}
}

// ShellLine is Edits as one command.
func (v Variable) ShellLine(conf string) string {
	return strings.Join(edit.Paste(v.Edits(conf), edit.POSIX), "; ")
}
