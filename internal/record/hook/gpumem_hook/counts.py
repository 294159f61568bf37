"""The counters of PyTorch's allocator that tell how far its history has come."""

from __future__ import annotations

from typing import Any, NamedTuple

from .schedule import EVENTS_PER_REQUEST


class Counts(NamedTuple):
    """One device's counters."""

    requests: int = 0
    frees: int = 0
    served: int = 0  # bytes
    driver_calls: int = 0
    released: int = 0  # bytes given back to the driver
    refusals: int = 0

    @staticmethod
    def of(stats: Any) -> Counts:
        return Counts(
            requests=stats["allocation"]["all"]["allocated"],
            frees=stats["allocation"]["all"]["freed"],
            served=stats["allocated_bytes"]["all"]["allocated"],
            driver_calls=stats["num_device_alloc"] + stats["num_device_free"],
            released=stats["reserved_bytes"]["all"]["freed"],
            refusals=stats["num_alloc_retries"] + stats["num_ooms"],
        )

    def since(self, earlier: Counts) -> Counts:
        return Counts(*map(int.__sub__, self, earlier))

    def calls(self) -> int:
        return self.requests + self.frees

    def events(self) -> int:
        return EVENTS_PER_REQUEST * self.requests + self.driver_calls + self.refusals


def were_reset(stats: Any) -> bool:
    blocks = stats["allocation"]["all"]
    return bool(blocks["allocated"] - blocks["freed"] != blocks["current"])
