"""Tests that change or watch a whole machine. They run only inside the guest: see test_guest.py."""

import json
import re
import signal
import tempfile
import time
from pathlib import Path

import pytest

from support.crashes import FOLDER, only_report
from support.injection import has_library, inject, inject_words
from support.processes import Processes, wait_until
from support.profd import Profd
from support.reports import functions
from support.roots import assert_whole
from support.stream import seconds
from support.user import ordinary_user
from support.workloads import build_workload

# An emulated CPU is slow.
FREQUENCY = 199
# Without the kernel's filter, a move between cgroups is found by the next listing.
LONGEST_LISTING_WAIT = 1

assert "profd.guest" in Path("/proc/cmdline").read_text(), "run these with ./dev vm"


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def user():
    with ordinary_user() as account:
        yield account


@pytest.fixture
def sysctl():
    before = {}

    def change(name, value):
        path = Path("/proc/sys/kernel", name)
        before.setdefault(path, path.read_text())
        path.write_text(str(value))

    yield change
    for path, value in before.items():
        path.write_text(value)


@pytest.fixture
def spin():
    return build_workload("spin.c")


def assert_samples_of_work(profile):
    assert len(profile.under("main", "descend", "work")) > 10
    assert_whole(profile.under("work"), at_least=0.98)


def test_auto_falls_to_perf_for_an_ordinary_user(user, sysctl, spin):
    sysctl("perf_event_paranoid", 2)
    recording = user.profd.launch(user.copy(spin), 0.5, frequency=FREQUENCY)
    profile = recording.finish()

    assert profile.header.settings.collector == "perf"
    assert re.search(r"sampling .* perf collector", recording.process.stderr)
    assert_samples_of_work(profile)


def test_debians_default_stops_no_thread_unasked(user, sysctl, spin):
    sysctl("perf_event_paranoid", 3)
    sysctl("yama/ptrace_scope", 0)
    target = user.processes.start(user.copy(spin), 600)
    for words in ["record", "--", "touch", "ran"], ["dump", target.pid]:
        refusal = user.profd.run(*words, status=1).stderr
        assert "perf_event_paranoid=2" in refusal and "--collector ptrace" in refusal
    assert not (user.home / "ran").exists()

    sysctl("perf_event_paranoid", 2)
    assert "descend" in user.profd.run("dump", target.pid).stdout


def test_yama_allows_record_and_explains_a_refused_attach(user, sysctl, spin):
    sysctl("perf_event_paranoid", 3)
    sysctl("yama/ptrace_scope", 1)
    program = user.copy(spin)
    profile = user.profd.record(program, 0.5, frequency=FREQUENCY, collector="ptrace")
    assert_samples_of_work(profile)

    target = user.processes.start(program, 600)
    refusal = user.profd.run("attach", target.pid, "-d", 1, status=1)
    assert "ptrace_scope" in refusal.stderr
    assert target.running


def test_yama_refuses_an_injection_but_to_root(user, processes, sysctl):
    sysctl("yama/ptrace_scope", 1)
    user.copy_agent()
    target = user.processes.start_ready(user.copy(build_workload("inject/waiter.c")))
    assert "ptrace_scope 1" in user.profd.run(*inject_words(target.pid), status=1).stderr
    assert not has_library(target.pid)
    inject(Profd(processes, user.profd.program), target)
    target.send()
    target.wait()


@pytest.mark.parametrize("is_attached", [False, True])
def test_yama_allows_a_crash_report(user, sysctl, is_attached):
    sysctl("perf_event_paranoid", 2)
    sysctl("yama/ptrace_scope", 1)
    preload = user.copy_agent()
    target = user.processes.start_ready(
        "env", f"LD_PRELOAD={preload}", f"PROFD_PROGRAM={user.profd.program}",
        "PROFD_CRASH_HANDLER=1" if is_attached else f"PROFD_CRASH_DIR={FOLDER}",
        user.copy(build_workload("crasher.c")), "write_null", 1, "cue")
    recording = is_attached and user.profd.attach(target.pid, crash_dir=FOLDER, frequency=FREQUENCY)
    target.send()
    target.wait(-signal.SIGSEGV)
    if recording:
        recording.finish()

    crashed, bystander = only_report(user.home)["threads"]
    assert functions(crashed)[0] == "write_null" and "stand_by" in functions(bystander)


