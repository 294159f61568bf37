package series

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gpumem/internal/evidence/readings"
	"gpumem/internal/units"
)

const none = readings.Unknown

func collect(text string) ([]*readings.Series, error) {
	var c Collector
	c.Read([]byte(text), 0, len(text), 0)
	return c.Series()
}

func seriesIn(t *testing.T, text string) []*readings.Series {
	t.Helper()
	all, err := collect(text)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// inMiB has allocated, its peak, reserved, its peak, and what is in use.
type inMiB [readings.Used + 1]int64

func figuresOf(reading readings.Reading) (figures inMiB) {
	for figure, size := range reading.Bytes[:len(figures)] {
		if figures[figure] = none; size != none {
			figures[figure] = size / units.MiB
		}
	}
	return figures
}

func TestEachProgramsLineGivesItsOwnFigures(t *testing.T) {
	for line, want := range map[string]inMiB{
		"step 4: allocated 0.5 GiB reserved 2.0 GiB peak 1.5 GiB cached-unused 71%": {512, 1536, 2048, none, none},
		"it 9 | Reserved: 2048MB | Allocated: 512MB":                                {512, none, 2048, none, none},
		"GPU memory: 0.50 GB allocated, 2.00 GB reserved":                           {512, none, 2048, none, none},
		"[mem] alloc=0.5G max_alloc=1.5G resv=2.0G":                                 {512, 1536, 2048, none, none},
		"Allocated: 512.0 MiB, Max Allocated: 1,536.0 MiB, Cached: 2,048.0 MiB":     {512, 1536, 2048, none, none},
		"{'step': 3, 'mem_allocated_gb': 0.5, 'mem_reserved_gb': 2.0}":              {512, none, 2048, none, none},
		`{"step": 3, "memory_allocated": 536870912, "memory_reserved": 2147483648}`: {512, none, 2048, none, none},
		"step 3 allocated/reserved: 0.5/2.0 GB":                                     {512, none, 2048, none, none},
		"epoch 2 CPU RAM used 9.0 GB, GPU allocated 0.5 GB":                         {512, none, none, none, none},
		"[Rank 0] (after 4 iterations) memory (MB) | allocated: 512.06 | max allocated: 1536.06 | reserved: 2048.00 " +
			"| max reserved: 3072.00": {512, 1536, 2048, 3072, none},
		"epoch=0/micro_step=8/global_step=8, RunningAvgSamplesPerSec=9.1, MemAllocated=0.5GB, MaxMemAllocated=1.5GB": {
			512, 1536, none, none, none,
		},
		"[INFO] [utils.py:782:see_memory_usage] MA 0.5 GB         Max_MA 1.5 GB         CA 2.0 GB         Max_CA 3 " +
			"GB": {
			512, 1536, 2048, 3072, none,
		},
		"\x1b[31mstep: 10  \x1b[32mloss:  8.12  \x1b[33mmemory:  3.00GiB(15.60%)  \x1b[34mtps: 5,000": {
			none, none, none, 3072, none,
		},
		"step:5 - actor/lr:0.0 - perf/max_memory_allocated_gb:1.5 - perf/max_memory_reserved_gb:3.0 - " +
			"perf/cpu_memory_used_gb:90.1": {none, 1536, none, 3072, none},
		"Before init, memory allocated (GB): 0.5, memory reserved (GB): 2.0, device memory used/total (GB): 4.0/79.1": {
			512, none, 2048, none, 4096,
		},
		"mmengine - INFO - Epoch(train)  [1][ 50/7330]  lr: 1.9e-03  eta: 9:10:11  time: 0.4  data_time: 0.01  " +
			"memory: 1536  loss: 1.2": {none, 1536, none, none, none},
		"[03/04 10:00:04 d2.utils.events]:  eta: 2:10:00  iter: 4  total_loss: 2.7  max_mem: 1536M": {
			none, 1536, none, none, none,
		},
		"Epoch: [0]  [ 10/625]  eta: 0:05:01  loss: 6.9  time: 0.5  data: 0.1  max mem: 1536": {
			none, 1536, none, none, none,
		},
		"{'loss': 1.2, 'memory(GiB)': 4.0, 'global_step/max_steps': '5/100'}": {none, none, none, none, 4096},
	} {
		if all := seriesIn(t, line+"\n"); len(all) != 1 || figuresOf(all[0].Readings[0]) != want {
			t.Errorf("%s: want %v", line, want)
			for _, series := range all {
				t.Log(figuresOf(series.Readings[0]))
			}
		}
	}
}

func TestOtherSizesAreNoReadings(t *testing.T) {
	for _, line := range []string{
		"CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 8.00 GiB total capacity; 7.00 GiB already allocated)",
		"step 4 CPU Virtual Memory:  used = 21.4 GB, percent = 4.3%",
		"Loaded layer 12, memory allocated 3.2 GB",
		"Downloading model.safetensors: 45%|████  | 2.2G/4.9G [00:10<00:12, 215MB/s]",
		"step 7 RSS memory 3.1 GB",
		"Available KV cache memory: 3.62 GiB",
		"max_position_embeddings: 4096, max_shard_size 5GB",
	} {
		if all := seriesIn(t, line+"\n"); len(all) > 0 {
			t.Errorf("%s: got %v", line, figuresOf(all[0].Readings[0]))
		}
	}
}

func placesOf(series *readings.Series) (places []float64) {
	for _, reading := range series.Readings {
		places = append(places, reading.At)
	}
	return places
}

func TestReadingsArePlacedAlongTheBestAxis(t *testing.T) {
	for _, c := range []struct {
		format string
		counts []int
		axis   readings.Axis
		places []float64
	}{
		{"step %d allocated 1 GiB\n", []int{10, 20, 30}, readings.Steps, []float64{10, 20, 30}},
		{"step %d allocated 1 GiB\n", []int{10, 20, 10, 20}, readings.Steps, []float64{10, 20, 30, 40}},
		{"epoch %d allocated 1 GiB\n", []int{1, 2, 3}, readings.Epochs, []float64{1, 2, 3}},
		{"{'epoch': 0.%d, 'allocated_gb': 1}\n", []int{1, 2, 3}, readings.Epochs, []float64{0.1, 0.2, 0.3}},
		{"2026-03-04 10:00:%d allocated 1 GiB\n", []int{10, 15, 30}, readings.Seconds, []float64{0, 5, 20}},
		{"Allocated: %d GB\nReserved: 9 GB\n", []int{1, 2, 3}, readings.Count, []float64{1, 2, 3}},
		{"step %d loss 2.5\nAllocated: 1 GB\nReserved: 9 GB\n", []int{5, 10, 15}, readings.Steps, []float64{5, 10, 15}},
	} {
		var text string
		for _, count := range c.counts {
			text += fmt.Sprintf(c.format, count)
		}
		if got := seriesIn(t, text)[0]; got.Axis != c.axis || !slices.Equal(placesOf(got), c.places) {
			t.Errorf("%s: got %s %v", text, got.Axis, placesOf(got))
		}
	}
}

func TestRanksAndCardsAreKeptApart(t *testing.T) {
	for _, format := range []string{
		"[rank%d]: step %d allocated %d MiB\n", "GPU %d step %d allocated %d MiB\n",
		"2026/03/04 10:00:1%[2]d.00%[1]d, %[1]d, %[3]d MiB, 81559 MiB\n",
		"2026/03/04 10:00:1%[2]d.00%[1]d, %[3]d, 81559\n",
	} {
		var text string
		for step := range 6 {
			text += fmt.Sprintf(format, 0, step, 1000) + fmt.Sprintf(format, 1, step, 5000)
		}
		all := seriesIn(t, text)
		if len(all) != 2 || len(all[1].Readings) != 6 || slices.Max(all[0].Readings[5].Bytes[:]) != 1000*units.MiB {
			t.Errorf("%s: got %d series", format, len(all))
		}
	}
}

func TestTables(t *testing.T) {
	for text, want := range map[string]inMiB{
		"timestamp, memory.used [MiB], memory.total [MiB]\n2026/10/27 02:00:05.000, 812 MiB, 23034 MiB": {
			none, none, none, none, 812,
		},
		"memory.total [MiB], memory.reserved [MiB], memory.used [MiB]\n23034, 400, 812": {none, none, none, none, 812},
		"memory.free [MiB];memory.total [MiB]\n22222 MiB;23034 MiB":                     {none, none, none, none, 812},
		"812 MiB, 23034 MiB": {none, none, none, none, 812},
		"step,allocated_mb,reserved_mb,gpu_total_mb\n1,512,2048,23034": {512, none, 2048, none, none},
	} {
		all := seriesIn(t, text)
		if len(all) != 1 || figuresOf(all[0].Readings[0]) != want || all[0].Capacity != 23034*units.MiB {
			t.Errorf("%s: got %d series", text, len(all))
		}
	}
	if _, err := collect("memory.used [MiB];memory.total [MiB]\n1.812;23.034\n"); err == nil {
		t.Error("1.812 MiB was taken as it stands")
	}
}

func FuzzCollector(f *testing.F) {
	paths, _ := filepath.Glob("../../../testdata/series/*.[lc]*")
	for _, path := range append(paths, "../../../testdata/programs/memory-summary.log") {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data[:min(len(data), 1500)]))
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := collect(text)
		for _, series := range all {
			if len(series.Readings) == 0 || !slices.IsSorted(placesOf(series)) {
				t.Fatalf("got places %v", placesOf(series))
			}
			for _, reading := range series.Readings {
				if slices.Min(reading.Bytes[:]) < none || slices.Max(reading.Bytes[:]) < 0 {
					t.Fatalf("got %+v", reading)
				}
			}
		}
	})
}
