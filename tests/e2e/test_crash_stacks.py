"""What a crash report says, and that the program ends as it would without one."""

import os
from pathlib import Path
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV

import pytest

from support import PROFD
from support.agent import AGENT_FLAGS
from support.crashes import (FOLDER, addresses, addresses_by_gdb, assert_same_places,
                             crash_with_core, listing, only_report, record, report_paths, script,
                             with_agent)
from support.needs import need_root
from support.reports import functions, parse_report, thread_named

BYSTANDERS = 3
SYS_NANOSLEEP = 35
LINKED = ["-Wl,--no-as-needed", *AGENT_FLAGS]
# The signal, and how the crashed thread's stack begins within the program.
CRASHES = {
    "write_null": (SIGSEGV, ["write_null", "main", "_start"]),
    "ping": (SIGSEGV, None),
    "overflow_in_thread": (SIGSEGV, None),
    "corrupt_heap": (SIGABRT, ["corrupt_heap", "main"]),
    "call_bad_pointer": (SIGSEGV, ["call_bad_pointer", "main"]),
    "divide": (SIGFPE, ["divide", "main"]),
    "trap": (SIGILL, ["trap", "main"]),
    "read_past_file": (SIGBUS, ["read_past_file", "main"]),
    "handler_faults": (SIGSEGV, ["faulty_handler", "write_null", "handler_faults", "main"]),
    "use_all_descriptors": (SIGSEGV, ["write_null", "use_all_descriptors", "main"]),
}


@pytest.fixture
def crasher(workload):
    return workload("crasher.c")


def own_functions(thread):
    return [name.removesuffix(".cold") for name in functions(thread, "crasher")]


def assert_right_stacks(report, way):
    number, expected = CRASHES[way]
    crashed, *others = report["threads"]
    assert (report["signal"], report["stage"]) == (number.name, "done")
    assert crashed["crashed"] and not any(thread["crashed"] for thread in others)
    assert crashed["stack_overflow"] == (expected is None)
    names = own_functions(crashed)
    if expected:
        assert names[:len(expected)] == expected
    else:
        assert {tuple(names[:40:2]), tuple(names[1:40:2])} == {("ping",) * 20, ("pong",) * 20}
        assert names[-1] == ("_start" if way == "ping" else "run_named")
    assert [own_functions(thread) for thread in others if thread["name"] == "bystander"] == [
        ["stand_by"]] * BYSTANDERS
    for thread in report["threads"]:
        assert thread["truncated"] is None and len(thread["registers"]) == 17


@pytest.mark.parametrize("way", CRASHES)
def test_with_no_recording_stacks_agree_with_gdb_on_the_core(processes, crasher, tmp_path, way):
    status, core = crash_with_core(processes, *with_agent(dir=FOLDER), crasher, way, BYSTANDERS)
    assert status == -CRASHES[way][0]
    report = only_report(tmp_path)
    assert_right_stacks(report, way)
    by_gdb = addresses_by_gdb(processes, crasher, core)
    core.unlink()
    assert {thread["tid"] for thread in report["threads"]} == set(by_gdb)
    for thread in report["threads"]:
        assert_same_places(addresses(thread)[:100], by_gdb[thread["tid"]])


@pytest.mark.parametrize("way", CRASHES)
def test_under_record(profd, crasher, tmp_path, way):
    run = record(profd, crasher, way, BYSTANDERS, status=-CRASHES[way][0])
    assert_right_stacks(only_report(tmp_path), way)
    assert f"profd crashes {FOLDER}/crash-" in run.stderr


def test_with_every_collector(sampler, crasher, tmp_path):
    record(sampler, crasher, "write_null", BYSTANDERS, status=-SIGSEGV,
           options=["--collector", sampler.collector])
    assert_right_stacks(only_report(tmp_path), "write_null")


@pytest.mark.parametrize("way", ["overflow_in_thread", "handler_faults"])
def test_a_linked_agent(processes, workload, tmp_path, way):
    processes.run("env", f"PROFD_CRASH_DIR={FOLDER}", workload("crasher.c", *LINKED), way,
                  BYSTANDERS, status=-SIGSEGV)
    assert_right_stacks(only_report(tmp_path), way)


