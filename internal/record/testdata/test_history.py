"""Which steps get stacks, and which stacks the others are given, on made-up jobs that the fake torch plays."""

import random
import sys
import types
import unittest

import torch
from gpumem_hook import inductor, stacks, twins
from made_up_job import LAYERS, MIB, Job, at, is_sure

LATE = 80  # no sample falls on it, or just after


class Scheduling(unittest.TestCase):
    def test_a_steady_job_has_its_first_steps_and_a_sample(self):
        self.assertEqual(Job().steps(130).steps_with_stacks, [*range(1, 13), 61, 122])

    def test_a_job_whose_stacks_cost_nothing_has_them_all(self):
        self.assertEqual(len(Job(seconds_a_request=0.01).steps(50).steps_with_stacks), 50)

    def test_a_slow_leak_has_its_own_stacks_from_its_second_block(self):
        job = Job().steps(LATE)
        had_stacks = []
        for _ in range(5):
            had_stacks.append(job.tape.has_stacks)
            job.take(8 * MIB, at(7))
            job.steps(45)
        self.assertEqual(had_stacks, [False, True, True, True, True])

    def test_a_nearly_full_card_has_every_stack(self):
        job = Job()
        job.take(70 << 30, at(7))
        self.assertEqual(len(job.steps(50).steps_with_stacks), 50)

    def test_a_step_that_overruns_has_stacks_from_then_on(self):
        job = Job().steps(LATE)
        job.forward(2)
        job.history.note_time([])
        self.assertFalse(job.tape.has_stacks)
        job.now += 1
        job.history.note_time([])
        self.assertTrue(job.tape.has_stacks)

    def test_work_that_recurs_is_expected(self):
        job = Job()
        for _ in range(6):
            job.steps(16).give(job.take(4, at(7)), at(7))
        self.assertEqual([is_sure(event) for event in job.steps(1).requests() if event["truth"] == at(7)][2:], [True] * 4)

    def test_resetting_the_counters_ends_the_sampling(self):
        job = Job().steps(LATE)
        stats = job.tape.stats()
        stats["allocation"]["all"].update(allocated=0, freed=5)
        job.tape.stats = lambda: stats
        self.assertEqual(job.steps(5).steps_with_stacks[-4:], [82, 83, 84, 85])

    def test_only_long_steps_get_the_long_history(self):
        self.assertEqual(Job().steps(3).tape.events.maxlen, 30000)
        self.assertEqual(Job().steps(3, layers=400).tape.events.maxlen, 60000)
        self.assertEqual(Job().steps(200).steps(3, layers=400).tape.events.maxlen, 30000)

    def test_long_steps_are_sampled_before_their_twin_leaves_the_history(self):
        job = Job().steps(29, layers=1000)
        self.assertLess(len(job.steps_with_stacks), 20)
        self.assertNotIn(twins.UNTAKEN, [event["frames"] for event in job.requests()])

    def test_renewing_a_twin_takes_one_step(self):
        job = Job().steps(60, layers=250)
        samples = [step for step in job.steps_with_stacks if step > 12]
        self.assertGreater(len(samples), 1)
        self.assertEqual([step for step in samples if step + 1 in samples], [])
        self.assertTrue(all(map(is_sure, job.requests()[-5000:])))

    def test_long_steps_of_several_shapes_all_keep_a_twin(self):
        job = Job()
        for number in range(17):
            job.step(layers=2500 + number % 3)
        self.assertTrue(all(map(is_sure, job.requests())))


