"""How much `-e alloc` slows a program down, beside heaptrack."""

from statistics import median
from typing import Iterator

from bench.figures import Figure, progress
from bench.runs import Settings, scratch
from support import PROFD, WORKLOADS, Argument
from support.stock import PYTHON
from support.workloads import build_workload

PROFD_RECORD: list[Argument] = [PROFD, "record", "--mode", "none", "-e", "alloc", "--"]
# One pair of runs varies by more than the slowdown that it measures, so it takes many turns.
TURNS_IN_A_ROUND = 15


def cost(*command: Argument) -> float:
    """The workload's own figure, which heaptrack surrounds with its messages."""
    with scratch() as processes:
        output = processes.run("env", "PYTHONMALLOC=malloc", *command).stdout
    return float(next(line for line in output.splitlines() if line[:1].isdigit()))


def compare(name: str, settings: Settings, target: float, command: list[Argument], count: int,
            heaptrack_count: int) -> Iterator[Figure]:
    ours = [cost(*PROFD_RECORD, *command, count) / cost(*command, count)
            for _ in range(settings.rounds * TURNS_IN_A_ROUND)]
    theirs = [cost("heaptrack", *command, heaptrack_count) / cost(*command, heaptrack_count)
              for _ in range(settings.rounds)]
    progress(f"{name}: profd {ours}, heaptrack {theirs}")
    yield Figure(f"`-e alloc` on {name}: slowdown", "x", median(ours), target=target)
    yield Figure("the same; heaptrack", "x", median(ours), median(theirs))


def mapping_slowdown(settings: Settings) -> Figure:
    """heaptrack sees no mappings."""
    command: list[Argument] = [build_workload("mmap_loop.c"), 50_000]
    ratios = [cost(*PROFD_RECORD, *command) / cost(*command)
              for _ in range(settings.rounds * TURNS_IN_A_ROUND)]
    return Figure("`-e alloc` on a bare mmap loop: slowdown", "x", median(ratios))


def run(settings: Settings) -> Iterator[Figure]:
    yield from compare("python3", settings, 1.1, [PYTHON, WORKLOADS / "allocate.py"], 60, 60)
    yield from compare("a bare malloc loop", settings, 1.5, [build_workload("malloc_loop.c")],
                       50_000_000, 2_000_000)
    yield mapping_slowdown(settings)
