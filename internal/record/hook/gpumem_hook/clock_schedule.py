"""Decides when a job with no optimizer gets stacks.

Nothing marks its steps, so it is looked at in ticks of the hook's thread. A sample may miss part of its loop, so stacks
stop only while each tick looks like the last.
"""

from __future__ import annotations

from typing import NamedTuple

from .schedule import CHEAP_REQUESTS_PER_SECOND, EVENTS_PER_REQUEST, NEARLY_FULL_SHARE, TWIN_LIFE_SHARE

# These are counts of requests. The start is news too.
LEAST_AFTER_NEWS = 20_000
# News that comes again within this many is expected a third time, as a leak's block or a new prompt is.
LONGEST_NEWS_GAP = 2_000_000
# It is enough for a forward and a backward pass of a large language model.
SAMPLE_LENGTH = 6000

PEAK_RISE_BYTES = 1 << 20
# A tick differs if its mean request is this many times larger, or smaller, than the last tick's.
SIZE_RATIO = 2


class Tick(NamedTuple):
    """What the allocator's counters tell of the time since they were last read."""

    requests: int
    bytes_served: int
    seconds: float
    peak: int  # of the job so far
    fullness: float  # the peak as a share of the card, on the fullest device
    asked_driver: bool  # to take memory or to give it back
    floor_is_rising: bool
    had_stacks: bool


class ClockSchedule:
    def __init__(self) -> None:
        self._requests = self._news_at = self._sample_at = 0
        self._take_until = LEAST_AFTER_NEWS
        self._peak = 0
        self._mean_size = 0.0

    def wants_stacks_after(self, tick: Tick, entries: int) -> bool:
        """entries is the length of the history."""
        self._requests += tick.requests
        if self._is_news(tick):
            gap, self._news_at = self._requests - self._news_at, self._requests
            self._take_for(max(2 * gap if gap <= LONGEST_NEWS_GAP else 0, LEAST_AFTER_NEWS))
        if tick.had_stacks:
            self._sample_at = max(self._sample_at, min(self._requests, self._take_until) - SAMPLE_LENGTH)
        if self._requests + tick.requests - self._sample_at >= TWIN_LIFE_SHARE * entries / EVENTS_PER_REQUEST:
            self._take_for(SAMPLE_LENGTH)
        is_cheap = tick.requests < CHEAP_REQUESTS_PER_SECOND * tick.seconds
        return self._requests < self._take_until or is_cheap or tick.fullness >= NEARLY_FULL_SHARE

    def _take_for(self, requests: int) -> None:
        self._take_until = max(self._take_until, self._requests + requests)

    def _is_news(self, tick: Tick) -> bool:
        peak_rose = tick.peak >= self._peak + PEAK_RISE_BYTES
        if peak_rose:
            self._peak = tick.peak
        differs = False
        if tick.requests:
            sizes = self._mean_size, tick.bytes_served / tick.requests
            differs, self._mean_size = max(sizes) > SIZE_RATIO * min(sizes), sizes[1]
        return peak_rose or differs or tick.asked_driver or tick.floor_is_rising
