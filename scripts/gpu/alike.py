"""Checks that jobs give the same results with the driver's stand-in as without.

usage: alike.py GPUMEM      compares every job
       alike.py - JOB       runs one, and prints its result
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

ENVIRONMENTS = {
    "jax": ["XLA_PYTHON_CLIENT_PREALLOCATE=false"],
    "nccl": [],
    "compiled": ["PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"],
    "graph": ["PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync"],
    "profiler": [],
}


def result_of(job: str) -> Any:
    if job == "jax":
        import jax

        return jax.jit(lambda x: (x @ x).sum())(jax.numpy.ones((512, 512)))
    import torch

    x = torch.arange(4096.0, device="cuda")
    if job == "nccl":
        torch.distributed.init_process_group("nccl")
        torch.distributed.all_reduce(x)
        torch.distributed.destroy_process_group()
    elif job == "compiled":  # Triton's kernels, in CUDA graphs
        step = torch.compile(lambda x: x.sin() * 2, mode="reduce-overhead")
        for _ in range(4):
            x = step(x).clone()
    elif job == "graph":  # a pool's requests inside a capture
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.copy_(x * 2 + 1)
        graph.replay()
    else:
        with torch.profiler.profile() as profile:
            x.cos().sum().item()
        return sorted(event.name[:40] for event in profile.events() if event.device_type.name == "CUDA")
    return x.sum().item()


def compare(job: str) -> str:
    launcher = ["torchrun", "--standalone"] if job == "nccl" else [sys.executable]
    outcomes = []
    for flags in ([], ["--no-driver"]):
        with tempfile.TemporaryDirectory() as folder:
            caches = [f"TORCHINDUCTOR_CACHE_DIR={folder}/compiled"]
            record = [sys.argv[1], "run", "--dir", folder, *flags, "--"]
            done = subprocess.run(
                ["env", *caches, *ENVIRONMENTS[job], *record, *launcher, __file__, "-", job], capture_output=True
            )
            outcomes.append((done.returncode, done.stdout, done.stderr[-600:] if done.returncode else b""))
    return f"{job}: {'same' if outcomes[0] == outcomes[1] else 'DIFFERENT'} {outcomes[0]}"


if sys.argv[1] == "-":
    print(result_of(sys.argv[2]))
else:
    print("\n".join(ThreadPoolExecutor(len(ENVIRONMENTS)).map(compare, ENVIRONMENTS)))
