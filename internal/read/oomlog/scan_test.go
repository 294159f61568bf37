package oomlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gpumem/internal/evidence/logged"
	"gpumem/internal/testkit"
	"gpumem/internal/units"
)

const (
	mib, gib = units.MiB, units.GiB
	none     = logged.Unknown
	modern   = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. " +
		"GPU 1 has a total capacity of 80.00 GiB of which 512.00 MiB is free. " +
		"Process 77 has 8.00 GiB memory in use. Including non-PyTorch memory, " +
		"this process has 71.00 GiB memory in use. Of the allocated memory " +
		"60.00 GiB is allocated by PyTorch, and 10.00 GiB is reserved by PyTorch but unallocated. " +
		"If reserved but unallocated memory is large try setting " +
		"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation. " +
		" See documentation for Memory Management"
)

var modernFigures = logged.Figures{
	Form: logged.Caching, Backend: "CUDA", Device: 1, Requested: 2 * gib, Total: 80 * gib,
	Free: 512 * mib, Cap: none, Allocated: 60 * gib, Reserved: 70 * gib,
	PrivatePools: none, Own: 71 * gib, Others: 8 * gib, LargestOther: 77,
}

func scan(t testing.TB, text string) []*Message {
	t.Helper()
	log, err := Scan(strings.NewReader(text), 0)
	if err != nil {
		t.Fatal(err)
	}
	return log.Messages
}

func expectOne(t *testing.T, text string, want logged.Figures) {
	t.Helper()
	if messages := scan(t, text); len(messages) != 1 || messages[0].Figures != want || messages[0].Copies != 1 {
		var got []Message
		for _, message := range messages {
			got = append(got, *message)
		}
		t.Errorf("%.700s\n got %+v\nwant %+v", text, got, want)
	}
}

func TestEveryWording(t *testing.T) {
	for text, want := range map[string]logged.Figures{
		modern: modernFigures,
		"CUDA out of memory. Tried to allocate 98.00 MiB (GPU 0; 8.00 GiB total capacity; " +
			"7.00 GiB already allocated; 512 bytes free; 256.00 MiB cached)": {
			Form: logged.Caching, Hint: logged.PredatesSettings, Backend: "CUDA", Device: 0, Requested: 98 * mib,
			Total: 8 * gib, Free: 512, Cap: none, Allocated: 7 * gib,
			Reserved: 7*gib + 256*mib, PrivatePools: none, Own: none, Others: none,
		},
		"HIP out of memory. Tried to allocate 2.00 MiB (GPU 3; 16.00 GiB total capacity; 3.00 GiB already allocated; " +
			"9.00 GiB free; 4.00 GiB allowed; 4.00 GiB reserved in total by PyTorch)": {
			Form: logged.Caching, Hint: logged.Predates, Backend: "HIP", Device: 3, Requested: 2 * mib,
			Total: 16 * gib, Free: 9 * gib, Cap: 4 * gib, Allocated: 3 * gib,
			Reserved: 4 * gib, PrivatePools: none, Own: none, Others: none,
		},
		"NPU out of memory. Tried to allocate 1.00 GiB (NPU 2; 60.00 GiB total capacity; 50.00 GiB already " +
			"allocated; 51.00 GiB current active; 8.00 MiB free; 59.00 GiB reserved in total by PyTorch).": {
			Form: logged.Caching, Hint: logged.Predates, Backend: "NPU", Device: 2, Requested: gib,
			Total: 60 * gib, Free: 8 * mib, Cap: none, Allocated: 50 * gib,
			Reserved: 59 * gib, PrivatePools: none, Own: none, Others: none,
		},
		"XPU out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 16.00 GiB. Of the allocated " +
			"memory 15.00 GiB is allocated by PyTorch, and 4.00 MiB is reserved by PyTorch but unallocated.": {
			Form: logged.Caching, Backend: "XPU", Device: 0, Requested: gib, Total: 16 * gib,
			Free: none, Cap: none, Allocated: 15 * gib, Reserved: 15*gib + 4*mib,
			PrivatePools: none, Own: none, Others: none,
		},
		"MPS backend out of memory (MPS allocated: 17.00 GB, other allocations: 1.00 GB, max allowed: 18.00 GB). " +
			"Tried to allocate 256.00 MB on private pool.": {
			Form: logged.MPS, Backend: "MPS", Device: none, Requested: 256 * mib, Total: none,
			Free: none, Cap: 18 * gib, Allocated: 17 * gib, Reserved: none,
			PrivatePools: none, Own: none, Others: gib,
		},
		"Allocation on device 0 would exceed allowed memory. (out of memory)\nCurrently allocated     : 6.00 " +
			"GiB\nRequested               : 3.00 GiB\nDevice limit            : 8.00 GiB\n" +
			"Free (according to CUDA): 0 bytes\nPyTorch limit (set by user-supplied memory fraction)\n               " +
			"         : 17179869184.00 GiB": {
			Form: logged.Async, Backend: "CUDA", Device: 0, Requested: 3 * gib, Total: 8 * gib,
			Free: 0, Cap: none, Allocated: 6 * gib, Reserved: none,
			PrivatePools: none, Own: none, Others: none,
		},
		"CUDA out of memory. Tried to allocate more than 1EB memory.": logged.UnknownFigures(logged.SizeBug),
		"RuntimeError: CUDA error: out of memory":                     logged.UnknownFigures(logged.Runtime),

		"RuntimeError: CUDA error: out of memory\n" +
			"RuntimeError: CUDA error: unknown error\n": logged.UnknownFigures(logged.Runtime),
		"cuda runtime error (2) : out of memory at THCStorage.cu:58": logged.UnknownFigures(logged.Runtime),
		"cuDNN error: CUDNN_STATUS_ALLOC_FAILED":                     logged.UnknownFigures(logged.Library),
		`NVML_SUCCESS == r INTERNAL ASSERT FAILED at ` +
			`"../c10/cuda/CUDACachingAllocator.cpp":830, please`: logged.UnknownFigures(logged.NVMLAssertion),
		"XPU out of memory, please use `empty_cache`": logged.UnknownFigures(logged.Vague),
	} {
		expectOne(t, text, want)
	}
}

