"""Times the census beside a heap of five million objects. It needs PyTorch, and uses a GPU if there is one.

usage: python scripts/census.py
"""

from __future__ import annotations

import gc
import statistics
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "internal" / "record" / "hook"))
from gpumem_hook.holders import Walk  # noqa: E402
from gpumem_hook.tensors import Tensors  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

gc.disable()
RECORDS = [[[{"tokens": [i]} for i in range(100)] for _ in range(100)] for _ in range(250)]
KEPT = [torch.ones(1024, device=DEVICE) for _ in range(1000)]
for _ in range(8):
    # Garbage takes the longest, since only a search of the whole heap explains it.
    cycle: list[object] = [torch.ones(64, 1024, device=DEVICE)]
    cycle.append(cycle)


def seconds(search_heap: bool) -> float:
    began, tensors = time.perf_counter(), Tensors(torch)
    with tensors.untouched():
        Walk(tensors, time.monotonic() + 60).holders(search_heap)
    return time.perf_counter() - began


print(f"{len(gc.get_objects()):,} objects, tensors on {DEVICE}")
for name, search_heap in (("at an error", True), ("while the floor rises", False)):
    print(f"{name}: {statistics.median(seconds(search_heap) for _ in range(3)):.2f} s")
