"""CPU time from the start to named stacks, for page faults and for a system call.

profd chooses its own period, so it runs first, and perf is given the mean of that. The kernel tells
the time of profd's BPF programs, which also run for every other process's events. It does not tell
what perf's sampling takes inside the target, so one row leaves the kernel's side out for both.
"""

import subprocess
from statistics import median
from typing import Iterator, NamedTuple

from bench.bpf import RunTimes
from bench.cost import cpu_figure
from bench.figures import Figure, progress
from bench.runs import Cost, Settings, scratch, wait_for_cost
from support.processes import Processes
from support.profd import Profd
from support.stock import start_stock_program
from support.stream import read_profile


class Case(NamedTuple):
    program: str
    event: str
    perf_event: str


CASES = [Case("g++", "page-faults", "page-faults"),
         Case("redis", "syscall:write", "syscalls:sys_enter_write")]


class Run(NamedTuple):
    cost: Cost
    stacks: int
    period: int
    bpf_seconds: float = 0


def run_profd(case: Case, seconds: float, **options: bool) -> Run:
    with scratch() as processes, RunTimes() as bpf:
        profd = Profd(processes)
        with Processes(processes.folder) as targets:
            target = start_stock_program(case.program, targets)
            recording = profd.attach(target.pid, collector="bpf", mode="none", events=case.event,
                                     duration=seconds, **options)
            target.send()
            bpf.watch(recording.process.pid)
            record = wait_for_cost(recording.process).cpu_seconds
        export = wait_for_cost(profd.start("export", recording.path, "--metric", case.event,
                                           "-o", "x.folded")).cpu_seconds
        profile = read_profile(recording.path)
        stacks, total = len(profile.hits), profile.kernel_total(case.event)
        progress(f"{case.event}: profd {options}: {record:.3f} s to record, {bpf.seconds():.3f} s "
                 f"in BPF, {export:.3f} s to export; {stacks} stacks for {total} events, "
                 f"{sum(not hit.whole for hit in profile.hits)} truncated")
        run = Run(Cost(record + bpf.seconds() + export), stacks, round(total / stacks),
                  bpf.seconds())
    return run


def run_perf(case: Case, period: int, settings: Settings) -> list[Run]:
    """One `perf record`, then `perf script` with inlined frames and without."""
    with scratch() as processes:
        with Processes(processes.folder) as targets:
            target = start_stock_program(case.program, targets)
            # perf mounts tracefs where it finds none. If samples hold their period, as a
            # tracepoint's do by default, the kernel takes every hit.
            perf = processes.start(
                "unshare", "-m", "perf", "record", "-e", case.perf_event, "-c", period, "-m", "16M",
                "--no-period", "--call-graph", "dwarf", "-p", target.pid, "--", "sh", "-c",
                f"echo sampling; exec sleep {settings.seconds}")
            perf.wait_for("sampling\n")
            target.send()
            record = wait_for_cost(perf).cpu_seconds
        script = ["perf", "script", "-i", "perf.data"]
        stacks = processes.run(*script, "-G", "-F", "tid").stdout.count("\n")
        costs = [wait_for_cost(processes.start(*script, option, stdout=subprocess.DEVNULL),
                               settings.script_limit) for option in ("--inline", "--no-inline")]
        progress(f"{case.perf_event}: perf -c {period}: {record:.3f} s to record, "
                 f"{[round(cost.cpu_seconds, 3) for cost in costs]} s in script; {stacks} stacks")
        return [Run(Cost(record + cost.cpu_seconds, cut_short=cost.cut_short), stacks, period)
                for cost in costs]


def run_round(case: Case, settings: Settings) -> list[Run]:
    inline = run_profd(case, settings.seconds)
    plain = run_profd(case, settings.seconds, no_inline=True)
    peers = run_perf(case, plain.period, settings)
    assert 0.5 < peers[0].stacks / plain.stacks < 2, "the two did not take about as many stacks"
    return [inline, plain, *peers]


def run(settings: Settings) -> Iterator[Figure]:
    for case in CASES:
        name = f"{case.event} on {case.program}"
        inline, plain, perf_inline, perf_plain = zip(*(
            run_round(case, settings) for _ in range(settings.rounds)))
        for what, ours, perfs in (("with inlined frames", inline, perf_inline),
                                  ("without", plain, perf_plain)):
            yield cpu_figure(f"{name}: CPU time, {what}", [each.cost for each in ours],
                             [each.cost for each in perfs], 1 / 10)
        yield Figure(f"{name}: CPU time of the profilers' own processes, without", "s",
                     median(each.cost.cpu_seconds - each.bpf_seconds for each in plain),
                     median(each.cost.cpu_seconds for each in perf_plain))
        yield Figure(f"{name}: stacks taken", "stacks", median(each.stacks for each in plain),
                     median(each.stacks for each in perf_plain))