func TestOtherTalkOfMemoryIsNoMessage(t *testing.T) {
	for _, text := range []string{`"OOMKilled": false,`, "1~3 GiB memory per GPU. " +
		"If you are running out of memory, consider decreasing",
		"Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.10GiB with freed_by_count=0. The caller",
		"java.lang.OutOfMemoryError: " +
			"Java heap space", "built by PyTorch", "except torch.cuda.OutOfMemoryError:"} {
		if messages := scan(t, text); len(messages) > 0 {
			t.Errorf("%q gives %+v", text, messages[0])
		}
	}
}

func TestWrappingAtAnyWidthChangesNothing(t *testing.T) {
	for _, frame := range []string{
		"%s\n", "%s\r\n", "[rank3]: %s\n", "2026-01-02 10:11:12 | ERROR | %s\n", "\x1b[31m%s\x1b[0m\n", "│ %s │\n",
		`%s\n`,
	} {
		for width := 40; width <= 200; width++ {
			var text strings.Builder
			for rest := modern; rest != ""; rest = rest[min(width, len(rest)):] {
				fmt.Fprintf(&text, frame, rest[:min(width, len(rest))])
			}
			if expectOne(t, text.String(), modernFigures); t.Failed() {
				return
			}
		}
	}
}

func TestAMessageIsFoundAcrossTheEdgeOfAChunk(t *testing.T) {
	const first, second = lookBehind + firstChunkSize, lookBehind + firstChunkSize + chunkSize
	for _, edge := range []int{first, first + lookAhead, second, second + lookAhead} {
		for offset := 0; offset < len(modern); offset += 23 {
			text := strings.Repeat("\n", edge-offset) + modern + strings.Repeat("\n", 2*lookAhead)
			if messages := scan(t, text); len(messages) != 1 || messages[0].Figures != modernFigures ||
				messages[0].Copies != 1 || messages[0].Line != int64(edge-offset+1) {
				t.Fatalf("%d bytes before %d: %+v", offset, edge, messages[0])
			}
		}
	}
}

