"""Names and stacks of compiled code, against a toy runtime whose every frame is known."""

import os
import signal
from pathlib import Path

import pytest

from support.agent import AGENT_FLAGS, LIBRARIES
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.profd import SAMPLING_LINE, Recording
from support.reports import parse_report
from support.roots import assert_whole
from support.stream import describe, parse_profile

LINES = {"outer": 10, "middle": 20, "inner": 30}


@pytest.fixture
def toy(processes, workload):
    def start(way, seconds, *wrapper, how=""):
        target = processes.start(*wrapper, workload("toy_jit.c", *AGENT_FLAGS), way, seconds, how)
        processes.callback(map_of(target).unlink, missing_ok=True)
        target.wait_for("ready")
        return target
    return start


def map_of(target):
    return Path(f"/tmp/perf-{target.pid}.map")


def run_until(target, word):
    target.send()
    target.wait_for(word)


def jit_frames(sample):
    return [frame for frame in sample.stack if frame.kind == "jit"]


def assert_named(profile, generation):
    samples = [sample for sample in profile.under(f"run_{generation}") if jit_frames(sample)]
    chain = [f"{generation}_{function}" for function in LINES]
    assert any(len(jit_frames(sample)) == 3 for sample in samples)
    wrong = [sample for sample in samples
             if [frame.function for frame in jit_frames(sample)] != chain[:len(jit_frames(sample))]]
    assert not wrong, describe(wrong)
    assert_no_frame_skipped(samples)


