"""Python's frames: cost, slowdown and wrong stacks beside other profilers, and memory."""

import math
import time
from statistics import median
from typing import Iterable, Iterator, NamedTuple

from bench.bpf import RunTimes
from bench.figures import Figure, progress
from bench.memory import FLAT, peak_mebibytes
from bench.python_peers import FREQUENCY, PEERS, Peer
from bench.runs import Settings, scratch, speed, wait_for_cost
from support import BUILD, PROFD
from support.processes import Process, Processes
from support.profd import Profd
from support.pythons import find_python, is_complete, is_true_chain, python_places
from support.stream import Place, read_profile
from support.workloads import build_workload

NEEDED = ["python-3.13/bin/python3", "python-3.15/bin/python3", "py-spy/bin/py-spy",
          "austin/bin/austin"]
# By then every profiler is sampling.
START_SECONDS = 0.7


class Outcome(NamedTuple):
    microseconds: float
    slowdown: float
    wrong_percent: float
    hertz: float


class Chains:
    """The workload, and its speed with a profiler beside that just before and after."""

    def __init__(self, python: str, processes: Processes, seconds: int):
        self.process = processes.start_ready(*find_python(python).command("chains.py", "inf"))
        self.process.wait_for_cpu(0.1)
        self._seconds = seconds
        self._before = speed(self.process, seconds / 8)

    def time_while_profiled(self) -> None:
        time.sleep(START_SECONDS)
        self._during = speed(self.process, self._seconds - START_SECONDS)

    def slowdown(self) -> float:
        return (self._before + speed(self.process, self._seconds / 8)) / 2 / self._during


def count_wrong(stacks: Iterable[tuple[list[Place], int]]) -> int:
    # The handler that tells the speed can run on top of any frame.
    return sum(count for places, count in stacks
               if not is_true_chain([place for place in places if place.function != "print_times"]))


def measure_peer(peer: Peer, seconds: int) -> Outcome:
    with scratch() as processes:
        chains = Chains(peer.python, processes, seconds)
        start = time.monotonic()
        profiler = processes.start(*peer.command(chains.process.pid, seconds))
        chains.time_while_profiled()
        used = wait_for_cost(profiler).cpu_seconds
        # py-spy goes on until it has its samples.
        elapsed = max(seconds, time.monotonic() - start - START_SECONDS)
        slowdown = chains.slowdown()
        stacks = list(peer.stacks(processes.folder))
    samples = sum(count for _, count in stacks)
    outcome = Outcome(used * 1e6 / samples, slowdown, 100 * count_wrong(stacks) / samples,
                      samples / elapsed)
    progress(f"{peer.name} on {peer.python}: {outcome}")
    return outcome


def measure_profd(python: str, seconds: int) -> Outcome:
    with scratch() as processes, RunTimes() as bpf:
        profd = Profd(processes)
        chains = Chains(python, processes, seconds)
        recording = profd.attach(chains.process.pid, collector="bpf", frequency=FREQUENCY,
                                 duration=seconds)
        bpf.watch(recording.process.pid)
        chains.time_while_profiled()
        record = wait_for_cost(recording.process).cpu_seconds
        slowdown = chains.slowdown()
        export = wait_for_cost(profd.start("export", recording.path, "-o", "x.folded")).cpu_seconds
        in_bpf = bpf.seconds()
        samples = read_profile(recording.path).samples
    # A stack that is marked as incomplete counts too.
    wrong = count_wrong((python_places(s) if is_complete(s) else [], 1) for s in samples)
    outcome = Outcome((record + in_bpf + export) * 1e6 / len(samples), slowdown,
                      100 * wrong / len(samples), len(samples) / seconds)
    progress(f"profd on {python}: {record:.3f} s to record, {in_bpf:.3f} s in BPF, "
             f"{export:.3f} s to export; {outcome}")
    return outcome


def typical(outcomes: list[Outcome]) -> Outcome:
    """Medians, but the worst share of wrong stacks."""
    microseconds, slowdowns, wrong, hertz = zip(*outcomes)
    return Outcome(median(microseconds), median(slowdowns), max(wrong), median(hertz))


def beside_peers(settings: Settings) -> Iterator[Figure]:
    seconds = math.ceil(settings.seconds)
    runs: dict[str, list[Outcome]] = {peer.python: [] for peer in PEERS}
    theirs = []
    # Each peer runs once, and profd's rounds lie between them.
    for peer in PEERS:
        if len(runs[peer.python]) < settings.rounds:
            runs[peer.python].append(measure_profd(peer.python, seconds))
        theirs.append(measure_peer(peer, seconds))
    ours = {python: typical(outcomes) for python, outcomes in runs.items()}

    for python, outcome in ours.items():
        yield Figure(f"Python {python}: slowdown", "x", outcome.slowdown, target=1.02)
        yield Figure(f"Python {python}: wrong stacks", "%", outcome.wrong_percent, target=0)
    for peer, other in zip(PEERS, theirs):
        own = ours[peer.python]
        yield Figure(f"Python {peer.python}: CPU time for a sample; {peer.name}", "µs",
                     own.microseconds, other.microseconds,
                     1 / 10 if peer.name.startswith("py-spy") else 1 / 2)
        yield Figure("the same: slowdown", "x", own.slowdown, other.slowdown)
        yield Figure("the same: wrong stacks", "%", own.wrong_percent, other.wrong_percent)
        yield Figure("the same: rate reached", "Hz", own.hertz, other.hertz)


def memory(settings: Settings) -> Iterator[Figure]:
    def start(processes: Processes) -> Process:
        return processes.start_ready(*find_python("3.13").command("generated.py", "endless"))

    short, long = (peak_mebibytes("generated code", start, times * settings.seconds / 2)
                   for times in (1, 10))
    yield Figure("Python, endless generated code: peak memory", "MiB", long, target=64)
    yield Figure("the same; a run a tenth as long", "MiB", long, short, FLAT)


def native_microseconds(profd: Profd, seconds: float) -> float:
    with Processes(profd.processes.folder) as targets, RunTimes() as bpf:
        target = targets.start(build_workload("twenty_frames.c"))
        recording = profd.attach(target.pid, collector="bpf", frequency=FREQUENCY, duration=seconds)
        bpf.watch(recording.process.pid)
        used = wait_for_cost(recording.process).cpu_seconds + bpf.seconds()
    return used * 1e6 / len(read_profile(recording.path).samples)


def not_python(settings: Settings) -> Iterator[Figure]:
    """Short recordings, so that a dearer start shows too."""
    if settings.earlier_profd:
        with scratch() as processes:
            ours, earlier = zip(*(
                [native_microseconds(Profd(processes, program), settings.seconds / 10)
                 for program in (PROFD, settings.earlier_profd)]
                for _ in range(3 * settings.rounds)))
        yield Figure("not Python: CPU time for a sample; the earlier profd", "µs", median(ours),
                     median(earlier), 1)


def run(settings: Settings) -> Iterator[Figure]:
    if missing := [path for path in NEEDED if not (BUILD / path).exists()]:
        progress(f"python: SKIPPED. It needs {', '.join(missing)} in build/, which ./dev bench "
                 "installs if micromamba is there.")
        return
    yield from beside_peers(settings)
    yield from memory(settings)
    yield from not_python(settings)
