"""profd dump, on threads that stay at known places."""

import os
import re
import signal
from pathlib import Path

import pytest

from support import WORKLOADS
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.reports import functions, parse_report, thread_named

DEEP = "deep\n\x1b[2J\ufffd"


def tids(target):
    return sorted(int(name) for name in os.listdir(f"/proc/{target.pid}/task"))


def start_standing(processes, program):
    target = processes.start(program, "secret-argument")
    target.wait_for("ready")
    wait_until(lambda: [process_state(tid) for tid in tids(target)].count("S") == 6,
               "all but one thread wait")
    return target


def dump(profd, target, *options):
    return parse_report(profd.run("dump", target.pid, "--json", *options).stdout)


def switches(tid):
    return re.findall(rb"ctxt_switches:\s*(\d+)", Path(f"/proc/{tid}/status").read_bytes())


def assert_known_places(report):
    places = {
        "standing": ("sleeping", "read", ["await_cue", "main", "_start"]),
        "worker": ("sleeping", "futex", ["take_lock", "work", "run"]),
        "poller": ("sleeping", "epoll_wait", ["await_events", "run"]),
        DEEP: ("sleeping", "pause", None),
        "busy": ("running", None, ["compute", "run"]),
    }
    assert len(report["threads"]) == 7
    for thread in report["threads"]:
        state, call, own = places[thread["name"]]
        assert (thread["state"], thread["system_call"]) == (state, call)
        assert thread["truncated"] is None and not thread["crashed"]
        names = [name for name in functions(thread, "standing") if name != "getchar"]
        assert own is None or names == own


@pytest.fixture
def standing(processes, workload):
    return start_standing(processes, workload("standing.c"))


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_all_stacks_are_whole_and_no_thread_is_woken(profd, processes, workload, collector, flag):
    target = start_standing(processes, workload("standing.c", flag))
    blocked = [tid for tid in tids(target) if process_state(tid) == "S"]
    before = [switches(tid) for tid in blocked]
    report = dump(profd, target, "--collector", collector)

    assert_known_places(report)
    assert [thread["tid"] for thread in report["threads"]] == tids(target)
    assert [switches(tid) for tid in blocked] == before
    assert "woken" not in target.stderr
    busy = thread_named(report, "busy")
    assert process_state(busy["tid"]) == "R"
    assert len(busy["registers"]) == 17
    assert busy["registers"]["rip"] == busy["frames"][0]["address"]


def test_frames_and_modules_agree_with_binutils(profd, processes, standing):
    need_tools("addr2line", "readelf")
    report = dump(profd, standing)
    (module,) = [module for module in report["modules"] if module["name"] == "standing"]
    assert module["path"] == standing.command[0] and report["arguments"] == standing.command
    notes = processes.run("readelf", "-n", module["path"]).stdout
    assert f"Build ID: {module['build_id']}" in notes

    worker = next(thread for thread in report["threads"] if thread["name"] == "worker")
    frame = worker["frames"][functions(worker).index("take_lock")]
    source = (WORKLOADS / "standing.c").read_text().splitlines()
    assert frame["inlined"] and "marked line" in source[frame["line"] - 1]
    told = processes.run("addr2line", "-e", module["path"], frame["offset"]).stdout
    assert told.split()[0] == f"{frame['file']}:{frame['line']}"
    assert int(frame["address"], 16) == int(module["load_address"], 16) + int(frame["offset"], 16)
    assert 0 < report["memory"]["resident"] < report["memory"]["virtual"]

    deep = thread_named(report, DEEP)
    omitted = sum(frame.get("omitted_before", 0) for frame in deep["frames"])
    assert functions(deep).count("descend") + omitted == 5000
    assert functions(deep, "standing")[-2:] == ["go_deep", "run"]
    assert len({thread["offset_free_hash"] for thread in report["threads"]}) == 5


def test_text_groups_alike_stacks_and_is_safe_for_a_terminal(profd, standing):
    text = profd.run("dump", standing.pid).stdout
    workers = " ".join(map(str, tids(standing)[1:4]))
    state = f"sleeping in futex, waiting for mutex lock, held by thread {standing.pid}"
    assert f'3 threads: {state}\n  {workers} "worker"\n' in text
    assert text.count(" work at ") == 1
    assert r'"deep\n\x1b[2J' in text and "\x1b" not in text
    assert "more times" in text and len(text.splitlines()) < 150


def test_root_sees_kernel_stacks(profd, standing):
    need_root("to read kernel stacks")
    assert "do_epoll_wait" in thread_named(dump(profd, standing), "poller")["kernel_frames"]


def test_an_ordinary_user_dumps_their_own_process_and_no_other(user, standing, workload):
    target = start_standing(user.processes, user.copy(workload("standing.c")))
    report = dump(user.profd, target)
    assert_known_places(report)
    assert not any(thread["kernel_frames"] for thread in report["threads"])
    need_root("to have a second user")
    assert "belongs to user root" in user.profd.run("dump", standing.pid, status=1).stderr


def test_private_leaves_out_paths_and_arguments(profd, standing):
    text = profd.run("dump", "--private", "--json", standing.pid).stdout
    assert "secret-argument" not in text and "/" not in text
    assert_known_places(parse_report(text))


def test_a_stopped_process_stays_stopped_and_an_exited_main_thread_is_left_out(profd, standing):
    standing.send()
    wait_until(lambda: process_state(standing.pid) == "Z", "the main thread has exited")
    standing.signal(signal.SIGSTOP)
    others = tids(standing)[1:]
    wait_until(lambda: {process_state(tid) for tid in others} == {"T"}, "all have stopped")
    report = dump(profd, standing)
    assert [(t["tid"], t["state"], t["truncated"]) for t in report["threads"]] == [
        (tid, "stopped", None) for tid in others]
    assert {process_state(tid) for tid in others} == {"T"}


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "needs one pid"),
    (["12", "13"], 2, "needs one pid"),
    (["no-such-program"], 2, "no-such-program"),
    (["--collector", "gdb", "12"], 2, "gdb"),
    (["4194303"], 1, "no such process"),
])
def test_refusals(profd, words, status, message):
    assert message in profd.run("dump", *words, status=status).stderr