def assert_no_frame_skipped(samples):
    """The three functions lie 64 bytes apart, in the order in which they call each other."""
    for sample in samples:
        places = [frame.offset % 4096 // 64 for frame in jit_frames(sample)]
        assert places == list(range(len(places))), describe([sample])
        assert "back_in_c" not in sample.functions or len(places) == 2, describe([sample])


@pytest.mark.parametrize("way", ["map", "jitdump", "agent"])
def test_addresses_change_hands(sampler, toy, way):
    target = toy(way, sampler.seconds_for(300))
    live = sampler.start("attach", target.pid, "--collector", sampler.collector,
                         "-F", sampler.frequency, "-o", "-")
    live.wait_for(SAMPLING_LINE)
    run_until(target, "between")
    if way == "map":
        # A map has no times, so profd must have seen the first code before the second comes.
        wait_until(lambda: b"first_inner" in live.stdout_bytes, "the stream names the first code")
    run_until(target, "done")
    live.signal(signal.SIGINT)
    live.wait()
    profile = parse_profile(live.stdout_bytes)

    assert_whole(profile.samples, 0.99)
    assert_named(profile, "first")
    assert_named(profile, "second")
    if way != "map":
        places = {frame.places[0] for sample in profile.samples for frame in jit_frames(sample)}
        assert {(file, line - LINES[name.split("_")[1]]) for name, file, line in places} == {
            ("toy.src", 0)}
    if sampler.collector != "ptrace" and os.geteuid() == 0:
        assert any(sample.kernel_frames for sample in profile.under("second_middle", "back_in_c"))


@pytest.mark.collectors("perf")
@pytest.mark.parametrize("way, notes", [("map", 1), ("jitdump", 0)])
def test_code_that_is_replaced_between_two_readings(sampler, toy, way, notes):
    target = toy(way, 0.02)
    recording = sampler.attach(target.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    run_until(target, "between")
    run_until(target, "done")
    recording.process.signal(signal.SIGCONT)
    assert sum("its perf map has no times" in note for note in recording.stop().notes) == notes


def test_code_that_nobody_tells_of_is_unwound_and_named_late(sampler, toy):
    target = toy("silent", sampler.seconds_for(300))
    recording = sampler.attach(target.pid)
    run_until(target, "between")
    start = next(line.split("-")[0] for line in open(f"/proc/{target.pid}/maps") if "rwxp" in line)
    map_of(target).write_text(f"{int(start, 16) + 128:x} a late <name>\n")
    profile = recording.stop()

    assert_whole(profile.samples, 0.99)
    assert_no_frame_skipped(profile.under("run_first"))
    assert profile.under("run_first", "run", "[anonymous code]", "[anonymous code]", "late <name>")


@pytest.mark.parametrize("way", ["map", "jitdump"])
def test_files_are_found_inside_a_container(profd, toy, way):
    need_root("to make namespaces")
    # The program and its library may lie below /tmp, so they are opened before it is covered.
    script = ('exec 3<"$0" 4<"$AGENT"; mount -t tmpfs none /tmp; cd /tmp; '
              'LD_PRELOAD=/proc/self/fd/4 exec /proc/self/fd/3 "$@"')
    target = toy(way, 0.2, "env", f"AGENT={LIBRARIES / 'libprofd-agent.so'}", "unshare", "--mount",
                 "--pid", "--fork", "sh", "-c", script)
    recording = profd.attach(target.pid)
    run_until(target, "between")
    assert_named(recording.stop(), "first")


def test_map_is_used_on_a_machine_that_has_been_suspended(profd, processes, toy, tmp_path):
    need_root("to set the time since boot ahead, as a suspension does")
    target = toy("map", 0.2)
    path = tmp_path / "awake.profd"
    run = processes.start("unshare", "--time", "--boottime", 100000, "--fork", profd.program,
                          "attach", target.pid, "-o", path)
    run.wait_for(SAMPLING_LINE)
    run_until(target, "between")
    os.killpg(run.pid, signal.SIGINT)
    assert_named(Recording(run, path).finish(), "first")


def test_a_map_that_is_open_is_used_after_the_clock_has_stepped_forward(profd, toy):
    target = toy("map", 0.2)
    os.utime(map_of(target), (1, 1))
    recording = profd.attach(target.pid)
    run_until(target, "between")
    assert_named(recording.stop(), "first")


def test_a_forked_child_has_the_names_of_the_code_that_it_inherited(profd, toy):
    target = toy("map", 0.2, how="fork")
    recording = profd.attach(target.pid)
    run_until(target, "between")
    profile = recording.stop()
    assert target.pid not in {sample.process.pid for sample in profile.under("run_first")}
    assert_named(profile, "first")


@pytest.mark.collectors("bpf", "perf")
def test_code_that_cannot_be_read_loses_no_frame_from_a_whole_stack(sampler, toy):
    """The samples wait until the process has gone. So it is for a worker that may not read it."""
    target = toy("map", 0.05, how="keep-rbp")
    recording = sampler.attach(target.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    run_until(target, "between")
    target.signal(signal.SIGKILL)
    target.wait(-signal.SIGKILL)
    recording.process.signal(signal.SIGCONT)
    samples = [sample for sample in recording.finish().samples if jit_frames(sample)]
    assert samples
    assert_no_frame_skipped(sample for sample in samples if sample.whole)


@pytest.mark.parametrize("flaw, cause", [("owner", "belongs to another user"),
                                         ("age", "older than the process"), ("fifo", None)])
def test_a_map_that_is_not_the_targets_names_nothing(profd, toy, flaw, cause):
    target = toy("map", 0.1)
    if flaw == "owner":
        need_root("to give a file away")
        os.chown(map_of(target), 12345, 12345)
    elif flaw == "age":
        text = map_of(target).read_text()
        map_of(target).unlink()
        map_of(target).write_text(text)
        os.utime(map_of(target), (1, 1))
    else:
        map_of(target).unlink()
        os.mkfifo(map_of(target))
    recording = profd.attach(target.pid)
    run_until(target, "between")
    profile = recording.stop()

    assert {frame.function for sample in profile.samples for frame in jit_frames(sample)} == {
        "[anonymous code]"}
    told = [note for note in profile.notes if str(map_of(target)) in note]
    assert [cause in note for note in told] == ([True] if cause else [])


def test_a_core_takes_no_names_from_a_map_of_its_pid(profd, processes, toy):
    """The map may be of a later time, or of another process."""
    need_tools("gdb")
    target = toy("map", 600)
    target.send()
    wait_until(lambda: "first_outer" in profd.run("dump", target.pid).stdout, "it runs its code")
    frames = []

    def has_core_in_compiled_code():
        processes.run("gdb", "-nx", "-batch", "--readnever", "-p", target.pid, "-ex", "gcore core")
        report = parse_report(profd.run("dump", "--json", processes.folder / "core").stdout)
        frames[:] = [frame for frame in report["threads"][0]["frames"] if frame["kind"] == "jit"]
        return frames

    wait_until(has_core_in_compiled_code, "a core has compiled frames")
    assert {frame["function"] for frame in frames} == {"[anonymous code]"}
