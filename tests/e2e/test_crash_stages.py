"""Crash reports when something else goes wrong too, and the commands and options around them."""

import json
import re
import resource
import shutil
import time
from pathlib import Path
from signal import SIGKILL, SIGSEGV, SIGSTOP

import pytest

from support import PROFD, ROOT
from support.crashes import FOLDER, listing, only_report, record, report_paths, script, with_agent
from support.host import ALICE, BOB
from support.needs import need_root
from support.planted_reports import plant_report
from support.processes import process_state, wait_until
from support.profd import SAMPLING_LINE
from support.reports import functions, parse_report
from support.stream import read_profile

STAGES = ["setup", "suspend_handshake", "unmanaged_stacks", "managed_stacks", "state_writer",
          "state_writer_done", "hook_writer", "hook_invoke", "cleanup", "done"]
# Well below the agent's last resort, so that it is not what ends a wait.
PROMPTLY = 15
STORED = ROOT / "tests" / "fixtures" / "crash-4242-1767225600000.json"


@pytest.fixture
def crasher(workload):
    return workload("crasher.c")


@pytest.fixture
def killer(workload):
    return workload("stage_killer.c", "-shared", "-fPIC")


def start_waiting(processes, crasher, **variables):
    target = processes.start(*with_agent(**variables), crasher, "write_null", 2, "cue")
    target.wait_for("ready")
    return target


def assert_dies_promptly(target):
    start = time.monotonic()
    target.send()
    target.wait(-SIGSEGV)
    assert time.monotonic() - start < PROMPTLY


def unfinished(profd):
    return [(row["stage"], row["state"]) for row in listing(profd)["unfinished"]]


@pytest.mark.parametrize("stage", STAGES)
def test_profd_killed_at_each_stage(processes, profd, crasher, killer, tmp_path, stage):
    target = start_waiting(processes, crasher, handler=1)
    recording = processes.start(
        "env", f"LD_PRELOAD={killer}", f"KILL_STAGE={stage}", f"KILL_SIGNAL={SIGKILL:d}",
        "KILL_RECORDING=1", PROFD, "attach", target.pid, "--mode", "none", "--crash-dir", FOLDER,
        "--crash-hook", "true")
    recording.wait_for(SAMPLING_LINE)
    assert_dies_promptly(target)
    recording.wait(-SIGKILL)

    wait_until(lambda: unfinished(profd) == [(stage, "cut_short")], "the reporter is gone")
    assert re.search(rf"cut short +{stage} +{target.pid}", profd.run("crashes", FOLDER).stdout)
    if stage == "setup":
        return
    report = only_report(tmp_path)
    assert report["signal"] == "SIGSEGV" and report["threads"][0]["registers"]
    assert stage == "done" or stage in profd.run("crashes", *report_paths(tmp_path)).stdout
    if STAGES.index(stage) > STAGES.index("unmanaged_stacks"):
        assert [bool(thread["frames"]) for thread in report["threads"]] == [True] * 3
    if STAGES.index(stage) > STAGES.index("state_writer"):
        assert functions(report["threads"][0])[0] == "write_null"


@pytest.mark.parametrize("number, stage", [(SIGKILL, "managed_stacks"), (SIGSEGV, "double_fault")])
def test_the_agents_own_reporter_dies(processes, profd, crasher, killer, tmp_path, number, stage):
    wrapper = script(tmp_path / "wrapper", f'LD_PRELOAD={killer} exec {PROFD} "$@"')
    target = processes.start("env", f"PROFD_PROGRAM={wrapper}", "KILL_STAGE=managed_stacks",
                             f"KILL_SIGNAL={number:d}", *with_agent(dir=FOLDER), crasher,
                             "write_null", 2, "cue")
    assert_dies_promptly(target)
    assert unfinished(profd) == [(stage, "cut_short")]


def test_a_stopped_reporter_holds_up_neither_the_process_nor_its_parent(processes, crasher, killer,
                                                                        tmp_path):
    wrapper = script(tmp_path / "wrapper", f'LD_PRELOAD={killer} exec {PROFD} "$@"')
    target = processes.start("env", f"PROFD_PROGRAM={wrapper}", "KILL_STAGE=managed_stacks",
                             f"KILL_SIGNAL={SIGSTOP:d}", *with_agent(dir=FOLDER), crasher,
                             "write_null", 2, "cue")
    assert_dies_promptly(target)
    assert only_report(tmp_path)["stage"] == "done"


