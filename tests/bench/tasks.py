"""--tasks on 10,000 parked goroutines, and as many asyncio tasks, beside one that computes."""

import signal
import time
from statistics import median
from typing import Iterator, NamedTuple, Sequence

from bench.bpf import PROG_TYPE_PERF_EVENT, RunTimes
from bench.figures import Figure, progress
from bench.runs import Settings, scratch, wait_for_cost
from support import Argument
from support.go import build_go
from support.profd import Profd
from support.pythons import find_python
from support.stream import read_profile, seconds

FREQUENCY = 19
TASKS = 10000


class Outcome(NamedTuple):
    core_percent: float
    kibibytes: float


def measure(command: Sequence[Argument], duration: float) -> Outcome:
    """From profd's start to its exit, so with the first reading of every stack."""
    with scratch() as processes, RunTimes() as bpf:
        target = processes.start_ready(*command, "crowd", TASKS)
        recording = Profd(processes).attach(target.pid, collector="bpf", tasks=True,
                                            frequency=FREQUENCY)
        bpf.watch(recording.process.pid)
        time.sleep(duration)
        recording.process.signal(signal.SIGINT)
        used = wait_for_cost(recording.process).cpu_seconds + bpf.seconds(PROG_TYPE_PERF_EVENT)

        profile = read_profile(recording.path)
        found = seconds(each for each in profile.samples if each.task_count == TASKS) / TASKS
        if found < 0.9 * duration or any("less often" in note for note in profile.notes):
            raise RuntimeError(f"the tasks were read for {found} s of {duration}: {profile.notes}")
        outcome = Outcome(100 * used / duration, recording.path.stat().st_size / 1024)
    progress(f"{command[-1]}, {duration:g} s: {outcome}")
    return outcome


def run(settings: Settings) -> Iterator[Figure]:
    programs: list[tuple[str, Sequence[Argument], float | None]] = [
        ("goroutines", [build_go("newest", "tasks.go", "-ldflags=-s -w")], 10),
        ("asyncio tasks", find_python("debian").command("tasks.py"), None)]
    for name, command, target in programs:
        outcomes = [measure(command, settings.seconds) for _ in range(settings.rounds)]
        typical = Outcome(*(median(column) for column in zip(*outcomes)))
        what = f"{TASKS:,} parked {name} at {FREQUENCY} Hz"
        yield Figure(f"{what}: share of one core", "%", typical.core_percent, target=target)
        yield Figure(f"{what}: file size", "KiB", typical.kibibytes)
