"""Mends a snapshot in which some steps lack stacks, so that it reads like any other."""

from __future__ import annotations

import heapq
import math
from typing import Any, Sequence

from . import runs, stacks, twins
from .twins import UNTAKEN, Event, Frames

# The stand-in is asked about this many of the requests that took new memory, the largest first.
MOST_GROWTHS = 512
GROWTHS = ("segment_alloc", "segment_map")


def mend(
    snapshot: dict[str, Any], device: int, steps: Sequence[tuple[int, str]], failures: list[Frames], ticks_lack_stacks: bool
) -> None:
    """steps has, for each step's end, the requests and frees that have come since, and the optimizer's class.

    failures are the stacks of the requests that failed. Both are oldest first.
    ticks_lack_stacks says that stacks were off for a time before the first step.
    """
    events = snapshot["device_traces"][device]
    counted = [index for index, event in enumerate(events) if event["action"] in ("alloc", "free_requested")]
    ends = [
        (_with_completions(events, counted[-1 - since]), optimizer) for since, optimizer in steps if 0 <= since < len(counted)
    ]
    del counted
    _annotate(snapshot, device, [(events[index]["time_us"], optimizer) for index, optimizer in ends])
    if not all("frames" in event or event["action"] == "snapshot" for event in events):
        _fill_events(events, device, [index for index, _ in ends], failures, ticks_lack_stacks)
        _fill_blocks(snapshot, device)


def _with_completions(events: list[Event], index: int) -> int:
    while index + 1 < len(events) and events[index + 1]["action"] == "free_completed":
        index += 1
    return index


def _annotate(snapshot: dict[str, Any], device: int, ends: list[tuple[int, str]]) -> None:
    """PyTorch drops its own marks of the optimizer's steps whenever stacks are turned on or off."""
    notes = snapshot.setdefault("external_annotations", [])
    kept = (note["time_us"] for note in notes if note["device"] == device and note["name"].startswith("Optimizer.step#"))
    first_kept = min(kept, default=math.inf)
    notes[:0] = [
        {"name": f"Optimizer.step#{optimizer}.step", "stage": "END", "device": device, "time_us": time}
        for time, optimizer in ends
        if time < first_kept
    ]


def _fill_events(events: list[Event], device: int, ends: list[int], failures: list[Frames], ticks_lack_stacks: bool) -> None:
    rare = [index for index, event in enumerate(events) if event["action"] in (*GROWTHS, "oom")]
    growths = [index for index in rare if events[index]["action"] in GROWTHS and "frames" not in events[index]]
    for index, frames in zip([index for index in reversed(rare) if events[index]["action"] == "oom"], reversed(failures)):
        events[index].setdefault("frames", frames)
    for index in heapq.nlargest(MOST_GROWTHS, growths, key=lambda index: events[index]["size"]):
        _fill_from_stand_in(events, index, device)
    if ends:
        twins.copy_stacks(events, ends)
    if ticks_lack_stacks:
        runs.copy_stacks(events[: ends[0] + 1] if ends else events)
    for index in reversed(growths):  # the request that caused each comes next
        events[index].setdefault("frames", events[min(index + 1, len(events) - 1)].get("frames", UNTAKEN))
    before = UNTAKEN
    for event in events:
        before = event.setdefault("frames", before if event["action"] == "free_completed" else UNTAKEN)


def _fill_from_stand_in(events: list[Event], index: int, device: int) -> None:
    """A spike takes new memory, so the stand-in for the driver has seen its line."""
    frames = stacks.of_growth(device, events[index])
    if frames:
        events[index]["frames"] = frames
        if index + 1 < len(events) and events[index + 1]["action"] == "alloc":
            events[index + 1].setdefault("frames", frames)


def _fill_blocks(snapshot: dict[str, Any], device: int) -> None:
    segments = [segment for segment in snapshot["segments"] if segment["device"] == device]
    live = (block for segment in segments for block in segment["blocks"] if block["state"] != "inactive")
    lacking = {block["address"]: block for block in live if not block.get("frames")}
    for event in snapshot["device_traces"][device]:
        if event["action"] == "alloc" and event["addr"] in lacking:
            lacking[event["addr"]]["frames"] = event["frames"]
