"""Sets gpumem fit beside a search over real runs, which doubles the batch and then halves the gap.

usage: largest.py GPUMEM JOB      compares the two in a room of 16 GiB
       largest.py - JOB BATCH     is one real run of three steps in that room
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from typing import Any

ROOM = 16 << 30


def train(job: str, batch: int) -> None:
    import torch
    from torch import nn

    model: Any
    shape: tuple[int, ...]
    if job == "densenet":
        from torchvision.models import densenet121

        model, shape = densenet121(), (batch, 3, 224, 224)
    elif job == "encoder":
        model, shape = nn.TransformerEncoder(nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True), 12), (batch, 384, 1024)
    else:
        model, shape = nn.Sequential(*[nn.Sequential(nn.Conv1d(512, 512, 9), nn.SiLU()) for _ in range(20)]), (batch, 512, 2048)
    torch.cuda.set_per_process_memory_fraction(ROOM / torch.cuda.mem_get_info()[1])
    optimizer = torch.optim.AdamW(model.cuda().parameters())
    for _ in range(3):
        model(torch.randn(shape, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def compare(gpumem: str, job: str) -> None:
    command = [sys.executable, __file__, "-", job]
    began = time.monotonic()
    fit = [gpumem, "fit", "--capacity", str(ROOM), "--overhead", "0", "--format", "json", "--", *command, "{}"]
    done = subprocess.run(fit, capture_output=True, text=True)
    fit_seconds, began = time.monotonic() - began, time.monotonic()
    fits, fails, runs = 1, 0, 0
    while not fails or fails - fits > 1:
        batch, runs = (fits + fails) // 2 if fails else 2 * fits, runs + 1
        if subprocess.run([*command, str(batch)], capture_output=True).returncode == 0:
            fits = batch
        else:
            fails = batch
    print(job, "search:", fits, f"in {runs} runs and {time.monotonic() - began:.0f} s")
    print(job, "fit:", json.loads(done.stdout)["largest"], f"in {fit_seconds:.0f} s", done.stderr)


if sys.argv[1] == "-":
    train(sys.argv[2], int(sys.argv[3]))
else:
    compare(*sys.argv[1:])
