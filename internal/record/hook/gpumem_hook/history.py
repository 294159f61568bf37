"""Turns PyTorch's history on, and then its stacks on and off as the schedule says."""

from __future__ import annotations

import collections
import math
import re
import sys
import types
from typing import Any

from . import faults, inductor, settings, stacks, steps, unpatched, untaken
from .clock_schedule import ClockSchedule, Tick
from .counters import Counters, Device
from .counts import Counts, were_reset
from .schedule import EVENTS_PER_REQUEST, LEAST_REQUESTS, Schedule, Step
from .twins import Frames

# Some older versions empty the history whenever its settings change.
FIRST_SAMPLED_VERSION = (2, 7)
# A step that has lasted this many times as long as the last one is doing something else, such as validation.
OVERRUN = 2
MOST_FAILURES = 256
# Asking the driver what is free is a system call, which waits for other processes' calls.
ROOM_SECONDS = 2.0
# A short history is lengthened if it would hold fewer steps than this.
STEPS_TO_HOLD = 20
# Lengthening a ring that has come round would shuffle it, so that is done only well before.
LENGTHEN_BELOW_SHARE = 0.9


def _keeps_events_at_a_switch() -> bool:
    version = tuple(map(int, re.findall(r"\d+", str(getattr(sys.modules["torch"], "__version__", "")))[:2]))
    return version >= FIRST_SAMPLED_VERSION


