"""Known counts of faults, system calls, tracepoints and probes, by stack, with each collector."""

import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.needs import need_root
from support.processes import wait_until
from support.stream import describe
from support.tolerance import assert_share, share_tolerance

pytestmark = pytest.mark.collectors("bpf", "perf")

SHARES = {"first": 0.7, "second": 0.2, "third": 0.1}
# Few enough for every hit to be sampled, even if profd gets no CPU meanwhile.
FEW = 200
WRITE_SIZE = 100
PROBE = "uprobe:known_events:probed"
MARK = "usdt:known:passed__mark"


def in_ci_first(name, first, *others):
    return pytest.mark.parametrize(
        name, [first, *(pytest.param(other, marks=pytest.mark.full) for other in others)])


@pytest.fixture
def program(workload, tmp_path):
    """A private copy, so that a probe in it is in no other test's process."""
    need_root("to open tracepoints and probes")
    return Path(shutil.copy(workload("known_events.c"), tmp_path))


def assert_exact(profile, event, *leaf, count=FEW):
    for phase, share in SHARES.items():
        hits = profile.hits_of(event, "work", phase, *leaf)
        assert [hit.weight for hit in hits] == [1] * round(count * share), phase
        assert all(hit.whole for hit in hits)


def assert_shares(profile, event, count):
    """For a frequent event. Weights differ, which leaves fewer samples to judge by."""
    weights = [hit.weight for hit in profile.hits_of(event, "work")]
    samples = sum(weights) ** 2 // sum(weight ** 2 for weight in weights)
    assert len(weights) < count / 4
    for phase, share in SHARES.items():
        # A fast machine is done in so few turns that only the largest share can be told from none.
        if phase == "first" or share_tolerance(share, samples) < share:
            measured = profile.occurrences(event, "work", phase) / sum(weights)
            assert_share(measured, share, samples, phase)


def perf_stat(processes, event, *command):
    """perf mounts tracefs where it finds none, so it gets mounts of its own."""
    counts = processes.run("unshare", "-m", "perf", "stat", "-x,", "-e", event, "--", *command)
    return int(counts.stderr.splitlines()[-1].split(",")[0])


@in_ci_first("where", "thread", "main", "child")
def test_faults_come_out_by_stack(sampler, program, where):
    profile = sampler.record(program, "faults", FEW, where, events="page-faults", mode="none")
    for phase, share in SHARES.items():
        # The first call also meets a few pages of code, data and stack.
        extra = profile.occurrences("page-faults", "work", phase, "fault") - FEW * share
        assert 0 <= extra <= (4 if phase == "first" else 0), phase
    assert all(hit.whole for hit in profile.hits_of("page-faults", "work"))
    assert not profile.samples


@in_ci_first("order", "phases", "steps")
def test_frequent_faults_are_sampled_without_bias(sampler, program, processes, order):
    count = 200_000
    profile = sampler.record(program, "faults", count, order, events="page-faults")
    counted = perf_stat(processes, "page-faults", program, "faults", count, order)
    assert count < profile.kernel_total("page-faults") == pytest.approx(counted, abs=30)
    assert_shares(profile, "page-faults", count)
    assert profile.under("work"), "the timer has samples beside them"


