"""CPUs that come and go, and perf's settings and other users. They run only inside the guest, which
has 2 CPUs online of 128 that are possible: see test_guest.py."""

import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import PROFD
from support.cpu_total import CpuTotal
from support.host import ALICE, Host
from support.processes import cpu_seconds, wait_until
from support.profd import Profd
from support.roots import assert_whole
from support.service import Service
from vm.in_guest import (FREQUENCY, assert_samples_of_work, cgroup, move, processes, spin, sysctl,
                         user)

__all__ = ["cgroup", "processes", "spin", "sysctl", "user"]

CPUS = Path("/sys/devices/system/cpu")
SECOND_CPU = 1
# Without the passes that would take an emulated CPU many seconds.
PERF_RECORD = "perf record --no-buildid --no-bpf-event --synth=no -e dummy:u".split()
PERF_RECORD_MMAP2 = 10
HAS_BUILD_ID = 1 << 14


@pytest.fixture
def set_online():
    def change(is_online):
        (CPUS / f"cpu{SECOND_CPU}/online").write_text(str(int(is_online)))

    yield change
    change(True)


def assert_sampled_there(profile, pid):
    work = [sample for sample in profile.under("main", "descend", "work")
            if sample.process.pid == pid]
    assert {sample.cpu for sample in work} == {SECOND_CPU}
    assert_whole(work, at_least=0.98)


def run_there(shell, program, *recordings):
    """Has a waiting shell become `program` on the second CPU, so that only that CPU tells of it."""
    os.sched_setaffinity(shell.pid, {SECOND_CPU})
    shell.send(f"exec {program} 600")

    def has_samples(recording):
        shell.wait_for_cpu(0.3)
        command = [PROFD, "report", "--json", f"--pid={shell.pid}", recording.path]
        report = subprocess.run(command, capture_output=True).stdout
        rows = json.loads(report)["functions"] if report else []
        return any(row["name"] == "work" and row["total_samples"] > 20 for row in rows)

    wait_until(lambda: all(map(has_samples, recordings)), "the second CPU is sampled")
    shell.signal(signal.SIGSTOP)


def start_shell(starter):
    shell = starter.start("sh")
    shell.send("echo ready")
    shell.wait_for("ready")
    return shell


@pytest.mark.parametrize("collector, is_root", [
    ("bpf", True), ("perf", False), pytest.param("perf", True, marks=pytest.mark.full)])
def test_a_cpu_is_added_and_then_returns(processes, user, sysctl, set_online, spin, collector,
                                         is_root):
    sysctl("perf_event_paranoid", 2)
    starter, program = (processes, spin) if is_root else (user.processes, user.copy(spin))
    set_online(False)
    first, second = start_shell(starter), start_shell(starter)
    total = CpuTotal()
    recording = (Profd(processes) if is_root else user.profd).attach(
        first.pid, second.pid, collector=collector, frequency=FREQUENCY)
    before = cpu_seconds(first.pid) + cpu_seconds(second.pid)

    set_online(True)
    run_there(first, program, recording)
    set_online(False)
    set_online(True)
    run_there(second, program, recording)
    profile = recording.stop()

    assert_sampled_there(profile, first.pid)
    assert_sampled_there(profile, second.pid)
    total.check(profile, cpu_seconds(first.pid) + cpu_seconds(second.pid) - before, tolerance=0.15)


def test_the_services_workers_follow_a_cpu(set_online, spin):
    with Host() as host:
        set_online(False)
        service = Service(host, continuous="no")
        alice, program = host.log_in(ALICE), host.install(spin)
        first, second = start_shell(alice), start_shell(alice)
        recordings = [login.profd.attach(first.pid, second.pid, frequency=FREQUENCY,
                                         socket=host.socket) for login in (alice, host.root)]
        assert len(service.workers()) == 2
        for shell in first, second:
            set_online(False)
            set_online(True)
            run_there(shell, program, *recordings)

        for profile in (recording.stop() for recording in recordings):
            assert_sampled_there(profile, first.pid)
            assert_sampled_there(profile, second.pid)


def available_mebibytes():
    return int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) >> 10


@pytest.mark.parametrize("collector", ["bpf", "perf"])
def test_cpus_that_are_only_possible_get_no_rings(processes, collector):
    assert (CPUS / "possible").read_text().strip() == "0-127"
    shell = start_shell(processes)
    before = available_mebibytes()
    recording = Profd(processes).attach(shell.pid, collector=collector)
    assert before - available_mebibytes() < 100
    recording.stop()


def mapping_flags(path):
    """The `misc` field of each MMAP2 record in a perf.data file."""
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, flags, size = struct.unpack_from("<IHH", data, at)
        if kind == PERF_RECORD_MMAP2:
            yield flags
        at += size


def test_perf_record_beside_profd(processes, spin, tmp_path):
    """Where one listener asks for build ids, many kernels tell those after it that their records
    hold one too. They begin with the newest listener on a CPU, and end with those on the task."""
    shell = start_shell(processes)
    recording = Profd(processes).attach(shell.pid, collector="perf", frequency=FREQUENCY)
    processes.run(*PERF_RECORD, "-o", "plain", spin, 0)
    assert {flags & HAS_BUILD_ID for flags in mapping_flags(tmp_path / "plain")} == {0}

    perf = processes.start_ready(*PERF_RECORD, "-o", "ids", "--all-cpus", "--buildid-mmap",
                                 "sh", "-c", "echo ready; read -r cue")
    shell.send(f"exec {spin} 0.5")
    assert_samples_of_work(recording.finish())
    perf.send()
    perf.wait()
    assert any(flags & HAS_BUILD_ID for flags in mapping_flags(tmp_path / "ids"))


@pytest.mark.parametrize("collector", ["bpf", "perf"])
def test_a_cut_kernel_stack_is_marked(processes, sysctl, collector):
    sysctl("perf_event_max_stack", 3)
    target = processes.start("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
    recording = Profd(processes).attach(target.pid, collector=collector, frequency=FREQUENCY)
    target.wait_for_cpu(0.3)
    cut = [sample for sample in recording.stop().samples if len(sample.kernel_frames) >= 3]

    assert {(len(sample.kernel_frames), sample.kernel_frames[0].function) for sample in cut} == {
        (4, "[kernel frames left out]")}
    assert any(sample.user_frames for sample in cut)


def test_time_before_a_cgroup_is_listed_again_is_counted(processes, cgroup):
    total = CpuTotal()
    recording = Profd(processes).attach(cgroup=cgroup, collector="ptrace")
    for _ in range(4):
        shell = start_shell(processes)
        move(shell, cgroup)
        shell.send("/bin/true; /bin/true; /bin/true; exit")
        shell.wait()
    total.check(recording.stop(), int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6)
