"""Which hits of kernel events get a stack under bpf, and what a probe costs."""

import contextlib
import math
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.processes import Processes, process_state, wait_until
from support.stream import describe
from support.tolerance import STANDARD_ERRORS

pytestmark = pytest.mark.collectors("bpf")
MEBIBYTE = 1 << 20
MILLISECOND = 1_000_000


@pytest.fixture
def program(workload, tmp_path):
    """A copy that nothing else runs, so that no other test is probed."""
    return Path(shutil.copy(workload("hard_events.c", "-pthread"), tmp_path / "hard"))


@pytest.fixture
def record(profd, collector):
    def run(events, *command, **options):
        return profd.record(*command, collector=collector, events=events,
                            **{"mode": "none"} | options)
    return run


def assert_estimate(hits, expected):
    """A hit of weight w had the chance 1/w, and so adds w(w - 1) to the variance."""
    error = math.sqrt(sum(hit.weight * (hit.weight - 1) for hit in hits))
    assert STANDARD_ERRORS * error < 0.6 * expected
    assert abs(sum(hit.weight for hit in hits) - expected) <= STANDARD_ERRORS * error


def cost_notes(profile):
    return [note for note in profile.notes if "slows its targets" in note]


def test_calls_have_their_bytes_and_files(record, program, tmp_path):
    profile = record("syscall:write,syscall:openat", program, "files", tmp_path)

    def written(*chain):
        return [(hit.weight, hit.bytes, hit.wait_object and hit.wait_object.text)
                for hit in profile.hits_of("syscall:write", *chain)]
    assert written("write_small") == [(1, 1, f"{tmp_path}/small")] * 200
    assert written("write_large") == [(1, MEBIBYTE, f"{tmp_path}/large")] * 3
    assert written()[-1] == (1, 0, None)
    assert profile.kernel_total("syscall:write") == 204
    assert profile.kernel_total("syscall:write", "bytes") == 200 + 3 * MEBIBYTE
    assert profile.kernel_total("syscall:write", "duration") == sum(
        hit.duration for hit in profile.hits_of("syscall:write"))
    assert [hit.wait_object.text for hit in profile.hits_of("syscall:openat", "write_files")] == [
        f"{tmp_path}/small", f"{tmp_path}/large"]


def test_rare_long_and_large_calls_are_kept_among_frequent_ones(record, program):
    profile = record("syscall:write,syscall:poll", program, "rare")

    assert [(hit.weight, hit.bytes) for hit in profile.hits_of("syscall:write", "write_large")] == [
        (1, 4 * MEBIBYTE)] * 4
    long = profile.hits_of("syscall:poll", "wait_long")
    assert [(hit.weight, hit.duration >= 30 * MILLISECOND) for hit in long] == [(1, True)] * 4
    assert profile.kernel_total("syscall:write", "bytes") == 200_000 + 16 * MEBIBYTE
    assert profile.kernel_total("syscall:poll") == 200_004
    assert len(profile.hits) < 200_000
    assert_estimate(profile.hits_of("syscall:write", "write_small"), 200_000)
    assert profile.lost("kernel_hits") == 0


def test_calls_in_step_have_no_bias(record, program):
    profile = record("syscall:getppid", program, "step")

    assert profile.kernel_total("syscall:getppid") == 400_000
    assert len(profile.hits) < 100_000
    for function in "first", "second", "third", "fourth":
        assert_estimate(profile.hits_of("syscall:getppid", "call_in_step", function), 100_000)
    assert len(cost_notes(profile)) == 1


def test_a_stopped_profd_gets_fewer_stacks_and_the_whole_count(profd, collector, processes,
                                                               program):
    target = processes.start("sh", "-c", 'read go; "$0" step; echo done; read go', program)
    recording = profd.attach(target.pid, collector=collector, mode="none", events="syscall:getppid")
    recording.process.signal(signal.SIGSTOP)
    target.send("go")
    target.wait_for("done")
    recording.process.signal(signal.SIGCONT)
    profile = recording.stop()

    assert profile.kernel_total("syscall:getppid") == 400_000
    assert all(hit.whole for hit in profile.hits), describe(profile.hits)
    assert profile.lost("kernel_hits") == 0
    assert_estimate(profile.hits, 400_000)


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_faults_have_whole_stacks(record, program, mode):
    profile = record("page-faults", program, "faults", mode=mode)

    assert all(hit.whole for hit in profile.hits), describe(h for h in profile.hits if not h.whole)
    assert profile.occurrences("page-faults") == profile.kernel_total("page-faults")
    for caller, root in ("descend_in_thread", "start_thread"), ("descend_in_handler", "main"):
        hits = profile.hits_of("page-faults", caller, "descend")
        assert all(root in hit.functions and not hit.kernel_frames for hit in hits)
        # Each level is a little more than a page.
        assert {hit.functions.count("descend") for hit in hits} >= set(range(2, 41))
    fetches = profile.hits_of("page-faults", "fetch_code", "fetched")
    assert len(fetches) == 40
    in_kernel = profile.hits_of("page-faults", "fault_in_kernel", "read")
    assert len(in_kernel) >= 40 and all(hit.kernel_frames for hit in in_kernel)