@pytest.mark.narrow("bpf")
def test_brief_processes_are_not_all_sampled_at_the_same_places(sampler, program):
    count = 20_000
    profile = sampler.record(program, "writes", count, "brief", events="syscall:pwrite64",
                             mode="none")
    assert profile.kernel_total("syscall:pwrite64") == count
    weights = [hit.weight for hit in profile.hits]
    assert_share(profile.occurrences("syscall:pwrite64", "third") / sum(weights), 0.1,
                 sum(weights) ** 2 // sum(weight ** 2 for weight in weights))


def test_a_clock_is_sampled_by_frequency_as_hardware_counters_are(sampler, workload):
    need_root("to count in the kernel")
    profile = sampler.record(workload("known_events.c"), "calls", 100_000_000, "steps",
                             events="task-clock", mode="none")
    hits = profile.hits_of("task-clock", "work")
    assert all(hit.whole for hit in hits)
    assert sum(hit.weight for hit in hits) > profile.kernel_total("task-clock") / 2 > 0


@in_ci_first("where", "child", "main", "thread")
def test_system_calls_come_out_by_stack(sampler, program, processes, where):
    event = "syscall:pwrite*"
    profile = sampler.record(program, "writes", FEW, where, events=event, mode="none")
    assert_exact(profile, event, "write_some")
    assert {(hit.system_call, hit.bytes) for hit in profile.hits} == {("pwrite64", WRITE_SIZE)}
    assert profile.kernel_total(event, "bytes") == FEW * WRITE_SIZE
    summary = processes.run("strace", "-fc", "-U", "name,calls", program, "writes", FEW, where)
    assert profile.kernel_total(event) == int(re.search(r"pwrite64 +(\d+)", summary.stderr)[1])


def test_frequent_system_calls_have_the_kernels_total(sampler, program):
    count = 200_000
    profile = sampler.record(program, "writes", count, "steps", events="syscall:pwrite64")
    assert profile.kernel_total("syscall:pwrite64") == count
    assert_shares(profile, "syscall:pwrite64", count)
    elapsed = profile.end_time - profile.header.start_time
    assert 0 < profile.kernel_total("syscall:pwrite64", "duration") <= elapsed


def test_a_call_has_its_time_beside_a_tracepoint(sampler, program, processes):
    call, point = "syscall:clock_nanosleep", "syscalls:sys_enter_clock_nanosleep"
    profile = sampler.record(program, "sleeps", 50, events=f"{call},{point}")
    for event in call, point:
        assert_exact(profile, event, "sleep_some", count=50)
    assert profile.kernel_total(point) == perf_stat(processes, point, program, "sleeps", 50)
    durations = [hit.duration for hit in profile.hits_of(call)]
    assert min(durations) >= 1_000_000
    assert sum(durations) <= profile.end_time - profile.header.start_time


def test_a_call_has_its_file(sampler, program, processes, tmp_path):
    target = processes.start_ready(program, "writes", FEW, "cued")
    recording = sampler.attach(target.pid, events="syscall:pwrite64")
    target.send()
    target.wait_for("done")
    profile = recording.stop()
    assert_exact(profile, "syscall:pwrite64", "write_some")
    assert {hit.wait_object.text for hit in profile.hits} == {str(tmp_path / "written.dat")}


@pytest.mark.narrow("bpf")
def test_a_reused_descriptor_never_has_the_wrong_file(sampler, tmp_path):
    script = ("import os\n"
              "for size in [1, 2, 3] * 60:\n"
              "    file = os.open(f'size-{size}', os.O_WRONLY | os.O_CREAT)\n"
              "    os.pwrite(file, bytes(size), 0)\n"
              "    sum(range(20_000))\n"
              "    os.close(file)\n")
    need_root("to open tracepoints")
    profile = sampler.record(sys.executable, "-c", script, events="syscall:pwrite64", mode="none")
    assert len(profile.hits) == 180
    assert all(hit.wait_object.text.endswith(f"/size-{hit.bytes}")
               for hit in profile.hits if hit.wait_object)


@pytest.mark.parametrize("event, what, leaf", [(PROBE, "calls", "probed"), (MARK, "marks", "mark")])
def test_probe_hits_come_out_by_stack(sampler, program, event, what, leaf):
    profile = sampler.record(program, what, FEW, events=event)
    assert_exact(profile, event, leaf)
    assert profile.kernel_total(event) == FEW


@pytest.mark.narrow("bpf")
def test_a_frequent_probe_has_the_kernels_total(sampler, program):
    count = 100_000
    profile = sampler.record(program, "calls", count, "steps", events=PROBE, mode="none")
    assert profile.kernel_total(PROBE) == count
    assert_shares(profile, PROBE, count)


@in_ci_first("where", "child", "thread")
def test_a_probe_follows_and_does_not_fail_a_fork(sampler, program, where):
    recording = sampler.launch(program, "calls", FEW, where, events=PROBE, mode="none")
    recording.process.wait_for("begun")
    wait_until(recording.path.exists, "profd has begun its file")
    # A second flush shows that profd has been through the records of that moment.
    for _ in range(2):
        size = recording.path.stat().st_size
        wait_until(lambda: recording.path.stat().st_size > size, "profd has flushed")
    recording.process.send()
    assert_exact(recording.finish(), PROBE, "probed")


def test_probes_vanish_when_profd_is_killed(sampler, program, processes):
    target = processes.start_ready(program, "marks", FEW, "cued")
    code, semaphore = (int(word, 16) for word in re.findall("0x[0-9a-f]+", target.stdout))

    def state():
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            return [memory.seek(at) and memory.read(2) for at in (code, semaphore)]

    before = state()
    recording = sampler.attach(target.pid, events=f"{PROBE},{MARK}")
    assert all(now != then for now, then in zip(state(), before))
    recording.process.signal(signal.SIGKILL)
    wait_until(lambda: state() == before, "the code and the semaphore are back", state)
    target.send()
    target.wait_for("done")
    target.send()
    target.wait()


def test_a_32_bit_call_never_counts_as_the_64_bit_call_of_its_number(sampler, program, workload):
    # Its loader calls brk, which has the number of recvfrom.
    other, event = "syscall:recvfrom", "syscall:pwrite64"
    script = f"{workload('says_done.c', '-m32')}; exec {program} writes {FEW}"
    profile = sampler.record("sh", "-c", script, events=f"{other},{event}", mode="none")
    assert not profile.hits_of(other)
    assert [profile.kernel_total(other, what) for what in ("count", "duration", "bytes")] == [0] * 3
    assert profile.kernel_total(event) == FEW
    assert "32-bit" in sampler.run("report", profile.path).stdout


@pytest.mark.narrow("bpf")
@pytest.mark.parametrize("function", ["pushes", "computes"])
def test_timer_samples_are_whole_inside_a_probe(sampler, workload, tmp_path, function):
    """The kernel emulates the first instruction of the one, and steps through that of the other."""
    need_root("to plant probes")
    program = shutil.copy(workload("hard_events.c", "-pthread"), tmp_path)
    profile = sampler.record(program, "probes", events=f"uprobe:{program}:{function}")
    inside = [sample for sample in profile.samples
              if function in sample.functions or not sample.whole]
    wrong = [sample for sample in inside
             if not (sample.whole and sample.has_chain("hit_probes", "call_probed", function))]
    assert len(inside) > len(profile.samples) / 2
    # The probe's address is known only from its first hit on.
    assert len(wrong) <= 3, describe(wrong, 20)
