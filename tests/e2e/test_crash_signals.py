"""The signals that dump core and are no faults: a report where one ends the program, and no
change to what the program does or sees."""

import os
import signal
from pathlib import Path
from signal import SIGQUIT, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ

import pytest

from support.crashes import FOLDER, only_report, record, report_paths, with_agent
from support.namespace import CONTAINER
from support.needs import need_root
from support.reports import functions

# The signal, the innermost of the program's own functions, and what the message says.
ENDINGS = {
    "swap_and_quit": (SIGQUIT, "swap_and_quit", "SIGQUIT"),
    "quit": (SIGQUIT, "quit", "sent by kill()"),
    "quit_on_small_stack": (SIGQUIT, "quit", "sent by kill()"),
    "break_here": (SIGTRAP, "break_here", "breakpoint instruction"),
    "call_forbidden": (SIGSYS, "call_forbidden", "forbids the system call) in getsid"),
    "use_cpu_time": (SIGXCPU, "use_cpu_time", "the limit on CPU time"),
    "fill_file": (SIGXFSZ, "fill_file", "the limit on its size"),
    "quit_twice": (SIGQUIT, "quit_twice", "raise()"),
    "break_and_give_up": (SIGTRAP, "break_here", "SIGTRAP"),
}


@pytest.fixture
def program(workload):
    return workload("core_signals.c")


def assert_report(profd, folder, way):
    number, function, words = ENDINGS[way]
    report = only_report(folder)
    (thread,) = report["threads"]
    assert (report["signal"], report["stage"], thread["truncated"]) == (number.name, "done", None)
    assert [name for name in functions(thread, "core_signals")
            if name != "lower_limit"][0] == function
    assert words in profd.run("crashes", *report_paths(folder)).stdout
    return thread


@pytest.mark.parametrize("way", ENDINGS)
def test_with_no_recording(processes, profd, program, tmp_path, way):
    alone = processes.run(program, way, status=-ENDINGS[way][0])
    run = processes.run(*with_agent(dir=FOLDER), program, way, status=-ENDINGS[way][0])
    assert run.stdout == alone.stdout
    assert_report(profd, tmp_path, way)


def test_a_breakpoint_has_its_own_line(profd, program, tmp_path):
    record(profd, program, "break_here", status=-SIGTRAP)
    frame = assert_report(profd, tmp_path, "break_here")["frames"][0]
    assert "breaking line" in Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]


def test_a_quit_for_the_whole_job_is_reported_before_the_recording_ends(profd, program, tmp_path):
    run = profd.start("record", "--crash-dir", FOLDER, "--", program, "await_quit")
    run.wait_for("ready")
    os.killpg(run.pid, SIGQUIT)
    run.wait(-SIGQUIT)
    assert "await_quit" in functions(only_report(tmp_path)["threads"][0])


@pytest.mark.parametrize("way", ["observe", "quit_in_order"])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_a_program_that_lives_sees_and_does_the_same(processes, program, tmp_path, way, inherited):
    def inherit():
        for number in SIGQUIT, SIGTRAP, SIGSYS, SIGXCPU, SIGXFSZ:
            signal.signal(number, inherited)

    alone = processes.run(program, way, preexec_fn=inherit)
    run = processes.run(*with_agent(dir=FOLDER), program, way, preexec_fn=inherit)
    assert (run.stdout, run.stderr) == (alone.stdout, alone.stderr)
    assert not report_paths(tmp_path)


@pytest.mark.parametrize("way, reports", [("quit", 0), ("break_here", 1), ("call_forbidden", 1)])
def test_a_containers_first_process_ends_only_as_it_would(processes, program, tmp_path, way,
                                                          reports):
    need_root("to make a pid namespace")
    alone = processes.run(*CONTAINER, program, way, status=None)
    assert bool(alone.popen.returncode) == bool(reports)
    processes.run(*CONTAINER, *with_agent(dir=FOLDER), program, way, status=alone.popen.returncode)
    assert len(report_paths(tmp_path)) == reports


def test_a_signal_that_a_first_process_would_not_have_felt_is_noted(profd, program):
    need_root("to make a pid namespace")
    profile = profd.record(*CONTAINER, program, "send_trap", crash_dir=FOLDER)
    assert sum("return EINTR" in note for note in profile.notes) == 1


@pytest.mark.parametrize("way, has_report", [("break_here", True), ("break_while_blocked", False)])
def test_a_crash_without_a_report_is_told_of(profd, program, tmp_path, way, has_report):
    run = profd.run("record", "--crash-dir", FOLDER, "--", program, way, status=-SIGTRAP)
    assert bool(report_paths(tmp_path)) == has_report
    assert ("There is no crash report" in run.stderr) != has_report