func TestKnowingALogsSizeChangesNothing(t *testing.T) {
	for _, before := range []int{0, bufferSize, firstChunkSize, 2 * firstChunkSize} {
		text := strings.Repeat("step 1 allocated 1 GiB\n", before/23) + modern
		blind, err := Scan(strings.NewReader(text), 0)
		knowing, otherErr := Scan(strings.NewReader(text), int64(len(text)))
		if err != nil || otherErr != nil || len(blind.Messages) != 1 || !reflect.DeepEqual(blind, knowing) {
			t.Errorf("after %d bytes: got %+v and %+v", before, blind, knowing)
		}
	}
}

func TestRanksAndTracebacksAreKeptApart(t *testing.T) {
	messages := scan(t, `[rank2]: Traceback (most recent call last):
[rank2]:   File "/job/train.py", line 41, in step
[rank5]:   File "/job/other.py", line 9, in wait
[rank2]:   File "/env/site-packages/torch/nn/functional.py", line 7, in gelu
[rank2]: `+modern+"\n[rank5]: "+modern+"\ntorch.OutOfMemoryError: see above")
	if m := messages[0]; len(messages) != 1 || m.Rank != 2 || m.Copies != 2 || m.Line != 5 ||
		m.Traceback.Site.String() != "train.py:41 step" {
		t.Errorf("got %d messages, the first %+v", len(messages), m)
	}
}

func TestProcessesAreToldApartByTheirPrefixes(t *testing.T) {
	for _, prefix := range []string{
		"(Worker pid=%d, ip=10.0.0.1) ", "[pod/job-%d/main] ", "worker-%d  | ", "[1,%d]<stderr>:",
		"[pod/job-%d/main] [rank0]: ",
	} {
		var text string
		for i, who := range []int{1, 2, 1} {
			text += fmt.Sprintf(prefix, who) + strings.Replace(modern, "2.00", fmt.Sprint(i+1, ".00"), 1) + "\n"
		}
		if m := scan(t, text); !m[0].Superseded || m[1].Superseded || m[2].Superseded {
			t.Errorf("%s: got %+v", prefix, m)
		}
	}
}

