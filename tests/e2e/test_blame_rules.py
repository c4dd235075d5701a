"""The rules that join waits to their wakers, on streams that are made tick by tick."""

import random
import subprocess
from collections import Counter

import pytest

from support.blame import read_blame
from support.exports import decoded
from support.made_stream import GIL_STATES, PERIOD, START, STATES, MadeStream
from support.readers import assert_cause_and_cure

KINDS = ["unknown", "thread", "outsider", "timer", "alarm", "disk", "network", "interrupt"]
TIDS = {name: 100 + number for number, name in enumerate("abcdef")}


def time_of(tick):
    return START + round((tick + 1) * PERIOD)


class Story(MadeStream):
    """Of threads a to f. Times are in ticks, and each stack is one function."""

    def __init__(self, ticks):
        super().__init__("wall")
        self.add(wakes={"tick_deltas": [time_of(0)] + [PERIOD] * (ticks - 1)})
        self.time = time_of(ticks - 1)

    def _row(self, name, function, tick, state, gil):
        return {"time_deltas": [time_of(tick)], "threads": [self.thread(10, TIDS[name], name)],
                "stacks": [self.stack([function] if function else [])],
                "states": [STATES.index(state)], "gil_states": [GIL_STATES.index(gil)]}

    def runs(self, name, function, *ticks, state="running", gil="unknown"):
        for tick in ticks:
            self.add(wakes={"awake": self._row(name, function, tick, state, gil)})

    def waits(self, name, function, first, last, futex=0, gil="unknown"):
        count = last - first + 1
        lock = futex and self._number("futex", futex)[0]
        if lock:
            self.add(definitions={"wait_objects": [{"id": lock, "kind": 1, "address": futex}]})
        self.add(sample_hits=self._row(name, function, last, "sleeping", gil) | {
            "counts": [count], "weights": [count * PERIOD], "wait_objects": [lock]})

    def woken(self, name, seen, time, by):
        is_thread = by in TIDS
        self.add(wakes={
            "time_deltas": [time_of(time)], "times_since_seen": [time_of(time) - time_of(seen)],
            "threads": [self.thread(10, TIDS[name], name)],
            "waker_kinds": [KINDS.index("thread" if is_thread else by)],
            "waker_threads": [self.thread(10, TIDS[by], by) if is_thread else 0]})

    def waits_for(self, name, function, first, last, by, **details):
        self.waits(name, function, first, last, **details)
        self.woken(name, first, last + 0.5, by)


def short(blame):
    return {" ".join(part.removeprefix("[waits for ").removeprefix("thread ").rstrip("]")
                     for part in chain.parts if part): chain.count for chain in blame.chains}


@pytest.fixture
def told(profd, tmp_path):
    return lambda story, *options: short(read_blame(profd, story.save(tmp_path), *options))


def test_each_tick_of_a_wait_gets_the_wakers_stack_of_that_tick(told):
    story = Story(10)
    story.waits_for("a", "read", 0, 8, "b")
    story.runs("b", "parse", 0, 1, 2)
    story.runs("b", "queued", 3, state="runnable")
    story.waits_for("b", "fsync", 6, 7, "disk")
    assert told(story, "--thread", "a") == {
        "read b parse": 3, "read b queued a CPU": 3, "read b fsync the disk": 2,
        "read b": 1}


def test_on_a_futex_the_first_waker_after_the_tick_is_blamed(told):
    story = Story(10)
    story.runs("c", "hold", 0, 1, 2)
    story.waits_for("b", "lock", 0, 2, "c", futex=64)
    story.runs("b", "hold_too", 3, 4)
    story.waits_for("a", "lock", 0, 4, "b", futex=64)
    story.waits("d", "lock", 0, 9, futex=64)
    story.waits_for("e", "timed_lock", 0, 1, "timer", futex=64)
    story.waits_for("f", "other_lock", 0, 4, "timer", futex=128)
    assert told(story) == {
        "lock c hold": 9, "lock b hold_too": 4, "timed_lock a timer": 2, "other_lock a timer": 5,
        "lock [waker not known: still waiting at the end": 5}


