"""What dumps and recordings say of goroutines and asyncio tasks, and a way to damage them."""

import math
import os
import random
import signal
from typing import Any, Sequence

from support import Argument
from support.processes import Process, wait_until
from support.profd import Profd
from support.pythons import MISSING
from support.reports import parse_report
from support.stream import Profile, Sample, describe, seconds
from support.threads import thread_states
from support.tolerance import STANDARD_ERRORS, assert_share

WORD = 8


def dump_tasks(profd: Profd, *arguments: Argument) -> Any:
    return parse_report(profd.run("dump", "--tasks", "--json", *arguments).stdout)


def task_samples(profile: Profile) -> list[Sample]:
    assert all(bool(each.task_count) == each.thread.holds_tasks for each in profile.samples)
    return [sample for sample in profile.samples if sample.task_count]


def unread(profile: Profile) -> list[Sample]:
    """Those of tasks that have no frames."""
    return [each for each in task_samples(profile) if each.functions in ([], [MISSING])]


def elapsed(profile: Profile) -> float:
    return float(profile.end_time - profile.header.start_time) / 1e9


def assert_counted_once(profile: Profile, function: str, count: int,
                        switching: Sequence[Sample] = ()) -> None:
    """So many tasks were in `function` all along, on a thread or off it. In the samples
    `switching`, a thread may hold one and not show it."""
    samples = profile.under(function)
    average = seconds([*samples, *unread(profile)]) / elapsed(profile)
    # Threads and tasks are not read at one instant, and on a busy host some ticks weigh much.
    awake = [each for each in profile.samples if not each.task_count and each.state != "sleeping"]
    error = math.sqrt(sum(each.weight ** 2 / each.count for each in awake)) / 1e9 / elapsed(profile)
    tolerance = 0.03 * count + STANDARD_ERRORS * error
    hidden = seconds(switching) / elapsed(profile)
    assert count - hidden - tolerance <= average <= count + tolerance, describe(samples)
    assert [each for each in samples if each.task_count], "no stack of a task was read"


def assert_turns(target: Process, profd: Profd, short: str, long: str) -> Profile:
    """The workload's tasks sleep in these two functions by turns, and time themselves."""
    def ask(times: int) -> list[int]:
        target.send()
        wait_until(lambda: target.stdout.count("done") == times, "it has answered")
        return [int(word) for word in target.stdout.splitlines()[-2].split()]

    recording = profd.attach(target.pid, tasks=True, frequency=299, duration=1.5, no_inline=True)
    before = ask(1)
    profile = recording.finish()
    in_short, in_long = (after - earlier for after, earlier in zip(ask(2), before))
    both = profile.under(short) + profile.under(long)
    # The tasks are in step, so a tick tells no more than one of them would.
    ticks = sum(each.count for each in profile.samples if each.thread.tid == target.pid)
    assert_share(seconds(profile.under(short)) / seconds(both), in_short / (in_short + in_long),
                 ticks)
    assert seconds(unread(profile)) < seconds(both) / 100
    return profile


def stop(target: Process) -> None:
    target.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "it has stopped")


def scribble(pid: int, words: Sequence[int], pointers: Sequence[int], count: int,
             seed: int) -> None:
    """Overwrites some of these words with zeros, noise, a near value, or one of the pointers."""
    chance = random.Random(seed)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for address in chance.sample(words, count):
            old = int.from_bytes(os.pread(memory.fileno(), WORD, address), "little")
            new = chance.choice([0, 2**64 - 1, chance.getrandbits(64), chance.choice(pointers),
                                 old ^ 1 << chance.randrange(40, 64)])
            os.pwrite(memory.fileno(), new.to_bytes(WORD, "little"), address)
