"""Crashes of Go programs, which Go's own handler prints and ends."""

import re
from signal import SIGABRT

import pytest

from support.crashes import FOLDER, listing, only_report, record, report_paths, with_agent
from support.go import RELEASES, build_go
from support.reports import functions, parse_report

CALL = r"runtime.asmcgocall runtime.cgocall main._Cfunc_\w+ main.main runtime.main runtime.goexit"
BUGS_IN_C = {"aborts": "SIGABRT", "traps": "SIGILL", "breaks": "SIGTRAP", "writesNull": "SIGSEGV"}


@pytest.fixture(params=RELEASES)
def program(request):
    return build_go(request.param, "go_crashes.go")


def run_beside_alone(processes, program, way, *variables):
    """Goroutines and addresses differ from run to run, so the first line stands for Go's trace."""
    alone = processes.run("env", *variables, program, way, status=None)
    run = processes.run(*with_agent(dir=FOLDER), *variables, program, way,
                        status=alone.popen.returncode)
    own = [line for line in run.stderr.splitlines() if not line.startswith(("profd:", "       "))]
    assert (run.stdout, own[:1]) == (alone.stdout, alone.stderr.splitlines()[:1])
    return run.popen.returncode


def assert_bug_in_c(report, way):
    thread = report["threads"][0]
    assert (report["signal"], thread["truncated"]) == (BUGS_IN_C[way], None)
    assert re.search(rf"\b{way}\S* (\S+ )?{CALL}$", " ".join(functions(thread)))


@pytest.mark.parametrize("way", BUGS_IN_C)
def test_a_crash_in_c_is_reported_and_go_ends_as_alone(processes, program, tmp_path, way):
    assert run_beside_alone(processes, program, way) == 2
    assert_bug_in_c(only_report(tmp_path), way)


def test_a_crash_on_a_thread_of_cs_own(processes, program, tmp_path):
    assert run_beside_alone(processes, program, "faultsInThread")
    assert functions(only_report(tmp_path)["threads"][0])[:2] == ["writesNull", "runThread"]


def test_a_stripped_position_independent_program(profd, tmp_path):
    record(profd, build_go("debian", "go_crashes.go", "-buildmode=pie", "-ldflags=-s -w"),
           "writesNull", status=2)
    assert re.search(f"{CALL}$", " ".join(functions(only_report(tmp_path)["threads"][0])))


def test_with_core_dumps_each_bug_has_a_hash_of_its_own(processes, profd, program, tmp_path):
    ways = ["aborts", "traps", "main.load", "main.store", "main.store"]
    for way in ways:
        processes.run(*with_agent(dir=FOLDER), "GOTRACEBACK=crash", program, way, status=-SIGABRT)
    reports = [parse_report(path.read_text()) for path in report_paths(tmp_path)]
    for way, report in zip(ways, reports, strict=True):
        if way in BUGS_IN_C:
            assert_bug_in_c(report, way)
        else:
            names = " ".join(functions(report["threads"][0]))
            assert names.endswith(f"runtime.sigpanic {way} main.main runtime.main runtime.goexit")
    assert {(group["function"].removesuffix(".cold"), group["count"])
            for group in listing(profd)["groups"]} == {(way, ways.count(way)) for way in ways}


@pytest.mark.parametrize("way, variables, status", [
    ("recoverInGo", [], 0), ("recoverInC", ["GUARDED=1"], 0), ("catchSignals", [], 0),
    ("main.load", [], 2)], ids=["in-go", "in-c", "caught", "panic"])
def test_what_is_no_crash(processes, program, tmp_path, way, variables, status):
    assert run_beside_alone(processes, program, way, *variables) == status
    assert not report_paths(tmp_path)


def test_a_program_without_c_that_loads_the_agent_ends_as_alone(processes):
    program = build_go("debian", "go_inlined.go", "-buildmode=pie")
    processes.run(*with_agent(dir=FOLDER), "GOTRACEBACK=crash", program, status=-SIGABRT)
