"""What the benchmarks of Java and Node.js share: cost, slowdown and memory on a warm compiler."""

import contextlib
import ctypes
import fcntl
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import Callable, Iterator, Sequence

from bench.bpf import RunTimes
from bench.figures import Figure, progress
from bench.memory import FLAT, peak_mebibytes
from bench.runs import FREQUENCY, Settings, scratch, wait_for_cost
from support import Argument
from support.processes import Process, Processes, process_state, wait_until
from support.profd import Profd
from support.stream import read_profile

SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401


@dataclass
class Compiler:
    name: str
    # Takes a folder to prepare, and the runtime's flags. The workload is in workloads/compilers.
    command: Callable[[Path, Sequence[str]], list[Argument]]
    flags_for_perf: Sequence[str]
    own_profiler: str
    # Takes the pid, where the runtime writes its perf map only when this asks it.
    map_command: Callable[[int], list[Argument]] | None = None


@contextlib.contextmanager
def stopped(process: Process) -> Iterator[None]:
    process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(process.pid) == "T", "it has stopped")
    yield
    process.signal(signal.SIGCONT)


def time_round(target: Process, line: str = "") -> int:
    answered = len(target.stdout)
    target.send(line)
    wait_until(lambda: target.stdout[answered:].endswith("\n") or not target.running, "it answers")
    assert target.running, target
    return int(target.stdout[answered:])


def start_warm(compiler: Compiler, processes: Processes, flags: Sequence[str],
               settings: Settings) -> Process:
    target = processes.start(*compiler.command(processes.folder, flags))
    time_round(target)
    end = time.monotonic() + 1.5 * settings.seconds
    while time.monotonic() < end:
        time_round(target)
    return target


def slowdown(name: str, plain: Callable[[], int], profiled: Callable[[], int],
             seconds: float) -> float:
    """The order changes from pair to pair, so that a drift favours neither."""
    ratios: list[float] = []
    end = time.monotonic() + seconds
    while len(ratios) < 2 or time.monotonic() < end:
        times = {turn: turn() for turn in (plain, profiled)[::1 if len(ratios) % 2 else -1]}
        ratios.append(times[profiled] / times[plain])
    low, middle, high = quantiles(ratios, method="inclusive")
    progress(f"{name}: slowdown {middle:.3f} in {len(ratios)} pairs; quartiles {low:.3f} and "
             f"{high:.3f}")
    return middle


@contextlib.contextmanager
def perf_events_of(pid: int) -> Iterator[list[int]]:
    with contextlib.ExitStack() as opened:
        process = os.pidfd_open(pid)
        opened.callback(os.close, process)
        events = []
        for path in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(path) == "anon_inode:[perf_event]":
                    events.append(
                        ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(path.name), 0))
                    opened.callback(os.close, events[-1])
        yield events


def profd_slowdown(name: str, profd: Profd, target: Process, seconds: float) -> float:
    """One recording, which is stopped and has its timers off for the plain rounds."""
    recording = profd.attach(target.pid, collector="bpf", frequency=FREQUENCY)
    time_round(target)
    unsampled = []
    with perf_events_of(recording.process.pid) as events:
        def switch(request: int) -> None:
            for event in events:
                fcntl.ioctl(event, request, 0)

        def plain() -> int:
            with stopped(recording.process):
                switch(PERF_EVENT_IOC_DISABLE)
                start = time.monotonic_ns()
                nanoseconds = time_round(target)
                unsampled.append(range(start, time.monotonic_ns()))
                switch(PERF_EVENT_IOC_ENABLE)
            return nanoseconds

        ratio = slowdown(f"{name} under profd", plain, lambda: time_round(target), seconds)
    times = [sample.time for sample in recording.stop().samples]
    stray = sum(any(each in turn for turn in unsampled) for each in times)
    assert stray < 0.01 * len(times), f"{stray} of {len(times)} samples are from the plain rounds"
    return ratio


def profd_seconds(name: str, profd: Profd, target: Process, seconds: float) -> float:
    with RunTimes() as bpf:
        recording = profd.attach(target.pid, collector="bpf", frequency=FREQUENCY, duration=seconds)
        bpf.watch(recording.process.pid)
        record = wait_for_cost(recording.process).cpu_seconds
        in_bpf = bpf.seconds()
    export = wait_for_cost(profd.start("export", recording.path, "-o", "x.folded")).cpu_seconds
    profile = read_profile(recording.path)
    progress(f"{name}: profd: {record:.3f} s to record, {in_bpf:.3f} s in BPF, {export:.3f} s to "
             f"export; {len(profile.samples)} samples, "
             f"{sum(not s.whole for s in profile.samples)} truncated, {profile.lost()} lost")
    return record + in_bpf + export


def perf_seconds(compiler: Compiler, processes: Processes, target: Process,
                 seconds: float) -> float:
    record = wait_for_cost(processes.start(
        "perf", "record", "-e", "cpu-clock", "-F", FREQUENCY, "-g", "-p", target.pid, "--",
        "sleep", seconds)).cpu_seconds
    if compiler.map_command:
        processes.run(*compiler.map_command(target.pid))
    with stopped(target):
        script = wait_for_cost(processes.start("perf", "script", "-i", "perf.data", "--no-inline",
                                               stdout=subprocess.DEVNULL)).cpu_seconds
    progress(f"{compiler.name}: perf: {record:.3f} s to record, {script:.3f} s in script")
    return record + script


def measure(compiler: Compiler, settings: Settings) -> Iterator[Figure]:
    name, seconds = compiler.name, settings.seconds
    with scratch() as processes:
        profd = Profd(processes)
        target = start_warm(compiler, processes, [], settings)
        ours = profd_slowdown(name, profd, target, 3 * seconds)
        theirs = slowdown(f"{name} under {compiler.own_profiler}", lambda: time_round(target),
                          lambda: time_round(target, "peer"), 2 * seconds)

        flagged = start_warm(compiler, processes, compiler.flags_for_perf, settings)
        processes.callback(Path(f"/tmp/perf-{flagged.pid}.map").unlink, missing_ok=True)
        target.send("loop")
        flagged.send("loop")
        costs, perfs = [], []
        for _ in range(settings.rounds):
            with stopped(flagged):
                costs.append(profd_seconds(name, profd, target, seconds / 2))
            with stopped(target):
                perfs.append(perf_seconds(compiler, processes, flagged, seconds / 2))
        with stopped(flagged):
            short, long = (peak_mebibytes(name, lambda _: target, times * seconds / 2)
                           for times in (1, 10))

    yield Figure(f"{name}: CPU time; perf with its flags", "s", median(costs), median(perfs), 1)
    yield Figure(f"{name}: slowdown", "x", ours, target=1.02)
    yield Figure(f"the same; {compiler.own_profiler}", "x", ours, theirs)
    yield Figure(f"{name}: peak memory", "MiB", long, target=128)
    yield Figure("the same; a run a tenth as long", "MiB", long, short, FLAT)
