"""What the hooks for blame cost a program that does nothing but wake and wait."""

import signal
from statistics import median
from typing import Callable, Iterator

from bench.figures import Figure, progress
from bench.runs import Settings, scratch, speed
from support.host import children
from support.processes import Process, Processes
from support.profd import Profd
from support.workloads import build_workload

# A host's speed drifts within seconds, so each run is short and lies between two bare ones.
TURNS_FOR_EACH_ROUND = 7


def profiled(processes: Processes, target: Process) -> Process:
    return Profd(processes).attach(target.pid, collector="bpf", mode="wall").process


def beside(processes: Processes, target: Process) -> Process:
    return profiled(processes, processes.start("sleep", "600"))


def stack_at_each_switch(processes: Processes, target: Process) -> Process:
    """By frame pointers and with no file, which is the least that it can cost."""
    both = f"{target.pid},{children(target.pid)[0]}"
    perf = processes.start("perf", "record", "-p", both, "-e", "context-switches", "-c", 1, "-g",
                           "-o", "/dev/null", "--", "sh", "-c", "echo sampling; exec sleep 600")
    perf.wait_for("sampling\n")
    return perf


def slowdown(start: Callable[[Processes, Process], Process], settings: Settings) -> float:
    """In percent of the time that a round takes alone."""
    duration = settings.seconds / 20
    ratios = []
    with scratch() as processes:
        target = processes.start_ready(build_workload("ping_pong.c"))
        before = speed(target, duration)
        for _ in range(settings.rounds * TURNS_FOR_EACH_ROUND):
            profiler = start(processes, target)
            during = speed(target, duration)
            profiler.signal(signal.SIGINT)
            profiler.wait(None)
            after = speed(target, duration)
            ratios.append((before + after) / 2 / during)
            before = after
    progress(f"{start.__name__}: {1 / before:.0f} ns for a round alone; "
             + " ".join(f"{ratio:.3f}" for ratio in sorted(ratios)))
    return 100 * (median(ratios) - 1)


def run(settings: Settings) -> Iterator[Figure]:
    yield Figure("ping-pong, profiled with blame: slowdown", "%", slowdown(profiled, settings),
                 target=5)
    yield Figure("ping-pong, running beside: slowdown", "%", slowdown(beside, settings), target=5)
    yield Figure("ping-pong, under a stack at each switch: slowdown", "%",
                 slowdown(stack_at_each_switch, settings))
