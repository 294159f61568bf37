//go:build linux && amd64 && cgo

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpumem/internal/testkit"
)

func TestAnyCUDAProgramIsDiagnosedHoweverItEnds(t *testing.T) {
	folder := t.TempDir()
	for _, line := range []string{
		"-shared -fPIC -Wl,-Bsymbolic -Wl,-soname,libcuda.so.1 testdata/standin/driver.c -o libcuda.so.1",
		"-g testdata/standin/job.c -ldl -lpthread -o job",
	} {
		args := strings.Fields(line)
		args[len(args)-1] = filepath.Join(folder, args[len(args)-1])
		if out, err := exec.Command(testkit.Program(t, "gcc", "cc"), args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	const leak = "job.c:18 forget_result"
	for line, c := range map[string]struct {
		status int
		says   []string
	}{
		"job killed":             {-1, []string{"LEAK", leak, "cudaFree("}},
		"job aborted":            {134, []string{"LEAK", leak}},
		"job too-large":          {2, []string{"SHORTFALL", "larger than the whole card"}},
		"job threshold":          {0, []string{"29 times", "keep = 33554432;"}},
		"job forked":             {0, []string{"2 snapshots", "LEAK", "healthy"}},
		"--no-driver job forked": {0, []string{"nothing was recorded"}},
		// These threads make more records than the log holds, and the first block must outlast them.
		"job threads": {0, []string{"HEALTHY", "2 MiB", "cudaMallocAsync"}},
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			env := []string{"LD_LIBRARY_PATH=" + folder, "PATH=" + folder + ":/usr/bin:/bin"}
			newProcess(t, env, strings.Fields("run "+line)...).finish(t).expect(t, c.status, c.says...)
		})
	}
}
