"""CPU time of `annotate`, beside `perf annotate`."""

import subprocess
from statistics import median
from typing import Iterator

from bench.figures import Figure, progress
from bench.runs import FREQUENCY, Settings, scratch, wait_for_cost
from support import Argument
from support.processes import Process, Processes
from support.profd import Profd
from support.stock import start_stock_program
from support.workloads import build_workload

# A function in each program: short with source, very long, and in a compressed debug file.
FUNCTIONS = {"a C loop": "divide", "python3": "_PyEval_EvalFrameDefault", "libc": "_int_free"}
LOOPS = {"a C loop": "annotate/divide.c", "libc": "malloc_loop.c"}
TURNS_IN_A_ROUND = 3


def start(program: str, targets: Processes) -> Process:
    if program in LOOPS:
        return targets.start(build_workload(LOOPS[program]), 10**12)
    return start_stock_program(program, targets)


def measure(program: str, function: str, settings: Settings) -> Iterator[Figure]:
    with scratch() as processes:
        with Processes(processes.folder) as targets:
            target = start(program, targets)
            recording = Profd(processes).attach(target.pid, frequency=FREQUENCY, frames="native",
                                                duration=settings.seconds)
            # Without stacks, perf has the least to read.
            processes.run("perf", "record", "-e", "cpu-clock", "-F", FREQUENCY, "--no-bpf-event",
                          "-o", "perf.data", "-p", target.pid, "--", "sleep", settings.seconds)
            recording.process.wait()
        perf: list[Argument] = ["perf", "annotate", "--stdio", "-i", "perf.data", function]
        commands: list[list[Argument]] = [
            [Profd(processes).program, "annotate", "--full", "--frames", "native", function,
             recording.path], perf, [*perf, "--no-source"]]
        for command in commands:
            assert "ret" in processes.run(*command).stdout, f"{command} has listed nothing"
        turns = [[wait_for_cost(processes.start(*command, stdout=subprocess.DEVNULL)).cpu_seconds
                  for command in commands] for _ in range(settings.rounds * TURNS_IN_A_ROUND)]
    ours, with_source, without = (1e3 * median(times) for times in zip(*turns))
    progress(f"{function}: profd {ours:.1f} ms, perf {with_source:.1f} ms, or {without:.1f} ms "
             "with --no-source")
    yield Figure(f"`annotate {function}` of {program}: CPU time", "ms", ours, with_source, 1 / 2)
    yield Figure("the same, beside `--no-source`, which shows no lines", "ms", ours, without)


def run(settings: Settings) -> Iterator[Figure]:
    for program, function in FUNCTIONS.items():
        yield from measure(program, function, settings)