def test_execs_and_exits_have_their_callers(record, program):
    profile = record("syscall:exec*,syscall:exit_group", program, "exec")

    execs = profile.hits_of("syscall:exec*", "exec_and_exit", "replace_program")
    assert [(hit.system_call, hit.process.name, hit.duration > 0) for hit in execs] == [
        ("execve", "hard", True)] * 2
    assert profile.kernel_total("syscall:exec*") == 2
    assert profile.occurrences("syscall:exit_group", "leave") == 1
    assert profile.kernel_total("syscall:exit_group") == 2


def test_an_execveat_counts_though_it_returns_as_an_execve(record):
    profile = record("syscall:execveat", sys.executable, "-S", "-c", "import os; "
                     "os.execve(os.open('/bin/sh', 0), ['sh', '-c', 'exec true'], {})")

    assert [hit.system_call for hit in profile.hits] == ["execveat"]
    assert profile.kernel_total("syscall:execveat") == 1


def test_a_call_that_is_resumed_keeps_its_time(record, program):
    profile = record("syscall:*nanosleep,syscall:kill", program, "stop")

    parts = profile.hits_of("syscall:*nanosleep", "sleep_through_a_stop")
    stop, resume = profile.hits_of("syscall:kill")
    # On a busy machine the stop may come after the sleep.
    assert len(parts) == 2 or stop.time > parts[0].time - parts[0].duration + 299 * MILLISECOND
    assert parts[-1].time - (parts[0].time - parts[0].duration) >= 300 * MILLISECOND
    assert profile.kernel_total("syscall:*nanosleep", "duration") == sum(
        part.duration for part in parts)


def serve(processes, program):
    server = processes.start(program, "serve")
    server.wait_for(f"{server.pid}\n")
    return server


def ask(server, word="hit"):
    """Gives the pid that has answered."""
    before = len(server.stdout.split())
    server.send(word)
    wait_until(lambda: len(server.stdout.split()) > before, "an answer")
    return int(server.stdout.split()[-1])


