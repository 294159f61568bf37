package oomlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheFinderFindsWhatAPlainSearchDoes(t *testing.T) {
	random, triggers := rand.New(rand.NewPCG(1, 2)), allTriggers()
	var text []byte
	for range 2000 {
		piece := triggers[random.IntN(len(triggers))].text
		text = append(text, piece[:len(piece)-random.IntN(2)]...)
	}
	want := 0
	for _, trigger := range triggers {
		if len(trigger.text) < shortestTrigger {
			t.Errorf("%q is too short to be found", trigger.text)
		}
		for at := range text {
			if bytes.HasPrefix(text[at:], []byte(trigger.text)) {
				want++
			}
		}
	}
	for middle := 1000; middle < 1000+2*stride; middle++ {
		hits := slices.Concat(theFinder().hitsIn(text, 0, middle, nil),
			theFinder().hitsIn(text, middle, len(text), nil))
		if len(hits) != want {
			t.Errorf("cut at %d: %d hits, want %d", middle, len(hits), want)
		}
	}
}

func everyLine(format string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for line := range strings.Lines(text) {
			fmt.Fprintf(&out, format, strings.TrimSuffix(line, "\n"))
		}
		return out.String()
	}
}

func jsonLines(text string) string {
	var out bytes.Buffer
	for line := range strings.Lines(text) {
		_ = json.NewEncoder(&out).Encode(map[string]string{"log": line, "time": "2026-01-02T10:11:12Z"})
	}
	return out.String()
}

// folded breaks lines at a width, between words or anywhere. Tables are never pasted that narrow.
func folded(width int, atWords bool) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for line := range strings.Lines(text) {
			for len(line) > width+1 && line[0] != '|' {
				end := width
				if space := strings.LastIndex(line[:width], " "); atWords && space > 0 {
					end = space + 1
				}
				out.WriteString(line[:end] + "\n")
				line = line[end:]
			}
			out.WriteString(line)
		}
		return out.String()
	}
}

func TestEveryProgramSurvivesEveryWrapping(t *testing.T) {
	wrappings := map[string]func(string) string{
		"crlf": everyLine("%s\r\n"), "rank": everyLine("[rank3]: %s\n"), "srun": everyLine("12: %s\n"),
		"time":    everyLine("2026-01-02T10:11:12.123Z %s\n"),
		"colours": everyLine("\x1b[31m%s\x1b[0m\n"), "compose": everyLine("serve-1  | %s\n"),
		"ray": everyLine("(Worker pid=77) %s\n"), "one field": everyLine(`%s\n`), "json": jsonLines,
		"web page":       strings.NewReplacer(" ", "\u00a0").Replace,
		"printed thrice": func(text string) string { return strings.Repeat(text, 3) },
	}
	for width := 72; width <= 132; width += 12 {
		wrappings[fmt.Sprint("words ", width)] = folded(width, true)
		wrappings[fmt.Sprint("columns ", width)] = folded(width, false)
	}
	read := func(text string) (found []string) {
		for _, m := range scan(t, text) {
			if m.wording != nil {
				found = append(found, fmt.Sprint(m.Program, m.Form, m.Requested, m.Allocated, m.Free, m.Cap))
			}
		}
		return found
	}
	paths, _ := filepath.Glob("../../../testdata/programs/*.log")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want := read(string(data))
		for name, wrap := range wrappings {
			if got := read(wrap(string(data))); !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %v, want %v", filepath.Base(path), name, got, want)
			}
		}
	}
}

