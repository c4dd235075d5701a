"""Continuous profiling of 200 processes, 20,000 short ones, and queries on a long history."""

import itertools
import os
import statistics
import time
from pathlib import Path
from typing import Iterator

from bench.bpf import PROG_TYPE_PERF_EVENT, RunTimes, locked_bytes
from bench.figures import Figure, progress
from bench.memory import FLAT, mebibytes_now
from bench.runs import Settings
from support.host import Host, children
from support.processes import Processes
from support.service import Service
from support.stock import PYTHON, STOCK_PROGRAMS, start_stock_program

PROCESSES = 200
SHORT_PROCESSES = 20_000
# Each works for a moment every few seconds.
LIGHT_PROGRAMS = [
    [PYTHON, "-c", "import json, time\nwhile 1: json.dumps(list(range(9999))); time.sleep(2)"],
    ["perl", "-e", "while (1) { @sorted = sort map { rand } 1..2000; sleep 2 }"],
    ["bash", "-c", "while sleep 3; do ls -l /usr/lib | sort >/dev/null; done"],
    ["top", "-b", "-d", "10"],
    ["tail", "-f", "/dev/null"],
]
MINUTE = 60 * 10**9
WEEK_IN_MINUTES = 7 * 24 * 60


def processes_of(service: Service) -> list[int]:
    [worker] = service.workers()
    return [service.process.pid, worker, *children(worker)]


def mebibytes_of(service: Service) -> float:
    """A BPF map counts once; a page of a library counts for each process that has it."""
    pids = processes_of(service)
    return (sum(mebibytes_now(pid) - locked_bytes(pid) / 2**20 for pid in pids)
            + locked_bytes(*pids) / 2**20)


def descriptors_of(service: Service) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in processes_of(service))


def start_mixture(processes: Processes) -> None:
    for command in itertools.islice(itertools.cycle(LIGHT_PROGRAMS),
                                    PROCESSES - len(STOCK_PROGRAMS)):
        processes.start(*command)
    for name in STOCK_PROGRAMS:
        start_stock_program(name, processes).send()


def steady_cost(settings: Settings, mode: str) -> Iterator[Figure]:
    with Host(is_apart=True) as host, RunTimes() as bpf:
        start_mixture(host.log_in(0))
        service = Service(host, continuous="yes", mode=mode)
        bpf.watch(processes_of(service)[-1])
        time.sleep(settings.seconds)
        # The polls run in the worker, whose CPU time has them already.
        programs = PROG_TYPE_PERF_EVENT if mode == "wall" else None
        first, bpf_before, peak = service.status(), bpf.seconds(programs), 0.0
        for _ in range(round(6 * settings.seconds)):
            time.sleep(1)
            peak = max(peak, mebibytes_of(service))
        last, in_bpf = service.status(), bpf.seconds(programs) - bpf_before
        own, elapsed = (last.cpu_time - first.cpu_time) / 1e9, (last.uptime - first.uptime) / 1e9
        progress(f"service: {first.cpu_time / 1e9:.3f} s to start; then {own:.3f} s, and "
                 f"{in_bpf:.3f} s in BPF, over {elapsed:.0f} s; "
                 f"{last.tally.samples - first.tally.samples} samples, "
                 f"{last.tally.lost_samples} lost; {last.history.bytes} bytes")
    name = "service, 200 processes" if mode == "cpu" else "service in wall mode, 200 processes"
    yield Figure(f"{name}: share of the machine", "%",
                 100 * (own + in_bpf) / elapsed / last.cpu_count,
                 target=0.5 if mode == "cpu" else None)
    yield Figure(f"{name}: peak memory", "MiB", peak, target=100 if mode == "cpu" else None)
    yield Figure(f"{name}: history for each hour", "MiB",
                 (last.history.bytes - first.history.bytes) / 2**20 * 3600 / elapsed)


def run_short_processes(service: Service, count: int) -> tuple[float, int]:
    half = f"for _ in $(seq {count // 2}); do /bin/true; done"
    service.host.root.start("sh", "-c", f"{half} & {half}; wait").popen.wait()
    # Ended processes are kept for a moment, for their last samples.
    time.sleep(3)
    return mebibytes_of(service), descriptors_of(service)


def query_milliseconds(service: Service, since: int) -> float:
    def once() -> float:
        begun = time.perf_counter()
        service.open(query={"since_unix_time": since}).read_rest()
        return 1000 * (time.perf_counter() - begun)
    return statistics.median(once() for _ in range(9))


def query_times(service: Service) -> Iterator[Figure]:
    """The older segments are links to a real one."""
    service.configure(continuous="no")
    service.reload()
    while service.workers():
        time.sleep(0.1)
    real: Path = min((service.state / "history").glob("[0-9]*.profd"))
    start = int(real.stem)
    short = query_milliseconds(service, start)
    for minutes in range(1, WEEK_IN_MINUTES):
        os.link(real, real.with_stem(str(start - minutes * MINUTE)))
    yield Figure("query of one segment among a week's; among none", "ms",
                 query_milliseconds(service, start + 3 * 10**9), short)
    yield Figure("query of 100 segments among a week's", "ms",
                 query_milliseconds(service, start - 98 * MINUTE))


def churn_and_queries() -> Iterator[Figure]:
    with Host(is_apart=True) as host:
        service = Service(host, continuous="yes")
        memory, descriptors = run_short_processes(service, SHORT_PROCESSES // 10)
        later_memory, later_descriptors = run_short_processes(service, SHORT_PROCESSES)
        yield Figure("service: memory after 20,000 short processes; before", "MiB", later_memory,
                     memory, FLAT)
        yield Figure("service: descriptors after them; before", "", later_descriptors,
                     descriptors, FLAT)
        yield from query_times(service)


def run(settings: Settings) -> Iterator[Figure]:
    yield from steady_cost(settings, "cpu")
    yield from steady_cost(settings, "wall")
    yield from churn_and_queries()