def test_an_ordinary_user(user, crasher):
    user.copy_agent()
    record(user.profd, user.copy(crasher), "write_null", BYSTANDERS, status=-SIGSEGV)
    assert_right_stacks(only_report(user.home), "write_null")


def test_in_another_pid_namespace(profd, crasher, tmp_path):
    need_root("to make a pid namespace")
    record(profd, "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
           f"{crasher} overflow_in_thread {BYSTANDERS}; exit 7", status=7)
    assert_right_stacks(only_report(tmp_path), "overflow_in_thread")


def test_a_program_that_closed_all_its_descriptors(processes, crasher, tmp_path):
    processes.run(*with_agent(dir=FOLDER), crasher, "close_all_descriptors", status=-SIGSEGV)
    assert functions(only_report(tmp_path)["threads"][0])[:2] == [
        "write_null", "close_all_descriptors"]


def test_the_facts_of_a_null_write(processes, crasher, tmp_path):
    target = processes.run(*with_agent(dir=FOLDER), crasher, "write_null", status=-SIGSEGV)
    (path,) = (tmp_path / FOLDER).iterdir()
    assert path.name.startswith(f"crash-{target.pid}-") and path.stat().st_mode & 0o777 == 0o600
    report = only_report(tmp_path)
    assert (report["fault_address"], report["signal_code"]) == ("0x0", "SEGV_MAPERR")
    assert report["memory"]["resident"] > 0 and report["failfast_message"] is None
    frame = report["threads"][0]["frames"][0]
    assert "faulting line" in Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
    (module,) = [module for module in report["modules"] if module["name"] == "crasher"]
    assert f"Build ID: {module['build_id']}" in processes.run("readelf", "-n", crasher).stdout


def test_two_threads_at_once(processes, crasher, tmp_path):
    # The reporter starts once both nap in the agent, however late the second gets a CPU.
    patient = script(tmp_path / "patient", f"""
        until [ "$(cat /proc/$3/task/*/syscall | grep -c '^{SYS_NANOSLEEP} ')" = 2 ]; do :; done
        exec {PROFD} "$@" """)
    status, core = crash_with_core(processes, "env", f"PROFD_PROGRAM={patient}",
                                   *with_agent(dir=FOLDER), crasher, "two_at_once", 1)
    report = only_report(tmp_path)
    assert status == -report["signal_number"]
    by_gdb = addresses_by_gdb(processes, crasher, core)
    assert_same_places(addresses(report["threads"][0]), by_gdb[report["threads"][0]["tid"]])
    for name, signal, function in [("crasher", "SIGSEGV", "write_null"),
                                   ("second", "SIGFPE", "divide")]:
        thread = thread_named(report, name)
        assert (thread["signal"], functions(thread)[0]) == (signal, function)
        # In the core, the one that came second waits in the agent's handler.
        assert_same_places(addresses(thread), by_gdb[thread["tid"]][-len(addresses(thread)):])
    assert not thread_named(report, "bystander")["crashed"]


def test_an_exit_does_not_hide_another_threads_crash(processes, crasher, tmp_path):
    processes.run(*with_agent(dir=FOLDER), crasher, "exit_meanwhile", status=-SIGSEGV)
    assert functions(only_report(tmp_path)["threads"][0])[0] == "write_null"


@pytest.mark.parametrize("way, signal, earlier, function", [
    ("handler_faults", "SIGSEGV", "SIGSEGV", "faulty_handler"),
    ("handler_raises", "SIGSEGV", None, "write_null"),
    ("handler_aborts", "SIGABRT", "SIGSEGV", "aborting_handler"),
    ("handler_exits", "SIGSEGV", None, "write_null"),
    ("handler_once", "SIGSEGV", None, "write_null"),
    ("handler_of_abort", "SIGABRT", None, "handler_of_abort"),
    ("handler_without_stack", "SIGSEGV", None, "p"),
    ("recover", None, None, None),
])
def test_own_handlers_run_as_without_profd(processes, crasher, tmp_path, way, signal, earlier,
                                           function):
    plain = processes.run(crasher, way, status=None)
    watched = processes.run(*with_agent(dir=FOLDER), crasher, way, status=plain.popen.returncode)
    assert watched.stdout == plain.stdout
    if not signal:
        assert "recovered" in watched.stdout and not report_paths(tmp_path)
        return
    report = only_report(tmp_path)
    assert (report["signal"], report.get("while_handling", {}).get("signal")) == (signal, earlier)
    assert own_functions(report["threads"][0])[0].startswith(function)
    assert ("double_fault" in [step["stage"] for step in report["timeline"]]) == bool(earlier)


