"""Lets the processes of one run, and gpumem run itself, ask each other to save before they are stopped.

A launcher stops the other ranks when one fails. Catching its signal could change how they end, so the rank that is
leaving asks them first. A process that will answer has the mark listening-PID. It is asked by the mark save-PID,
which it removes when it has saved.
"""

from __future__ import annotations

import os
import time

from . import support

PATIENCE_SECONDS = 5.0
POLL_SECONDS = 0.02


def listen() -> None:
    support.mark(f"listening-{os.getpid()}")


def stop_listening() -> None:
    support.unmark(f"listening-{os.getpid()}")


def asked() -> bool:
    return support.is_marked(f"save-{os.getpid()}")


def answer() -> None:
    support.unmark(f"save-{os.getpid()}")


def ask_and_wait() -> None:
    others = [pid for pid in support.marked("listening-") if pid != str(os.getpid())]
    for pid in others:
        support.mark(f"save-{pid}")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(map(_will_answer, others)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _will_answer(pid: str) -> bool:
    return support.is_marked(f"save-{pid}") and support.is_marked(f"listening-{pid}") and os.path.exists(f"/proc/{pid}")
