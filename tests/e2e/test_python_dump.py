"""Python's frames in dumps, core files, crash reports, `top` and `doctor`."""

import re
import signal
import struct
import sys

import pytest

from support.crashes import (FOLDER, crash_with_core, listing, need_kernel_cores, only_report,
                             report_paths, with_agent)
from support.needs import need_root
from support.processes import wait_until
from support.python_reports import (build_faults, names, places, plain, stacks_by_faulthandler,
                                    start_contenders)
from support.pythons import ALL, MISSING, SCRIPTS, find_python, line_of, true_stacks
from support.readers import assert_cause_and_cure
from support.reports import functions, parse_report
from support.threads import wait_until_blocked

WITH_GIL = [name for name in ALL if not name.endswith("t")]
# gcore writes out all address space that is reserved.
SMALL_CORE = ["prlimit", "--core=unlimited", "--stack=1048576", "env", "MALLOC_ARENA_MAX=1",
              "MIMALLOC_ARENA_RESERVE=0"]
TAKING_TURNS = """
import _thread, os
arrived = []
def spin(is_main):
    arrived.append(0)
    while True:
        if is_main and len(arrived) == 4:
            is_main = not os.write(1, b"ready")
for _ in range(3):
    _thread.start_new_thread(spin, (False,))
spin(True)
"""
only_debian_in_ci = pytest.mark.pythons(in_ci=["debian"])


@pytest.fixture
def debian():
    return find_python("debian")


def dump(profd, *arguments):
    return parse_report(profd.run("dump", "--json", "--no-inline", *arguments).stdout)


def by_tid(report):
    return {thread["tid"]: thread for thread in report["threads"]}


def dump_and_remove(profd, core):
    report = dump(profd, core)
    core.unlink()
    return report


def by_gcore(profd, target):
    profd.processes.run("gdb", "-nx", "-batch", "--readnever", "-p", target.pid,
                        "-ex", "gcore saved")
    return dump_and_remove(profd, profd.processes.folder / "saved")


def by_kernel(profd, target):
    target.signal(signal.SIGQUIT)
    target.wait(-signal.SIGQUIT)
    return dump_and_remove(profd, *profd.processes.folder.glob("core*"))


def assert_contenders(report, tids, truth):
    threads = [by_tid(report)[tid] for tid in tids]
    assert sorted(map(plain, threads)) == sorted(truth)
    assert [thread["gil"] for thread in threads] == ["held", "awaited", "released"]
    assert [thread["truncated"] for thread in threads] == [None] * 3
    assert not [note for note in report["notes"] if "build id" not in note]


def ask_faulthandler(target):
    """Last, since the signal disturbs the thread that takes it."""
    target.signal(signal.SIGUSR1)
    wait_until(lambda: "in <module>\n" in target.stderr, "faulthandler has printed")
    return stacks_by_faulthandler(target.stderr)


@pytest.mark.pythons(only=WITH_GIL)
def test_a_dump_agrees_with_faulthandler_and_shows_the_gil(profd, processes, python):
    need_root("to load BPF programs")
    target, tids = start_contenders(processes, *python.command("contenders.py"))
    reports = [dump(profd, target.pid), dump(profd, "--collector", "ptrace", target.pid)]
    truth = ask_faulthandler(target)
    for report in reports:
        assert_contenders(report, tids, truth)


@pytest.mark.pythons(in_ci=["3.14t"], only=["3.13t", "3.14t"])
def test_a_free_threaded_process_and_its_cores_have_no_gil(profd, processes, python):
    need_root("to load BPF programs")
    need_kernel_cores()
    target = processes.start_ready(*SMALL_CORE, *python.command("tenant.py", "busy"))
    reports = [dump(profd, target.pid), by_gcore(profd, target), by_kernel(profd, target)]
    for [thread] in (report["threads"] for report in reports):
        assert names(thread) == ["<module>", "main", "busy"] and "gil" not in thread


