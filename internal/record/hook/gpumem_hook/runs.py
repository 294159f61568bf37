"""Finds twins in a trace that has no steps, by laying each run of calls beside a like run that had stacks.

Runs are compared by their pattern: for each call, whether it is a request, or else how many requests ago the block that
it frees was made. A piece of code leaves the same pattern at any batch size, and other code seldom does.
"""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple

from .twins import CALLS, INFERRED, LEAST_RUN, Event, agree

# A run is sure only if it is this long, as are those beside it, or if it ends in a failure whose stack agrees.
FULL_RUN = 1024
_RUN_LENGTHS = (FULL_RUN, 512, 256, 128, LEAST_RUN)
# A job's phases may share a pattern, so a twin is sought only among this many sampled calls on either side.
REACH = 16_384
MOST_TWINS_A_SIDE = 4
# Where no run ends, the search goes on this many calls earlier.
STRIDE = 16
# This bounds the time that a save takes. The oldest calls then stay without stacks.
MOST_SEARCHES = 8000

# A pattern has one byte for each call. Those between these two are ages, and the gap parts two samples.
_REQUEST, _OLDEST, _GAP = 0, 254, 255


class _Run(NamedTuple):
    calls: list[Event]
    twins: list[list[Event]]  # none disagrees with a stack that the calls have


def copy_stacks(events: list[Event]) -> None:
    _Search([event for event in events if event["action"] in CALLS]).copy_stacks()


def _pattern_of(calls: list[Event]) -> Iterator[int]:
    requests = 0
    born: dict[object, int] = {}
    for call in calls:
        if call["action"] == "free_requested":
            yield min(requests - born.pop(call["addr"], -_OLDEST), _OLDEST)
        else:
            born[call.get("addr")] = requests
            requests += 1
            yield _REQUEST


def _stretches(calls: list[Event]) -> Iterator[tuple[range, bool]]:
    """Divides the calls by whether they have a sure stack."""
    first = 0
    for has_stacks, group in itertools.groupby(calls, _is_sure):
        stretch = range(first, first + len(list(group)))
        yield stretch, has_stacks
        first = stretch.stop


def _column(calls: list[Event], key: str) -> list[object]:
    return [call.get(key) for call in calls]


class _Search:
    def __init__(self, calls: list[Event]) -> None:
        self._calls, self._pattern = calls, bytes(_pattern_of(calls))
        self._searches = 0
        # The samples, end to end.
        self._sampled: list[Event] = []
        self._sampled_pattern = bytearray()
        # Each stretch that lacks stacks, and its place among the sampled calls.
        self._lacking: list[tuple[range, int]] = []
        for stretch, has_stacks in _stretches(calls):
            if not has_stacks:
                self._lacking.append((stretch, len(self._sampled)))
            elif len(stretch) >= LEAST_RUN:
                self._sampled += [*calls[stretch.start : stretch.stop], {}]
                self._sampled_pattern += self._pattern[stretch.start : stretch.stop] + bytes([_GAP])

    def copy_stacks(self) -> None:
        """Goes from the newest call to the oldest, since those before a failure matter most."""
        for stretch, place in reversed(self._lacking):
            runs = list(self._runs_in(stretch, place))
            # Where the pattern breaks, other code ran, and its first or last calls may look like the loop's.
            are_full = [True, *(len(run.calls) == FULL_RUN for run in runs), True]
            for index, run in enumerate(runs):
                if run.twins:
                    _copy(run, is_unbroken=all(are_full[index : index + 3]))

    def _runs_in(self, stretch: range, place: int) -> Iterator[_Run]:
        # The call after a stretch may be a failure, whose own stack can vouch for the run that leads to it.
        end = min(stretch.stop + 1, len(self._calls))
        while end > stretch.start and self._searches < MOST_SEARCHES:
            run = self._run_before(end, place)
            yield run
            end -= len(run.calls) or STRIDE

    def _run_before(self, end: int, place: int) -> _Run:
        """The longest run that ends there and has a twin near a place. It may be empty."""
        if end >= LEAST_RUN and self._twins_of(end - LEAST_RUN, end, place, most=1):
            for length in (length for length in _RUN_LENGTHS if length <= end):
                found = self._twins_of(end - length, end, place, MOST_TWINS_A_SIDE)
                calls = self._calls[end - length : end]
                known = [index for index, call in enumerate(calls) if _is_sure(call)] if found else []
                twins = [self._sampled[first : first + length] for first in found]
                twins = [twin for twin in twins if all(agree(calls[index], twin[index]) for index in known)]
                if twins:
                    return _Run(calls, twins)
        return _Run([], [])

    def _twins_of(self, first: int, end: int, place: int, most: int) -> list[int]:
        """Where the run's pattern stands among the sampled calls: before a place, the nearest first, and then after it."""
        run, sampled, found = self._pattern[first:end], self._sampled_pattern, []
        before, after = place, place
        for _ in range(most):
            self._searches += 1
            twin = sampled.rfind(run, max(place - REACH, 0), before)
            if twin < 0:
                break
            found.append(twin)
            before = twin + len(run) - 1
        for _ in range(most):
            self._searches += 1
            twin = sampled.find(run, after, place + REACH)
            if twin < 0:
                break
            found.append(twin)
            after = twin + 1
        return found


def _is_sure(call: Event) -> bool:
    return "frames" in call and INFERRED not in call


def _copy(run: _Run, is_unbroken: bool) -> None:
    sizes = _column(run.calls, "size")
    of_like_sizes = [twin for twin in run.twins if _column(twin, "size") == sizes]
    nearest, *others = of_like_sizes or run.twins
    stacks = _column(nearest, "frames")
    failure_vouches = run.calls[-1]["action"] == "oom" and _is_sure(run.calls[-1])
    is_alike = failure_vouches or is_unbroken and bool(of_like_sizes)
    is_sure = is_alike and all(_column(other, "frames") == stacks for other in others)
    for call, frames in zip(run.calls, stacks):
        if "frames" not in call:
            call.update({"frames": frames} if is_sure else {"frames": frames, INFERRED: True})
