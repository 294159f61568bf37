"""Decides which steps get stacks. Taking them is most of what recording costs, and a job is a loop, so most are known."""

from __future__ import annotations

from typing import Hashable, NamedTuple

# A leak's verdict is sure from ten steps, and the first two are warm-up.
FIRST_STEPS = 12
# One step in this many is a sample. It is prime, so that samples do not keep falling on a job's every tenth step.
SAMPLE_PERIOD = 61
# After a step that told something new, so many more get stacks.
STEPS_AFTER_NEWS = 2
STEPS_AFTER_REFUSAL = 100
# A stack takes about 5 microseconds, so below this rate they cost under 1%.
CHEAP_REQUESTS_PER_SECOND = 2000
LEAST_REQUESTS = 8
# The floor and the peak have risen when they pass their last high by these.
FLOOR_RISE_BYTES = 1 << 20
PEAK_RISE_SHARE = 0.05
# Rises of the floor that are at most this many steps apart may be a leak's.
LONGEST_LEAK_GAP = 500
NEARLY_FULL_SHARE = 0.8
EVENTS_PER_REQUEST = 3
# A twin is relied on until this much of the history has been written since it began.
TWIN_LIFE_SHARE = 0.75
# One step is enough to renew a twin that lives for this many. If that step turns out to be of another shape, the old
# twin is still in the history for the next try.
STEPS_TO_SPARE = 15
MOST_SHAPES = 256


class Step(NamedTuple):
    """What the allocator's counters tell of one step."""

    shape: Hashable  # steps of one shape are taken to run the same code
    requests: int
    seconds: float
    floor: int
    peak: int  # of the job so far
    fullness: float  # the peak as a share of the room, on the fullest device
    released: bool  # memory went back to the driver
    was_refused: bool  # by the driver, whether or not a retry then succeeded
    had_stacks: bool


class Schedule:
    def __init__(self) -> None:
        self._twin_life = 0  # in requests
        self._number = self._requests = 0
        self._take_until = FIRST_STEPS
        self._due: set[int] = set()
        # By shape: the step that last had it, and the job's requests when one with stacks last began.
        self._last_seen: dict[Hashable, int] = {}
        self._last_taken: dict[Hashable, int] = {}
        self._floor = self._floor_rose_at = self._peak = 0

    def wants_stacks_after(self, step: Step, entries: int) -> bool:
        """entries is the length of the history."""
        self._twin_life = int(TWIN_LIFE_SHARE * entries / EVENTS_PER_REQUEST)
        self._number += 1
        self._requests += step.requests
        self._note_shape(step)
        self._note_floor(step.floor)
        if step.peak > self._peak * (1 + PEAK_RISE_SHARE):
            self._peak = step.peak
            self._take_for(STEPS_AFTER_NEWS)
        if step.was_refused:
            self._take_for(STEPS_AFTER_REFUSAL)
        following = self._number + 1
        is_due = following in self._due or following % SAMPLE_PERIOD == 0
        self._due.discard(following)
        is_cheap = step.requests < max(LEAST_REQUESTS, CHEAP_REQUESTS_PER_SECOND * step.seconds)
        twin_runs_out = not self._has_twin(step.shape, ahead=step.requests)
        return following <= self._take_until or is_due or is_cheap or twin_runs_out or step.fullness >= NEARLY_FULL_SHARE

    def _take_for(self, steps: int) -> None:
        self._take_until = max(self._take_until, self._number + steps)

    def _has_twin(self, shape: Hashable, ahead: int = 0) -> bool:
        return shape in self._last_taken and self._requests + ahead - self._last_taken[shape] <= self._twin_life

    def _note_shape(self, step: Step) -> None:
        """A shape that has come twice without stacks is expected again after as many steps, as logging and validation are."""
        seen_at = self._last_seen.pop(step.shape, None)
        is_short = STEPS_TO_SPARE * step.requests <= self._twin_life
        renews_twin = is_short and step.had_stacks and step.shape in self._last_taken
        # A release has no twin: only its own stack tells empty_cache from the allocator's retry.
        if step.released or not (renews_twin or self._has_twin(step.shape)):
            self._take_for(STEPS_AFTER_NEWS)
            if seen_at is not None and (step.released or not step.had_stacks):
                self._due.add(2 * self._number - seen_at)
        self._last_seen[step.shape] = self._number
        if step.had_stacks:
            self._last_taken[step.shape] = self._requests - step.requests
        if len(self._last_seen) > MOST_SHAPES:
            oldest = next(iter(self._last_seen))
            del self._last_seen[oldest]
            self._last_taken.pop(oldest, None)

    def _note_floor(self, floor: int) -> None:
        """A leak's blocks outlive the history, and with it their twins, so they need stacks of their own."""
        if floor < self._floor + FLOOR_RISE_BYTES:
            return
        gap = self._number - self._floor_rose_at
        self._floor, self._floor_rose_at = floor, self._number
        self._take_for(2 * gap if gap <= LONGEST_LEAK_GAP else STEPS_AFTER_NEWS)