def is_probed(pid, program):
    """Whether the process's code differs from the file's."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        span, _, offset, *_ = next(line.split() for line in maps
                                   if "r-xp" in line and str(program) in line)
        start, end = (int(address, 16) for address in span.split("-"))
        running = os.pread(memory.fileno(), end - start, start)
    return running != program.read_bytes()[int(offset, 16):][:end - start]


def count_probes(recording):
    """Those that have their program. The breakpoint comes earlier."""
    count = 0
    for path in Path(f"/proc/{recording.process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "link_type:\tperf" in path.read_text()
    return count


def test_a_call_that_is_blocked_at_the_end_counts(profd, collector, processes, program):
    server = serve(processes, program)
    recording = profd.attach(server.pid, collector=collector, mode="none", events="syscall:read")
    ask(server)
    wait_until(lambda: process_state(server.pid) == "S", "the read")
    profile = recording.stop()

    blocked = profile.hits[-1]
    assert blocked.whole and blocked.has_chain("main", "serve") and blocked.bytes == 0
    assert blocked.wait_object.text == str(os.stat(f"/proc/{server.pid}/fd/0").st_ino)
    assert profile.kernel_total("syscall:read", "duration") == sum(
        hit.duration for hit in profile.hits) >= blocked.duration > 0


def test_an_attached_process_has_the_kernels_count(profd, collector, processes, program):
    def switches():
        wait_until(lambda: process_state(server.pid) == "S" and
                   Path(f"/proc/{server.pid}/wchan").read_text() != "0", "the read")
        status = Path(f"/proc/{server.pid}/status").read_text()
        return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status)))
    server = serve(processes, program)
    before = switches()
    recording = profd.attach(server.pid, collector=collector, mode="none", events="cs")
    for _ in range(10):
        ask(server)
        after = switches()
    profile = recording.stop()

    assert profile.kernel_total("cs") == after - before > 0
    assert profile.occurrences("cs") + profile.lost("kernel_hits") == after - before


def test_a_probe_spares_a_stranger_and_follows_a_child(profd, collector, processes, program):
    stranger, server = serve(processes, program), serve(processes, program)
    event = f"uprobe:{program}:pushes"
    recording = profd.attach(server.pid, collector=collector, mode="none", events=event)
    assert is_probed(server.pid, program) and not is_probed(stranger.pid, program)
    ask(stranger)
    ask(server)
    child = ask(server, "fork")
    wait_until(lambda: count_probes(recording) == 2, "the child's probe")
    ask(server)
    profile = recording.stop()

    pids = [hit.process.pid for hit in profile.hits]
    assert pids.count(server.pid) == 10 and pids.count(child) >= 10
    assert set(pids) == {server.pid, child}
    assert any("lack the first hits of 1 new process" in note for note in profile.notes)
    assert not cost_notes(profile)
    assert not is_probed(server.pid, program) and not is_probed(child, program)


def test_a_probe_leaves_a_stranger_that_starts_later(profd, collector, processes, program):
    server = serve(processes, program)
    event = f"uprobe:{program}:pushes"
    recording = profd.attach(server.pid, collector=collector, mode="none", events=event)
    ask(server)
    stranger = serve(processes, program)
    ask(stranger)
    wait_until(lambda: not is_probed(stranger.pid, program), "the stranger's release")
    ask(server)
    child = ask(server, "fork")
    wait_until(lambda: count_probes(recording) == 2, "the child's probe")
    ask(server)
    profile = recording.stop()

    pids = [hit.process.pid for hit in profile.hits]
    assert pids.count(server.pid) == 20 and set(pids) == {server.pid, child}
    assert profile.kernel_total(event) == len(pids)


def test_all_processes_have_their_events(collector, host_apart, workload):
    """All of a pid namespace, that is. The same file also runs outside it."""
    root = host_apart.root
    program = host_apart.install(workload("hard_events.c", "-pthread"))
    probe = f"uprobe:{program}:pushes"
    server = root.start(program, "serve")
    server.wait_for("\n")
    recording = root.profd.attach(all=True, collector=collector, mode="none", no_inline=True,
                                  events=f"{probe},syscall:write,page-faults")
    ask(server)
    with Processes(host_apart.folder) as outside:
        stranger = serve(outside, program)
        ask(stranger)
        wait_until(lambda: not is_probed(stranger.pid, program), "the stranger's release")
    ask(server)
    root.run(program, "files", root.folder)
    profile = recording.stop()

    assert profile.occurrences(probe, "call_probed", "pushes") == profile.kernel_total(probe) == 20
    assert profile.occurrences("syscall:write", "write_small") == 200
    assert profile.kernel_total("page-faults") >= profile.occurrences("page-faults", "main") > 0


def test_a_probe_vanishes_when_profd_is_killed(profd, collector, processes, program):
    server = serve(processes, program)
    recording = profd.attach(server.pid, collector=collector, events=f"uprobe:{program}:computes")
    assert is_probed(server.pid, program)
    recording.process.signal(signal.SIGKILL)

    wait_until(lambda: not is_probed(server.pid, program), "the probe's end")
    assert ask(server) == server.pid


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("function", ["pushes", "computes"])
def test_a_costly_probe_is_named_and_the_timer_sees_through_it(profd, collector, program, function):
    event = f"uprobe:{program}:{function}"
    recording = profd.launch(program, "probes", collector=collector, events=event, frequency=1999)
    profile = recording.finish()
    count = int(recording.process.stdout.split()[0])

    assert profile.kernel_total(event) == count
    if collector == "bpf":
        assert_estimate(profile.hits_of(event, "hit_probes", "call_probed", function), count)
        probed = [sample for sample in profile.samples if function in sample.functions]
        assert len(probed) > len(profile.samples) / 2
        assert all(sample.whole and sample.has_chain("hit_probes", "call_probed", function)
                   for sample in probed), describe(probed, 20)
    [note] = cost_notes(profile)
    assert note.startswith(event)
    assert re.search(r"by about [\d,]+% .* each hit took an estimated [\d.]+ [num]s", note)
    # Nearly all of this program's time is the probe's.
    assert 0.25 < profile.kernel_total(event, "cost") / (250 * MILLISECOND) < 4
    assert note.splitlines()[0][-30:] in " ".join(profd.run("report", profile.path).stdout.split())
