"""Small training jobs for measuring gpumem on a GPU. Prints PyTorch's own counters as JSON.

usage: jobs.py JOB [SNAPSHOT]
"""

from __future__ import annotations

import json
import random
import statistics
import sys
import time
from typing import Any, Callable

import torch
from torch import nn


def train(model: Any, loss_of: Callable[[], Any], steps: int, flush: bool = False) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    seconds = []
    for _ in range(steps):
        began = time.perf_counter()
        loss_of().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
        if flush:
            torch.cuda.empty_cache()
    return seconds


def mlp(width: int, depth: int) -> Any:
    blocks = ([nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)] for _ in range(depth))
    return nn.Sequential(*(layer for block in blocks for layer in block)).cuda()


def experts(flush: bool = False) -> list[float]:
    """A mixture of experts: every step splits another number of tokens another way."""
    model, rng = nn.ModuleList(mlp(768, 2) for _ in range(6)), random.Random(5)

    def loss_of() -> Any:
        counts = [rng.randint(200, 16000) for _ in model]
        tokens = torch.randn(sum(counts), 768, device="cuda")
        return torch.cat([expert(part) for expert, part in zip(model, tokens.split(counts))]).square().mean()

    return train(model, loss_of, 30, flush)


def images() -> list[float]:
    """A convolutional network on pictures of changing size."""
    channels, rng = [3, 64, 128, 128, 256], random.Random(7)
    stages = ([nn.Conv2d(a, b, 3, 1 + (a > 3), 1), nn.GroupNorm(8, b), nn.SiLU()] for a, b in zip(channels, channels[1:]))
    model = nn.Sequential(*(layer for stage in stages for layer in stage)).cuda()
    return train(model, lambda: model(torch.randn(8, 3, rng.randint(160, 520), rng.randint(160, 520), device="cuda")).mean(), 30)


def fixed(tokens: int, width: int, depth: int, steps: int) -> list[float]:
    model = mlp(width, depth)
    return train(model, lambda: model(torch.randn(tokens, width, device="cuda")).mean(), steps)


JOBS: dict[str, Callable[[], list[float]]] = {
    "experts": experts,
    "experts-flush": lambda: experts(flush=True),
    "images": images,
    "gpu-bound": lambda: fixed(8192, 1024, 4, 100),
    "cpu-bound": lambda: fixed(64, 128, 24, 150),
}


def main() -> None:
    job, snapshot = sys.argv[1], sys.argv[2:]
    if snapshot:
        torch.cuda.memory._record_memory_history(stacks="python")
    try:
        seconds = JOBS[job]()
    except torch.OutOfMemoryError:
        seconds = []
    stats = torch.cuda.memory_stats()
    if snapshot:
        torch.cuda.memory._dump_snapshot(snapshot[0])
    facts = {
        "fits": bool(seconds),
        "ms_per_step": 1000 * statistics.median(seconds or [0]),
        "peak_allocated": stats["allocated_bytes.all.peak"],
        "peak_reserved": stats["reserved_bytes.all.peak"],
        "retries": stats["num_alloc_retries"],
        "driver_calls": stats["num_device_alloc"] + stats["num_device_free"],
        "capacity": torch.cuda.mem_get_info()[1],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
