"""The allocator's counters, and a series of their floor that covers the job's whole life in bounded space."""

from __future__ import annotations

import threading
from typing import Any

MOST_POINTS = 128
WARM_UP_STEPS = 2
SAMPLE_SECONDS = 0.05
SAMPLES_PER_POINT = 20


class Floor:
    """The least of every `stride` readings. When it is full, neighbours merge and the stride doubles."""

    def __init__(self, stride: int) -> None:
        self.points: list[int] = []
        self.stride = stride
        self._least = 0
        self._readings = 0

    def add(self, size: int) -> None:
        self._least = min(self._least, size) if self._readings else size
        self._readings += 1
        if self._readings < self.stride:
            return
        self._readings = 0
        points = [*self.points, self._least]
        if len(points) == MOST_POINTS:
            points = [min(points[i], points[i + 1]) for i in range(0, MOST_POINTS, 2)]
            self.stride *= 2
        self.points = points


class Device:
    def __init__(self, cuda: Any, index: int) -> None:
        self.index = index
        self._cuda = cuda
        properties = cuda.get_device_properties(index)
        self._capacity = int(properties.total_memory)
        self._uuid = str(getattr(properties, "uuid", ""))
        self._by_step = Floor(1)
        self._by_clock = Floor(SAMPLES_PER_POINT)
        self._early_reserved = 0

    def stats(self) -> Any:
        return self._cuda.memory_stats_as_nested_dict(self.index)

    def note_step(self, step: int) -> None:
        stats = self.stats()
        self._by_step.add(_requested(stats))
        if step <= WARM_UP_STEPS or not self._early_reserved:
            self._early_reserved = stats["reserved_bytes"]["all"]["peak"]

    def note_time(self) -> None:
        self._by_clock.add(_requested(self.stats()))

    def describe(self) -> dict[str, Any]:
        stats = self.stats()
        allocated, reserved = stats["allocated_bytes"]["all"], stats["reserved_bytes"]["all"]
        stepping = bool(self._by_step.points)
        return {
            "device": self.index,
            "uuid": self._uuid,
            "capacity": self._capacity,
            "allocated": allocated["current"],
            "reserved": reserved["current"],
            "peak_allocated": allocated["peak"],
            "peak_reserved": reserved["peak"],
            "early_reserved": self._early_reserved,
            "retries": stats["num_alloc_retries"],
            "ooms": stats["num_ooms"],
            "floor": self._by_step.points if stepping else self._by_clock.points,
            "steps_per_point": self._by_step.stride if stepping else 0,
            "seconds_per_point": self._by_clock.stride * SAMPLE_SECONDS,
        }


def _requested(stats: Any) -> int:
    """Requested bytes do not move with how blocks happen to be split. Old versions count only allocated."""
    return int(stats.get("requested_bytes", stats["allocated_bytes"])["all"]["current"])


class Counters:
    """Follows the devices that the job has used. Reading counters starts no context on the others."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._devices: dict[int, Device] = {}
        self._lock = threading.RLock()
        self._optimizer = 0
        self._idle_steps = 0
        self.steps = 0

    def devices(self, look_for_new: bool = True) -> list[Device]:
        with self._lock:
            for index in range(self._cuda.device_count() if look_for_new else 0):
                if index not in self._devices:
                    stats = self._cuda.memory_stats_as_nested_dict(index)
                    if stats and (stats["reserved_bytes"]["all"]["peak"] or stats["num_ooms"]):
                        self._devices[index] = Device(self._cuda, index)
            return list(self._devices.values())

    def note_step(self, optimizer: object) -> None:
        """Follows one optimizer, so that every reading is from the same point in a step; another once that one stops."""
        patience = 16
        self._idle_steps += 1
        if self._optimizer not in (0, id(optimizer)) and self._idle_steps < patience:
            return
        self._optimizer, self._idle_steps = id(optimizer), 0
        self.steps += 1
        for device in self.devices(look_for_new=self.steps == 1):
            device.note_step(self.steps)

    def activity(self) -> list[tuple[int, int]]:
        """Changes with every request, served or not."""
        return [(s["allocation"]["all"]["allocated"], s["num_ooms"]) for s in (d.stats() for d in self.devices())]