@pytest.fixture
def cgroup(request):
    group = Path("/sys/fs/cgroup", request.node.name)
    # As an init system does. Until then the kernel has no timers for cgroups.
    (group.parent / "cgroup.subtree_control").write_text("+pids")
    (group / "nested").mkdir(parents=True)
    return group


def move(process, folder):
    (folder / "cgroup.procs").write_text(str(process.pid))


@pytest.mark.parametrize("collector, is_hybrid", [("bpf", False), ("perf", False), ("perf", True),
                                                  ("ptrace", False)])
def test_cgroup(processes, spin, cgroup, tmp_path, collector, is_hybrid):
    def start_in(folder):
        return processes.start_ready("sh", "-c", 'echo $$ >"$0"; echo ready; exec "$1" 600',
                                     folder / "cgroup.procs", spin)

    if is_hybrid:
        processes.start_ready("unshare", "--mount", "sh", "-ec", "mount -t cgroup -o perf_event "
                              'none "$0"; echo ready; read -r cue', tempfile.mkdtemp(dir=tmp_path))
    processes.start("nice", "-n19", spin, 600)
    early = start_in(cgroup)
    recording = Profd(processes).attach(cgroup=cgroup, collector=collector, frequency=FREQUENCY)
    late = start_in(cgroup / "nested")
    late.wait_for_cpu(0.5 + (LONGEST_LISTING_WAIT if is_hybrid or collector == "ptrace" else 0))
    profile = recording.stop()

    assert {sample.process.pid for sample in profile.samples} == {early.pid, late.pid}
    assert_samples_of_work(profile)


@pytest.mark.parametrize("collector", ["bpf", "perf", "ptrace"])
def test_sleepers_count_only_while_they_are_in_the_cgroup(processes, spin, cgroup, collector):
    clock = processes.start(spin, 600)
    sleeper = processes.start_ready("sh", "-c", "echo ready; read -r cue")
    move(sleeper, cgroup)
    recording = Profd(processes).attach(cgroup=cgroup.name, collector=collector, mode="wall")
    stranger = processes.start("sleep", 600)
    times = [time.monotonic_ns()]
    for folder in cgroup.parent, cgroup / "nested", None:
        clock.wait_for_cpu(2.2 * LONGEST_LISTING_WAIT if folder == cgroup / "nested" else 0.7)
        times.append(time.monotonic_ns())
        if folder:
            move(sleeper, folder)
    profile = recording.stop()

    assert stranger.running
    assert {sample.process.pid for sample in profile.samples} == {sleeper.pid}
    assert seconds(s for s in profile.samples if s.whole) > 0.9 * seconds(profile.samples)
    inside = (profile.end_time - profile.header.start_time - (times[2] - times[1])) / 1e9
    assert seconds(profile.samples) == pytest.approx(inside, abs=(times[2] - times[1]) / 2e9)


def test_an_ordinary_users_cgroup_needs_ptrace(user, sysctl, spin, cgroup):
    sysctl("perf_event_paranoid", 2)
    assert "--collector ptrace" in user.profd.run("attach", "--cgroup", cgroup, status=1).stderr
    recording = user.profd.attach(cgroup=cgroup, collector="ptrace")
    target = user.processes.start(user.copy(spin), 600)
    move(target, cgroup)
    target.wait_for_cpu(0.5 + LONGEST_LISTING_WAIT)
    profile = recording.stop()

    assert profile.header.settings.collector == "ptrace"
    assert_samples_of_work(profile)


# tests/e2e has ptrace with --all, in a pid namespace.
@pytest.mark.parametrize("collector", ["bpf", "perf",
                                       pytest.param("ptrace", marks=pytest.mark.full)])
def test_all_processes(processes, user, spin, collector):
    early = user.processes.start(user.copy(spin), 600)
    recording = Profd(processes).attach(all=True, collector=collector, frequency=FREQUENCY)
    late = processes.start(spin, 600)

    def late_samples():
        late.wait_for_cpu(0.5)
        report = Profd(processes).run("report", "--json", recording.path, status=None).stdout
        rows = json.loads(report)["processes"] if report else []
        return sum(row["samples"] for row in rows if row["pid"] == late.pid)

    # ptrace lowers its rate to what a busy machine affords.
    wait_until(lambda: late_samples() > 20, "the newcomer has samples")
    for process in early, late:
        process.signal(signal.SIGSTOP)
    profile = recording.stop()

    assert {sample.process.pid for sample in profile.under("work")} == {early.pid, late.pid}
    assert_samples_of_work(profile)