def test_a_signal_from_outside_names_its_sender(processes, crasher, tmp_path):
    target = processes.start(*with_agent(dir=FOLDER), crasher, "write_null", 0, "cue")
    target.wait_for("ready")
    target.signal(SIGBUS)
    target.wait(-SIGBUS)
    report = only_report(tmp_path)
    assert (report["sender_pid"], report["fault_address"]) == (os.getpid(), None)


def test_failfast(profd, crasher, tmp_path):
    record(profd, crasher, "fail_fast", status=-SIGABRT)
    report = only_report(tmp_path)
    assert report["failfast_message"] == "ledger of /home/secret is \033[31m out of balance"
    assert functions(report["threads"][0])[:3] == ["profd_failfast", "fail_fast", "main"]
    text = profd.run("crashes", *report_paths(tmp_path)).stdout
    assert "out of balance" in text and "\033" not in text


def test_private_leaves_out_paths_arguments_and_messages(profd, crasher, tmp_path):
    record(profd, crasher, "fail_fast", "0secret", status=-SIGABRT, options=["--private"])
    (path,) = (tmp_path / FOLDER).iterdir()
    assert "secret" not in path.read_text() and "/" not in path.read_text()
    assert "fail_fast" in functions(only_report(tmp_path)["threads"][0])


def test_two_stripped_bugs_with_one_hash_are_marked(processes, profd, workload):
    for way, number in ("divide", SIGFPE), ("trap", SIGILL):
        processes.run(*with_agent(dir=FOLDER), workload("crasher.c", "-s"), way, status=-number)
    assert [(group["count"], group["mixed"]) for group in listing(profd)["groups"]] == [(2, True)]
    assert "(and others)" in profd.run("crashes", FOLDER).stdout
    assert [group["mixed"] for group in listing(profd, "--by-site")["groups"]] == [False, False]


def test_hashes(processes, profd, workload, crasher, tmp_path):
    def hashes(*command):
        processes.run(*with_agent(dir=FOLDER), *command, status=-SIGSEGV)
        report = parse_report(report_paths(tmp_path)[-1].read_text())
        assert report["offset_free_hash"] == report["threads"][0]["offset_free_hash"]
        return report["offset_free_hash"], report["offset_rich_hash"]

    free, rich = hashes(crasher, "in_order")
    assert hashes(crasher, "in_order", 2) == (free, rich)
    rebuilt = hashes(workload("crasher.c", "-DREBUILT", "-O1", "-no-pie"), "in_order")
    second_site = hashes("SECOND_SITE=1", crasher, "in_order")
    assert rebuilt[0] == second_site[0] == free and rich not in (rebuilt[1], second_site[1])
    assert not {free, rich} & set(hashes("SWAPPED=1", crasher, "in_order"))
    assert hashes(crasher, "ping") == hashes("PADDING=" + "x" * 1000, crasher, "ping")

    groups = listing(profd)["groups"]
    assert [(group["count"], group["call_sites"]) for group in groups] == [(4, 3), (2, 1), (1, 1)]
    assert (groups[0]["hash"], groups[0]["function"]) == (free, "write_null")
    assert not any(group["mixed"] for group in groups)
    assert [group["count"] for group in listing(profd, "--by-site")["groups"]] == [2, 2, 1, 1, 1]
    assert profd.run("crashes", FOLDER).stdout.splitlines()[1].split()[:4] == [
        "4", free, "3", "SIGSEGV"]
