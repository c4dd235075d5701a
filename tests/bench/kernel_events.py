"""CPU time from the start to named stacks, for each page fault and each call of write.

The events are rare enough for profd to take a stack at every one, so perf gets a period of 1.
"""

import subprocess
from typing import Iterator

from bench.bpf import RunTimes
from bench.cost import cpu_figure
from bench.figures import Figure, progress
from bench.runs import Cost, Settings, scratch, wait_for_cost
from support import ROOT
from support.processes import Process, Processes
from support.profd import Profd
from support.stream import read_profile

TURNS_A_SECOND = 1000
# As profd and perf spell them.
EVENTS = {"page faults": ("page-faults", "page-faults"),
          "a system call": ("syscall:write", "syscalls:sys_enter_write")}


def start_target(processes: Processes, turns: int) -> Process:
    return processes.start_ready("/usr/bin/python3", ROOT / "tests/workloads/python/journal.py",
                                 turns)


def check_count(who: str, samples: int, turns: int) -> None:
    """Each turn has one event of its own, and the interpreter a few more."""
    if not 0.98 * turns <= samples <= 1.1 * turns + 200:
        raise RuntimeError(f"{who} has taken {samples} stacks in {turns} turns")


def profd_cost(event: str, turns: int) -> Cost:
    with scratch() as processes, RunTimes() as bpf:
        profd, target = Profd(processes), start_target(processes, turns)
        recording = profd.attach(target.pid, collector="bpf", mode="none", events=event,
                                 no_inline=True)
        bpf.watch(recording.process.pid)
        target.send()
        record = wait_for_cost(recording.process).cpu_seconds
        export = wait_for_cost(profd.start("export", recording.path, "--metric", event,
                                           "-o", "x.folded")).cpu_seconds
        hits = read_profile(recording.path).hits
        progress(f"{event}: profd: {record:.3f} s to record, {bpf.seconds():.3f} s in BPF, "
                 f"{export:.3f} s to export; {len(hits)} stacks, "
                 f"{sum(not hit.whole for hit in hits)} truncated")
        check_count("profd", len(hits), turns)
        cost = Cost(record + bpf.seconds() + export)
    return cost


def perf_cost(event: str, turns: int, limit: float) -> Cost:
    """It leaves out the kernel's copying of the stacks, which the target pays for."""
    with scratch() as processes:
        target = start_target(processes, turns)
        # perf mounts tracefs where it finds none.
        perf = processes.start("unshare", "-m", "perf", "record", "-e", event, "-c", 1, "-m", "16M",
                               "--call-graph", "dwarf", "-p", target.pid, "--", "sh", "-c",
                               "echo sampling; read end")
        perf.wait_for("sampling\n")
        target.send()
        target.wait()
        perf.send()
        record = wait_for_cost(perf).cpu_seconds
        script = wait_for_cost(processes.start("perf", "script", "-i", "perf.data", "--no-inline",
                                               stdout=subprocess.DEVNULL), limit)
        samples = processes.run("perf", "script", "-i", "perf.data", "-G", "-F",
                                "tid").stdout.count("\n")
        progress(f"{event}: perf: {record:.3f} s to record, {script.cpu_seconds:.3f} s in script; "
                 f"{samples} stacks")
        check_count("perf", samples, turns)
        return Cost(record + script.cpu_seconds, cut_short=script.cut_short)


def run(settings: Settings) -> Iterator[Figure]:
    turns = round(settings.seconds * TURNS_A_SECOND)
    for name, (ours, perfs) in EVENTS.items():
        costs = [(profd_cost(ours, turns), perf_cost(perfs, turns, settings.script_limit))
                 for _ in range(settings.rounds)]
        yield cpu_figure(f"python3: CPU time for {name}", [cost for cost, _ in costs],
                         [cost for _, cost in costs], 1 / 10)