# A free-threaded build reserves 32 MiB for each thread.
@pytest.mark.pythons(in_ci=["debian", "3.9", "3.15"])
def test_live_threads_and_both_kinds_of_core_agree_with_python(profd, processes, python):
    need_kernel_cores()
    target = processes.start_ready(*SMALL_CORE, *python.command("held_still.py", 0))
    wait_until_blocked(target.pid)
    reports = [dump(profd, target.pid), by_gcore(profd, target)]
    truth = true_stacks(target)
    wait_until_blocked(target.pid)
    killed = by_tid(by_kernel(profd, target))

    for tid, (point, stack) in truth.items():
        threads = [by_tid(report)[tid] for report in reports]
        last = stack[-1]._replace(line=line_of("held_still.py", "end = clock()") + 4)
        for thread, expected in zip([*threads, killed[tid]], [stack, stack, [*stack[:-1], last]]):
            found = [place for place in places(thread) if place.file]
            if any("omitted_before" in frame for frame in thread["frames"]):
                found, expected = found[:20] + found[-100:], expected[:20] + expected[-100:]
            assert found == expected, point
            # 3.9 gives a generator that is thrown into no caller.
            is_cut = python.version == (3, 9) and point == "generator_thrown_into"
            assert thread["truncated"] is None and (MISSING in names(thread)) == is_cut, point


@pytest.mark.pythons(in_ci=["debian", "3.15"], only=WITH_GIL)
def test_a_core_has_the_gil_and_names_from_the_interpreters_file(profd, processes, python):
    need_kernel_cores()
    target, tids = start_contenders(processes, *SMALL_CORE, *python.command("contenders.py"))
    truth = ask_faulthandler(target)
    for make in by_gcore, by_kernel:
        target.wait_for_cpu(0.01)
        report = make(profd, target)
        assert_contenders(report, tids, truth)
        assert "<frozen importlib._bootstrap>" in {
            place.file for place in places(by_tid(report)[tids[2]])}


def test_threads_that_take_turns_show_one_holder_or_a_note(profd, processes, debian, collector):
    target = processes.start_ready(debian.executable, "-c", TAKING_TURNS)
    report = dump(profd, "--collector", collector, target.pid)
    holders = [thread.get("gil", "held") for thread in report["threads"]].count("held")
    notes = " ".join(report["notes"])
    assert holders == 1 or "holding the GIL" in notes or "perf cannot" in notes
    assert holders != 1 or "holding the GIL" not in notes
    for thread in report["threads"]:
        assert names(thread)[-1] == "spin" or "perf cannot" in notes


def test_an_ordinary_user_is_told_what_a_running_thread_needs(user, debian):
    script = user.copy(SCRIPTS / "contenders.py")
    target, tids = start_contenders(user.processes, debian.executable, "-BES", script)
    unstopped, stopped = (dump(user.profd, *options, target.pid)
                          for options in ([], ["--collector", "ptrace"]))
    assert_contenders(stopped, tids, ask_faulthandler(target))
    assert [names(by_tid(unstopped)[tid]) for tid in tids] == [
        [MISSING], *(names(by_tid(stopped)[tid]) for tid in tids[1:])]
    [note] = unstopped["notes"]
    assert "Python's functions are missing" in note and "--collector ptrace" in note