def test_a_report_outlives_its_recording(processes, profd, crasher, tmp_path):
    hook = script(tmp_path / "hook", "touch begun; until [ -e go ]; do sleep 0.01; done")
    target = start_waiting(processes, crasher, handler=1)
    recording = profd.attach(target.pid, crash_dir=FOLDER, crash_hook=hook).process
    target.send()
    wait_until((tmp_path / "begun").exists, "the hook runs")
    recording.signal(SIGKILL)
    recording.wait(-SIGKILL)
    naps = Path(f"/proc/{target.pid}/schedstat")
    before = int(naps.read_text().split()[2])
    wait_until(lambda: process_state(target.pid) == "Z"
               or int(naps.read_text().split()[2]) > before + 100, "the agent has looked again")
    assert process_state(target.pid) != "Z"
    (tmp_path / "go").touch()
    target.wait(-SIGSEGV)
    assert only_report(tmp_path)["stage"] == "done"


def test_a_recording_that_was_killed_before_leaves_it_to_the_agent(processes, profd, crasher,
                                                                   tmp_path):
    target = start_waiting(processes, crasher, dir=FOLDER)
    recording = profd.attach(target.pid, crash_dir="elsewhere").process
    recording.signal(SIGKILL)
    recording.wait(-SIGKILL)
    assert_dies_promptly(target)
    assert only_report(tmp_path)["stage"] == "done"


def test_a_missing_profd(processes, crasher):
    run = processes.run("env", "PROFD_PROGRAM=gone", *with_agent(dir=FOLDER), crasher, "write_null",
                        status=-SIGSEGV)
    assert "cannot run profd" in run.stderr


def test_a_full_disk(processes, crasher, tmp_path):
    need_root("to mount a small disk")
    (tmp_path / FOLDER).mkdir()
    start = time.monotonic()
    run = processes.run(
        "unshare", "--mount", "sh", "-c",
        f'mount -t tmpfs -o size=4k full {FOLDER} && echo >{FOLDER}/filler && "$@"; echo $?; '
        # The target is let go before its reporter has exited.
        f"while {PROFD} crashes {FOLDER} | grep -q 'being written'; do :; done; "
        f"{PROFD} crashes {FOLDER}", "sh", *with_agent(dir=FOLDER), crasher, "write_null", 2)
    assert time.monotonic() - start < PROMPTLY
    assert run.stdout.startswith(f"{128 + SIGSEGV}\n")
    assert re.search(r"cut short +state_writer ", run.stdout)
    assert "No space left on device" in run.stderr and "in write_null" in run.stderr


def test_a_standard_error_that_nobody_reads(processes, crasher, tmp_path):
    clog = "mkfifo log; exec 2<>log; dd if=/dev/zero of=log oflag=nonblock 2>/dev/null; exec \"$@\""
    target = processes.start_ready("sh", "-c", clog, "sh", *with_agent(dir=FOLDER, hook="true"),
                                   crasher, "write_null", 2, "cue")
    assert_dies_promptly(target)
    assert only_report(tmp_path)["hook"]["outcome"] == "succeeded"


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_program_at_its_memory_limit(processes, crasher, tmp_path, limit):
    target = start_waiting(processes, crasher, dir=FOLDER)
    resource.prlimit(target.pid, getattr(resource, limit), (2**20, resource.RLIM_INFINITY))
    assert_dies_promptly(target)
    assert functions(only_report(tmp_path)["threads"][0])[0] == "write_null"


def test_the_hook_gets_a_whole_report_and_no_shell(profd, crasher, tmp_path):
    hook = script(tmp_path / "hook; $x", 'echo $# >count; cp "$1" copy.json; exit 5')
    run = record(profd, crasher, "write_null", status=-SIGSEGV, options=["--crash-hook", hook])
    assert (tmp_path / "count").read_text() == "1\n" and "failed with status 5" in run.stderr
    report = only_report(tmp_path)
    assert parse_report((tmp_path / "copy.json").read_text())["threads"] == report["threads"]
    assert report["hook"] == {"outcome": "failed", "exit_status": 5}
    assert [step["stage"] for step in report["timeline"]] == STAGES
    assert unfinished(profd) == []


def test_a_hook_that_hangs(processes, profd, crasher, tmp_path):
    hook = script(tmp_path / "hook",
                  f"echo $$ >pid; {PROFD} crashes {FOLDER} >meanwhile; exec sleep 1000")
    target = start_waiting(processes, crasher, dir=FOLDER, hook=hook, hook_timeout="2s")
    assert_dies_promptly(target)
    assert re.search(r"being written +hook_invoke", (tmp_path / "meanwhile").read_text())
    assert only_report(tmp_path)["hook"]["outcome"] == "timed_out"
    assert unfinished(profd) == [("hook_invoke", "timed_out")]
    command = Path("/proc", (tmp_path / "pid").read_text().strip(), "exe")
    wait_until(lambda: not command.exists(), "the hook is gone")


