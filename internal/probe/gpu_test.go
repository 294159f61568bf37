package probe

import (
	"testing"

	"gpumem/internal/probe/cuda"
	"gpumem/internal/testkit"
	"gpumem/internal/units"
)

func openGPU(t *testing.T) cuda.Device {
	gpu, err := cuda.Open(0)
	if err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, gpu.Close()) })
	return gpu
}

func TestGPUReachesTheVerdictsAndIsLeftAsItWas(t *testing.T) {
	gpu := openGPU(t)
	before, err := gpu.FreeMemory()
	testkit.Must(t, err)
	result, err := Run(t.Context(), gpu, Scenarios, DefaultBudget)
	testkit.Must(t, err)
	for _, o := range result.Scenarios {
		if want, judged := wantVerdicts[o.Name]; o.VerifiedBytes == 0 ||
			judged && (!o.Reproduced || o.Diagnosis.Verdict != want) {
			t.Errorf("%+v", o)
		}
	}
	if failed := result.Scenarios[0].Cases[0]; units.Share(*failed.CachedUnused, *failed.Reserved) < 0.8 {
		t.Errorf("fragment failed with only %d of %d unused", *failed.CachedUnused, *failed.Reserved)
	}
	// The context keeps a few MiB for streams and graphs until it is closed.
	if after, err := gpu.FreeMemory(); err != nil || before-after > 16*units.MiB {
		t.Errorf("free memory went from %d to %d: %v", before, after, err)
	}
}

func TestGPUNoticesMemoryThatTwoBlocksShare(t *testing.T) {
	l := newLab(t.Context(), openGPU(t), DefaultBudget)
	first := l.alloc(l.newPool(l.budget, keeping), units.MiB)
	l.fill(l.main, first.address+units.KiB, units.KiB)
	if err := l.finish(); err == nil {
		t.Error("an overwritten block passed")
	} else {
		testkit.Contains(t, err.Error(), "128 words")
	}
}
