"""profd dump CORE: against gdb, against a live dump, and on files that are no good."""

import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

from support import PROFD
from support.crashes import (FOLDER, addresses, addresses_by_gdb, allow_core_files,
                             assert_same_places, crash_with_core, need_kernel_cores, only_report,
                             with_agent)
from support.go import build_go
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.reports import functions, parse_report

PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE = 1, 4
NO_ID = "-Wl,--build-id=none"


def start(processes, *command):
    need_kernel_cores()
    target = processes.start(*command, preexec_fn=allow_core_files)
    target.wait_for("ready")
    wait_until(lambda: {process_state(int(tid)) for tid in os.listdir(f"/proc/{target.pid}/task")}
               == {"S"}, "all threads wait")
    return target


def by_gcore(processes, target):
    processes.run("gdb", "-nx", "-batch", "--readnever", "-p", target.pid, "-ex", "gcore saved")
    return processes.folder / "saved"


def by_kernel(processes, target):
    target.send()
    target.wait(None)
    (core,) = processes.folder.glob("core*")
    return core


def dump(profd, *words, **options):
    return parse_report(profd.run("dump", "--json", *words, **options).stdout)


def own(report, index=0):
    return functions(report["threads"][index], "parked")


@pytest.fixture
def program(workload, tmp_path):
    return Path(shutil.copy(workload("parked.c"), tmp_path))


@pytest.fixture
def core(processes, program):
    return by_kernel(processes, start(processes, program))


@pytest.mark.parametrize("source, flags, waiter, failer, number", [
    ("parked.c", [], "wait", "fail", "SIGSEGV"),
    ("parked.c", ["-static"], "wait", "fail", "SIGSEGV"),
    ("parked.c", ["-fuse-ld=lld"], "wait", "fail", "SIGSEGV"),
    ("parked.cc", [], "parked::wait", "parked::fail", "SIGABRT"),
    ("parked.rs", ["-O", "-g"], "parked::wait", "parked::fail", "SIGABRT"),
], ids=["c", "static", "lld", "c++", "rust"])
def test_stacks_agree_with_gdb(profd, processes, workload, source, flags, waiter, failer, number):
    program = workload(source, *flags)
    target = start(processes, program)
    for make, expected in (by_gcore, None), (by_kernel, number):
        core = make(processes, target)
        report, by_gdb = dump(profd, core), addresses_by_gdb(processes, program, core)
        core.unlink()
        first, *others = report["threads"]
        assert (report["pid"], report["signal"], report["notes"]) == (target.pid, expected, [])
        assert first["crashed"] == bool(expected) == (failer in functions(first))
        assert [(waiter in functions(each), each["crashed"]) for each in others] == [
            (True, False)] * 3
        assert {thread["tid"] for thread in report["threads"]} == set(by_gdb)
        for thread in report["threads"]:
            assert thread["truncated"] is None
            assert_same_places(addresses(thread), by_gdb[thread["tid"]])


@pytest.mark.parametrize("release", ["debian", pytest.param("newest", marks=pytest.mark.full)])
def test_go_agrees_with_gdb_up_to_a_switch_of_stacks_and_goes_on(profd, processes, release):
    program = build_go(release, "parked.go")
    target = start(processes, program)
    for make in by_gcore, by_kernel:
        core = make(processes, target)
        report, by_gdb = dump(profd, core), addresses_by_gdb(processes, program, core)
        core.unlink()
        assert not report["notes"] and {each["tid"] for each in report["threads"]} == set(by_gdb)
        assert sum("main.wait" in functions(thread) for thread in report["threads"]) == 3
        # A thread that runs may be in the middle of a switch.
        still = [each for each in report["threads"] if each["crashed"] or each["system_call"]]
        for thread in still:
            assert thread["truncated"] is None
            names = [frame["function"] for frame in thread["frames"] if not frame["inlined"]]
            # gdb knows neither Go's switches nor its roots, and makes frames up behind them.
            known = next((i + 1 for i, name in enumerate(names)
                          if re.match(r"runtime\.(mcall|systemstack|sigtramp)", name)), len(names))
            assert_same_places(addresses(thread)[:known], by_gdb[thread["tid"]][:known])
    assert report["signal"] == "SIGABRT" and "main.fail" in functions(report["threads"][0])