def test_a_crash_loop_cannot_fill_the_disk(processes, profd, crasher, tmp_path):
    processes.run(*with_agent(dir=FOLDER), crasher, "divide", status=None)
    (tmp_path / FOLDER / "notes.txt").write_text("not profd's")
    record(profd, "env", "CHILDREN=8", crasher, "crash_in_children", status=0,
           options=["--crash-keep", 3])
    assert [(group["function"], group["count"], len(group["reports"]))
            for group in listing(profd)["groups"]] == [("write_null", 8, 2), ("divide", 1, 1)]
    assert sorted(path.suffix for path in (tmp_path / FOLDER).iterdir()) == [
        "", *[".json"] * 3, *[".profd"] * 2, ".txt"]


def test_reports_from_before_a_step_back_are_the_oldest(processes, profd, crasher, tmp_path):
    (tmp_path / FOLDER).mkdir()
    tomorrow = int(time.time() + 86400) * 1000
    for number in range(2):
        plant_report(tmp_path / FOLDER, number + 1, tomorrow + number)
    for way in "divide", "write_null":
        processes.run(*with_agent(dir=FOLDER, keep=2), crasher, way, status=None)
    assert {group["function"] for group in listing(profd)["groups"]} == {"divide", "write_null"}
    assert not list((tmp_path / FOLDER).glob(f"*-{tomorrow // 10}?.json"))


def test_users_who_share_a_folder_leave_each_others_reports(host, crasher):
    shared = host.folder / FOLDER
    shared.mkdir()
    shared.chmod(0o777)
    his = [plant_report(shared, number, number, BOB) for number in range(1, 4)]
    for _ in range(2):
        host.log_in(ALICE).run(
            "env", f"LD_PRELOAD={host.folder}/agent/libprofd-preload.so", "PROFD_CRASH_KEEP=1",
            f"PROFD_CRASH_DIR={shared}", host.install(crasher), "write_null", status=-SIGSEGV)
    assert all(path.exists() for path in his) and len(report_paths(host.folder)) == 4


def test_an_ordinary_user_is_told_why_an_undumpable_process_has_no_stacks(host, workload):
    alice = host.log_in(ALICE)
    run = record(alice.profd, host.install(workload("guarded_server.c")), "undumpable",
                 status=-SIGSEGV, options=["--mode", "none"])
    report = only_report(alice.folder)
    assert report["signal"] == "SIGSEGV" and "crashed with SIGSEGV" in run.stderr
    assert any("not dumpable" in note and "sudo" in note for note in report["notes"])


def test_crashes_that_get_no_turn_are_listed(processes, profd, crasher, tmp_path):
    hook = script(tmp_path / "hook", "until [ -e go ]; do sleep 0.05; done")
    targets = [start_waiting(processes, crasher, handler=1) for _ in range(5)]
    recording = profd.attach(*(target.pid for target in targets), mode="none", crash_dir=FOLDER,
                             crash_hook=hook, crash_hook_timeout="20s")
    *first, last = targets
    for target in first:
        target.send()
    wait_until(lambda: len(report_paths(tmp_path)) == 4, "all reporters are busy")
    last.send()
    last.wait(-SIGSEGV)
    wait_until(lambda: ("setup", "cut_short") in unfinished(profd), "the last one is listed")
    (tmp_path / "go").touch()
    recording.finish()
    assert [row["pid"] for row in listing(profd)["unfinished"]] == [last.pid]
    assert "too many came at once" in recording.process.stderr


def test_a_bad_number_to_keep_removes_no_report(processes, crasher, tmp_path):
    (tmp_path / FOLDER).mkdir()
    for number in range(1, 61):
        (tmp_path / FOLDER / f"crash-{number}-{number}.json").write_text("{}")
    run = processes.run(*with_agent(dir=FOLDER, keep="all"), crasher, "write_null", status=-SIGSEGV)
    assert 'PROFD_CRASH_KEEP cannot be "all"' in run.stderr and len(report_paths(tmp_path)) == 61


def test_privacy_in_the_environment_holds_under_record(processes, crasher, tmp_path):
    processes.run("env", "PROFD_CRASH_PRIVATE=1", PROFD, "record", "--crash-dir", FOLDER, "--",
                  crasher, "write_null", "0secret", status=-SIGSEGV)
    (path,) = (tmp_path / FOLDER).iterdir()
    assert "write_null" in path.read_text() and "secret" not in path.read_text()


