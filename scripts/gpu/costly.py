"""Jobs that show what gpumem run costs, and what it must still see. Each prints its own figures as JSON.

usage: costly.py JOB [ARGUMENT...]
"""

from __future__ import annotations

import itertools
import json
import multiprocessing
import os
import statistics
import sys
import time
from typing import Any, Callable

import torch
from jobs import mlp

MIB = 1 << 20
TOO_MUCH = 1 << 40
SHORT_HISTORY, LONG_HISTORY = 500_000, 1_000_000
SAMPLE_PERIOD = 61
# Far enough from the start, and from a sampled step, to have no stacks.
LATE_STEP = 80
# The hook samples inference by its requests. With this many batches a step, 61 steps have one sample, as in training.
BATCHES_A_STEP = 14
# Neither is timed: the caches are cold, and the hook takes stacks after a step that was slow.
STEPS_AFTER_A_PAUSE, SECONDS_AFTER_A_PAUSE = 2, 0.1


def say(**figures: float) -> None:
    print(json.dumps(figures), flush=True)


def take(size: int) -> Any:
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def cap_at(size: int) -> None:
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])


def stepper(model: Any, loss_of: Callable[[], Any]) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> None:
        loss_of().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def cpu_bound() -> Callable[[], None]:
    model = mlp(128, 24)
    return stepper(model, lambda: model(torch.randn(64, 128, device="cuda")).mean())


def inference() -> Callable[[], None]:
    """It has no optimizer, so nothing marks its steps."""
    model = mlp(128, 24).requires_grad_(False)

    def step() -> None:
        for _ in range(BATCHES_A_STEP):
            model(torch.randn(64, 128, device="cuda"))

    return step


def llama() -> Callable[[], None]:
    """It is so narrow that the CPU sets its pace."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(vocab_size=1000, hidden_size=128, intermediate_size=256, num_hidden_layers=16, num_attention_heads=4)
    model, tokens = LlamaForCausalLM(config).cuda(), torch.randint(1000, (2, 32), device="cuda")
    return stepper(model, lambda: model(input_ids=tokens, labels=tokens).loss)


def resnet() -> Callable[[], None]:
    """Its images are so small that the CPU sets its pace."""
    from torchvision.models import resnet50

    model, images = resnet50().cuda(), torch.randn(2, 3, 64, 64, device="cuda")
    return stepper(model, lambda: model(images).mean())


def keep_to_one_core() -> None:
    """Moves between cores change a step's time by more than recording does. The hook's thread stays free."""
    core = max(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):
        with open(f"/proc/self/task/{thread}/comm") as name:
            if thread == os.getpid() or "autograd" in name.read():
                os.sched_setaffinity(thread, {core})


def events_so_far() -> int:
    return int(3 * torch.cuda.memory_stats().get("allocation.all.allocated", 0))


def record(context: str | None) -> None:
    torch.cuda.memory._record_memory_history(context=context, stacks="python", max_entries=SHORT_HISTORY)


def sampled(step: Callable[[], None]) -> Callable[[], None]:
    """Takes stacks as seldom as the hook ever does, with PyTorch's own calls and nothing else."""
    numbers = itertools.count()

    def step_or_sample() -> None:
        is_sample = next(numbers) % SAMPLE_PERIOD == 0
        if is_sample:
            record("all")
        step()
        if is_sample:
            record(None)

    return step_or_sample


def rounds(model: str, recording: str = "") -> None:
    """Runs as many steps as each line of input says, so that several processes can take turns."""
    if recording:
        record(None)
    step = {"mlp": cpu_bound, "llama": llama, "resnet": resnet, "inference": inference}[model]()
    if recording == "samples":
        step = sampled(step)
    while events_so_far() < SHORT_HISTORY:  # until it is full, a history also pays for its memory
        step()
    say(ms=0)
    for line in sys.stdin:
        keep_to_one_core()
        warm_at = time.perf_counter() + SECONDS_AFTER_A_PAUSE
        for _ in range(STEPS_AFTER_A_PAUSE):
            step()
        while time.perf_counter() < warm_at:
            step()
        began = time.perf_counter()
        for _ in range(int(line)):
            step()
        torch.cuda.synchronize()
        say(ms=1000 * (time.perf_counter() - began) / int(line))


def status_mib(name: str) -> float:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(name)) / 1024


def fail() -> None:
    began, held = time.perf_counter(), status_mib("VmRSS")
    try:
        take(TOO_MUCH)
    finally:
        say(at=time.time(), seconds=time.perf_counter() - began, held_mib=held, more_mib=status_mib("VmHWM") - held)


def full_history() -> None:
    """Fails once even a history of a million events is full."""
    step = cpu_bound()
    while events_so_far() < LONG_HISTORY:
        step()
    fail()


def full_history_of_stacks() -> None:
    """After a peak that nearly fills its room, every stack is taken."""
    cap_at(4096 * MIB)
    take(3600 * MIB)
    torch.cuda.empty_cache()
    full_history()


def full_history_of_inference() -> None:
    step = inference()
    while events_so_far() < LONG_HISTORY:
        step()
    fail()


def trivial() -> None:
    take(MIB)
    fail()


def forks() -> None:
    """The children never touch the GPU, as a data loader's do not."""
    take(MIB)
    seconds = []
    for _ in range(200):
        began = time.perf_counter()
        child = multiprocessing.get_context("fork").Process(target=int)
        child.start()
        child.join()
        seconds.append(time.perf_counter() - began)
    say(seconds=sum(seconds), median_ms=1000 * statistics.median(seconds))


def late_spike(size: int = 2048 * MIB) -> None:
    step = cpu_bound()
    for number in range(LATE_STEP + 5):
        step()
        if number == LATE_STEP:
            torch.empty(size, dtype=torch.uint8, device="cuda")  # the spike


def late_failure() -> None:
    late_spike(TOO_MUCH)


def late_own_history() -> None:
    """Starts a history of its own, as a job does that is being debugged, after steps that had no stacks."""
    step = cpu_bound()
    for number in range(LATE_STEP + 15):
        step()
        if number == LATE_STEP:
            torch.cuda.memory._record_memory_history(stacks="python")
    torch.empty(TOO_MUCH, dtype=torch.uint8, device="cuda")  # the debugged line


def slow_leak() -> None:
    step, kept = cpu_bound(), []
    for number in range(4 * LATE_STEP):
        step()
        if number >= LATE_STEP and number % 20 == 0:
            kept.append(torch.empty(64 * MIB, dtype=torch.uint8, device="cuda"))  # the leak


def late_validation() -> None:
    """Keeps every batch's graph, until a cap stops it."""
    cap_at(4096 * MIB)
    step, model, outputs = cpu_bound(), mlp(256, 8), []
    for _ in range(LATE_STEP):
        step()
    while True:
        outputs.append(model(torch.randn(1024, 256, device="cuda")))  # the validation


def late_long_input() -> None:
    """A server that has been steady for long gets an input that is too large."""
    cap_at(4096 * MIB)
    model = mlp(128, 24).requires_grad_(False)

    def serve(rows: int) -> None:
        model(torch.randn(rows, 128, device="cuda"))  # the request

    while events_so_far() < SHORT_HISTORY:
        serve(64)
    serve(1 << 20)


def late_cache() -> None:
    """A server that has been steady for long starts to keep its results."""
    step, cache = inference(), []
    while events_so_far() < SHORT_HISTORY:
        step()
    for _ in range(LATE_STEP):
        step()
        cache.append(torch.empty(64 * MIB, dtype=torch.uint8, device="cuda"))  # the cache


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
