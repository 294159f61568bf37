"""Prints what gpumem run costs a job, beside the same job alone, for docs/performance.md. Needs a GPU and PyTorch.

usage: cost.py GPUMEM mlp|llama|resnet|inference|error|save|forks|lines [OTHER-GPUMEM]

OTHER-GPUMEM is another build, to be measured in the same turns.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict, List

JOB = [sys.executable, os.path.join(os.path.dirname(os.path.abspath(__file__)), "costly.py")]
# What comes before the job's command, by name.
Ways = Dict[str, List[str]]

# A round is as long as the hook's period of samples, so that each round pays for one.
STEPS_A_ROUND = 61
SECONDS_OF_ROUNDS, LEAST_ROUNDS = 35, 3
# Two processes of one program can differ by more than recording costs, so each way gets several.
PROCESSES = 3


def step(ways: Ways, model: str) -> None:
    job_alone = [*JOB, "rounds", model]
    commands = {name: [*prefix, *job_alone] for name, prefix in ways.items()}
    commands["PyTorch's events, with no stacks and no gpumem"] = [*job_alone, "events"]
    commands["the same, with the stacks of one step in 61"] = [*job_alone, "samples"]
    jobs = [(name, start(command)) for _ in range(PROCESSES) for name, command in commands.items()]
    jobs.append(("run --every-stack", start([*ways["run"], "--every-stack", "--max-entries", "500000", *job_alone])))
    for _, job in jobs:
        end_round(job)  # it was the warm-up
    times: dict[str, list[float]] = {name: [] for name, _ in jobs}
    deadline = time.monotonic() + SECONDS_OF_ROUNDS
    while time.monotonic() < deadline or len(times["alone"]) < LEAST_ROUNDS * PROCESSES:
        for name, job in jobs:
            print(STEPS_A_ROUND, file=job.stdin, flush=True)
            times[name].append(end_round(job))
    for name, each in times.items():
        ratio = when_quiet(each) / when_quiet(times["alone"])
        rounds = ", ".join(f"{ms:.2f}" for ms in each)
        print(f"| {model} | {name} | {when_quiet(each):.2f} ms | {ratio:.3f} | {rounds} |", flush=True)
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda named: named[1].communicate(), jobs))


def when_quiet(times: list[float]) -> float:
    """The lower quartile. Other work on a shared host slows some rounds by a third, and speeds none up."""
    return statistics.quantiles(times, n=4, method="inclusive")[0]


def start(command: list[str]) -> Any:
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def end_round(job: Any) -> float:
    return float(json.loads(job.stdout.readline())["ms"])


def figures_of(command: list[str]) -> dict[str, float]:
    began = time.time()
    figures: dict[str, float] = json.loads(start(command).communicate()[0])
    if "at" in figures:
        error_at = figures.pop("at")
        figures.update(start_to_error=error_at - began, error_to_end=time.time() - error_at)
    return figures


def in_turns(ways: Ways, job: str, turns: int) -> None:
    runs = [{name: figures_of([*prefix, *JOB, job]) for name, prefix in ways.items()} for _ in range(turns)]
    for name in ways:
        show(job, name, {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]})


def side_by_side(ways: Ways, jobs: list[str]) -> None:
    """For jobs that take long to reach what is measured. Each needs a core."""
    with ThreadPoolExecutor(len(ways) * len(jobs)) as pool:
        runs = {(job, name): pool.submit(figures_of, [*prefix, *JOB, job]) for job in jobs for name, prefix in ways.items()}
    for (job, name), run in runs.items():
        show(job, name, run.result())


def show(job: str, way: str, figures: dict[str, float]) -> None:
    print(f"| {job} | {way} | {', '.join(f'{key} {value:.2f}' for key, value in figures.items())} |", flush=True)


def lines(run: list[str]) -> None:
    """Checks that a report names a line that only runs late in the job."""

    def check(job: str, comment: str) -> str:
        report = subprocess.run([*run, *JOB, job], capture_output=True, text=True).stderr.partition("snapshot in")[2]
        with open(JOB[1]) as source:
            line = next(number for number, text in enumerate(source, 1) if text.endswith(f"# {comment}\n"))
        return f"| {job} | {'has' if f'costly.py:{line} ' in report else 'LACKS'} its line |\n{report}"

    wanted = {
        "late_spike": "the spike",
        "late_failure": "the spike",
        "late_own_history": "the debugged line",
        "slow_leak": "the leak",
        "late_validation": "the validation",
        "late_long_input": "the request",
        "late_cache": "the cache",
    }
    with ThreadPoolExecutor(len(wanted)) as pool:
        print(*pool.map(check, wanted, wanted.values()), sep="\n")


def main(gpumem: str, measure: str, other: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        ways: Ways = {"alone": [], "run": [gpumem, "run", "--dir", folder]}
        if other:
            ways["other"] = [other, "run", "--dir", folder]
        if measure in ("mlp", "llama", "resnet", "inference"):
            step(ways, measure)
        elif measure == "error":
            in_turns(ways, "trivial", 3)
        elif measure == "save":
            side_by_side(ways, ["full_history", "full_history_of_stacks", "full_history_of_inference"])
        elif measure == "forks":
            in_turns(ways, "forks", 2)
        else:
            lines(ways["run"])


if __name__ == "__main__":
    main(*sys.argv[1:])
