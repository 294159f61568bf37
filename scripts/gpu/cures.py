"""Runs each job of failing.py under gpumem run, and then again with the first fix as it was printed.

usage: cures.py GPUMEM FOLDER [JOB...]
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

FAILING = str(Path(__file__).with_name("failing.py"))
JOBS = "t5_trainer bert_accelerate segmenter_lightning wide_mlp swin_scoring lstm_total convnext_ddp gpt2_generation".split()

gpumem, folder, *chosen = sys.argv[1:]
for job in chosen or JOBS:
    report = Path(folder, job + ".json")
    record = [gpumem, "run", "--dir", str(Path(folder, job)), "-o", str(report), "--"]
    first = subprocess.run([*record, sys.executable, FAILING, job], capture_output=True, text=True)
    if "OutOfMemoryError" not in first.stderr:
        print(job, "did not run out of memory:", first.stderr[-500:], flush=True)
        continue
    diagnosis = json.loads(report.read_text())["reports"][0]
    lines = diagnosis["fixes"][0].get("paste", [])
    again = subprocess.run([sys.executable, FAILING, job, *lines], capture_output=True, text=True)
    outcome = "cured" if again.returncode == 0 else "NOT CURED: " + again.stderr[-200:]
    print(job, diagnosis["verdict"], lines, outcome, flush=True)
