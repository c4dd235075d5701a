"""Crashes under managed frames, after faults that the runtime turned into exceptions."""

import shutil
from signal import SIGABRT, SIGSEGV

import pytest

from support import WORKLOADS
from support.agent import LIBRARIES
from support.crashes import (FOLDER, addresses, addresses_by_gdb, assert_same_places,
                             crash_with_core, only_report, record, with_agent)
from support.dotnet import dotnet_command
from support.mono import build_csharp, with_module
from support.needs import need_tools
from support.reports import functions, parse_report, thread_named

SURVIVED = ["NullReferenceException", "NullReferenceException", "DivideByZeroException"]
THROWN = {"type": "System.InvalidOperationException", "message": "out of balance"}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_native_crash_under_mono(processes, profd, tmp_path, is_recorded):
    need_tools("mono", "mcs")
    program = build_csharp("Crashing")
    # Mono's own handler would run gdb.
    quiet = ["env", "MONO_DEBUG=no-gdb-backtrace"]
    if is_recorded:
        run = record(profd, *quiet, "mono", program, "throw", status=-SIGABRT,
                     options=["--runtime", "mono"])
    else:
        run = processes.run(*quiet, f"PROFD_CRASH_DIR={FOLDER}", *with_module("lines"), program,
                            status=-SIGABRT)
    assert run.stdout.split()[:3] == SURVIVED
    assert "Native Crash Reporting" in run.stdout + run.stderr

    report = only_report(tmp_path)
    crashed = report["threads"][0]
    assert report["signal"] == "SIGSEGV" and int(report["fault_address"], 16) < 4096
    assert crashed["frames"][0]["module"] == "libc.so.6" and not crashed["frames"][0]["managed"]
    own = [frame for frame in crashed["frames"] if frame["function"].startswith("Crashing")]
    assert [frame["function"].split()[0] for frame in own][:2] == [
        "Crashing:Inner", "Crashing:Outer"]
    source = (WORKLOADS / "mono" / "Crashing.cs").read_text().splitlines()
    assert own[0]["managed"] and "faulting line" in source[own[0]["line"] - 1]
    assert any("Crashing:StandBy" in name for name in functions(thread_named(report, "bystander")))
    if is_recorded:
        assert crashed["managed_exception"] == THROWN
    else:
        assert crashed["managed_exception"] is None and crashed["truncated"] is None
        assert "Crashing:Main" in own[2]["function"]


def test_a_crash_under_mono_agrees_with_gdb_on_the_core(processes, tmp_path):
    """Up to the first managed frame, past which gdb has no rules."""
    need_tools("mono", "mcs")
    status, core = crash_with_core(
        processes, "env", "MONO_DEBUG=no-gdb-backtrace", f"PROFD_CRASH_DIR={FOLDER}",
        *with_module(), build_csharp("Crashing"))
    assert status == -SIGABRT
    by_gdb = addresses_by_gdb(processes, shutil.which("mono"), core)
    core.unlink()

    crashed, *others = only_report(tmp_path)["threads"]
    # Mono's handler aborts, and leaves gdb no way to the callers of the faulting function.
    assert addresses(crashed)[0] in by_gdb.pop(crashed["tid"])
    assert {thread["tid"] for thread in others} == set(by_gdb)
    for thread in others:
        ours, gdbs = addresses(thread), by_gdb[thread["tid"]]
        managed = [frame["managed"] for frame in thread["frames"] if not frame["inlined"]]
        depth = managed.index(True) + 1 if True in managed else None
        assert_same_places(ours[:depth], gdbs[:depth])


def test_a_dump_has_managed_frames_and_reads_as_a_report(processes, profd, tmp_path):
    need_tools("mono", "mcs")
    target = processes.start(*with_module(), build_csharp("Crashing"))
    target.wait_for("ready")
    text = profd.run("dump", "--json", target.pid).stdout
    bystander = thread_named(parse_report(text), "bystander")
    assert any("Crashing:StandBy" in name for name in functions(bystander))
    (tmp_path / "dump.json").write_text(text)
    assert "Crashing:StandBy" in profd.run("crashes", "dump.json").stdout


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("way, number, methods, exception", [
    ("native", SIGSEGV, ["Inner", "Outer", "Main"], None),
    ("unhandled", SIGABRT, ["Inner", "Outer", "Main"], THROWN),
    ("failfast", SIGABRT, ["Outer"], THROWN),
])
def test_dotnet(processes, profd, tmp_path, is_recorded, way, number, methods, exception):
    command = ["env", f"TMPDIR={tmp_path}", *dotnet_command("Crashing", way)]
    if is_recorded:
        run = record(profd, *command, status=-number, options=["--runtime", "dotnet"])
    else:
        module = f"{LIBRARIES}/libprofd-coreclr.so={{70726f66-6470-726f-6664-70726f666400}};"
        start = with_agent(dir=FOLDER) if number == SIGABRT else [
            "env", f"PROFD_CRASH_DIR={FOLDER}"]
        run = processes.run(*start, "CORECLR_ENABLE_NOTIFICATION_PROFILERS=1",
                            f"CORECLR_NOTIFICATION_PROFILERS={module}", *command, status=-number)
    assert run.stdout.split() == SURVIVED

    report = only_report(tmp_path)
    crashed = report["threads"][0]
    assert (report["signal"], crashed["managed_exception"]) == (number.name, exception)
    assert "while_handling" not in report and crashed["frames"][0]["module"] == "libc.so.6"
    own = [name for name in functions(crashed) if name.startswith("Crashing.")]
    assert [name for name in own if "strlen" not in name][:len(methods)] == [
        f"Crashing.{method}" for method in methods]
    assert "Crashing.StandBy" in functions(thread_named(report, "bystander"))
    # The library's own code is precompiled.
    assert "System.Threading.Thread.Sleep" in functions(thread_named(report, "bystander"))