class Twins(unittest.TestCase):
    def assert_sure_ones_are_true(self, requests):
        self.assertEqual([event for event in requests if is_sure(event) and event["frames"] != event["truth"]], [])

    def assert_all_sure_and_true(self, job):
        requests = job.requests()
        self.assertTrue(all(map(is_sure, requests)))
        self.assert_sure_ones_are_true(requests)

    def test_steps_of_other_sizes_have_a_twin(self):
        draw, job = random.Random(1), Job()
        for _ in range(LATE):
            job.step(scale=draw.randint(1, 9))
        self.assert_all_sure_and_true(job)

    def test_steps_whose_frees_come_in_another_order_have_a_twin(self):
        draw, job = random.Random(1), Job()
        for _ in range(LATE):
            block, is_early = job.take(4, at(7)), draw.random() < 0.5 and not job.tape.has_stacks
            if is_early:
                job.give(block, [])
            job.step(between=lambda block=block, is_early=is_early: is_early or job.give(block, []))
        self.assert_all_sure_and_true(job)

    def test_each_step_in_a_history_that_came_round_is_marked_at_its_end(self):
        job = Job().steps(300)
        job.requests()
        ends = [note["time_us"] for note in job.snapshot["external_annotations"]]
        self.assertEqual(ends, [round(step * 2 * LAYERS * 1e2) for step in range(300 - 30000 // (6 * LAYERS) + 1, 301)])

    def test_steps_stay_marked_though_each_recomputation_empties_pytorchs_marks(self):
        job = Job()
        job.history.take_every_stack()
        job.steps(5, between=lambda: (job.history.count_recomputation(1), job.history.count_recomputation(-1))).requests()
        self.assertEqual(len(job.snapshot["external_annotations"]), 5)

    def test_a_spike_is_given_no_other_line(self):
        job = Job().steps(LATE)
        job.step(between=lambda: job.give(job.take(900 * MIB, at(7)), at(7)))
        requests = job.steps(3).requests()
        self.assertEqual([event["size"] for event in requests if event["frames"] != event["truth"]], [900 * MIB])
        self.assertIs(next(event for event in requests if event["size"] == 900 * MIB)["frames"], twins.UNTAKEN)

    def fail_after(self, job, frames):
        job.record("oom", 0, MIB + LAYERS // 2, frames)
        self.addCleanup(setattr, stacks, "of_this_thread", stacks.of_this_thread)
        stacks.of_this_thread = lambda: frames
        job.history.note_failure(0)
        return job.requests()[-LAYERS // 2 - 1 :]

    def test_the_failures_own_stack_vouches_for_a_longer_batch(self):
        job = Job().steps(LATE)
        job.forward(1, scale=50, layers=LAYERS // 2)
        last = self.fail_after(job, at(100 + LAYERS // 2, 1))
        self.assertEqual([(event["frames"], is_sure(event)) for event in last], [(event["truth"], True) for event in last])

    def test_validation_is_not_taken_for_training(self):
        job = Job().steps(LATE)
        job.forward(2, layers=LAYERS // 2)
        last = self.fail_after(job, at(100 + LAYERS // 2, 2))
        self.assertEqual([event["frames"] for event in last], [twins.UNTAKEN] * (LAYERS // 2) + [last[-1]["truth"]])

    def test_no_stack_is_sure_and_wrong_whatever_comes_between(self):
        for seed in range(6):
            draw, job = random.Random(seed), Job()
            for _ in range(150):
                if draw.random() < 0.05:
                    for block in job.forward(2, draw.randint(1, 2), draw.randint(1, LAYERS)):
                        job.give(block, at(3))
                job.step(scale=draw.randint(1, 2))
            job.forward(2, layers=draw.randint(0, LAYERS))
            self.assert_sure_ones_are_true(job.requests())


class Inductor(unittest.TestCase):
    def test_a_snapshot_does_not_import_it_and_the_job_still_can(self):
        asked = []
        lazy = sys.modules["torch"] = types.ModuleType("torch")
        self.addCleanup(sys.modules.__setitem__, "torch", torch)
        lazy.__getattr__ = asked.append
        with inductor.left_unimported():
            self.assertEqual((hasattr(lazy, "_inductor"), hasattr(lazy, "onnx")), (False, True))
        self.assertEqual((hasattr(lazy, "_inductor"), asked), (True, ["onnx", "_inductor"]))


if __name__ == "__main__":
    unittest.main()
