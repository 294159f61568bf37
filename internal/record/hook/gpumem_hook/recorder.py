"""Starts recording when the job starts CUDA, and decides when to save."""

from __future__ import annotations

import atexit
import functools
import sys
from typing import Any, Callable

from . import ending, imports, marks, peers, recomputation, settings, trial, unpatched
from .background import Background
from .census import Census
from .counters import SAMPLE_SECONDS, Counters
from .faults import guarded, warn
from .history import History
from .mutex import MutexGuard
from .publisher import Publisher
from .snapshots import PATIENCE, Snapshots, world_size
from .spill import Spill
from .steps import Steps

PUBLISH_SECONDS = 1.0
# Once an optimizer steps, the floor is read there, and the thread need work only to publish and to be asked.
STEPPING_WORK_SECONDS = 0.25
# Patience is saved up, so that a cell that is run again at once, and fails again, is still looked into.
SAVED_UP_SECONDS = 60.0
# These give an observer to device 0 alone, and on any other they throw bad_function_call in place of the job's error.
ONE_OBSERVER_VERSIONS = ("2.1.", "2.2.", "2.3.")
OWN_HISTORY = "the job records memory history by itself; its settings stand, and snapshots hold what it records"


class Recorder:
    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._record_history = cuda.memory._record_memory_history
        self._job_records = False
        # Set once CUDA starts. A forked child inherits all this but not CUDA, so only this process may act.
        self._pid = 0
        self._mutex = MutexGuard(self._keep_to_one_thread)
        self._counters = Counters(cuda)
        self._census = Census(enabled=settings.keeps_names())
        self._history = History(cuda, self._counters)
        self._snapshots = Snapshots(self._history, self._counters, self._census)
        self._publisher: Publisher | None = None
        self._interval = settings.number("EVERY")
        self._next_save = self._next_publish = self._next_work = 0.0
        self._next_scene = unpatched.monotonic() - SAVED_UP_SECONDS
        self._has_exited = False
        self._spill = Spill(cuda, self._counters, self._census, self._history, self._snapshots.save)
        self._trial = trial.Trial(cuda, self._counters, self._spill)
        self._background = Background(self._follow, self._pause, self._has_work)

    def await_cuda(self) -> None:
        @functools.wraps(self._record_history)
        def record_as_the_job_says(*args: Any, **kwargs: Any) -> Any:
            self._job_records = True
            warn(OWN_HISTORY)
            if self._pid == unpatched.getpid():
                self._history.leave_to_the_job()
            return self._record_history(*args, **kwargs)

        self._cuda.memory._record_memory_history = record_as_the_job_says
        self._mutex.watch(self._cuda.memory)
        imports.when_imported("torch.optim.optimizer", self._trial.watch_for_optimizer)
        self._cuda._lazy_call(guarded(self._start))

    def _start(self) -> None:
        marks.put(marks.CUDA, sys.executable or "")
        backend = self._cuda.memory.get_allocator_backend()
        if backend != "native":
            _say_unrecordable(backend)
            return
        if not settings.is_under_run() and getattr(sys.modules["torch"]._C, "_cuda_isHistoryEnabled", bool)():
            warn(OWN_HISTORY)
        elif not self._job_records:
            self._history.start(may_switch=not self._mutex.restricted)
        self._pid = unpatched.getpid()
        self._trial.keep_within_room()
        self._next_save = unpatched.monotonic() + self._interval
        steps = Steps(guarded(self._note_step))
        starts: list[Callable[[], None]] = [
            self._save_at_errors,
            steps.start,
            functools.partial(recomputation.watch, self._note_recomputation),
        ]
        if settings.is_under_run():
            starts += [self._save_at_exit, self._spill.start, self._start_publishing, self._start_following]
        for start in starts:
            guarded(start)()

    def _note_recomputation(self, change: int) -> None:
        if self._pid == unpatched.getpid() and self._mutex.allows_this_thread():
            self._history.count_recomputation(change)

    def _keep_to_one_thread(self) -> None:
        peers.stop_listening()
        if self._pid == unpatched.getpid():
            self._history.take_every_stack()

    def _save_at_errors(self) -> None:
        torch = sys.modules["torch"]
        if str(getattr(torch, "__version__", "")).startswith(ONE_OBSERVER_VERSIONS) and self._cuda.device_count() > 1:
            return  # the error is still in the trace at exit
        torch._C._cuda_attach_out_of_memory_observer(guarded(self._note_error))

    def _note_error(self, device: int, _size: int, allowed: int, _free: int) -> None:
        if self._pid != unpatched.getpid():
            return
        self._history.note_failure(device)
        self._counters.note_allowed(device, allowed)
        if settings.is_under_run():
            self._snapshots.save_sparingly("oom")
        elif unpatched.monotonic() >= self._next_scene:
            began = unpatched.monotonic()
            self._census.note_failure()
            self._next_scene = max(self._next_scene, began - SAVED_UP_SECONDS) + PATIENCE * (unpatched.monotonic() - began)

    def _save_at_exit(self) -> None:
        atexit.register(guarded(self._exit))
        # A child that multiprocessing forked leaves through os._exit, and runs only these.
        if _is_multiprocessing_child():
            sys.modules["multiprocessing.util"].Finalize(None, guarded(self._exit), exitpriority=0)

    def _start_publishing(self) -> None:
        self._publisher = Publisher(self._counters, self._census, self._save_requested)

    def _start_following(self) -> None:
        self._background.start()
        if not self._mutex.restricted:
            peers.listen()

    def _note_step(self, optimizer: object, name: str) -> None:
        if self._pid != unpatched.getpid() or not self._mutex.allows_this_thread():
            return
        guarded(self._history.note_step)(name, self._counters.note_step(optimizer))
        self._spill.note_step()
        if self._trial.has_stepped():
            self._end_trial()
        if self._counters.rising():
            self._census.take_sparingly(search_heap=False)
        if self._mutex.restricted:
            self._save_at_interval()

    def _end_trial(self) -> None:
        guarded(self._cuda.synchronize)()
        guarded(self._snapshots.save)("trial")
        trial.await_end()

    def _pause(self) -> float:
        watches_the_clock = not self._counters.steps or self._history.is_sampling
        return SAMPLE_SECONDS if watches_the_clock else STEPPING_WORK_SECONDS

    def _has_work(self) -> bool:
        now = unpatched.monotonic()
        return now >= self._next_work or self._history.is_overrun(now)

    def _follow(self) -> None:
        if self._counters.steps:
            self._next_work = unpatched.monotonic() + STEPPING_WORK_SECONDS
        with self._mutex.in_background() as may_read:
            if may_read:
                guarded(self._history.note_time)(self._counters.note_time())
                guarded(self._spill.note_time)()
                if self._trial.has_settled():
                    guarded(self._snapshots.save)("trial")
                    trial.await_end()
                if not self._counters.steps and self._counters.rising():
                    guarded(self._census.take_sparingly)(False)
                guarded(self._save_if_asked)()
                guarded(self._save_at_interval)()
            if self._publisher and unpatched.monotonic() >= self._next_publish:
                self._next_publish = unpatched.monotonic() + PUBLISH_SECONDS - SAMPLE_SECONDS
                guarded(self._publisher.publish)(may_read)

    def _save_if_asked(self) -> None:
        if peers.asked():
            try:
                self._snapshots.save_sparingly("asked")
            finally:
                peers.answer()

    def _save_at_interval(self) -> None:
        if self._interval and unpatched.monotonic() >= self._next_save:
            try:
                self._snapshots.save("interval")
            finally:
                self._next_save = unpatched.monotonic() + self._interval

    def _save_requested(self) -> str:
        if self._mutex.restricted:
            warn("no snapshot on request: the job has a custom allocator, beside which taking one could hang it")
            return ""
        return self._snapshots.save_requested()

    def save_for_report(self, path: str) -> None:
        if not self._cuda.is_initialized():
            raise RuntimeError("there is nothing to report: this process has not started CUDA through PyTorch")
        if self._cuda.memory.get_allocator_backend() != "native":
            raise RuntimeError("PyTorch takes no snapshot of this allocator; start the job with gpumem run instead")
        if not self._mutex.allows_this_thread():
            raise RuntimeError("beside a custom allocator, only the thread that made it can report without hanging the job")
        self._snapshots.save_for_report(path, ending.out_of_memory_text())

    def _exit(self) -> None:
        if self._pid != unpatched.getpid() or self._has_exited:
            return
        self._has_exited = True
        self._background.stop()
        guarded(ending.note)()
        guarded(self._snapshots.save)("exit")
        peers.stop_listening()
        if (world_size() or 1) > 1 or _is_multiprocessing_child():
            peers.ask_and_wait()


def _say_unrecordable(backend: str) -> None:
    if backend == "pluggable":
        reason = "the job replaced PyTorch's allocator with change_current_allocator, so PyTorch records nothing"
    else:
        reason = f"PyTorch cannot record under backend:{backend}; take it out of PYTORCH_CUDA_ALLOC_CONF for one run"
    marks.put(marks.UNRECORDABLE, reason)
    if backend == "pluggable" or not settings.has_stand_in():  # else the driver log has every request
        warn(reason)


def _is_multiprocessing_child() -> bool:
    return "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None
