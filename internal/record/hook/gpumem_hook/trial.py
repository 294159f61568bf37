"""What gpumem fit asks of a job: to keep within a room, and to stop after a few steps."""

from __future__ import annotations

import os
import time
from typing import Any

from . import peers, support


def steps() -> int:
    """Is 0 outside a trial."""
    return int(support.setting("STEPS"))


def keep_within_room(cuda: Any) -> None:
    room = int(support.setting("ROOM"))
    if room:
        # Some versions start a context on the device that they cap, so only this rank's is.
        device = int(os.environ.get("LOCAL_RANK", "0")) % cuda.device_count()
        cuda.set_per_process_memory_fraction(min(room / cuda.get_device_properties(device).total_memory, 1.0), device)


def await_end() -> None:
    """Ending by itself would have a launcher restart the job, or a script go on to its next command."""
    support.mark(f"waiting-{os.getpid()}")
    peers.stop_listening()
    while os.path.exists("/proc/" + support.setting("PID")):
        time.sleep(1)
    os._exit(1)