def test_the_text_and_its_views(profd, processes, debian):
    target, (holder, contender, reader) = start_contenders(processes,
                                                           *debian.command("contenders.py"))
    stored = processes.folder / "dump.json"
    stored.write_text(profd.run("dump", "--json", "--collector", "ptrace", target.pid).stdout)
    text = profd.run("dump", "--collector", "ptrace", target.pid).stdout
    assert re.search(rf"^Thread {holder} .*: running, holding the GIL$", text, re.M)
    assert re.search(rf"^Thread {contender} .* in futex, waiting for the GIL$", text, re.M)
    assert re.search(rf"^Thread {reader} .*: sleeping in read$", text, re.M)
    line = line_of("contenders.py", 'wait_for("reader"')
    assert f" Finder.find_spec at {SCRIPTS}/contenders.py:{line}  [python]\n" in text

    def kinds(text):
        return [word in text for word in ("[python]", "Py_RunMain", "[libc.so.6+")]

    assert kinds(text) == kinds(profd.run("crashes", stored).stdout) == [True, False, True]
    assert kinds(profd.run("dump", "--collector=ptrace", "--frames=all", target.pid).stdout) == [
        True, True, True]
    for view, expected in ("managed", [True, False, False]), ("native", [False, True, True]):
        assert kinds(profd.run("crashes", "--frames", view, stored).stdout) == expected
    assert_cause_and_cure(profd.run("dump", "--json", "--frames=managed", target.pid, status=2),
                          "--json always has all frames")


def crasher(python, bug, *options):
    executable, *rest = python.command("crasher.py", build_faults(python).parent, bug)
    return [executable, *options, *rest]


def crash(profd, python, bug, *options):
    """Returns the ended process and its report."""
    process = profd.processes.run(*with_agent(dir=FOLDER), f"PROFD_PROGRAM={profd.program}",
                                  *crasher(python, bug, *options), status=None)
    assert process.popen.returncode in (-signal.SIGSEGV, -signal.SIGABRT), process
    return process, parse_report(report_paths(profd.processes.folder)[-1].read_text())


@pytest.mark.parametrize("bug, culprit", [
    ("without_gil", "read_null"),
    *(pytest.param(*row, marks=pytest.mark.full) for row in [
        ("by_ctypes", "write_null"), ("bad_pointer", "bad_pointer (crasher.py)"),
        ("aborts", "aborts (crasher.py)")])])
def test_a_crash_agrees_with_faulthandler(profd, python, bug, culprit):
    process, report = crash(profd, python, bug, "-Xfaulthandler")
    crashed, *others = report["threads"]
    truth = stacks_by_faulthandler(process.stderr)
    assert plain(crashed) in truth and report["sender_pid" if bug == "aborts" else "fault_address"]
    assert re.search(rf"crashed with .* in {re.escape(culprit)}\.$", process.stderr, re.M)
    assert sum("stand_by" in names(thread) for thread in others) == 1
    is_free = python.config["Py_GIL_DISABLED"] if python.version >= (3, 13) else False
    assert crashed.get("gil") == (
        None if is_free else "released" if bug in ("without_gil", "by_ctypes") else "held")


@only_debian_in_ci
def test_crashes_are_grouped_by_their_bug(profd, python):
    """A warm call goes another way through the interpreter, and faulthandler raises anew."""
    for bug, *options in [["cold_call"], ["cold_call", "-Xfaulthandler"], ["warm_call"],
                          ["bad_pointer"], ["another_bad_pointer"], ["aborts"]]:
        crash(profd, python, bug, *options)
    assert {group["function"]: (group["count"], group["call_sites"], group["mixed"])
            for group in listing(profd)["groups"]} == {
        "write_null": (3, 2, False), "bad_pointer (crasher.py)": (1, 1, False),
        "another_bad_pointer (crasher.py)": (1, 1, False), "aborts (crasher.py)": (1, 1, False)}


def test_a_crash_in_the_interpreter_is_shown_and_its_core_has_its_hashes(profd, processes, debian):
    _, core = crash_with_core(processes, *with_agent(dir=FOLDER), f"PROFD_PROGRAM={profd.program}",
                              *crasher(debian, "in_the_interpreter"))
    report = only_report(processes.folder)
    saved = parse_report(profd.run("dump", "--json", core).stdout)
    core.unlink()
    for key in "offset_free_hash", "offset_rich_hash":
        assert saved[key] == report[key]
    text = profd.run("crashes", *report_paths(processes.folder)).stdout
    assert re.search(r"holding the GIL\n  #0 +PyObject_Repr ", text) and "Py_RunMain" not in text