@pytest.mark.full
def test_go_is_followed_from_c_back_to_its_goroutine(profd, processes):
    target = processes.start(build_go("debian", "go_switches.go"), 1, "wait")
    target.wait_for("waiting")
    wait_until(lambda: any(thread["system_call"] == "pause"
                           for thread in dump(profd, target.pid)["threads"]), "it waits in C")
    core = by_gcore(processes, target)
    (waiter,) = [each for each in dump(profd, core)["threads"] if each["system_call"] == "pause"]
    core.unlink()
    assert {"cWaits", "runtime.asmcgocall", "main.waitInC", "main.main"} <= set(functions(waiter))


def test_the_output_is_that_of_a_live_dump(profd, processes, program):
    target = start(processes, program, 3, "two words", "", "x" * 200)
    live = dump(profd, target.pid)
    live["threads"][1:] = sorted(live["threads"][1:], key=lambda thread: thread["tid"])
    saved = dump(profd, by_gcore(processes, target))
    target.signal(signal.SIGQUIT)
    target.wait(-signal.SIGQUIT)
    killed = dump(profd, *processes.folder.glob("core*"))
    assert saved["offset_rich_hash"] == live["offset_rich_hash"]
    assert (killed["signal"], killed["sender_pid"]) == ("SIGQUIT", os.getpid())
    for report in saved, killed:
        for key in "kind", "pid", "name", "arguments", "modules", "notes":
            assert report[key] == live[key]
        for thread, expected in zip(report["threads"], live["threads"], strict=True):
            for key in "tid", "state", "system_call", "frames", "truncated":
                assert thread[key] == expected[key]
            assert thread["name"] == ("parked" if thread["tid"] == target.pid else "")


def test_code_that_is_mapped_a_second_time(profd, processes, workload):
    target = start(processes, workload("mapped_twice.c"))
    for core in by_gcore(processes, target), by_kernel(processes, target):
        assert functions(dump(profd, core)["threads"][0], "mapped_twice")[-3:] == [
            "call", "main", "_start"]


def test_a_running_state_is_marked_as_a_guess(profd, processes, workload):
    target = processes.start(workload("spin.c"), 600)
    target.wait_for_cpu(0.02)
    core = by_gcore(processes, target)
    assert "running (a guess)" in profd.run("dump", core).stdout
    assert dump(profd, core)["threads"][0]["state_guessed"]


def test_text(profd, core):
    text = profd.run("dump", core).stdout
    assert "Crashed:   SIGSEGV at 0x8 (nothing is mapped there)" in text and "[[vdso]+" in text
    assert re.search(r"3 threads: sleeping in pause\n  \d+ \d+ \d+\n", text)
    assert "resident" not in text and "Cut short" not in text and "a guess" not in text
    assert "/" not in profd.run("dump", "--private", "--json", core).stdout


@pytest.mark.parametrize("way", ["ping", "overflow_in_thread", "call_bad_pointer", "divide"])
def test_a_crash_reads_as_in_its_report(profd, processes, workload, tmp_path, way):
    _, core = crash_with_core(processes, *with_agent(dir=FOLDER), workload("crasher.c"), way, 1)
    report, expected = dump(profd, core), only_report(tmp_path)
    core.unlink()
    for key in "signal", "signal_code", "fault_address", "offset_rich_hash":
        assert report[key] == expected[key]
    for key in "tid", "stack_overflow", "frames", "registers":
        assert report["threads"][0][key] == expected["threads"][0][key]