def test_a_stack_from_after_the_wake_is_not_blamed(told):
    story = Story(3)
    story.waits("a", "read", 0, 0)
    story.woken("a", 0, 0.1, "b")
    story.runs("b", "afterwards", 0.2)
    story.waits("c", "read", 0, 0)
    story.woken("c", 0, 0.1, "d")
    story.waits("d", "answer", 0, 0)
    story.woken("d", 0.2, 0.3, "c")
    assert told(story) == {"read b": 1, "read d": 1, "answer c read d": 1}


def test_a_wait_whose_wake_was_lost_does_not_take_a_later_one(told):
    story = Story(10)
    story.waits("a", "first", 0, 2)
    story.waits_for("a", "second", 3, 4, "network")
    story.waits("a", "third", 5, 6)
    assert told(story) == {"first [waker not known": 3, "second the network": 2,
                           "third [waker not known": 2}


def test_a_wake_that_overlaps_the_last_tick_ends_that_wait(told):
    story = Story(10)
    story.waits("a", "read", 0, 5)
    story.woken("a", 0, 4.99, "network")
    story.waits_for("b", "first", 0, 2, "timer")
    story.waits("b", "second", 3, 3)
    story.woken("c", 0, 1.01, "disk")
    story.waits("c", "third", 1, 2)
    assert told(story) == {"read the network": 6, "first a timer": 3,
                           "second [waker not known": 1, "third [waker not known": 2}


def test_a_wait_that_goes_on_after_an_alarm_is_one_wait(told):
    story = Story(10)
    story.runs("b", "hold", *range(6))
    story.waits_for("a", "lock", 0, 2, "alarm")
    story.waits_for("a", "lock", 3, 5, "b")
    story.waits_for("c", "pause", 0, 2, "alarm")
    story.waits_for("c", "read", 3, 5, "b")
    assert told(story) == {"lock b hold": 6, "pause a timer": 3, "read b hold": 3}


def test_the_gil_goes_by_its_holder_and_never_by_a_guess(told):
    story = Story(10)
    story.runs("b", "compute", 0, 1, 4, gil="held")
    story.runs("b", "write", 2, 3, 5, gil="released")
    story.runs("d", "write", 5, gil="released")
    story.waits_for("c", "sleep", 2, 3, "timer", gil="held")
    story.runs("d", "other_interpreter", 4, gil="held")
    story.waits_for("a", "take", 0, 5, "timer", gil="awaited")
    assert told(story, "--thread", "a") == {
        "take b compute": 2, "take c sleep a timer": 2, "take [waker not known": 2}


def test_a_part_does_not_name_a_waker_that_it_leaves_out(told, profd, tmp_path):
    story = Story(10)
    story.waits_for("a", "read", 0, 7, "b")
    story.runs("b", "private_work", *range(8))
    path = story.save(tmp_path)
    profd.run("export", path, "--thread", "a", "-o", "own.profd")
    assert short(read_blame(profd, tmp_path / "own.profd")) == {"read [waker not known": 8}
    profd.run("export", path, "--to", "4.5ms", "-o", "early.profd")
    assert short(read_blame(profd, tmp_path / "early.profd")) == {"read b private_work": 4}


def test_a_lock_that_was_passed_on_is_not_blamed_for_a_holder_that_is_not_known(told):
    story = Story(10)
    story.waits("b", "lock", 0, 2, futex=64)
    story.waits_for("a", "lock", 0, 2, "b", futex=64)
    story.woken("b", 0, 2.2, "unknown")
    assert told(story) == {"lock [waker not known": 6}


