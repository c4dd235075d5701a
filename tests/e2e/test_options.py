"""The options that shape a sample, what an ordinary user gets, and a profd that cannot keep up."""

import os
import signal
import time

import pytest

from support.needs import need_root
from support.processes import cpu_seconds, process_state, wait_until
from support.profd import SAMPLING_LINE, Recording
from support.roots import assert_whole, begins_at_root
from support.stream import describe, seconds
from support.threads import assert_weights_add_up, thread_ids, wait_until_blocked

FRAME_POINTERS = "-fno-omit-frame-pointer"
KIB = 1024


def watch(sampler, target, **options):
    """Wall mode takes a running thread and a sleeping one each its own way, so it tests both."""
    recording = sampler.attach(target.pid, mode="wall", frequency=999, **options)
    target.wait_for_cpu(0.1)
    return recording.stop()


@pytest.mark.parametrize("depth", [1, 3])
def test_max_depth(sampler, processes, workload, depth):
    profile = watch(sampler, processes.start_ready(workload("resident.c")), max_depth=depth)

    assert profile.header.settings.max_depth == depth
    assert {sample.state for sample in profile.samples} >= {"sleeping"}
    assert any(sample.functions[-2:] == ["work", "burn"] for sample in profile.samples)
    for sample in profile.samples:
        assert len(sample.user_frames + sample.kernel_frames) == depth
        assert sample.whole == begins_at_root(sample) or not sample.user_frames, describe([sample])
        assert sample.whole or repr(sample.stack[0]) == "[truncated: too_deep]"
        assert sample.ip


def test_a_larger_max_depth(sampler, workload):
    profile = sampler.record(workload("spin.c"), 0.1, 1500, max_depth=2000, frequency=499)
    assert {sample.functions.count("descend") for sample in profile.under("work")} == {1500}
    assert_whole(profile.under("work"))


@pytest.mark.parametrize("flags", [[FRAME_POINTERS, "-O0"], []], ids=["kept", "omitted"])
def test_unwind_by_frame_pointers(sampler, workload, flags):
    """On a busy machine a thread is preempted as it reads its clock, and ptrace finds it there."""
    program = workload("spin.c", "-DROUNDS_BETWEEN_CLOCKS=30000000", *flags)
    profile = sampler.record(program, 0.1, 3, unwind="fp")
    assert profile.header.settings.unwind == "fp"
    assert [note for note in profile.notes if note.startswith("callers are uncertain")]

    in_work = [sample for sample in profile.samples if sample.functions[-2:] == ["work", "burn"]]
    assert len(in_work) >= 10
    chains = {sample.has_chain("main", "descend", "descend", "descend", "work")
              for sample in in_work}
    assert chains == {bool(flags)}
    assert_whole(profile.samples, at_least=0)


def test_registers(sampler, processes, workload):
    profile = watch(sampler, processes.start_ready(workload("known_registers.c")), registers=True)

    assert len(profile.header.settings.register_names) >= 17
    running = [sample for sample in profile.samples if sample.functions[-1:] == ["hold_values"]]
    assert seconds(running) > 0.05
    for sample in running:
        assert [sample.registers[f"r{number}"] for number in range(8, 16)] == [*range(808, 816)]
        assert [sample.registers[name] for name in ("rip", "rsp", "rbp")] == [
            sample.ip, sample.sp, sample.fp]
    reading = [sample for sample in profile.samples if sample.state == "sleeping"]
    assert {(s.system_call, s.registers["rdi"], s.registers["rdx"]) for s in reading} == {
        ("read", 0, 77)}


def test_several_pids(sampler, processes, workload):
    first, second, _ = (processes.start_ready(workload("resident.c")) for _ in range(3))
    recording = sampler.attach(first.pid, second.pid, first.pid)
    first.wait_for_cpu(0.05)
    first.send()
    first.wait()
    second.wait_for_cpu(0.05)
    assert recording.process.running
    second.send()
    profile = recording.finish()

    assert {sample.process.pid for sample in profile.samples} == {first.pid, second.pid}
    assert len({sample.thread.id for sample in profile.under("work")}) == 2


