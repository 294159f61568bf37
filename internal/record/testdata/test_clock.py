"""When a job with no optimizer gets stacks, and which stacks its other events are given."""

import random
import unittest
from unittest import mock

import torch
from gpumem_hook import clock_schedule, runs, stacks, twins
from gpumem_hook.counters import SAMPLE_SECONDS
from made_up_job import LAYERS, MIB, Job, at, is_sure

# The made-up job's history is short, so its schedule is scaled down with it.
clock_schedule.LEAST_AFTER_NEWS, clock_schedule.SAMPLE_LENGTH = 2000, 1000
STEADY_LAPS = 500


class Inference(Job):
    def __init__(self, **how):
        super().__init__(**how)
        self.ticked_at = 0.0
        self.give(self.take(1 << 30, at(9)), at(9))  # so that only a test's own spike is a new peak
        self.counters.read()

    def take(self, size, frames):
        if self.now - self.ticked_at >= SAMPLE_SECONDS:
            self.tick()
        return super().take(size, frames)

    def tick(self):
        self.ticked_at = self.now
        self.history.note_time(self.counters.note_time())

    def laps(self, count, caller=1, scale=lambda: 1, layers=LAYERS):
        for _ in range(count):
            for block in self.forward(caller, scale(), layers):
                self.give(block, at(2))
        return self

    def share_taken(self, work):
        taken, events = self.tape.taken, self.events_so_far()
        work()
        return (self.tape.taken - taken) / (self.events_so_far() - events)

    def events_so_far(self):
        return self.tape.counts["alloc"] + 2 * self.tape.counts["free_requested"]


def steady_job():
    job = Inference().laps(STEADY_LAPS)
    while job.tape.has_stacks:
        job.laps(1)
    return job


class Scheduling(unittest.TestCase):
    def test_a_steady_loop_has_its_start_and_samples(self):
        job = Inference()
        self.assertEqual(job.share_taken(lambda: job.laps(50)), 1)
        self.assertTrue(0.1 < job.laps(100).share_taken(lambda: job.laps(2 * STEADY_LAPS)) < 0.2)

    def test_a_loop_whose_stacks_cost_nothing_has_them_all(self):
        job = Inference(seconds_a_request=0.01)
        self.assertEqual(job.share_taken(lambda: job.laps(STEADY_LAPS)), 1)

    def test_news_brings_the_stacks_back_at_the_next_tick(self):
        for name, news in {
            "nothing": lambda job: None,
            "a new peak": lambda job: job.give(job.take(2 << 30, at(7)), at(7)),
            "new memory": lambda job: job.record("segment_alloc", 1 << 40, 2 * MIB, at(7)),
            "a refusal": lambda job: job.record("oom", 0, MIB, at(7)),
            "larger requests": lambda job: job.laps(20, scale=lambda: 9),
            "a pause": lambda job: setattr(job, "now", job.now + 1),
        }.items():
            with self.subTest(name):
                job = steady_job()
                news(job)
                job.tick()
                self.assertEqual(job.tape.has_stacks, name != "nothing")

    def test_prompts_that_keep_coming_keep_the_stacks_on(self):
        def serve(prompts):
            for _ in range(prompts):
                job.laps(2, caller=2, scale=lambda: 20).laps(200)

        job = steady_job()
        serve(2)
        self.assertEqual(job.share_taken(lambda: serve(4)), 1)

    def test_a_leak_below_an_earlier_peak_gets_its_own_stacks(self):
        def leak(blocks):
            for _ in range(blocks):
                job.laps(25).take(MIB, at(7))

        job = steady_job()
        leak(100)
        self.assertEqual(job.share_taken(lambda: leak(20)), 1)

    def test_a_history_that_a_tick_could_outlast_has_every_stack(self):
        job = Inference(seconds_a_request=5e-6)
        self.assertEqual(job.share_taken(lambda: job.laps(2 * STEADY_LAPS)), 1)

    def test_a_nearly_full_card_has_every_stack(self):
        job = Inference()
        job.take(70 << 30, at(7))
        self.assertEqual(job.share_taken(lambda: job.laps(STEADY_LAPS)), 1)

    def test_a_job_that_has_made_an_optimizer_waits_for_its_first_step(self):
        base = type("Optimizer", (), {"step": lambda self: None})
        adam = type("Adam", (base,), {"step": lambda self: None})
        with mock.patch.object(torch.optimizer, "Optimizer", base, create=True):
            job = steady_job()
            adam.step.hooked = True
            job.tick()
            self.assertEqual(job.share_taken(lambda: job.laps(STEADY_LAPS)), 1)