@only_debian_in_ci
def test_an_overflow_in_c_keeps_its_python_caller(profd, python):
    _, report = crash(profd, python, "overflow_in_c")
    crashed = report["threads"][0]
    assert crashed["stack_overflow"] and functions(crashed)[0] == "descend"
    assert names(crashed)[:3] == ["<module>", "main", "overflow_in_c"]
    assert names(crashed)[-2:] == ["overflow_in_c", "calls_overflow"]
    text = profd.run("crashes", *report_paths(profd.processes.folder)).stdout
    assert text.count("frames left out") == 2 and "calls_overflow at" in text


@pytest.mark.pythons(in_ci=["debian"], only=["debian", "3.9", "3.10", "3.11"])
def test_an_overflow_through_python_is_one_bug_wherever_it_runs_out(profd, python):
    for size in range(1024, 1036, 4):
        profd.processes.run("prlimit", f"--stack={size << 10}", *with_agent(dir=FOLDER),
                            f"PROFD_PROGRAM={profd.program}",
                            *crasher(python, "overflow_through_c"), status=-signal.SIGSEGV)
    [group] = listing(profd)["groups"]
    assert (group["count"], group["call_sites"], group["mixed"]) == (3, 1, False)
    crashed = parse_report(report_paths(profd.processes.folder)[0].read_text())["threads"][0]
    assert names(crashed)[:4] == ["<module>", "main", "overflow_through_c", "ping"]
    assert set(names(crashed)[3:]) == {"ping", "pong"}


@only_debian_in_ci
@pytest.mark.parametrize("bug", ["scribbled", "looped"])
def test_a_damaged_interpreter_gives_no_invented_frame(profd, python, bug):
    process, report = crash(profd, python, bug)
    assert names(report["threads"][0]) == [MISSING, bug]
    assert report["threads"][0]["truncated"] is None and " in write_null." in process.stderr


def test_top_shows_pythons_functions(profd, processes, debian):
    need_root("to load BPF programs")
    target = processes.start_ready(*debian.command("tenant.py", "busy"))
    top = profd.start("top", "--no-inline", "--interval=100ms", target.pid)
    top.wait_for("busy")
    assert re.search(r" 100\.00% +\S+ \w+ +busy\.py +busy$", top.stdout, re.M), top.stdout
    assert "_PyEval" not in top.stdout


def python_finding(profd, target):
    [finding] = re.findall(r"^(\w+) +Python +(.*)", profd.run("doctor", target.pid).stdout, re.M)
    return finding


@pytest.mark.pythons(in_ci=["debian", "3.14t"])
def test_doctor_names_the_version(profd, processes, python):
    need_root("to load BPF programs")
    verdict, text = python_finding(profd, processes.start_ready(*python.command("workers.py")))
    assert verdict == "ok" and "bpf gives its functions" in text
    assert f"Python 3.{python.version[1]} in {python.executable} " in text
    assert ("free-threaded" in text) == ("t" in python.config["ABIFLAGS"])


def test_doctor_tells_a_user_what_perf_gives(user, debian):
    target = user.processes.start_ready(debian.executable, user.copy(SCRIPTS / "workers.py"))
    verdict, text = python_finding(user.profd, target)
    assert verdict == "limited" and "only for waiting threads" in text


def test_doctor_says_why_it_cannot_read_a_version(profd, processes, debian):
    program, version = processes.folder / "python", struct.pack("<Q", sys.hexversion)
    program.write_bytes(debian.executable.read_bytes().replace(version, b"\xf0\0c\3\0\0\0\0"))
    program.chmod(0o700)
    verdict, text = python_finding(profd, processes.start_ready(
        "env", "PYTHONHOME=/usr", program, "-BS", SCRIPTS / "workers.py"))
    assert verdict == "limited" and f"cannot read {program}, since " in text