def attach_within_limits(user, target, files, locked, *options):
    path = user.home / "limited.profd"
    process = user.processes.start("prlimit", f"--nofile={files}", f"--memlock={locked}",
                                   user.profd.program, "attach", target.pid, "-o", path, *options)
    process.wait_for(SAMPLING_LINE)
    return Recording(process, path)


@pytest.mark.parametrize("files, locked", [(4096, 8192 * KIB), (1024, 64 * KIB)],
                         ids=["default", "old-default"])
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_an_ordinary_user_within_default_limits(user, workload, files, locked, mode):
    threads = 1100
    target = user.processes.start_ready(user.copy(workload("sleepers.c")), threads)
    has_timers = threads * os.cpu_count() < files
    if not has_timers:
        refusal = user.processes.run("prlimit", f"--nofile={files}", user.profd.program, "attach",
                                     target.pid, "--mode", mode, status=1)
        assert "ulimit -n" in refusal.stderr and "--collector ptrace" in refusal.stderr
    recording = attach_within_limits(user, target, f"1024:{files}", locked, "--mode", mode,
                                     "--collector", "auto" if has_timers else "ptrace")
    target.wait_for_cpu(0.4)
    profile = recording.stop()

    choice = recording.process.stderr.splitlines()[0]
    assert not has_timers or "with the perf collector (not bpf: it needs root" in choice
    # A small ring overflows on a busy machine, and the mappings are then unknown for a moment.
    assert seconds(profile.under("main", "busy")) > (0.1 if profile.lost() else 0.3)
    assert_whole(profile.samples, at_least=0.5 if profile.lost() else 1)
    if mode == "wall":
        assert_weights_add_up(profile, thread_ids(target.pid))


def test_too_many_threads_lower_the_rate_and_keep_the_weights(sampler, processes, workload):
    target = processes.start_ready(workload("sleepers.c"), 2000)
    recording = sampler.attach(target.pid, mode="wall", frequency=4999, duration=1.3)
    profile = recording.finish()

    assert any("lowered the rate" in note for note in profile.notes), profile.notes
    assert "lowered the rate" in recording.process.stderr
    assert_weights_add_up(profile, thread_ids(target.pid))


def stall(recording, while_stalled):
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    while_stalled()
    recording.process.signal(signal.SIGCONT)


def test_a_stalled_profd_keeps_wall_weights(sampler, processes, workload):
    target = processes.start_ready(workload("blocked.c"))
    wait_until_blocked(target.pid)
    busy = processes.start_ready(workload("resident.c"))
    clock = processes.start(workload("spin.c"), 600)
    recording = sampler.attach(target.pid, busy.pid, mode="wall", frequency=199)
    clock.wait_for_cpu(0.05)
    stall(recording, lambda: clock.wait_for_cpu(0.2))
    clock.wait_for_cpu(0.05)
    assert_weights_add_up(recording.stop(), thread_ids(target.pid) + thread_ids(busy.pid))


@pytest.mark.collectors("perf")
def test_a_full_ring_is_counted_and_lowers_the_rate(sampler, processes, workload):
    need_root("for timers whose rate can change")
    target = processes.start(workload("spin.c"), 600)
    recording = sampler.attach(target.pid)
    stall(recording, lambda: target.wait_for_cpu(1.2))
    recording.process.wait_for("lowered the rate")
    start, before = time.monotonic_ns(), cpu_seconds(target.pid)
    target.wait_for_cpu(1)
    end, used = time.monotonic_ns(), cpu_seconds(target.pid) - before
    profile = recording.stop()

    assert profile.losses["samples", "ring full"]
    # Other programs' forks can fill a ring too. Mappings are then unknown until profd catches up.
    known_since = (start + end) // 2 if ("process_records", "ring full") in profile.losses else 0
    assert_whole([sample for sample in profile.samples if sample.time > known_since])
    assert any("lowered the rate" in note for note in profile.notes)
    afterwards = [sample for sample in profile.samples if start < sample.time < end]
    assert len(afterwards) < 0.8 * used * sampler.frequency
    assert seconds(afterwards) == pytest.approx(used, rel=0.1)