class History:
    def __init__(self, cuda: Any, counters: Counters) -> None:
        self._cuda = cuda
        # As it is now, so that the job's mocks are not called.
        self._unpatched = types.SimpleNamespace(**vars(cuda))
        self._counters = counters
        self._record = cuda.memory._record_memory_history  # before the hook wraps it
        self._lock = unpatched.RLock()
        self._entries = self._most_entries = int(settings.get("MAX_ENTRIES"))
        self._schedule: Schedule | None = None  # None while every stack is taken
        self._clock_schedule = ClockSchedule()  # until the first step
        self._has_lacked_stacks = self._ticks_lack_stacks = False
        self._has_stacks = self._step_has_stacks = True
        self._has_switched = self._is_ours = False
        self._recomputations = 0
        self._counts: dict[int, Counts] = {}
        self._rooms: dict[int, float] = {}
        self._rooms_stale_at = 0.0
        self._stepped_at = self._ticked_at = unpatched.monotonic()
        self._overrun_at = math.inf
        self._counts_at_tick: dict[int, Counts] = {}
        # Each step's end: the calls so far on each device, and the optimizer's class. Any switch empties PyTorch's own marks.
        self._notes_ends = False
        most_ends = self._most_entries // (LEAST_REQUESTS * EVENTS_PER_REQUEST) + 1
        self._ends: collections.deque[tuple[dict[int, int], str]] = collections.deque(maxlen=most_ends)
        self._failures: collections.deque[tuple[int, Frames]] = collections.deque(maxlen=MOST_FAILURES)

    def start(self, may_switch: bool) -> None:
        self._notes_ends = _keeps_events_at_a_switch()
        # Without run, no thread watches for an overrun.
        if self._notes_ends and may_switch and settings.is_under_run() and not settings.takes_every_stack():
            self._entries = int(settings.get("FIRST_ENTRIES"))
            self._schedule = Schedule()
        self._record(stacks=settings.get("STACKS"), max_entries=self._entries)
        self._is_ours = True

    @property
    def entries(self) -> int:
        return self._entries

    @property
    def is_sampling(self) -> bool:
        return self._schedule is not None

    def _set(self, has_stacks: bool, entries: int) -> None:
        """Waits for the allocator's mutex, if anything changes."""
        if (has_stacks, entries) != (self._has_stacks, self._entries):
            self._apply(has_stacks, entries)
            self._has_stacks, self._entries = has_stacks, entries
            self._has_lacked_stacks |= not has_stacks

    def _apply(self, has_stacks: bool, entries: int) -> None:
        context = "alloc" if self._recomputations else "all"
        self._record(context=context if has_stacks else None, stacks=settings.get("STACKS"), max_entries=entries)
        self._has_switched = True

    def count_recomputation(self, change: int) -> None:
        with self._lock:
            self._recomputations += change
            if self._has_stacks and self._is_ours:
                self._apply(True, self._entries)

    def take_every_stack(self) -> None:
        """From now on."""
        with self._lock:
            self._set(True, self._entries)
            self._schedule = None

    def leave_to_the_job(self) -> None:
        """The job is about to give settings of its own, which may leave events out."""
        with self._lock:
            if self._has_lacked_stacks:
                self._record(enabled=None)  # empties the history, whose events nothing could mend from here on
            self._schedule, self._has_stacks, self._has_switched, self._has_lacked_stacks = None, True, False, False
            self._is_ours = self._notes_ends = False

    def note_step(self, optimizer: str, devices: list[Device]) -> None:
        """The devices must have been read just now."""
        with self._lock:
            if not self._notes_ends or not devices:
                return
            try:
                if not self._forget_steps_if_reset(devices):
                    self._follow(optimizer, devices)
            except BaseException:  # such as the job's KeyboardInterrupt
                self.take_every_stack()
                raise

    def _follow(self, optimizer: str, devices: list[Device]) -> None:
        before, self._counts = self._counts, {device.index: Counts.of(device.stats) for device in devices}
        self._ends.append(({index: counts.calls() for index, counts in self._counts.items()}, optimizer))
        if self._schedule is None:
            return
        changes = [counts.since(before.get(index, Counts())) for index, counts in self._counts.items()]
        step, entries = self._measure(devices, changes), self._entries_for(changes)
        self._step_has_stacks = self._schedule.wants_stacks_after(step, entries)
        self._set(self._step_has_stacks, entries)
        self._overrun_at = self._stepped_at + OVERRUN * step.seconds

    def _forget_steps_if_reset(self, devices: list[Device]) -> bool:
        """After reset_accumulated_memory_stats the counters no longer tell where the earlier steps lie in the trace."""
        was_reset = any(were_reset(device.stats) for device in devices)
        if was_reset:
            self._ends.clear()
            self.take_every_stack()
        return was_reset

    def _measure(self, devices: list[Device], changes: list[Counts]) -> Step:
        began, self._stepped_at = self._stepped_at, unpatched.monotonic()
        if self._stepped_at >= self._rooms_stale_at and not self._unpatched.is_current_stream_capturing():
            self._rooms_stale_at = self._stepped_at + ROOM_SECONDS
            self._rooms = {device.index: self._room_of(device) for device in devices}
        return Step(
            shape=tuple((change.requests, change.frees, change.released > 0) for change in changes),
            requests=max(change.requests for change in changes),
            seconds=self._stepped_at - began,
            floor=sum(device.requested for device in devices),
            peak=sum(device.peak_allocated for device in devices),
            fullness=max(device.peak_allocated / self._rooms.get(device.index, 1) for device in devices),
            released=any(change.released for change in changes),
            was_refused=any(change.refusals for change in changes),
            had_stacks=self._step_has_stacks,
        )

    def _room_of(self, device: Device) -> float:
        free, total = self._unpatched.mem_get_info(device.index)
        cap = total * self._unpatched.get_per_process_memory_fraction(device.index)
        return float(max(min(device.stats["reserved_bytes"]["all"]["current"] + free, cap), 1))

    def _entries_for(self, changes: list[Counts]) -> int:
        """Saving costs time and memory for each event, so only long steps get a long history."""
        is_too_short = any(STEPS_TO_HOLD * change.events() > self._entries for change in changes)
        if is_too_short and all(counts.events() < LENGTHEN_BELOW_SHARE * self._entries for counts in self._counts.values()):
            return self._most_entries
        return self._entries

    def note_time(self, devices: list[Device]) -> None:
        """Until the first step, the devices must have been read just now."""
        with self._lock:
            if self._counters.steps:
                if self.is_overrun(unpatched.monotonic()):
                    self._set(True, self._entries)
            elif self._schedule and devices and not self._forget_steps_if_reset(devices):
                # A job that has an optimizer is in its first step, however many batches that accumulates.
                tick = self._tick(devices)
                wants_stacks = steps.has_optimizer() or self._clock_schedule.wants_stacks_after(tick, self._entries)
                self._set(wants_stacks, self._entries)
                self._ticks_lack_stacks |= not wants_stacks

    def is_overrun(self, now: float) -> bool:
        """Holds while a step that has lasted too long still goes without stacks."""
        return not self._has_stacks and now >= self._overrun_at

    def _tick(self, devices: list[Device]) -> Tick:
        began, self._ticked_at = self._ticked_at, unpatched.monotonic()
        before, self._counts_at_tick = self._counts_at_tick, {device.index: Counts.of(device.stats) for device in devices}
        changes = [counts.since(before.get(index, Counts())) for index, counts in self._counts_at_tick.items()]
        return Tick(
            requests=sum(change.requests for change in changes),
            bytes_served=sum(change.served for change in changes),
            seconds=self._ticked_at - began,
            peak=sum(device.peak_allocated for device in devices),
            # Asking for the room would start a context on this thread's device.
            fullness=max(device.peak_allocated / device.capacity for device in devices),
            asked_driver=any(change.driver_calls or change.refusals for change in changes),
            floor_is_rising=self._counters.rising(),
            had_stacks=self._has_stacks,
        )

    def note_failure(self, device: int) -> None:
        """Runs within the request that failed, so its stack is still there.

        PyTorch may not have taken it though stacks are on by now: the hook's thread can switch them during a request.
        """
        if self._schedule is not None or self._has_lacked_stacks:
            self._failures.append((device, stacks.of_this_thread()))

    def snapshot(self) -> dict[str, Any]:
        """Every event in it has a stack, or a frame that says why not."""
        with self._lock, inductor.left_unimported():
            devices = self._counters.read() if self._has_switched else []
            calls = {device.index: Counts.of(device.stats).calls() for device in devices}
            snapshot: dict[str, Any] = self._cuda.memory._snapshot()
            self._forget_steps_if_reset(devices)
            ends, failures = list(self._ends), list(self._failures)
        for device, now in calls.items():
            steps_since = [(now - then[device], optimizer) for then, optimizer in ends if device in then]
            failed = [frames for on, frames in failures if on == device]
            faults.guarded(untaken.mend)(snapshot, device, steps_since, failed, self._ticks_lack_stacks)
        return snapshot
