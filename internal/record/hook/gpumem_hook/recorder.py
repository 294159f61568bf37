"""Starts recording when the job starts CUDA, and decides when to save."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import time
from typing import Any

from . import support
from .counters import SAMPLE_SECONDS, Counters
from .publisher import Publisher
from .sigterm import Sigterm
from .snapshots import Snapshots
from .support import guarded

PUBLISH_SECONDS = 1.0


class Recorder:
    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._record_history = cuda.memory._record_memory_history
        self._job_records = False
        # Set once CUDA starts. A forked child inherits all this but not CUDA, so only this process may act.
        self._pid = 0
        self._counters = Counters(cuda)
        self._snapshots: Snapshots | None = None
        self._publisher: Publisher | None = None
        self._sigterm = Sigterm(lambda: guarded(self._finish)("sigterm"))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=guarded(self._follow), name="gpumem", daemon=True)

    def await_cuda(self) -> None:
        @functools.wraps(self._record_history)
        def record_as_the_job_says(*args: Any, **kwargs: Any) -> Any:
            self._job_records = True
            support.warn("the job records memory history by itself; its settings stand, and snapshots hold what it records")
            return self._record_history(*args, **kwargs)

        self._cuda.memory._record_memory_history = record_as_the_job_says
        self._sigterm.wrap_handlers()
        self._cuda._lazy_call(guarded(self._start))

    def _start(self) -> None:
        support.mark("cuda")
        backend = self._cuda.memory.get_allocator_backend()
        if backend != "native":
            support.warn(f"PyTorch cannot record under backend:{backend}; take it out of PYTORCH_CUDA_ALLOC_CONF for one run")
            return
        if not self._job_records:
            self._record_history(stacks=support.setting("STACKS"), max_entries=int(support.setting("MAX_ENTRIES")))
        self._pid = os.getpid()
        self._snapshots = snapshots = Snapshots(self._cuda, self._counters)
        sys.modules["torch"]._C._cuda_attach_out_of_memory_observer(guarded(lambda *_: snapshots.save_error()))
        for step in (self._save_at_exit, self._sigterm.start, self._count_steps, self._start_publishing, self._thread.start):
            guarded(step)()

    def _save_at_exit(self) -> None:
        atexit.register(guarded(self._exit))
        # A child that multiprocessing forked leaves through os._exit, and runs only these.
        util = sys.modules.get("multiprocessing.util")
        if util is not None and sys.modules["multiprocessing"].parent_process() is not None:
            util.Finalize(None, guarded(self._exit), exitpriority=0)

    def _count_steps(self) -> None:
        compiler = getattr(sys.modules["torch"], "compiler", None)
        is_compiling = getattr(compiler, "is_compiling", bool)
        note_step = guarded(self._counters.note_step)

        def after_step(optimizer: object, *_: object) -> None:
            if not is_compiling() and self._pid == os.getpid():
                note_step(optimizer)

        sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(after_step)

    def _start_publishing(self) -> None:
        if self._snapshots:
            self._publisher = Publisher(self._counters, self._snapshots.save_requested)

    def _follow(self) -> None:
        interval = float(support.setting("EVERY"))
        next_publish, next_save = 0.0, time.monotonic() + interval
        # Once an optimizer steps, the floor is read there, and this thread need wake only to publish.
        while not self._stopping.wait(PUBLISH_SECONDS if self._counters.steps else SAMPLE_SECONDS):
            for device in [] if self._counters.steps else self._counters.devices(look_for_new=False):
                device.note_time()
            if self._publisher and time.monotonic() >= next_publish:
                next_publish = time.monotonic() + PUBLISH_SECONDS - SAMPLE_SECONDS
                guarded(self._publisher.publish)()
            if self._snapshots and interval and time.monotonic() >= next_save:
                guarded(self._snapshots.save)("interval")
                next_save = time.monotonic() + interval

    def _finish(self, reason: str) -> None:
        if self._snapshots and self._pid == os.getpid():
            self._snapshots.save(reason)

    def _exit(self) -> None:
        if self._pid != os.getpid() or self._stopping.is_set():
            return
        # A thread that is still inside PyTorch when the interpreter ends can abort the process.
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        guarded(self._finish)("exit")
        self._sigterm.finish_if_signalled(0)