class Runs(unittest.TestCase):
    def assert_none_is_sure_and_wrong(self, requests):
        self.assertEqual([event for event in requests if is_sure(event) and event["frames"] != event["truth"]], [])

    def assert_all_have_their_lines(self, requests):
        # The history starts with frees of blocks that it does not know, which no sample has.
        self.assertEqual([event for event in requests[2 * LAYERS :] if event["frames"] != event["truth"]], [])

    def test_a_loop_of_one_size_has_sure_lines(self):
        requests = Inference().laps(2 * STEADY_LAPS).requests()
        self.assert_all_have_their_lines(requests)
        self.assertGreater(sum(map(is_sure, requests)), len(requests) - 2 * runs.FULL_RUN)

    def test_a_loop_of_many_sizes_has_inferred_lines(self):
        draw = random.Random(1)
        requests = Inference().laps(2 * STEADY_LAPS, scale=lambda: draw.randint(20, 29)).requests()
        self.assert_all_have_their_lines(requests)
        self.assertGreater(sum(twins.INFERRED in event for event in requests), len(requests) / 2)

    def test_each_phase_of_a_job_keeps_its_own_lines(self):
        for scale in 2, 3, 16:
            with self.subTest(scale):
                job = Inference().laps(STEADY_LAPS, scale=lambda: 2).laps(150, caller=3, scale=lambda scale=scale: scale)
                self.assert_none_is_sure_and_wrong(job.requests() if scale > 2 else job.requests()[-100 * LAYERS :])

    def test_a_burst_from_other_lines_is_not_sure(self):
        job = steady_job().laps(5).laps(6, caller=3, scale=lambda: 20).laps(100)
        self.assert_none_is_sure_and_wrong(job.requests())

    def test_a_failure_keeps_its_line_if_stacks_come_on_during_its_request(self):
        job = steady_job()
        for line in 11, 22:
            job.record("oom", 0, MIB, at(line))
            if line == 22:
                job.tick()
            with mock.patch.object(stacks, "of_this_thread", lambda line=line: at(line)):
                job.history.note_failure(0)
        self.assertEqual([event["frames"] for event in job.requests()[-2:]], [at(11), at(22)])

    def test_a_job_that_starts_its_own_history_finds_no_event_without_a_stack(self):
        job = steady_job().laps(5)
        job.history.leave_to_the_job()
        job.tape.configure(max_entries=30000)
        self.assertEqual([event["frames"] for event in job.laps(1).requests()], [at(100 + n, 1) for n in range(LAYERS)])

    def test_the_last_calls_have_twins_wherever_the_trace_ends(self):
        for length in range(runs.FULL_RUN - 5, runs.FULL_RUN + twins.LEAST_RUN, 17):
            job = Inference().laps(45)
            events = job.history.snapshot()["device_traces"][0]
            calls = [event for event in events if event["action"] != "free_completed"][: 2 * runs.FULL_RUN + length]
            for call in calls[-length:]:
                del call["frames"]
            runs.copy_stacks(calls)
            self.assertEqual([call for call in calls if call.get("frames") != call["truth"]], [])

    def test_like_runs_from_two_lines_are_only_inferred(self):
        job = Inference()
        for _ in range(STEADY_LAPS):
            job.laps(1, caller=1).laps(1, caller=2)
        requests = job.requests()
        self.assert_none_is_sure_and_wrong(requests)
        self.assertGreater(sum(twins.INFERRED in event for event in requests), len(requests) / 2)

    def test_no_stack_is_sure_and_wrong_whatever_comes_between(self):
        for seed in range(4):
            draw, job = random.Random(seed), Inference()
            for _ in range(20):
                job.laps(draw.randint(1, 80)).laps(1, caller=3, layers=draw.randint(1, LAYERS - 1))
            self.assert_none_is_sure_and_wrong(job.requests())

    def test_the_failures_own_stack_vouches_for_a_longer_input(self):
        job, frames = steady_job().laps(5), at(100 + LAYERS // 2, 1)
        job.forward(1, scale=50, layers=LAYERS // 2)
        job.record("oom", 0, MIB, frames)
        with mock.patch.object(stacks, "of_this_thread", lambda: frames):
            job.history.note_failure(0)
        last = job.requests()[-LAYERS // 2 - 1 :]
        self.assertEqual([(event["frames"], is_sure(event)) for event in last], [(event["truth"], True) for event in last])


if __name__ == "__main__":
    unittest.main()
