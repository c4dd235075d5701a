"""Runs profd and perf on a fresh target, and accounts for the CPU time that they use."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench.bpf import RunTimes
from bench.figures import progress
from support import Argument
from support.processes import Process, Processes, wait_until
from support.profd import Profd
from support.stock import start_stock_program
from support.stream import read_profile

FREQUENCY = 999
PERF_RECORD: list[Argument] = [
    "perf", "record", "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf,65528", "-z"]
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Settings:
    seconds: float
    rounds: int
    programs: list[str]
    script_limit: float
    earlier_profd: Path | None


@dataclass
class Cost:
    cpu_seconds: float
    file_bytes: int = 0
    cut_short: bool = False


def adopt_orphans() -> None:
    """So that helpers which a profiler never waits for, such as addr2line, are counted too."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@contextlib.contextmanager
def scratch() -> Iterator[Processes]:
    """A new folder that is also the home, so that no run finds another's caches."""
    with tempfile.TemporaryDirectory(prefix="profd-bench-") as folder:
        with Processes(Path(folder), env={**os.environ, "HOME": folder}) as processes:
            yield processes


def wait_for_cost(process: Process, limit: float | None = None) -> Cost:
    """The user and system time of the process and its group, which is killed at the limit."""
    exit_signal = os.pidfd_open(process.pid)
    cost = Cost(0, cut_short=not select.select([exit_signal], [], [], limit)[0])
    os.close(exit_signal)
    os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-process.pid, 0)
            cost.cpu_seconds += usage.ru_utime + usage.ru_stime
            if pid == process.pid and status and not cost.cut_short:
                raise RuntimeError(f"{process.command} failed:\n{process.stderr}")
    return cost


def speed(target: Process, duration: float) -> float:
    """Rounds of work in a nanosecond, of a workload that prints both on SIGUSR1."""
    def ask() -> list[int]:
        answered = len(target.stdout)
        target.signal(signal.SIGUSR1)
        answer = wait_until(lambda: target.stdout[answered:], "the workload answers")
        return [int(word) for word in answer.split()]

    rounds_before, start = ask()
    time.sleep(duration)
    rounds, end = ask()
    return (rounds - rounds_before) / (end - start)


def profd_cost(program: str, seconds: float, **options: Argument) -> Cost:
    """From profd's start to named folded stacks, with the time in its BPF programs."""
    with scratch() as processes, RunTimes() as bpf:
        profd = Profd(processes)
        with Processes(processes.folder) as targets:
            target = start_stock_program(program, targets)
            recording = profd.attach(target.pid, frequency=FREQUENCY, duration=seconds, **options)
            target.send()
            bpf.watch(recording.process.pid)
            record = wait_for_cost(recording.process).cpu_seconds
        export = wait_for_cost(profd.start("export", recording.path, "-o", "x.folded")).cpu_seconds

        profile = read_profile(recording.path)
        progress(f"{program}: profd {options}: {record:.3f} s to record, {bpf.seconds():.3f} s in "
                 f"BPF, {export:.3f} s to export; {len(profile.samples)} samples, "
                 f"{sum(not s.whole for s in profile.samples)} truncated, {profile.lost()} lost")
        cost = Cost(record + bpf.seconds() + export, recording.path.stat().st_size)
    return cost


def perf_costs(program: str, settings: Settings, *script_options: str) -> list[Cost]:
    """One `perf record`, then `perf script` once with each option. Each cost holds both steps."""
    with scratch() as processes:
        with Processes(processes.folder) as targets:
            target = start_stock_program(program, targets)
            perf = processes.start(*PERF_RECORD, "-p", target.pid, "--", "sh", "-c",
                                   f"echo sampling; exec sleep {settings.seconds}")
            perf.wait_for("sampling\n")
            target.send()
            record = wait_for_cost(perf).cpu_seconds
        size = (processes.folder / "perf.data").stat().st_size

        costs = []
        for option in script_options:
            script = wait_for_cost(
                processes.start("perf", "script", "-i", "perf.data", "--max-stack", 1024, option,
                                stdout=subprocess.DEVNULL), settings.script_limit)
            progress(f"{program}: perf {option}: {record:.3f} s to record, "
                     f"{script.cpu_seconds:.3f} s in script{', cut short' * script.cut_short}")
            costs.append(Cost(record + script.cpu_seconds, size, script.cut_short))
        return costs
