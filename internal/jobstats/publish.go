package jobstats

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Own locates a process of this user's, and reports whether it is alive.
func Own(pid string) (job Job, alive bool) {
	const startField = 19 // after the command's name
	number, badNumber := strconv.Atoi(pid)
	stat, gone := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if badNumber != nil || gone != nil || len(fields) <= startField {
		return job, false
	}
	started, err := strconv.ParseUint(fields[startField], 10, 64)
	return Job{Root: "/", UID: os.Geteuid(), PID: number, Started: started}, err == nil
}

// Publish writes counters on behalf of a process that has no hook.
func (j Job) Publish(stats *Stats) error {
	_ = os.Mkdir(Folder(j.UID), 0o700) // open checks what is there
	root, err := j.open()
	if err != nil {
		return err
	}
	stats.Format, stats.Started, stats.Updated = Format, j.Started, float64(time.Now().Unix())
	text, err := json.Marshal(stats)
	name := fmt.Sprintf("%d.json", j.PID)
	if err == nil {
		err = root.WriteFile("."+name, text, 0o600)
	}
	if err == nil {
		err = root.Rename("."+name, name)
	}
	return errors.Join(err, root.Close())
}

// TakeRequest reports whether a snapshot was asked for since the last call.
func (j Job) TakeRequest() bool {
	root, err := j.open()
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }()
	return root.Remove(fmt.Sprintf("%d.request", j.PID)) == nil
}
