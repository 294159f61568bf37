package allocator

import (
	"strings"
	"testing"
)

func TestSettingsAreSpeltBackPlainly(t *testing.T) {
	for conf, want := range map[string]string{
		"": "", "backend:native": "", "expandable_segments:False": "", "per_process_memory_fraction:1.0": "",
		" max_split_size_mb : 128 , expandable_segments:True":         "expandable_segments:True,max_split_size_mb:128",
		`export PYTORCH_CUDA_ALLOC_CONF="roundup_power2_divisions:4"`: "roundup_power2_divisions:4",
		"pinned_num_register_threads:8,garbage_collection_threshold:0.600": "garbage_collection_threshold:0.6," +
			"pinned_num_register_threads:8",
	} {
		if settings, err := Parse(conf); err != nil || settings.Conf() != want {
			t.Errorf("Parse(%q) gives %q, %v; want %q", conf, settings.Conf(), err, want)
		}
	}
}

func TestAListOfDivisionsFillsBelowItsFirstAndAboveItsLast(t *testing.T) {
	settings, err := Parse("roundup_power2_divisions:[4:1,16:8,>:2],max_split_size_mb:64")
	if want := [16]int{1, 1, 1, 0, 8, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}; err != nil || settings.Divisions != want ||
		settings.MaxSplit != 64*mib {
		t.Errorf("got %+v, %v", settings, err)
	}
}

func TestBadSettingsNameTheirFault(t *testing.T) {
	for conf, want := range map[string]string{
		"expandable_segments:true":         "exactly True",
		"expandable_segments=True":         "no such option",
		"max_split_size_mb:16":             "at least the large segment",
		"max_split_size_mb:big":            "whole number",
		"roundup_power2_divisions:3":       "power of two",
		"roundup_power2_divisions:[64:2":   "closing bracket",
		"garbage_collection_threshold:1":   "between 0 and 1",
		"garbage_collection_threshold:NaN": "between 0 and 1",
		"backend:cudaMallocAsync":          "probe replay",
		"pinned_x:$(reboot)":               "no such option",
	} {
		if _, err := Parse(conf); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gives %v, want %q", conf, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("expandable_segments:True,roundup_power2_divisions:[256:1,>:4],per_process_memory_fraction:0.5,pinned_a:1")
	f.Fuzz(func(t *testing.T, conf string) {
		settings, err := Parse(conf)
		if strings.ContainsAny(settings.Conf(), "$`'\";&| \n") {
			t.Errorf("%q is not safe to paste", settings.Conf())
		}
		if again, _ := Parse(settings.Conf()); err == nil && again != settings {
			t.Errorf("%q is spelt %q, which reads differently", conf, settings.Conf())
		}
	})
}