func TestOtherVersionsWordings(t *testing.T) {
	for _, c := range []struct {
		program   string
		requested int64
		text      string
	}{
		{"vllm", none, "The model's max seq len (32768) is larger than the maximum number of tokens that can be " +
			"stored in KV cache (9024)."},
		{"vllm", 8 * gib, "with the model's max seq len (65536), 8.0 GiB KV cache is needed, which is larger than " +
			"the available KV cache memory (1.5 GiB)."},
		{"vllm", 18 * gib, "Free memory on device cuda:1 (2.0/20.0 GiB) on startup is less than desired GPU " +
			"memory utilization (0.9, 18.0 GiB)."},
		{"jax", gib, "Failed to allocate request for 1.00GiB (1073741824B) on device ordinal 0"},
		{"tensorflow", gib, "ResourceExhaustedError: Out of memory while trying to allocate 1073741824 bytes."},
		{"tensorflow", 2 * mib, "OOM when allocating tensor with shape[1024,1024] and type half on " +
			"/job:localhost/replica:0/task:0/device:GPU:1 by allocator GPU_1_bfc"},
		{"", 4 * mib, "OOM when allocating tensor with shape[1024,1024] and type float on " +
			"/job:localhost/replica:0/task:0/device:CPU:0 by allocator cpu"},
		{"tensorflow", 4 * mib, "OOM when allocating tensor of shape [1024,1024] and type float\n2 errors"},
		{"tensorflow", none, "OOM when allocating tensor with shape[] and type float on " +
			"/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc"},
		{"tensorflow", 512, "Allocator (GPU_0_bfc) ran out of memory trying to allocate 512B (rounded to 512)"},
		{"", 512, "Allocator (gpu_host_bfc) ran out of memory trying to allocate 512B (rounded to 512)"},
		{"jax", 512, "Failed to allocate request for 512B (512B) on device ordinal 0"},
		{"ollama", none, "Error: llama runner process has terminated: cudaMalloc failed: out of memory"},
		{"llama.cpp", none, "CUDA error: out of memory\n  current device: 0, in function alloc at ggml-cuda.cu:370"},
		{"cupy", 512, "OutOfMemoryError: out of memory to allocate 512 bytes (total 4096 bytes)"},
		{"rmm", none, "std::bad_alloc: RMM failure at:pool_memory_resource.hpp:183: Maximum pool size exceeded"},
		{"onnxruntime", 4096, "Failed to allocate memory for requested buffer of size 4096\n2026-01-02 10:11:12 done"},
		{"paddle", mib, "Out of memory error on GPU 0. Cannot allocate 1.000000MB memory on GPU 0, " +
			"available memory is only 0.500000MB."},
		{"paddle", 512 << 10, "Cannot allocate 512.000000kB memory on GPU 0, available memory is only 0.000000B."},
		{"paddle", mib, "Cannot allocate 1MB(1048576B) memory on GPU 0, available memory is only 2kB(2048B)."},
		{"paddle", 256, "Cannot allocate 256.000000B memory on GPU 0, available memory is only 0.000000B."},
		{"paddle", 2 * gib, "Cannot allocate 2.000000GB memory on GPU Virtual Memory 0, 14.750000GB memory has " +
			"been allocated and available memory is only 1.000000GB."},
		{"onnxruntime", none, "CUDA failure 2: out of memory ; GPU=1 ; hostname=node1 ; expr=cudaMalloc(&p, size);"},
		{"nccl", 4096, "NCCL WARN Cuda failure 'out of memory'\nNCCL WARN Failed to CUDA calloc async 4096 bytes"},
		{"", none, "kernel: Out of memory: Killed process 7 (python)"},
		{"", none, "srun: error: node1: task 0: Out Of Memory\nslurmstepd: error: Detected 2 oom-kill event(s) in"},
		{"", none, "trainer-0   0/1   OOMKilled   3   9m"},
		{"", 2 * gib, "MemoryError: Unable to allocate 2.00 GiB for an array with shape (9, 9)"},
		{"", none, "  File \"/torch/utils/data/_utils/pin_memory.py\", line 58, in pin_memory\n" +
			"RuntimeError: CUDA error: out of memory"},
	} {
		if got := scan(t, c.text); len(got) != 1 || got[0].Program != c.program || got[0].Requested != c.requested {
			t.Errorf("%s: got %d messages", c.text, len(got))
			for _, m := range got {
				t.Logf("%+v", m)
			}
		}
	}
}

func TestEveryClauseCanBeFound(t *testing.T) {
	for _, wording := range wordings {
		for _, said := range wording.Clauses {
			compile(said.Pattern) // it panics at a bad one
			for _, trigger := range said.Triggers {
				if len(trigger) < shortestTrigger {
					t.Errorf("%q is too short to be found", trigger)
				}
			}
		}
	}
}

func TestCopiesAreReadAlikeOnceTheyAreRemembered(t *testing.T) {
	const copies = 3 * readsBeforeMemo
	var text strings.Builder
	for i := range copies {
		stamp := fmt.Sprintf("2026-01-02 10:%02d:%02d,%03d ", i/60%60, i%60, i%1000)
		text.WriteString(stamp + strings.Replace(modern, "2.00", fmt.Sprint(1+i%2, ".00"), 1) + "\n")
		fmt.Fprintf(&text, "%sOut of memory allocating %d bytes (allocated so far: 9 bytes).\n", stamp, 1000+1000*(i%3))
	}
	var got []int
	for _, m := range scan(t, text.String()) {
		got = append(got, m.Copies)
	}
	if want := []int{copies / 2, copies / 3, copies / 2, copies / 3, copies / 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
