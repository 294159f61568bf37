package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpumem/internal/testkit"
)

func gzipped(t *testing.T, data []byte, level int) []byte {
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, level)
	testkit.Must(t, err)
	_, err = w.Write(data)
	testkit.Must(t, err)
	testkit.Must(t, w.Close())
	return out.Bytes()
}

// tarred takes names and contents in turn.
func tarred(t *testing.T, members ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for member := range slices.Chunk(members, 2) {
		testkit.Must(t, w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		_, err := w.Write([]byte(member[1]))
		testkit.Must(t, err)
	}
	testkit.Must(t, w.Close())
	return out.Bytes()
}

// bomb is a few kilobytes that unpack to head and then 512 MiB of unit.
func bomb(t *testing.T, head, unit string) []byte {
	middle := gzipped(t, bytes.Repeat([]byte(unit), 1<<20/len(unit)), gzip.BestSpeed)
	return gzipped(t, append(gzipped(t, []byte(head), 0), bytes.Repeat(middle, 512)...), gzip.BestSpeed)
}

func TestDamageIsNeverPassedOver(t *testing.T) {
	snapshot := testkit.Read(t, testkit.Recording("thirty-holes-oom"))
	stored := gzipped(t, snapshot, gzip.NoCompression)
	message := string(testkit.Read(t, testkit.Path("examples/train.log")))
	log := gzipped(t, []byte(message+strings.Repeat("step\n", 50_000)), gzip.NoCompression)
	archive := tarred(t, "a/rank10", string(snapshot), "a/train.py", "import torch", "a/rank2", string(snapshot))
	for name, c := range map[string]struct {
		data   []byte
		status int
		says   string
	}{
		"a flipped bit":     {bytes.Replace(stored, []byte("workloads"), []byte("workloadr"), 1), 1, "checksum"},
		"a lost checksum":   {stored[:len(stored)-4], 0, "just before its checksum"},
		"padding":           {slices.Concat(stored, make([]byte, 512)), 0, "FRAGMENTATION"},
		"a second pickle":   {slices.Concat(snapshot, snapshot), 0, "More data follows"},
		"a cut log":         {log[:len(log)/2], 0, "a later error may be missing"},
		"a tar archive":     {gzipped(t, archive, gzip.BestSpeed), 0, "ranks 2, 10"},
		"a cut tar archive": {archive[:len(archive)-5000], 1, "files may be missing"},
		"endless numbers":   {bomb(t, "\x80\x04](", "K\x01"), 1, "--max-expansion"},
		"an endless memo":   {bomb(t, "\x80\x04]", "\x94"), 1, "--max-expansion"},
		"an old pickle":     {bomb(t, "(lp0\n", "I1\na"), 1, "--max-expansion"},
	} {
		t.Run(name, func(t *testing.T) {
			e := gpumem(string(c.data), "analyze", "-").expect(t, c.status)
			testkit.Contains(t, e.stdout+e.stderr, c.says)
		})
	}
}

func TestLinksInAFolderAreFollowedOrNamed(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a.pickles")
	other := testkit.Write(t, t.TempDir(), "memory.pickle",
		testkit.Read(t, testkit.Recording("shortfall-one-tensor-oom")))
	testkit.Write(t, root, "alpha/memory.pickle", testkit.Read(t, testkit.Recording("thirty-holes-oom")))
	testkit.Write(t, root, "train.py", "import torch")
	for link, target := range map[string]string{"beta": filepath.Dir(other), "loop": ".", "latest": "purged"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Skipf("this system makes no links: %v", err)
		}
	}
	e := gpumem("", "analyze", root).expect(t, 0, "latest, a link that leads nowhere")
	testkit.Contains(t, e.stdout, "2 reports", "alpha/memory.pickle", "beta/memory.pickle")
}

func TestEveryRankThatPrintedAMessageIsCounted(t *testing.T) {
	var log strings.Builder
	for rank := range 64 {
		fmt.Fprintf(&log, "[rank%d]: %s", rank, testkit.Read(t, testkit.Path("examples/train.log")))
	}
	testkit.Contains(t, gpumem(log.String(), "analyze", "-").expect(t, 0).stdout, "ranks 0-63")
}
