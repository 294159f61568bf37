"""Plays a real recording as PyTorch's allocator would have made it, under the history's settings of the moment."""

import collections


class Tape:
    def __init__(self, snapshot):
        self.source = snapshot
        self.events = collections.deque()
        self.notes = []
        self.has_stacks = True
        self.taken = 0
        self.counts = collections.Counter()
        self.without_stack = set()

    def configure(self, max_entries=1, context="all", enabled="all", **_):
        if enabled is None:
            self.events.clear()
        self.has_stacks = context is not None
        if max_entries != self.events.maxlen:
            self.events = collections.deque(self.events, max_entries)
        self.notes = []

    def play(self, on_step, on_error):
        notes = collections.deque(self.source["external_annotations"])
        for event in self.source["device_traces"][0]:
            self._annotate(notes, event["time_us"], on_step)
            self.record(event)
            if event["action"] == "oom":
                on_error()
        self._annotate(notes, float("inf"), on_step)

    def _annotate(self, notes, before, on_step):
        while notes and notes[0]["time_us"] < before:
            note = notes.popleft()
            if note["name"].startswith("Optimizer.step#") and note["stage"] == "END":
                on_step(note["name"].partition("#")[2].partition(".")[0])
            self.notes.append(note)

    def record(self, event):
        action, counts = event["action"], self.counts
        counts[action] += 1
        counts[action + " bytes"] += event["size"]
        counts["peak"] = max(counts["peak"], counts["alloc bytes"] - counts["free_requested bytes"])
        self.taken += self.has_stacks
        self.events.append({key: value for key, value in event.items() if key != "frames" or self.has_stacks})
        if action == "alloc":
            (self.without_stack.discard if self.has_stacks else self.without_stack.add)(event["addr"])

    def stats(self):
        counts = self.counts
        taken = counts["segment_alloc bytes"] + counts["segment_map bytes"]
        released = counts["segment_free bytes"] + counts["segment_unmap bytes"]
        live = counts["alloc bytes"] - counts["free_requested bytes"]
        requests, frees = counts["alloc"], counts["free_requested"]
        return {
            "allocated_bytes": {"all": {"current": live, "peak": counts["peak"], "allocated": counts["alloc bytes"]}},
            "reserved_bytes": {"all": {"current": taken - released, "peak": taken, "freed": released}},
            "allocation": {"all": {"allocated": requests, "freed": frees, "current": requests - frees}},
            "num_device_alloc": counts["segment_alloc"] + counts["segment_map"],
            "num_device_free": counts["segment_free"] + counts["segment_unmap"],
            "num_alloc_retries": 0,
            "num_ooms": counts["oom"],
        }

    def snapshot(self):
        """Its segments are those of the recording's end."""
        segments = [{**segment, "blocks": list(map(self._block, segment["blocks"]))} for segment in self.source["segments"]]
        traces = [list(map(dict, self.events))]
        return {**self.source, "segments": segments, "device_traces": traces, "external_annotations": list(self.notes)}

    def _block(self, block):
        return {**block, "frames": []} if block["address"] in self.without_stack else block
