"""`attach --inject`: the pause beside `heaptrack -p`'s, and `-e alloc` beside the preloaded one."""

import signal
from pathlib import Path
from statistics import median
from typing import Callable, Iterator

from bench.figures import Figure, progress
from bench.runs import Settings, scratch
from support import WORKLOADS, Argument
from support.agent import PRELOAD
from support.injection import has_library
from support.processes import Process, Processes, wait_until
from support.profd import Profd
from support.stock import PYTHON
from support.workloads import build_workload

# One pair of runs varies by more than the difference that it measures, so it takes many turns.
TURNS_IN_A_ROUND = 15


def longest_pause(attach: Callable[[Processes, int], None]) -> float:
    """In milliseconds, as a thread that does nothing but read the clock has seen it."""
    def ask() -> float:
        answered = len(target.stdout)
        target.signal(signal.SIGUSR1)
        return float(wait_until(lambda: target.stdout[answered:], "the workload answers"))

    with scratch() as processes:
        target = processes.start_ready(build_workload("inject/pauses.c"))
        ask()
        attach(processes, target.pid)
        return ask() * 1000


def attach_profd(processes: Processes, pid: int) -> None:
    Profd(processes).attach(pid, inject=True, events="alloc", mode="none").stop()
    assert has_library(pid)


def attach_heaptrack(processes: Processes, pid: int) -> None:
    processes.start("heaptrack", "-p", pid).wait_for("injection finished")
    # It says that even where gdb has failed.
    assert "libheaptrack_inject" in Path(f"/proc/{pid}/maps").read_text()


def cost(command: list[Argument], injects: bool) -> float:
    """The workload's own figure, for work that begins once profd listens."""
    with scratch() as processes:
        target: Process = processes.start_ready(
            "env", "PYTHONMALLOC=malloc", "AWAITS_CUE=1",
            *([] if injects else [f"LD_PRELOAD={PRELOAD}"]), *command)
        options: dict[str, Argument] = {"inject": True} if injects else {}
        recording = Profd(processes).attach(target.pid, events="alloc", mode="none", **options)
        target.send()
        target.wait()
        recording.process.wait()
        assert "Allocations:" in recording.process.stdout + recording.process.stderr
        return float(target.stdout.split()[-1])


def compare(name: str, settings: Settings, command: list[Argument]) -> Figure:
    ratios = [cost(command, injects=True) / cost(command, injects=False)
              for _ in range(settings.rounds * TURNS_IN_A_ROUND)]
    progress(f"{name}: injected over preloaded {ratios}")
    return Figure(f"injected `-e alloc` on {name}, over the preloaded", "x", median(ratios),
                  target=1.05)


def run(settings: Settings) -> Iterator[Figure]:
    pauses = [(longest_pause(attach_profd), longest_pause(attach_heaptrack))
              for _ in range(settings.rounds)]
    progress(f"pauses of profd and heaptrack: {pauses}")
    ours, theirs = (median(column) for column in zip(*pauses))
    yield Figure("injection: the borrowed thread's pause; `heaptrack -p`", "ms", ours, theirs, 0.1)
    yield compare("python3", settings, [PYTHON, WORKLOADS / "allocate.py", 60])
    yield compare("a bare malloc loop", settings, [build_workload("malloc_loop.c"), 50_000_000])
