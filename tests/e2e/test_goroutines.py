"""--tasks on Go programs, against Go's own goroutine profile."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest

from support.crashes import need_kernel_cores
from support.go import OLD_RELEASES, RELEASES, build_go
from support.host import ALICE, inner_pid
from support.readers import assert_cause_and_cure, pprof_top
from support.service import Service
from support.stream import describe, seconds
from support.tasks import (WORD, assert_counted_once, assert_turns, dump_tasks, elapsed, scribble,
                           stop, task_samples, unread)
from support.threads import assert_weights_add_up, wait_until_blocked

STRIPPED = "-ldflags=-s -w"
CROWD = 2000
# Go's own tracebacks hide these. The last are the wrappers of `go` statements.
HIDDEN = re.compile(r"runtime\.|panic$|.*(gowrap|dwrap·)\d+$|main\.(main|parkEachKind)\.func\d+$")


def start(processes, mode, count, release="debian", flags=(STRIPPED,)):
    target = processes.start_ready(build_go(release, "tasks.go", *flags), mode, count)
    if mode == "parked":
        wait_until_blocked(target.pid)
    return target


def own_profile(target):
    """By id, the wait reason and the frames of each goroutine but the one that prints them."""
    target.send()
    target.wait_for("done")
    return {int(number): (reason, [(name, int(line)) for name, line
                                   in re.findall(r"^(\S+)\(.*\)\n\t\S+:(\d+)", frames, re.MULTILINE)
                                   if not HIDDEN.match(name)])
            for number, reason, frames
            in re.findall(r"goroutine (\d+) \[([^],]+).*\]:\n((?:.+\n)+)", target.stdout)
            if reason != "running"}


def dumped(report):
    assert not [group for group in report["tasks"] if group["truncated"]]
    assert all(group["count"] == len(group["members"]) for group in report["tasks"])
    return {member["id"]: (group["reason"], [(frame["function"], frame["line"])
                                             for frame in group["frames"]
                                             if not HIDDEN.match(frame["function"])])
            for group in report["tasks"] for member in group["members"]}


@pytest.mark.parametrize("flags", [
    (STRIPPED,), pytest.param((), marks=pytest.mark.full),
    pytest.param((STRIPPED, "-buildmode=pie"), marks=pytest.mark.full),
    pytest.param(("-gcflags=all=-N -l",), marks=pytest.mark.full)], ids=" ".join)
@pytest.mark.parametrize("release", [*RELEASES, *OLD_RELEASES[1:]])
def test_a_dump_agrees_with_the_goroutine_profile(profd, processes, release, flags):
    target = start(processes, "parked", CROWD, release, flags)
    report = dump_tasks(profd, target.pid)
    truth = own_profile(target)
    assert len(truth) == CROWD + 8
    assert dumped(report) == truth
    assert [group["count"] for group in report["tasks"]] == [1] * 8 + [CROWD]
    assert not report["notes"]


def test_a_core_agrees_too_and_the_text_has_the_crowd_once(profd, processes):
    need_kernel_cores()
    target = processes.start_ready("prlimit", "--core=unlimited", "env", "GOTRACEBACK=crash",
                                   build_go("debian", "tasks.go", STRIPPED), "parked", CROWD)
    truth = own_profile(target)
    wait_until_blocked(target.pid)
    target.signal(signal.SIGABRT)
    target.wait(-signal.SIGABRT)
    (core,) = processes.folder.glob("core*")
    report, text = dump_tasks(profd, core), profd.run("dump", "--tasks", core).stdout
    core.unlink()
    assert dumped(report) == truth
    assert text.count("main.member") == 1
    assert "\n2,000 goroutines: sleeping in chan receive\n" in text
    assert re.search(r"\nGoroutine \d+: sleeping in select\n(  #.*\n)+?.* main.chooser at ", text)


@pytest.mark.narrow("perf")
@pytest.mark.narrow("ptrace")
def test_a_recording_leads_with_them_and_stays_small(profd, processes, collector, tmp_path):
    target = start(processes, "parked", CROWD)
    profile = profd.attach(target.pid, tasks=True, duration=0.5, collector=collector).finish()
    crowd = profile.under("main.member")
    assert {(each.task_count, each.state, each.system_call, each.thread.name, each.thread.tid)
            for each in crowd} == {(CROWD, "sleeping", "chan receive", "goroutines", 0)}
    assert seconds(crowd) == pytest.approx(CROWD * elapsed(profile), rel=0.03)
    assert len(task_samples(profile)) <= 9 * (len(profile.watermarks) + 1)
    assert crowd[0].process.arguments[1:] == ["parked", str(CROWD)]
    assert_weights_add_up(profile, [target.pid])

    text = profd.run("report", profile.path).stdout
    assert re.match(r"Where goroutines wait.*\n.*\n.* chan receive +tasks +main.member\n",
                    text.split("\n\n")[1]), text
    assert "--tasks" not in text
    report = profd.report(profile.path)
    assert report["tasks"][0]["average_count"] == pytest.approx(CROWD, rel=0.03)
    assert "main.member" not in [wait["function"] for wait in report["waits"]]
    (half, *_) = profd.report(profile.path, to="250ms")["tasks"]
    assert half["average_count"] == pytest.approx(CROWD, rel=2 / (crowd[0].count / 2))
    profd.run("export", profile.path, "-o", tmp_path / "out.pb.gz")
    assert pprof_top(tmp_path / "out.pb.gz", "-unit=ns")["main.member"][1] == pytest.approx(
        seconds(crowd) * 1e9)


def test_without_the_option_the_report_hints_at_it(profd, processes):
    target = start(processes, "parked", 1)
    recording = profd.attach(target.pid, mode="wall", duration=0.1)
    assert not task_samples(recording.finish())
    for text in recording.process.stderr, profd.run("report", recording.path).stdout:
        assert "goroutines are on no thread. To see them, record with --tasks." in text
    assert_cause_and_cure(profd.run("attach", "--tasks", "--mode", "cpu", target.pid, status=2),
                          "only wall mode")


def test_record_and_top_have_them(profd, processes):
    recording = profd.launch(build_go("debian", "tasks.go", STRIPPED), "parked", 50, tasks=True)
    recording.process.wait_for("ready")
    pid = start(processes, "parked", 50).pid
    shown = profd.run("top", "--tasks", "-d", "300ms", "--interval", "100ms", pid).stdout
    assert re.search(r"Count +In .*\n.* chan receive +tasks +main.member\n", shown), shown
    recording.process.popen.stdin.close()
    assert max(each.task_count for each in recording.finish().under("main.member")) == 50
    assert re.search(r"Where goroutines wait.*\n.*\n.* main.member\n", recording.process.stderr)


@pytest.mark.parametrize("release", RELEASES)
def test_one_that_parks_elsewhere_at_the_same_depth_is_seen_to_move(profd, processes, release):
    profile = assert_turns(start(processes, "turns", 20, release), profd, "main.short", "main.long")
    assert_counted_once(profile, "main.takeTurns", 20)


@pytest.mark.parametrize("release", RELEASES)
def test_busy_ones_count_once_and_have_only_true_stacks(profd, processes, release):
    target = start(processes, "busy", 3, release)
    profile = profd.attach(target.pid, tasks=True, frequency=499, duration=1).finish()
    samples = [each for each in task_samples(profile) if each.user_frames]
    true_chains = {("player", *chain[:depth]) for chain in (("a0", "a1"), ("b0", "b1"), ("grow",))
                   for depth in range(3)} | {("main",), ()}
    wrong = [each for each in samples if not each.whole or tuple(dict.fromkeys(
        name[len("main."):] for name in each.functions
        if name.startswith("main.") and not HIDDEN.match(name))) not in true_chains]
    assert not wrong, describe(wrong)
    for function, reason in ("main.a1", "chan receive"), ("main.b1", "chan send"):
        reasons = {each.system_call for each in samples
                   if function in each.functions and each.system_call.startswith("chan")}
        assert reasons <= {reason}
    switching = [each for each in profile.under("runtime.mcall") if each.state != "sleeping"
                 and "runtime.findRunnable" not in each.functions]
    assert_counted_once(profile, "main.player", 6, switching)


@pytest.mark.full
def test_more_than_one_round_can_read_all_count_from_the_start(profd, processes):
    target = start(processes, "turns", 100000)
    stop(target)
    profile = profd.attach(target.pid, tasks=True, duration=1).finish()
    assert seconds(task_samples(profile)) / elapsed(profile) == pytest.approx(100000, rel=0.01)
    assert unread(profile) and profile.under("main.takeTurns")


def test_scribbled_memory_invents_no_frame(profd, processes):
    target = start(processes, "parked", 300)
    stop(target)

    def stacks():
        groups = dump_tasks(profd, target.pid)["tasks"]
        return {tuple(frame["offset"] for frame in group["frames"]) for group in groups}

    true_stacks = stacks()
    inside = int(target.stdout.split()[1], 16)
    ranges = [[int(end, 16) for end in pair] for pair in re.findall(
        r"^(\w+)-(\w+)", Path(f"/proc/{target.pid}/maps").read_text(), re.MULTILINE)]
    ((low, high),) = [(low, high) for low, high in ranges if low <= inside < high]
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        heap = os.pread(memory.fileno(), high - low, low)
    used = [low + WORD * i for i, (word,) in enumerate(struct.iter_unpack("Q", heap)) if word]
    seen = set()
    for seed in range(3):
        scribble(target.pid, used, used, len(used) // 50, seed)
        seen |= stacks()
    assert () in seen, "no goroutine was hit"
    assert seen - {()} <= true_stacks


def test_an_unknown_layout_gives_a_note(profd, processes, tmp_path):
    program = tmp_path / "renamed"
    program.write_bytes(build_go("debian", "tasks.go", STRIPPED).read_bytes()
                        .replace(b"atomicstatus", b"atomicstatos"))
    program.chmod(0o755)
    target = processes.start_ready(program, "parked", 1)
    report = dump_tasks(profd, target.pid)
    profile = profd.attach(target.pid, tasks=True, duration=0.1).finish()
    assert not report["tasks"] and not task_samples(profile) and profile.samples
    for notes in report["notes"], profile.notes:
        assert len([note for note in notes if "keeps them in an unknown layout" in note]) == 1


@pytest.mark.full
@pytest.mark.parametrize("release", RELEASES)
def test_one_that_parks_under_a_callback_has_its_c_frames(profd, processes, release):
    target = processes.start_ready(build_go(release, "parked_callback.go"))
    wait_until_blocked(target.pid)
    (group,) = dump_tasks(profd, target.pid)["tasks"]
    names = [frame["function"] for frame in group["frames"]]
    assert [name for name in names if name in ("main.park", "through_c", "main.enter")] == [
        "main.park", "through_c", "main.enter"]
    assert not group["truncated"]


def test_the_service_reads_them_as_their_user(host_apart):
    Service(host_apart)
    alice, root = host_apart.log_in(ALICE), host_apart.root
    target = alice.start_ready(host_apart.install(build_go("debian", "tasks.go", STRIPPED)),
                               "parked", 50)
    wait_until_blocked(target.pid)
    pid, socket = inner_pid(target), host_apart.socket
    report = dump_tasks(alice.profd, "--socket", socket, pid)
    recording = alice.profd.attach(pid, tasks=True, duration=0.3)
    assert {each.task_count for each in recording.finish().under("main.member")} == {50}
    assert "through the service" in recording.process.stderr

    # The worker of root's recordings may read no process.
    closed = dump_tasks(root.profd, "--socket", socket, pid)
    assert not closed["tasks"] and "may not read its memory" in "".join(closed["notes"])
    assert dumped(report) == own_profile(target)
