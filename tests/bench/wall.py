"""Wall mode on a process with one busy thread and thousands asleep."""

import signal
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from bench.bpf import PROG_TYPE_PERF_EVENT, RunTimes
from bench.figures import Figure, progress
from bench.runs import Settings, scratch, speed, wait_for_cost
from support.profd import Profd
from support.stream import read_profile, seconds
from support.workloads import build_workload

FREQUENCY = 99
FIRST_SECONDS = 0.5


class Outcome(NamedTuple):
    core_percent: float
    # Between the first half second and the end of sampling.
    steady_percent: float
    slowdown_percent: float
    hertz: float
    kibibytes: float


def cost_so_far(pid: int, bpf: RunTimes) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    own = sum(int(path.read_text().split()[0]) for path in threads) / 1e9
    return own + bpf.seconds(PROG_TYPE_PERF_EVENT)


def measure(sleepers: int, duration: float, *way: str) -> Outcome:
    with scratch() as processes, RunTimes() as bpf:
        target = processes.start(build_workload("sleepers.c"), sleepers, *way)
        target.wait_for("ready")
        before = speed(target, duration / 4)
        recording = Profd(processes).attach(target.pid, collector="bpf", mode="wall",
                                            frequency=FREQUENCY)
        bpf.watch(recording.process.pid)
        speed(target, FIRST_SECONDS)
        start = cost_so_far(recording.process.pid, bpf)
        during = speed(target, duration - FIRST_SECONDS)
        steady = (cost_so_far(recording.process.pid, bpf) - start) / (duration - FIRST_SECONDS)
        recording.process.signal(signal.SIGINT)
        # The task iterator runs inside profd's own system calls, so its time is counted already.
        used = wait_for_cost(recording.process).cpu_seconds + bpf.seconds(PROG_TYPE_PERF_EVENT)
        alone = (before + speed(target, duration / 4)) / 2

        asleep = [s for s in read_profile(recording.path).samples if s.thread.tid != target.pid]
        outcome = Outcome(100 * used / duration, 100 * steady, 100 * (1 - during / alone),
                          sum(sample.count for sample in asleep) / seconds(asleep),
                          recording.path.stat().st_size / 1024)
    progress(f"{sleepers} sleepers, {duration:g} s: {outcome}")
    return outcome


def typical(sleepers: int, duration: float, rounds: int) -> Outcome:
    outcomes = [measure(sleepers, duration) for _ in range(rounds)]
    return Outcome(*(median(column) for column in zip(*outcomes)))


def run(settings: Settings) -> Iterator[Figure]:
    thousand = typical(1000, settings.seconds, settings.rounds)
    yield Figure("1,000 sleepers: rate kept; asked for", "Hz", thousand.hertz, FREQUENCY)
    yield Figure("1,000 sleepers: share of one core", "%", thousand.core_percent, target=3)
    yield Figure("the same, without profd's start and end", "%", thousand.steady_percent, target=3)
    yield Figure("1,000 sleepers: the busy thread's loss", "%", thousand.slowdown_percent, target=2)
    yield Figure("1,000 sleepers: file size; a run a fifth as long", "KiB", thousand.kibibytes,
                 measure(1000, max(settings.seconds / 5, 1)).kibibytes)

    # Each has a peer to search for.
    readers = measure(1000, settings.seconds, "pipes")
    yield Figure("1,000 readers of pipes: share of one core", "%", readers.core_percent, target=3)
    yield Figure("the same, without profd's start and end", "%", readers.steady_percent, target=3)

    many = measure(10000, settings.seconds)
    yield Figure("10,000 sleepers: rate kept; asked for", "Hz", many.hertz, FREQUENCY)
    yield Figure("10,000 sleepers: share of one core", "%", many.core_percent)
