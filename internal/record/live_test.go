//go:build linux

package record

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gpumem/internal/testkit"
)

func TestOnlyTheLatestEndedProcessesKeepTheirLogs(t *testing.T) {
	const pastAnyPID = 1 << 23
	folder := t.TempDir()
	write := func(pid, second int) string {
		path := testkit.Write(t, folder, fmt.Sprint(pid, "-log"), "")
		testkit.Must(t, os.Chtimes(path, time.Time{}, time.Unix(int64(second), 0)))
		return path
	}
	alive, oldest := write(os.Getpid(), 1), write(pastAnyPID, 2)
	for i := 1; i <= mostEndedLogs; i++ {
		write(pastAnyPID+i, 2+i)
	}
	pruneLogs(folder)
	left, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(left) != mostEndedLogs+1 || !slices.Contains(left, alive) || slices.Contains(left, oldest) {
		t.Errorf("left %v", left)
	}
}
