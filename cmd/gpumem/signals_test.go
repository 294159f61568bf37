//go:build linux && cgo

package main

import (
	"syscall"
	"testing"

	"gpumem/internal/testkit"
)

func TestSIGTERMSavesAndThenDoesWhatItWould(t *testing.T) {
	const handler = "def handler(*_): sys.exit(5)\nassert signal.signal(15, handler) == signal.SIG_DFL and signal.getsignal(15) is handler\n"
	for name, c := range map[string]struct {
		script string
		status int
	}{
		"with no handler":                {"import torch; torch.step()", -1},
		"with a handler from before":     {handler + "import torch; torch.step()", 5},
		"with a handler from after":      {"import torch; torch.step()\n" + handler, 5},
		"with a handler that re-signals": {"import torch; torch.step()\nsignal.signal(15, lambda *_: (signal.signal(15, signal.SIG_DFL), os.kill(os.getpid(), 15)))", -1},
		"inside a C call": {
			"import ctypes, torch; torch.step()\nlock = ctypes.create_string_buffer(64)\nfor i in range(2): i and print('ready', flush=True); ctypes.CDLL(None).pthread_mutex_lock(lock)", -1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newJob(t, nil, nil, "import os, signal, sys, time\n"+c.script+"\nprint('ready', flush=True)\nwhile True: time.sleep(0.1)")
			testkit.Must(t, p.Start())
			p.stdout.await(t, "ready")
			testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
			p.finish(t).expect(t, c.status, "FRAGMENTATION")
			if wait, _ := p.ProcessState.Sys().(syscall.WaitStatus); c.status < 0 && wait.Signal() != syscall.SIGTERM {
				t.Errorf("ended by %v", wait.Signal())
			}
		})
	}
}

func TestSIGTERMEndsAJobThatHoldsTheInterpretersLock(t *testing.T) {
	t.Parallel()
	p := newJob(t, nil, nil, `
import ctypes, torch
torch.step()
libc, lock = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
libc.pthread_mutex_lock(lock)
libc.write(1, b"ready\n", 6)
libc.pthread_mutex_lock(lock)`)
	testkit.Must(t, p.Start())
	p.stdout.await(t, "ready")
	testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
	p.finish(t).expect(t, 128+int(syscall.SIGALRM))
}

// countsSignals waits for a signal, and then long enough for a relayed copy of it.
const countsSignals = `
import signal, time
count = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1): signal.signal(number, lambda *_: count.append(1))
time.sleep(0.3)
print("ready", flush=True)
while not count: time.sleep(0.01)
time.sleep(0.6)
print("signals", len(count))`

func TestASignalReachesAJobOnceWhoeverItIsSentTo(t *testing.T) {
	for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		for name, sign := range map[string]int{"gpumem": 1, "its group": -1} {
			t.Run(number.String()+" to "+name, func(t *testing.T) {
				t.Parallel()
				p := newJob(t, nil, nil, countsSignals)
				p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
				testkit.Must(t, p.Start())
				p.stdout.await(t, "ready")
				testkit.Must(t, syscall.Kill(sign*p.Process.Pid, number))
				testkit.Contains(t, p.finish(t).expect(t, 0).stdout, "signals 1")
			})
		}
	}
}