func TestATracebackKeepsItsLineHoweverItWasSaved(t *testing.T) {
	lines := []string{
		"Traceback (most recent call last):", `  File "/job/train.py", line 3, in <module>`, "    main()",
		`  File "/job/model.py", line 88, in forward`, "    self.head(x)",
		`  File "/env/site-packages/torch/nn/functional.py", line 7, in gelu`, "    return f(x)", modern,
	}
	each := func(format func(line string) string) (text string) {
		for _, line := range lines {
			text += format(line)
		}
		return text
	}
	record := "{\n" + strings.Repeat("  \"label\": 1,\n", 20) + "  \"text\": %q\n},\n"
	for name, text := range map[string]string{
		"flattened": strings.Join(lines, " "),
		"CR":        strings.Join(lines, "\r"),
		"CSV":       each(func(line string) string { return `1,"` + strings.ReplaceAll(line, `"`, `""`) + "\"\r\n" }),
		"JSON":      each(func(line string) string { return fmt.Sprintf(record, line) }),
		"notebook": `"evalue": "` + modern + "\",\n" +
			`"File \u001b[0;32m/job/model.py:88\u001b[0m, in Net.forward(self)\n--> 88 x\n",` + "\n\"" + modern,
		"rich": "│ /job/model.py:88 in forward │\n│ │\n│ ❱ 88 │ x │\n│ │\n" +
			"│ /env/site-packages/torch/nn/fun │\n│ ctional.py:7 in gelu │\n│ │\n│ ❱ 7 │ y │\n╰──╯\n" + modern,
	} {
		if got := scan(t, text)[0].Traceback.Site.String(); got != "model.py:88 forward" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTracebacks(t *testing.T) {
	const inTorch = "/env/site-packages/torch/nn/functional.py"
	for above, want := range map[string]string{
		"  File \"/a/upload.py\", line 7, in push\n    s3.put()\n" +
			"ConnectionError: refused\nskipping a batch: ": "an unrecorded line",
		"Cell In[12], line 5\n----> 5 out = model(x)\n\nFile " + inTorch + ":17, in Module.run(self)\n-> 17 return " +
			"f()\n\n": "<ipython-input-12>:5 <module>",
		"<ipython-input-3-ab> in fit(model)\n      4 \n----> 5 model(x)\n\n" + inTorch + " in softmax(input)\n-> " +
			"1888 input.softmax()\n\n": "<ipython-input-3-ab>:5 fit",
	} {
		if got := scan(t, above+modern)[0].Traceback.Site.String(); got != want {
			t.Errorf("got %s, want %s, from:\n%s", got, want, above)
		}
	}
}

func TestASavedNotebooksErrorHasTheLineOfItsWholeTraceback(t *testing.T) {
	// The file has the message twice: above the traceback as a field, and at its end.
	notebook, err := json.MarshalIndent(map[string]any{"evalue": modern, "traceback": []string{
		"OutOfMemoryError      Traceback (most recent call last)",
		"Cell \x1b[0;32mIn[7], line 2\x1b[0m\n----> 2 model(x)\n",
		"File /job/train.py:17, in step()\n-> 17 return f()\n",
		"File /job/blocks.py:5, in Block.forward(self)\n-> 5 return self.net(x)\n",
		"File /job/model.py:88, in Net.forward(self)\n-> 88 return self.head(x)\n",
		"\x1b[0;31mOutOfMemoryError\x1b[0m: " + modern,
	}}, "", " ")
	testkit.Must(t, err)
	text := strings.ReplaceAll(string(notebook), `\u003e`, ">")
	if got := scan(t, text)[0].Traceback.Site.String(); got != "model.py:88 forward" {
		t.Errorf("got %s", got)
	}
}

func TestMessagesThatDifferOnlyInAPIDAreOne(t *testing.T) {
	messages := scan(t, modern+"\n"+strings.Replace(modern, "Process 77", "Process 78", 1))
	if len(messages) != 1 || messages[0].Copies != 2 {
		t.Errorf("got %d messages", len(messages))
	}
}

func TestTheLastOfTooManyMessagesIsKept(t *testing.T) {
	var text strings.Builder
	for i := range MaxMessages + 50 {
		text.WriteString(strings.Replace(modern, "2.00 GiB", fmt.Sprintf("%d.00 MiB", i+1), 1) + "\n")
	}
	log, err := Scan(strings.NewReader(text.String()), 0)
	if err != nil || len(log.Messages) != MaxMessages || log.Omitted != 50 ||
		log.Messages[MaxMessages-1].Requested != (MaxMessages+50)*mib {
		t.Errorf("kept %d and omitted %d", len(log.Messages), log.Omitted)
	}
}

func FuzzScan(f *testing.F) {
	paths, _ := filepath.Glob("../../../testdata/logs/*")
	programs, _ := filepath.Glob("../../../testdata/programs/*.log")
	paths = append(paths, programs...)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range scan(t, string(data)) {
			lines := int64(bytes.Count(data, []byte{'\n'})) + 1
			if min(m.Requested, m.Total, m.Free, m.Cap, m.Allocated, m.Reserved, m.Own, m.Others) < logged.Unknown ||
				m.Line < 1 || m.Line > lines {
				t.Errorf("got %+v", m)
			}
		}
	})
}

func BenchmarkScanOneErrorRepeated(b *testing.B) {
	text := strings.Repeat("CUDA out of memory. Tried to allocate 2.00 GiB\n10:11:12 CUDA error: out of memory\n",
		10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		scan(b, text)
	}
}

func BenchmarkScan(b *testing.B) {
	text := strings.Repeat("2026-01-02 10:11:12 INFO step 1200 loss 2.3141 tokens/s 18211 memory 61.2 GiB\n",
		200_000) + modern
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		scan(b, text)
	}
}

func TestCopiesInARowAreOneMessage(t *testing.T) {
	messages := scan(t, strings.Repeat("RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n", 50))
	if len(messages) != 1 || messages[0].Copies != 50 {
		t.Errorf("got %d messages, the first %+v", len(messages), messages[0])
	}
}

func BenchmarkScanMemoryLines(b *testing.B) {
	var text strings.Builder
	for step := range 2_000_000 {
		fmt.Fprintf(&text, "2026-01-02 10:11:12.123 step %d: allocated 10.%d GiB reserved 12.0 GiB\n", step, step%7)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		scan(b, text.String())
	}
}