def test_a_core_that_gdb_made_at_a_crash_or_a_breakpoint(profd, processes, program):
    processes.run("gdb", "-nx", "-batch", "-ex", "break fail", "-ex", "run 0 </dev/null", "-ex",
                  "gcore stopped", "-ex", "continue", "-ex", "gcore crashed", program)
    stopped, crashed = dump(profd, "stopped"), dump(profd, "crashed")
    assert (stopped["signal"], own(stopped)[0]) == (None, "fail")
    assert (crashed["signal"], crashed["fault_address"]) == ("SIGSEGV", "0x8")


@pytest.mark.parametrize("fate, cause", [("replaced", "another build"), ("gone", "no such file")])
def test_only_the_same_build_gives_names(profd, workload, program, core, tmp_path, fate, cause):
    whole = dump(profd, core)
    (tmp_path / "kept").mkdir()
    (tmp_path / "other").mkdir()
    program.rename(tmp_path / "kept/parked")
    other = shutil.copy(workload("parked.c", "-O1"), tmp_path / "other")
    if fate == "replaced":
        shutil.copy(other, program)
    report = dump(profd, core, "--symbols", "other")
    (note,) = report["notes"]
    assert cause in note and "--symbols" in note and whole["modules"][0]["build_id"] in note
    assert report["modules"] == whole["modules"] and report["threads"][0]["truncated"]
    assert own(report) and not {"fail", "main"} & set(own(report))
    found = dump(profd, core, "--symbols", "other", "--symbols", "kept")
    assert (found["threads"], found["notes"]) == (whole["threads"], [])


def test_a_debug_file_does_not_pass_for_the_program(profd, processes, program, core, tmp_path):
    (tmp_path / "kept").mkdir()
    processes.run("objcopy", "--only-keep-debug", program, "kept/parked.debug")
    processes.run("strip", program, "-o", "stripped")
    program.unlink()
    assert "no such file" in dump(profd, core, "--symbols", "kept")["notes"][0]
    (tmp_path / "stripped").rename(tmp_path / "kept/parked")
    assert own(dump(profd, core, "--symbols", "kept")) == ["fail", "main", "_start"]


def test_a_file_with_no_build_id_must_be_older_and_is_uncertain(profd, processes, workload,
                                                                tmp_path):
    program = shutil.copy(workload("parked.c", NO_ID), tmp_path)
    core = by_kernel(processes, start(processes, program))
    report = dump(profd, core)
    assert own(report)[0] == "fail" and "uncertain" in report["notes"][0]
    wait_until(lambda: os.utime(program) or os.stat(program).st_ctime_ns > core.stat().st_mtime_ns,
               "the program is newer")
    report = dump(profd, core)
    assert "fail" not in own(report) and "no build id" in report["notes"][0]
    shutil.copy(workload("parked.c", NO_ID, "-O1"), program)
    os.utime(core, (2**31, 2**31))
    assert "fail" not in own(dump(profd, core))


def test_a_core_without_first_pages_names_nothing(profd, processes, program):
    target = start(processes, program)
    Path(f"/proc/{target.pid}/coredump_filter").write_text("3")
    report = dump(profd, by_kernel(processes, target))
    assert "coredump_filter" in report["notes"][0] and report["threads"][0]["truncated"]


def test_debuginfod_gives_a_missing_program(processes, program, core, tmp_path):
    need_root("for a network of its own, since debuginfod listens on every address")
    need_tools("debuginfod", "ip")
    (tmp_path / "kept").mkdir()
    program.rename(tmp_path / "kept/parked")
    server = processes.start("unshare", "--net", "sh", "-c", "ip link set lo up; echo ready; "
                             "exec debuginfod -p 8002 -d server.sqlite -F kept")
    server.wait_for("ready")

    def names():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return own(parse_report(processes.run(
            "nsenter", "--net", "--target", server.pid, "env", "no_proxy=*",
            "DEBUGINFOD_URLS=http://127.0.0.1:8002", f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache",
            PROFD, "dump", "--json", core).stdout))
    wait_until(lambda: names() == ["fail", "main", "_start"], "the server has given the program")


