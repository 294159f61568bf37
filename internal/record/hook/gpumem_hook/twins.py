"""Gives each event whose stack was not taken the stack of its twin: the same event in a step that had stacks."""

from __future__ import annotations

import collections
import itertools
import operator
from typing import Any, Dict, Iterable, List

Event = Dict[str, Any]
Frames = List[Dict[str, Any]]

# An event has this key if its twin may have been on another line.
INFERRED = "gpumem_inferred"
# An empty stack would pass for one of the backward pass. internal/trace/stack knows this frame.
UNTAKEN: Frames = [{"name": "stack not taken", "filename": "gpumem", "line": 0}]

# Requests and frees can fall in the same order by chance, but hardly this many.
LEAST_RUN = 64
# A step that has no twin is laid beside this many of the commonest kinds.
MOST_TRIED = 4
FORWARD, BACKWARD = 1, -1

CALLS = ("alloc", "free_requested", "oom")
_size_of = operator.itemgetter("size")


class _Step:
    """The job's own calls in one step: its requests, served or not, and its frees."""

    def __init__(self, events: list[Event]) -> None:
        self.calls = [event for event in events if event["action"] in CALLS]
        self.order = bytes([call["action"] == "free_requested" for call in self.calls])
        self.frees = list(itertools.compress(self.calls, self.order))
        self.requests = list(itertools.compress(self.calls, map(operator.not_, self.order)))
        # Other threads can shuffle a step's frees, and other inputs change its sizes. Either key is enough.
        self.keys = (len(self.frees), *map(_size_of, self.requests)), self.order
        self.has_stacks = all(map(operator.contains, self.calls, itertools.repeat("frames")))


def copy_stacks(events: list[Event], ends: list[int]) -> None:
    """ends has the index of each step's last event. The stacks that are there already serve to check a twin."""
    bounds = [0, *(end + 1 for end in ends), len(events)]
    steps = [_Step(events[first:after]) for first, after in zip(bounds, bounds[1:])]
    whole_steps = steps[1:-1]
    samples = [step for step in whole_steps if step.has_stacks]
    if not samples:
        return
    # The twin is the last sample before a step, or else the first after it.
    twins = {key: sample for sample in reversed(samples) for key in sample.keys}
    frequency = collections.Counter(step.order for step in whole_steps if step.order in twins)
    usual_orders = [order for order, _ in frequency.most_common(MOST_TRIED)]

    def usual_steps(direction: int) -> list[list[Event]]:
        return [twins[order].calls[::direction] for order in usual_orders]

    # The trace has only the end of its first step, and the start of its last.
    _copy_start(steps[0].calls[::BACKWARD], usual_steps(BACKWARD))
    for step in whole_steps:
        if step.has_stacks:
            twins.update(dict.fromkeys(step.keys, step))
        elif not any(key in twins and _copy_whole(step, twins[key]) for key in step.keys):
            copied = _copy_start(step.calls, usual_steps(FORWARD))
            _copy_start(step.calls[copied:][::BACKWARD], usual_steps(BACKWARD))
    _copy_start(steps[-1].calls, usual_steps(FORWARD))


def _copy_whole(step: _Step, twin: _Step) -> bool:
    """Copies nothing if a stack that is known denies the twin."""
    if not all(agree(call, other) for call, other in zip(step.requests, twin.requests) if "frames" in call):
        return False
    _copy(step.requests, twin.requests)
    _copy(step.frees, twin.frees)
    return True


def _copy_start(calls: list[Event], candidates: list[list[Event]]) -> int:
    """Copies from the step that runs alike the longest, and returns how far. Only a stack that agrees makes it sure."""
    others = max(candidates, key=lambda candidate: _length_alike(calls, candidate))
    length, sure = _length_alike(calls, others), 0
    for index, (call, other) in enumerate(zip(calls[:length], others)):
        if "frames" not in call:
            continue
        if not agree(call, other):
            # Validation runs the layers of training, but from another line, so all before it is in doubt too.
            has_other_caller = call["frames"][:1] == other["frames"][:1]
            length = sure if has_other_caller else index
            break
        if call["frames"]:
            sure = index + 1
    _copy(calls[:sure], others)
    for call, other in zip(calls[sure:length], others[sure:]):
        if "frames" not in call:
            call["frames"], call[INFERRED] = other["frames"], True
    return length


def _length_alike(calls: list[Event], others: list[Event]) -> int:
    in_order = _leading(map(_are_of_a_kind, calls, others))
    in_size = _leading(map(operator.eq, map(_size_of, calls[:in_order]), map(_size_of, others)))
    only_sizes_differ = in_order == len(calls) or in_order >= 2 * in_size + LEAST_RUN
    return in_order if only_sizes_differ else in_size


def _are_of_a_kind(call: Event, other: Event) -> bool:
    return bool((call["action"] == "free_requested") == (other["action"] == "free_requested"))


def _leading(truths: Iterable[bool]) -> int:
    return sum(itertools.takewhile(bool, truths))


def agree(call: Event, other: Event) -> bool:
    """PyTorch adds frames for compiled code, which a stack that is known otherwise lacks."""
    known, twins = call["frames"], other["frames"]
    return known == twins or bool(known) == bool(twins) and all(frame in twins for frame in known)


def _copy(calls: list[Event], others: list[Event]) -> None:
    for call, other in zip(calls, others):
        call.setdefault("frames", other["frames"])
