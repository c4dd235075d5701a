"""Peak memory with BPF maps, and its growth over a run ten times as long."""

import contextlib
import functools
import re
import time
from pathlib import Path
from typing import Callable, Iterator

from bench.bpf import locked_bytes
from bench.figures import Figure, progress
from bench.runs import FREQUENCY, Settings, scratch
from support.processes import Process, Processes
from support.profd import Profd
from support.stock import start_stock_program

PROGRAMS = ["redis", "sqlite3", "python3"]
LOOK_EVERY_SECONDS = 0.02
FLAT = 1.1
MAPPING = re.compile(r"^\S+-\S+ (.*)\nSize: +(\d+) kB\n(?:.*\n)*?Rss: +(\d+) kB", re.MULTILINE)


def mebibytes_now(pid: int) -> float:
    """Resident pages, shared files included. Kernel buffers count once and whole, mapped or not."""
    kibibytes = locked_bytes(pid) // 1024
    for name, size, resident in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
        if not name.endswith("bpf-map"):
            kibibytes += int(size if name.endswith("[perf_event]") else resident)
    return kibibytes / 1024


def peak_mebibytes(name: str, start: Callable[[Processes], Process], seconds: float) -> float:
    with scratch() as processes:
        target = start(processes)
        recording = Profd(processes).attach(target.pid, collector="bpf", frequency=FREQUENCY,
                                            duration=seconds)
        peak = 0.0
        while recording.process.running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                peak = max(peak, mebibytes_now(recording.process.pid))
            time.sleep(LOOK_EVERY_SECONDS)
        recording.process.wait()
    progress(f"{name}: {peak:.1f} MiB in {seconds:g} s")
    return peak


def run(settings: Settings) -> Iterator[Figure]:
    for program in (name for name in PROGRAMS if name in settings.programs):
        start = functools.partial(start_stock_program, program)
        short = peak_mebibytes(program, start, settings.seconds)
        long = peak_mebibytes(program, start, 10 * settings.seconds)
        yield Figure(f"{program}: peak memory", "MiB", short, target=64)
        yield Figure(f"{program}: peak memory ten times as long; the short run", "MiB", long,
                     short, FLAT)