def test_large_reports_make_room_too(processes, crasher, tmp_path):
    (tmp_path / FOLDER).mkdir()
    for number in range(3):
        with open(tmp_path / FOLDER / f"crash-1-{number}.profd", "wb") as file:
            file.truncate(100 << 20)
    processes.run(*with_agent(dir=FOLDER), crasher, "write_null", status=-SIGSEGV)
    assert len(list((tmp_path / FOLDER).glob("*.profd"))) == 2 and only_report(tmp_path)


def test_a_plain_record_keeps_its_profile_and_names_the_option(profd, crasher, tmp_path):
    run = profd.run("record", "--", crasher, "write_null", status=-SIGSEGV)
    assert "SIGSEGV" in run.stderr and "--crash-dir" in run.stderr
    assert read_profile(tmp_path / "profile.profd").end_time


def test_a_static_program_is_told_why_it_has_no_report(profd, workload):
    run = record(profd, workload("crasher.c", "-static"), "write_null", status=-SIGSEGV)
    assert "did not load the agent" in run.stderr


@pytest.mark.parametrize("variables", [{}, {"handler": 0}], ids=["unset", "zero"])
def test_a_dormant_agent_has_no_handler_and_attach_says_so(processes, profd, crasher, tmp_path,
                                                           variables):
    target = start_waiting(processes, crasher, **variables)
    caught = re.findall(r"SigCgt:\s*(\w+)", Path(f"/proc/{target.pid}/status").read_text())
    assert int(caught[0], 16) & 0x7fffffff == 0
    recording = profd.attach(target.pid, crash_dir=FOLDER)
    assert_dies_promptly(target)
    recording.finish()
    assert "PROFD_CRASH_HANDLER=1" in recording.process.stderr and not report_paths(tmp_path)


@pytest.mark.parametrize("words, status, message", [
    (["--crash-hook", "true"], 2, "--crash-dir"),
    (["--private"], 2, "--crash-dir"),
    (["--crash-dir", "x", "--crash-hook", "true --now"], 2, "without a shell"),
    (["--crash-dir", "x", "--crash-hook-timeout", "1m"], 2, "waits for the hook"),
    (["--crash-dir", "x", "--crash-keep", "0"], 2, "--crash-keep"),
    (["--crash-dir", "/dev/null/x"], 1, "Not a directory"),
    (["--last", "0"], 2, "above zero"),
    (["--crash-dir", "--private"], 2, "--crash-dir has no value"),
    (["-o", "-F", "99"], 2, "-o has no value"),
    (["-o"], 2, "-o has no value"),
    (["-o", "x.lcov"], 2, "--coverage"),
    (["--alloc-interval", "1k"], 2, "-e alloc"),
])
def test_wrong_options_run_nothing(profd, tmp_path, words, status, message):
    assert message in profd.run("record", *words, "--", "touch", "ran", status=status).stderr
    assert not list(tmp_path.iterdir())


def test_a_report_of_the_first_version_is_still_read(profd, tmp_path):
    stored = parse_report(STORED.read_text())
    text = profd.run("crashes", STORED).stdout
    assert "SIGSEGV at 0x0" in text and re.search(r"#0 +write_null at crasher.c:\d+", text)
    assert '"bystander"' in text
    (tmp_path / FOLDER).mkdir()
    shutil.copy(STORED, tmp_path / FOLDER)
    (group,) = listing(profd)["groups"]
    assert (group["hash"], group["function"]) == (stored["offset_free_hash"], "write_null")


@pytest.mark.parametrize("text, message", [
    (STORED.read_text()[:500], "cut off"),
    ("[1]", "neither a crash report nor a dump"),
    ('{"protocol_version": 2}', "newer profd"),
], ids=["cut", "other", "newer"])
def test_what_is_no_report(profd, tmp_path, text, message):
    (tmp_path / FOLDER).mkdir()
    path = tmp_path / FOLDER / "crash-1-1.json"
    path.write_text(text)
    assert message in profd.run("crashes", path, status=1).stderr
    assert unfinished(profd) == [(None, "unreadable")]


@pytest.mark.parametrize("value", [None, -2 ** 63, "\x1b[2J", [None], {}])
def test_any_value_may_have_the_wrong_type(profd, tmp_path, value):
    def spoil(node, depth):
        if isinstance(node, list):
            return [spoil(item, depth) for item in node]
        if not isinstance(node, dict):
            return node
        return {key: spoil(item, depth - 1) if depth or key in ("protocol_version", "threads")
                else value for key, item in node.items()}

    (tmp_path / FOLDER).mkdir()
    for depth in range(3):
        path = tmp_path / FOLDER / f"crash-1-{depth}.json"
        path.write_text(json.dumps(spoil(json.loads(STORED.read_text()), depth)))
        assert "\x1b" not in profd.run("crashes", path).stdout
    assert "\x1b" not in profd.run("crashes", FOLDER).stdout
