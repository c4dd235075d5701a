"""CPU time of `report` for each sample, and its growth with the samples."""

import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator

from bench.figures import Figure, progress
from bench.runs import PERF_RECORD, Cost, Settings, scratch, wait_for_cost
from support import Argument
from support.processes import Processes
from support.profd import Profd
from support.stock import start_stock_program

PROGRAM = "python3"
SAMPLES = 1_000_000
# To gather them in half a minute.
HIGH_FREQUENCY = 33_333
# The machine's speed drifts, so the short recording and the long one take turns.
TURNS_IN_A_ROUND = 5
PERF_SECONDS = 5
PERF_BY_POINTERS: list[Argument] = ["perf", "record", "-e", "cpu-clock", "-F", HIGH_FREQUENCY, "-g"]
PERF_REPORT: list[Argument] = [
    "perf", "report", "--stdio", "--children", "-g", "none", "--no-inline", "--max-stack", 1024]


def record(profd: Profd, samples: int) -> tuple[Path, int]:
    """A recording of about this many samples, and their true number."""
    with Processes(profd.processes.folder) as targets:
        target = start_stock_program(PROGRAM, targets)
        recording = profd.attach(target.pid, frequency=HIGH_FREQUENCY,
                                 duration=round(samples / HIGH_FREQUENCY, 1))
        target.send()
        wait_for_cost(recording.process)
    report = json.loads(profd.run("report", "--json", "-n1", recording.path).stdout)
    return recording.path, int(report["samples"])


def report_seconds(profd: Profd, path: Path, count: int) -> float:
    """For each sample."""
    return wait_for_cost(profd.start("report", path)).cpu_seconds / count


def perf_cost(processes: Processes, path: Path, recorder: list[Argument], limit: float) -> Cost:
    """For each sample."""
    with Processes(processes.folder) as targets:
        target = start_stock_program(PROGRAM, targets)
        perf = processes.start(*recorder, "-o", path, "-p", target.pid, "--", "sh", "-c",
                               f"echo sampling; exec sleep {PERF_SECONDS}")
        perf.wait_for("sampling\n")
        target.send()
        wait_for_cost(perf)
    count = processes.run("perf", "script", "-i", path, "-F", "tid", "-G").stdout.count("\n")
    report = processes.start(*PERF_REPORT, "-i", path, stdout=subprocess.DEVNULL)
    cost = wait_for_cost(report, limit)
    progress(f"perf report on {path.name}: {cost.cpu_seconds:.3f} s for {count} samples")
    return Cost(cost.cpu_seconds / count, cut_short=cost.cut_short)


def run(settings: Settings) -> Iterator[Figure]:
    with scratch() as processes:
        profd = Profd(processes)
        short, long = record(profd, SAMPLES // 10), record(profd, SAMPLES)
        turns = [(report_seconds(profd, *short), report_seconds(profd, *long))
                 for _ in range(settings.rounds * TURNS_IN_A_ROUND)]
        progress(f"profd report, seconds for a sample of the short and the long: {turns}")
        whole = median(of_long for _, of_long in turns)
        growth = 10 * median(of_long / of_short for of_short, of_long in turns)
        perf = perf_cost(processes, processes.folder / "dwarf.data", PERF_RECORD,
                         settings.script_limit)
        by_pointers = perf_cost(processes, processes.folder / "fp.data", PERF_BY_POINTERS,
                                settings.script_limit)
    yield Figure("`report` on a million samples: CPU time for each", "µs", whole * 1e6,
                 perf.cpu_seconds * 1e6, 1 / 10, perf.cut_short)
    yield Figure("the same, beside `perf record -g`, whose stacks are broken", "µs", whole * 1e6,
                 by_pointers.cpu_seconds * 1e6, peer_cut_short=by_pointers.cut_short)
    yield Figure("`report` on ten times the samples", "times", growth, target=11)
