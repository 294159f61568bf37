"""The hook's one thread.

The threading module never hears of it, so a job that joins or counts its threads finds none of ours. It takes no
signal, so those that the job blocks or waits for stay the job's.
"""

from __future__ import annotations

import os
import signal
from typing import Callable

from . import collector, faults, unpatched

_thread_ident: int | None = None


def is_current() -> bool:
    return unpatched.get_ident() == _thread_ident


class Background:
    def __init__(self, work: Callable[[], None], pause: Callable[[], float], has_work: Callable[[], bool]) -> None:
        """Wakes again and again, after a pause of so many seconds, and calls work if there is any.

        has_work must be brief: the job stands still whenever this thread holds the GIL for longer than one of its calls.
        """
        self._work = work
        self._pause = pause
        self._has_work = has_work
        self._go_on = unpatched.allocate_lock()
        self._running = unpatched.allocate_lock()
        self._go_on.acquire()

    def start(self) -> None:
        os.register_at_fork(after_in_child=collector.release)
        # A new thread inherits the mask, so there is no moment at which it could take a signal.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        jobs_stack_size = unpatched.stack_size(0)  # the job's may be too small for a snapshot
        try:
            unpatched.start_new_thread(faults.guarded(self._repeat), ())
        finally:
            unpatched.stack_size(jobs_stack_size)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _repeat(self) -> None:
        global _thread_ident
        _thread_ident = unpatched.get_ident()
        with self._running:
            while not self._go_on.acquire(True, self._pause()):
                if not self._has_work():
                    continue
                collector.hold()
                try:
                    self._work()
                finally:
                    collector.release()  # also mends a threshold that the job read from us, and put back

    def stop(self) -> None:
        """Waits for the work in hand: a thread that is inside PyTorch when the interpreter ends can abort the process."""
        self._go_on.release()
        with self._running:
            pass