def test_a_huge_sparse_core_with_very_many_segments(profd, processes, core):
    whole, data = dump(profd, core), bytearray(core.read_bytes())
    (count,) = struct.unpack_from("<H", data, 56)
    added, size = 100_000, 1 << 20
    table = data[64:64 + count * PROGRAM_HEADER.size] + b"".join(
        PROGRAM_HEADER.pack(PT_LOAD, 7, (1 << 30) + i * size, (1 << 40) + 2 * i * size, 0, size,
                            size, 4096) for i in range(added))
    struct.pack_into("<QQ", data, 32, len(data), len(data) + len(table))
    struct.pack_into("<HHH", data, 56, 0xffff, 64, 1)
    core.write_bytes(data + table + struct.pack("<44xI16x", count + added))
    os.truncate(core, (1 << 30) + added * size)
    run = processes.run("prlimit", f"--as={2 << 30}", PROFD, "dump", "--json", core)
    core.unlink()
    assert parse_report(run.stdout)["threads"] == whole["threads"]


@pytest.mark.full
def test_ten_thousand_threads(profd, processes, program):
    core = by_kernel(processes, start(processes, program, 10_000))
    text = profd.run("dump", core).stdout
    core.unlink()
    assert "10,000 threads: sleeping in pause" in text and "truncated" not in text


def test_a_number_that_is_no_signal_is_no_crash(profd, core):
    data = bytearray(core.read_bytes())
    first_note = PROGRAM_HEADER.unpack_from(data, 64)[2]
    pr_cursig = first_note + 32
    assert struct.unpack_from("<h", data, pr_cursig) == (signal.SIGSEGV,)
    struct.pack_into("<h", data, pr_cursig, 256 + signal.SIGSEGV)
    core.write_bytes(data)
    report = dump(profd, core)
    assert report["signal"] is None and not report["threads"][0]["crashed"]


def test_files_that_are_no_good(profd, processes, program, core, tmp_path):
    data = core.read_bytes()
    notes = PROGRAM_HEADER.unpack_from(data, 64)
    assert notes[0] == PT_NOTE

    def changed(offset, new):
        return data[:offset] + new + data[offset + len(new):]

    cases = [(data[:size], "cut off") for size in (30, 100, notes[2] + 100, len(data) - 1)] + [
        (b"", "empty"), (b"text\n", "not a core file"), (program.read_bytes(), "a program"),
        (changed(4, b"\1"), "32-bit"), (changed(18, b"\xb7"), "another architecture"),
        (changed(5, b"\2")[:16] + b"\0\4" + data[18:], "another architecture"),
        (changed(54, b"\1"), "damaged"), (changed(notes[2] + 4, b"\xff" * 4), "damaged"),
        (b"ProblemType: Crash\n", "apport-unpack"),
        *((processes.run(tool, "-c", program).stdout_bytes, f"`{tool} -d")
          for tool in ("zstd", "xz", "gzip")), (b"\x04\x22\x4d\x18", "`lz4 -d")]
    for content, cause in cases:
        (tmp_path / "bad").write_bytes(content)
        run = profd.run("dump", "bad", status=1)
        problem, cure = run.stderr.splitlines()
        assert cause in run.stderr and "cannot read bad: " in problem and cure and not run.stdout
    os.mkfifo(tmp_path / "pipe")
    for name in "pipe", ".":
        assert "not a regular file" in profd.run("dump", name, status=1).stderr


def test_what_users_type(profd, processes, program, core, tmp_path):
    live = processes.start_ready(program, 0)
    for name in "core.1234", "4194303", str(live.pid):
        os.link(core, tmp_path / name)
    for name in "core.1234", "4194303", f"./{live.pid}":
        assert dump(profd, name)["signal"] == "SIGSEGV"
    run = profd.run("dump", "--json", live.pid)
    assert parse_report(run.stdout)["pid"] == live.pid and f"./{live.pid}" in run.stderr
    assert "core_pattern" in profd.run("dump", "core.99", status=1).stderr
    assert "one core file" in profd.run("dump", program, core, status=2).stderr
    for option in "--collector=bpf", "--socket=x":
        assert "for a live process" in profd.run("dump", option, core, status=2).stderr
