"""Saves a snapshot at SIGTERM, and then lets the signal do just what it would have done.

With no handler of the job's, the main thread may be stuck in a collective, where Python would never run one of ours.
So faulthandler, whose handler is C, writes to a pipe, and a thread saves and raises the signal again.
That thread needs the interpreter's lock, so the signal also sets an alarm, which ends a job that never lets go of it.
A Python handler of the job's is wrapped instead, out of its sight.
"""

from __future__ import annotations

import ctypes
import faulthandler
import os
import select
import signal
import threading
import time
from typing import Any, Callable

SAVE_SECONDS = 120
# The pipe is written before the C handler ends. It then sets its alarm and installs itself again, in about this long at most.
SETTLE_SECONDS = 0.05


def _set_native_handler(function: str | None) -> None:
    """Sets a function of the C library, or the default. Unlike signal.signal, this works in any thread."""
    libc = ctypes.CDLL(None)
    libc.signal(int(signal.SIGTERM), function and libc[function])


def _caught_natively() -> bool:
    """A handler set from C is invisible to the signal module."""
    with open("/proc/self/status", encoding="ascii", errors="replace") as status:
        masks = [int(line.split()[1], 16) for line in status if line.startswith("SigCgt:")]
    return any(mask >> (signal.SIGTERM - 1) & 1 for mask in masks)


class _SavingHandler:
    def __init__(self, guard: Sigterm, handler: Callable[[int, Any], Any]) -> None:
        self.guard = guard
        self.handler = handler

    def __call__(self, number: int, frame: Any) -> Any:
        self.guard.received = True
        self.guard.save()
        return self.handler(number, frame)


def _unwrapped(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _SavingHandler) else handler


class Sigterm:
    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save
        self.received = False
        self._pipe: tuple[int, int] | None = None
        self._armed = False
        self._set_handler, self._get_handler = signal.signal, signal.getsignal

    def wrap_handlers(self) -> None:
        signal.signal = self._signal
        signal.getsignal = lambda signalnum: _unwrapped(self._get_handler(signalnum))
        self._wrap_current()
        os.register_at_fork(after_in_child=self._forget)

    def _wrap_current(self) -> None:
        current = self._get_handler(signal.SIGTERM)
        if callable(current) and threading.current_thread() is threading.main_thread():
            self._set_handler(signal.SIGTERM, _SavingHandler(self, _unwrapped(current)))

    def _signal(self, signalnum: int, handler: Any) -> Any:
        if signalnum != signal.SIGTERM:
            return self._set_handler(signalnum, handler)
        self._disarm()
        try:
            return _unwrapped(self._set_handler(signalnum, _SavingHandler(self, handler) if callable(handler) else handler))
        finally:
            self._arm()

    def start(self) -> None:
        self._wrap_current()
        self._pipe = os.pipe()
        os.set_blocking(self._pipe[1], False)
        threading.Thread(target=self.finish_if_signalled, args=(None,), name="gpumem-sigterm", daemon=True).start()
        self._arm()

    def _arm(self) -> None:
        # A handler that restores the default and signals itself again must die on the spot.
        if self._pipe and not self.received and self._get_handler(signal.SIGTERM) == signal.SIG_DFL and not _caught_natively():
            # A handler is called with its signal's number, so this is alarm(15).
            _set_native_handler("alarm")
            faulthandler.register(signal.SIGTERM, self._pipe[1], all_threads=True, chain=True)
            self._armed = True

    def _disarm(self) -> None:
        if self._armed:
            self._armed = False
            # Something that went round the signal module's wrapper may have set a handler since; that one stays.
            current = self._get_handler(signal.SIGTERM)
            faulthandler.unregister(signal.SIGTERM)
            _set_native_handler(None)
            if current != signal.SIG_DFL and threading.current_thread() is threading.main_thread():
                self._set_handler(signal.SIGTERM, current)

    def _forget(self) -> None:
        self._disarm()
        self._pipe = None

    def finish_if_signalled(self, timeout: float | None) -> None:
        """Waits for the signal. The exit path calls it too, so that a job cannot outrun its own death."""
        if self._pipe is None:
            return
        poller = select.poll()
        poller.register(self._pipe[0], select.POLLIN)
        if any(event & select.POLLIN for _, event in poller.poll(timeout)):
            self.received = True
            time.sleep(SETTLE_SECONDS)
            signal.alarm(SAVE_SECONDS)
            self.save()
            self._disarm()
            os.kill(os.getpid(), signal.SIGTERM)
            # Still alive under the default means that a handler which was slower than that came back.
            for _ in range(20 if self._get_handler(signal.SIGTERM) == signal.SIG_DFL else 0):
                time.sleep(SETTLE_SECONDS)
                _set_native_handler(None)
                os.kill(os.getpid(), signal.SIGTERM)
