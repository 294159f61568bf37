"""The allocator's counters, and a series of their floor that covers the job's whole life in bounded space."""

from __future__ import annotations

from typing import Any

from . import host, unpatched

MOST_POINTS = 128
WARM_UP_STEPS = 2
LEAST_HIGHS = 8
OPTIMIZER_PATIENCE_STEPS = 16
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


class Rise:
    """Tells when readings have set many new highs, the last of them just now, as a leak's do."""

    def __init__(self) -> None:
        self._highest = self._highs = self._since_high = 0

    def add(self, size: int) -> None:
        self._since_high += 1
        if size > self._highest:
            self._highest, self._highs, self._since_high = size, self._highs + 1, 0

    def lasts(self) -> bool:
        return self._highs >= LEAST_HIGHS and self._since_high == 0


class Total:
    """Adds up a counter that the job may reset to zero."""

    def __init__(self) -> None:
        self.value = 0
        self._last = 0

    def note(self, reading: int) -> None:
        self.value += reading - self._last if reading >= self._last else reading
        self._last = reading


class Device:
    """Keeps peaks and totals of its own, since jobs reset PyTorch's."""

    def __init__(self, index: int, properties: Any) -> None:
        self.index = index
        self.capacity = int(properties.total_memory)
        self._uuid = str(getattr(properties, "uuid", ""))
        self._by_step = Floor(1)
        self._by_clock = Floor(SAMPLES_PER_POINT)
        self.requested = self._allocated = self._reserved = 0
        self.peak_allocated = self._peak_reserved = self._early_reserved = 0
        self.rise = Rise()
        self._cap = 0
        self.stats: Any = None  # as PyTorch last gave them
        self._requests, self._retries, self._ooms = Total(), Total(), Total()

    def update(self, stats: Any) -> None:
        self.stats = stats
        allocated, reserved = stats["allocated_bytes"]["all"], stats["reserved_bytes"]["all"]
        self._allocated, self._reserved = allocated["current"], reserved["current"]
        # Requested bytes do not move with how blocks happen to be split. Old versions count only allocated.
        self.requested = stats.get("requested_bytes", stats["allocated_bytes"])["all"]["current"]
        self.peak_allocated = max(self.peak_allocated, allocated["peak"])
        self._peak_reserved = max(self._peak_reserved, reserved["peak"])
        self._requests.note(stats["allocation"]["all"]["allocated"])
        self._retries.note(stats["num_alloc_retries"])
        self._ooms.note(stats["num_ooms"])

    def note_step(self, step: int) -> None:
        self._by_step.add(self.requested)
        self.rise.add(self.requested)
        if step <= WARM_UP_STEPS or not self._early_reserved:
            self._early_reserved = self._peak_reserved

    def note_time(self) -> None:
        before = self._by_clock.points
        self._by_clock.add(self.requested)
        if self._by_clock.points is not before:
            self.rise.add(self._by_clock.points[-1])

    def note_allowed(self, size: int) -> None:
        """An observer is told the cap if there is one, and else the card's size."""
        self._cap = size if size < self.capacity else 0

    def activity(self) -> tuple[int, int]:
        return self._requests.value, self._ooms.value

    def describe(self) -> dict[str, Any]:
        stepping = bool(self._by_step.points)
        return {
            "device": self.index,
            "uuid": self._uuid,
            "capacity": self.capacity,
            "cap": self._cap,
            "allocated": self._allocated,
            "reserved": self._reserved,
            "peak_allocated": self.peak_allocated,
            "peak_reserved": self._peak_reserved,
            "early_reserved": self._early_reserved,
            "spilled": host.bytes_held(self.index),
            "retries": self._retries.value,
            "ooms": self._ooms.value,
            "floor": self._by_step.points if stepping else self._by_clock.points,
            "steps_per_point": self._by_step.stride if stepping else 0,
            "seconds_per_point": self._by_clock.stride * SAMPLE_SECONDS,
        }


def _was_used(stats: Any) -> bool:
    return bool(
        stats and (stats["reserved_bytes"]["all"]["peak"] or stats["allocation"]["all"]["allocated"] or stats["num_ooms"])
    )


class Counters:
    """Follows the devices that the job has used. Reading counters starts no context on the others."""

    def __init__(self, cuda: Any) -> None:
        # They are taken now, so that a mock which the job puts in their place is not called.
        self._stats_of, self._properties_of = cuda.memory_stats_as_nested_dict, cuda.get_device_properties
        self._device_count = cuda.device_count
        self._devices: dict[int, Device] = {}
        self._lock = unpatched.RLock()
        self._optimizer: object = None
        self._idle_steps = 0
        self.steps = 0

    def _read(self, look_for_new: bool) -> list[Device]:
        with self._lock:
            for index in range(self._device_count() if look_for_new else 0):
                if index not in self._devices and _was_used(self._stats_of(index)):
                    self._devices[index] = Device(index, self._properties_of(index))
            for index, device in self._devices.items():
                device.update(self._stats_of(index))
            return list(self._devices.values())

    def read(self) -> list[Device]:
        return self._read(look_for_new=True)

    def note_step(self, optimizer: object) -> list[Device]:
        """Follows one optimizer, so that every reading is from the same point in a step; another once that one stops.

        Returns the devices that it read, which for any other optimizer are none.
        """
        self._idle_steps += 1
        if self._optimizer not in (None, optimizer) and self._idle_steps < OPTIMIZER_PATIENCE_STEPS:
            return []
        self._optimizer, self._idle_steps = optimizer, 0
        self.steps += 1
        devices = self._read(look_for_new=self.steps == 1)
        for device in devices:
            device.note_step(self.steps)
        return devices

    def note_time(self) -> list[Device]:
        """The clock stands in for steps until there are any. Returns the devices that it read."""
        devices = [] if self.steps else self._read(look_for_new=False)
        for device in devices:
            device.note_time()
        return devices

    def note_allowed(self, index: int, size: int) -> None:
        self._read(look_for_new=True)
        if index in self._devices:
            self._devices[index].note_allowed(size)

    def rising(self) -> bool:
        return any(device.rise.lasts() for device in list(self._devices.values()))

    def activity(self) -> list[tuple[int, int]]:
        """Changes with every request, served or not."""
        return [device.activity() for device in self._read(look_for_new=True)]

    def progress(self) -> tuple[int, int]:
        """The requests so far, and the most that was allocated, over all devices."""
        devices = self._read(look_for_new=True)
        return sum(device.activity()[0] for device in devices), sum(device.peak_allocated for device in devices)

    def describe(self, fresh: bool) -> list[dict[str, Any]]:
        devices = self._read(look_for_new=True) if fresh else list(self._devices.values())
        return [device.describe() for device in devices]
