"""Samples and counted losses add up to the kernel's count of CPU time, however time is missed."""

import re
import signal
from pathlib import Path

import pytest

from support.cpu_total import CpuTotal, told_seconds
from support.host import ALICE, BOB
from support.namespace import PidNamespace
from support.needs import need_root
from support.processes import cpu_seconds, process_state, wait_until
from support.profd import Profd
from support.service import Service
from support.stream import seconds

# Most of its time goes to processes that live for less than a millisecond.
SHORT_PROCESSES = "for ((i = 0; i < 800; i++)); do /bin/true; done"


def timed(script):
    return "bash", "-c", f"{script}; times"


def time_of(process):
    """The sum of the four that `times` prints: its own and its children's, user and system."""
    return sum(60 * int(minutes) + float(rest)
               for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", process.stdout))


def told_by(report):
    each = {"samples": report["period"], "cpu_nanoseconds": 1}
    lost = sum(row["count"] * each.get(row["unit"], 0) for row in report["losses"])
    return (report["weight"] + lost) / 1e9


def test_short_processes(sampler):
    total = CpuTotal()
    recording = sampler.launch(*timed(SHORT_PROCESSES))
    total.check(recording.finish(), time_of(recording.process))


def test_short_processes_of_an_ordinary_user(user):
    total = CpuTotal()
    recording = user.profd.launch(*timed(SHORT_PROCESSES), collector="perf")
    total.check(recording.finish(), time_of(recording.process))


def test_short_processes_are_counted_in_wall_mode(profd):
    recording = profd.launch(*timed(SHORT_PROCESSES), collector="ptrace", mode="wall")
    profile = recording.finish()
    on_cpu = [sample for sample in profile.samples if sample.state in ("running", "runnable")]
    told = seconds(on_cpu) + profile.lost("cpu_nanoseconds") / 1e9
    assert told > 0.8 * time_of(recording.process)


def test_short_processes_among_all(tmp_path):
    total = CpuTotal()
    with PidNamespace(tmp_path) as namespace:
        recording = Profd(namespace).attach(all=True, collector="ptrace")
        before = cpu_seconds(recording.process.pid)
        shell = namespace.start_ready("bash", "-c", f"{SHORT_PROCESSES}; times; echo ready; read")
        own = cpu_seconds(recording.process.pid) - before
        total.check(recording.stop(), time_of(shell) + own)


@pytest.mark.collectors("bpf", "perf")
def test_a_sample_that_outlasts_the_period(sampler, workload):
    total = CpuTotal()
    recording = sampler.launch(*timed(f"{workload('spin.c')} 0.4 1000"), frequency=50000)
    recording.process.wait()
    total.check_seconds(told_by(sampler.report(recording.path)), time_of(recording.process))


@pytest.mark.collectors("bpf", "perf")
def test_samples_that_outlast_the_period_in_orphans(sampler, workload):
    """Each is gone before its last count can be read, unless its reaper is slow."""
    total = CpuTotal()
    orphan = f"{workload('spin.c')} 0.1 1000; times"
    recording = sampler.launch(*timed(f"for i in 1 2 3 4; do ( ({orphan}) &) | cat; done"),
                               frequency=50000)
    recording.process.wait()
    report = sampler.report(recording.path)
    if any(note.startswith("CPU times may be too low") for note in report["notes"]):
        assert sampler.collector == "perf"
    else:
        total.check_seconds(told_by(report), time_of(recording.process), tolerance=0.15)


def test_a_full_ring_loses_no_more_than_the_target_had(profd, processes, workload):
    need_root("for timers that see other processes too")
    total = CpuTotal()
    stranger = processes.start(workload("spin.c"), 600)
    target = processes.start_ready(
        "sh", "-c", 'echo ready; read -r cue; "$0" 0.4; echo done; read -r cue', workload("spin.c"))
    recording = profd.attach(target.pid, collector="perf", frequency=2999)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    target.send()
    stranger.wait_for_cpu(0.5)
    target.wait_for("done")
    recording.process.signal(signal.SIGCONT)
    stranger.wait_for_cpu(0.1)
    profile = recording.stop()

    assert profile.losses["samples", "ring full"]
    total.check(profile, 0.4, tolerance=0.15)


def test_a_full_ring_charges_no_strangers_samples_to_an_orphan(profd, processes, workload):
    """The test reaps the target, so the kernel's last count of it is gone."""
    need_root("for timers that see other processes too")
    stranger = processes.start(workload("spin.c"), 600)
    target = processes.start_ready("sh", "-c", 'echo ready; read -r cue; exec "$0" 0.1',
                                   workload("spin.c"))
    idler = processes.start_ready("sh", "-c", "echo ready; read -r cue")
    recording = profd.attach(target.pid, idler.pid, collector="perf", frequency=2999)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    stranger.wait_for_cpu(0.6)
    total = CpuTotal()
    target.send()
    target.wait()
    most = 0.12 + total.stolen()
    recording.process.signal(signal.SIGCONT)
    stranger.wait_for_cpu(0.1)
    profile = recording.stop()

    assert profile.losses["samples", "ring full"] and told_seconds(profile) < most
    assert any(note.startswith("CPU times may be too low") for note in profile.notes)


def test_a_full_ring_charges_no_process_records_to_an_orphan(user, workload):
    """Each program that the target starts has more records than samples."""
    total = CpuTotal()
    target = user.processes.start_ready(*timed(f"echo ready; read; {SHORT_PROCESSES}"))
    idler = user.processes.start_ready("sh", "-c", "echo ready; read -r cue")
    recording = user.profd.attach(target.pid, idler.pid, collector="perf")
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    target.send()
    target.wait()
    recording.process.signal(signal.SIGCONT)
    idler.send()
    total.check(recording.finish(), time_of(target), tolerance=0.15)


def test_earlier_time_of_children_is_not_counted(sampler, processes, workload):
    """A child's whole life shows in its parent's count at the moment that it is reaped."""
    shell = processes.start_ready("sh", "-c", '"$0" 0.3; "$0" 600 & echo $! ready; wait; read -r c',
                                  workload("spin.c"))
    child = int(shell.stdout.split()[0])
    wait_until(lambda: cpu_seconds(child) > 0.5, "the child has computed")
    processes.run("kill", "-STOP", child)
    recording = sampler.attach(shell.pid)
    processes.run("kill", "-KILL", child)
    wait_until(lambda: not Path(f"/proc/{child}").exists(), "the child is reaped")
    assert not recording.stop().lost("cpu_nanoseconds")


def test_all_of_one_users_time_through_the_service_and_none_of_anothers(host_apart, workload):
    """The service may not sample a program that its user cannot read."""
    host = host_apart
    Service(host)
    alice = host.log_in(ALICE)
    spin = host.install(workload("spin.c"))
    closed = host.install(workload("spin.c", name="closed"))
    closed.chmod(0o711)
    shell = alice.start_ready("bash", "-c", "echo ready; read; "
                              f"{spin} 0.3; {closed} 0.5; times; echo done; read")
    total = CpuTotal()
    recording = alice.profd.attach(all=True, socket=host.socket)
    before = cpu_seconds(recording.process.pid)
    stranger = host.log_in(BOB).start(spin, 600)
    shell.send()
    shell.wait_for("done")
    stranger.wait_for_cpu(0.3)
    own = cpu_seconds(recording.process.pid) - before
    profile = recording.stop()
    assert profile.lost("cpu_nanoseconds") > 0.3e9
    total.check(profile, time_of(shell) + own, tolerance=0.15)


def test_an_orphan_from_its_start(sampler, workload):
    """Its parent is gone at once. The pipe holds the command until the orphan has ended."""
    total = CpuTotal()
    profile = sampler.record("sh", "-c", '("$0" 0.6 &) | cat', workload("spin.c"))
    total.check(profile, 0.6, tolerance=0.15)
    assert profile.under("work")


@pytest.mark.parametrize("folder", [".", "/"])
def test_ptrace_tells_of_an_orphan_that_it_cannot_place(profd, processes, workload, folder):
    """The target has a session of its own, as has the orphan, which runs another program."""
    shell = processes.start_ready(
        "sh", "-c",
        'echo ready; read -r c; env -C "$1" setsid -f "$0" 0.5 | cat; echo done; read -r c',
        workload("spin.c"), folder)
    recording = profd.attach(shell.pid, collector="ptrace", frequency=9)
    shell.send()
    shell.wait_for("done")
    profile = recording.stop()
    assert "orphans such as pid" in "".join(profile.notes) or profile.under("work")


def test_ptrace_tells_of_orphans_that_are_shorter_than_its_period(profd, workload):
    profile = profd.record("sh", "-c", 'for i in $(seq 50); do ("$0" 0.015 &) | cat; done',
                           workload("spin.c"), collector="ptrace", frequency=9)
    assert "orphans that live for about a period" in "".join(profile.notes)