def test_shared_exports_have_no_arguments_and_no_waker_that_is_left_out(profd, tmp_path):
    story = Story(10)
    story.waits("a", "read", 0, 7)
    story.arguments[20] = ["/bin/tool", "hunter2"]
    waker = story.thread(20, 20, "tool:hunter2")
    story.add(wakes={"time_deltas": [time_of(7.5)], "times_since_seen": [round(7.5 * PERIOD)],
                     "threads": [story.thread(10, TIDS["a"], "a")], "waker_kinds": [1],
                     "waker_threads": [waker], "awake": {
                         "time_deltas": [time_of(0)], "threads": [waker],
                         "stacks": [story.stack(["private_work"])]}})
    path = story.save(tmp_path)
    profd.run("export", path, "-o", "whole.html")
    whole = decoded(tmp_path / "whole.html")
    assert "[waits for tool]" in whole and "private_work" in whole and "hunter2" not in whole
    profd.run("export", path, "--pid", 10, "-o", "part.html")
    assert "private_work" not in decoded(tmp_path / "part.html")


def test_a_part_by_label_says_that_it_has_no_blame(profd, tmp_path):
    story = Story(3)
    story.runs("b", "private_work", 0, 1)
    story.sample("main", state="sleeping", labels={"route": "/"})
    profd.run("export", story.save(tmp_path), "--label", "route=/", "-o", "part.profd")
    assert "this part has no blame" in profd.run("report", "part.profd").stdout
    assert b"private_work" not in subprocess.check_output(["zstd", "-dc", tmp_path / "part.profd"])


def test_diff_names_the_wakers_function_that_grew(profd, tmp_path):
    paths = []
    for slow_ticks in 200, 600:
        story = Story(200 + slow_ticks)
        story.runs("b", "steady", *range(200))
        story.runs("b", "slower", *range(200, 200 + slow_ticks))
        story.waits_for("a", "read", 0, 199 + slow_ticks, "b")
        paths.append(story.save(tmp_path, f"{slow_ticks}.profd"))
    gate = ["--metric", "blame", "--fail-above", 5]
    profd.run("diff", paths[0], paths[0], *gate)
    lines = profd.run("diff", *paths, *gate, status=1).stdout.splitlines()
    assert any("slower" in line and "+200.00%" in line for line in lines), lines
    assert not any("steady" in line and "worse" in line for line in lines), lines


def test_a_waker_that_is_not_defined_is_damage(profd, tmp_path):
    story = Story(2)
    story.add(wakes={"time_deltas": [START], "waker_kinds": [1], "waker_threads": [9]})
    assert_cause_and_cure(profd.run("report", story.save(tmp_path), status=1), "a thread")


@pytest.mark.parametrize("seed", range(6))
def test_random_stories_across_segments(told, seed):
    """The expected chains come from the story's plan, tick by tick."""
    chance, ticks = random.Random(seed), 60
    story, plan = Story(ticks), {}
    # Each thread is woken only by later ones, so there is no ring.
    for position, name in enumerate(TIDS):
        first = 0
        while first < ticks:
            last = min(first + chance.randrange(8), ticks - 1)
            function = f"{name}{chance.randrange(3)}"
            waker = chance.choice([None, "disk", *list(TIDS)[position + 1:]])
            plan |= {(name, tick): (function, waker) for tick in range(first, last + 1)}
            if waker:
                middle = chance.randint(first, last)
                story.waits(name, function, first, middle)
                if chance.random() < 0.2:
                    story.reset()
                if middle < last:
                    story.waits(name, function, middle + 1, last)
                story.woken(name, first, last + 0.5, waker)
            else:
                story.runs(name, function, *range(first, last + 1))
            first = last + 1

    def chain(name, tick):
        function, waker = plan[name, tick]
        rest = f" {waker} {chain(waker, tick)}" if waker in TIDS else " the disk" * bool(waker)
        return function + rest

    assert told(story) == Counter(chain(*key) for key, (_, waker) in plan.items() if waker)


def test_a_pool_of_idle_threads_takes_bounded_work_and_keeps_true_shares(profd, tmp_path):
    ticks = 200_000
    story = Story(ticks)
    story.runs("f", "early", 0, state="runnable")
    story.runs("f", "late", ticks // 4, state="runnable")
    for name in "abcde":
        story.waits_for(name, "idle", 0, ticks - 1, "f")
    counts = short(read_blame(profd, story.save(tmp_path)))
    assert sum(counts.values()) == 5 * ticks
    assert counts["idle f early a CPU"] == pytest.approx(5 * ticks / 4, rel=0.001)
