"""A job that the fake torch plays, under the hook's history."""

import torch
from gpumem_hook import settings, twins, unpatched
from gpumem_hook.counters import Counters
from gpumem_hook.history import History
from torch.cuda.tape import Tape

GIVEN = {"MARKS": "absent", "STACKS": "python", "EVERY_STACK": "false", "MAX_ENTRIES": "60000", "FIRST_ENTRIES": "30000"}
settings._SETTINGS.update({"GPUMEM_" + name: value for name, value in GIVEN.items()})

MIB = 1 << 20
LAYERS = 40


def at(*lines):
    return [{"name": "f", "filename": "train.py", "line": line} for line in lines]


class Job:
    """Its events keep their true stack under the key "truth". A request takes a tenth of a millisecond."""

    def __init__(self, seconds_a_request=1e-4):
        torch.__version__, torch.cuda.state.started = "2.11.0", True
        self.tape = torch.cuda.memory.tape = Tape({"segments": []})
        self.now, self.seconds_a_request, self.address = 0.0, seconds_a_request, 0
        unpatched.monotonic = lambda: self.now
        self.counters = Counters(torch.cuda)
        self.history = History(torch.cuda, self.counters)
        self.history.start(may_switch=True)
        self.steps_with_stacks = []

    def record(self, action, address, size, frames):
        time = round(self.now * 1e6)
        self.tape.record({"action": action, "addr": address, "size": size, "time_us": time, "frames": frames, "truth": frames})

    def take(self, size, frames):
        self.now, self.address = self.now + self.seconds_a_request, self.address + 512
        self.record("alloc", self.address, size, frames)
        return self.address, size

    def give(self, block, frames):
        self.record("free_requested", *block, frames)
        self.record("free_completed", *block, frames)

    def forward(self, caller, scale=1, layers=LAYERS):
        return [self.take(scale * (MIB + layer), at(100 + layer, caller)) for layer in range(layers)]

    def step(self, scale=1, between=lambda: None, layers=LAYERS):
        had_stacks = self.tape.has_stacks
        kept = self.forward(1, scale, layers)
        between()
        for block in reversed(kept):
            self.give(self.take(block[1], []), [])
            self.give(block, [])
        if had_stacks:
            self.steps_with_stacks.append(self.counters.steps + 1)
        self.history.note_step("SGD", self.counters.note_step("optimizer"))

    def steps(self, count, **how):
        for _ in range(count):
            self.step(**how)
        return self

    def requests(self):
        self.snapshot = self.history.snapshot()
        return [event for event in self.snapshot["device_traces"][0] if event["action"] in ("alloc", "oom")]


def is_sure(event):
    return twins.INFERRED not in event and event["frames"] is not twins.UNTAKEN
