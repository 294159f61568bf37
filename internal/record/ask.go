package record

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// askToSave has every recorded process save a snapshot, as hook/gpumem_hook/peers.py describes, and waits for them.
// The wait is short because it comes out of the time that a scheduler gives the job to end.
func askToSave(marks string) {
	const patience, poll = 5 * time.Second, 20 * time.Millisecond
	var asked []string
	entries, _ := os.ReadDir(marks)
	for _, entry := range entries {
		pid, listening := strings.CutPrefix(entry.Name(), "listening-")
		if listening && os.WriteFile(filepath.Join(marks, "save-"+pid), nil, 0o600) == nil {
			asked = append(asked, pid)
		}
	}
	willAnswer := func(pid string) bool {
		return exists(marks, "save-"+pid) && exists(marks, "listening-"+pid) && exists("/proc", pid)
	}
	deadline := time.Now().Add(patience)
	for slices.ContainsFunc(asked, willAnswer) && time.Now().Before(deadline) {
		time.Sleep(poll)
	}
}

func exists(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return err == nil
}
