"""--calls, --call-context, --coverage and --heap-snapshot on Mono, at its start and by attach."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from support.mono import SOURCES, build_csharp, with_module
from support.needs import need_tools

KEPT_SESSIONS = ["System.Collections.Generic.List<Session>", "Session[]", "Session"]


@pytest.fixture(autouse=True)
def mono_is_installed():
    need_tools("mono", "mcs")


def report_of(profd, *command, status=0, **options):
    recording = profd.launch(*command, mode="none", **options)
    recording.process.wait(status)
    return profd.report(recording.path)


def end_input(target):
    target.popen.stdin.close()
    target.wait()


@pytest.mark.parametrize("glob, methods", [
    ("Account:Deposit", {"Account:Deposit"}),
    (" account.s*s , SUM", {"Account:Scalars", "Account:Shapes", "Point:Sum"}),
    ("Values,!Account", {"Point:Sum"}),
    ("System.Int32:Parse", {"int:Parse"}),
])
def test_a_glob_chooses_methods(profd, glob, methods):
    report = report_of(profd, "mono", build_csharp("Values"), 1, calls=glob)
    assert {row["method"].split()[0] for row in report["calls"]} == methods


def test_a_script_that_starts_mono_is_prepared_too(profd):
    report = report_of(profd, "sh", "-c", f"mono {build_csharp('Values')} 5", calls="Account:Count")
    assert [row["count"] for row in report["calls"]] == [5]


def test_a_glob_that_matches_nothing_is_named(profd):
    profile = profd.record("mono", build_csharp("Values"), 1, mode="none", calls="Acount")
    assert "no method that ran matches the glob" in " ".join(profile.notes)


@pytest.mark.parametrize("words, cause", [
    (["--calls", " , "], "--calls cannot be empty"),
    (["--coverage", "-F99"], "--coverage needs a glob"),
])
def test_a_missing_glob_is_refused(profd, words, cause):
    assert cause in profd.run("record", *words, "--", "true", status=2).stderr


def values_of(profd, *mono_options):
    report = report_of(profd, "mono", *mono_options, build_csharp("Values"), 1000,
                       call_context=True, lossless=True)
    return {(re.split("[: ]", row["method"])[1], row["name"]): row["values"]
            for row in report["call_values"]}


@pytest.mark.parametrize("interprets", [False, True])
def test_a_call_context_has_its_values(profd, interprets):
    values = values_of(profd, *["--interpreter"] * interprets)
    expected = {
        ("Deposit", "this"): {'Account {id=42, owner="Ann"}': 4},
        ("Deposit", "amount"): {"100": 3, "-5": 1},
        ("Deposit", "note"): {r'"rent \"\u00e9\"\u000a"': 3, f'"{"x" * 64}"...': 1},
        ("Deposit", "result"): {"254": 3, "1035": 1},
        ("Scalars", "yes"): {"true": 1},
        ("Scalars", "letter"): {"'q'": 1},
        ("Scalars", "small"): {"-3": 1},
        ("Scalars", "huge"): {str(2**64 - 1): 1},
        ("Scalars", "half"): {"0.5": 1},
        ("Scalars", "colour"): {"7": 1},
        ("Scalars", "result"): {"1.5": 1},
        ("Shapes", "point"): {"Point {X=1, Y=2}": 1},
        ("Shapes", "array"): {"System.Int32[3]": 1},
        ("Shapes", "boxed"): {"9": 1},
        ("Shapes", "nothing"): {"null": 1},
        ("Shapes", "unset"): {"ref System.Int32": 1},
        ("Shapes", "result"): {"Point {X=2, Y=1}": 1},
        ("Same<int>", "result"): {"11": 1},
    }
    assert {key: values.get(key) for key in expected} == expected
    assert values["Count", "n"]["-1"] == 500
    assert len(values["Count", "n"]) == 256


def known_hits():
    lines = (SOURCES / "Covered.cs").read_text().splitlines()
    return {number: int(found[1]) for number, line in enumerate(lines, 1)
            if (found := re.search(r"// (\d+)$", line))}


def hits_in(path):
    counts = re.findall(r"DA:(\d+),(\d+)\n", path.read_text())
    return {int(line): int(hits) for line, hits in counts}


def test_genhtml_shows_the_known_counts(profd, processes, tmp_path):
    need_tools("genhtml")
    profile = profd.record("mono", build_csharp("Covered"), mode="none", coverage="Covered")
    profd.run("export", profile.path, "-o", "x.lcov")
    genhtml = processes.run("genhtml", "x.lcov", "-o", "html")
    assert "WARNING" not in genhtml.stderr
    assert "(4 of 6 functions)" in genhtml.stdout
    page = next((tmp_path / "html").rglob("Covered.cs.gcov.html")).read_text()
    shown = re.findall(r'"lineNum"> *(\d+) </span><span class="line(?:No)?Cov"> *(\d+) :', page)
    assert known_hits().items() <= {(int(line), int(hits)) for line, hits in shown}
    [row] = profd.report(profile.path)["coverage"]
    assert f"({row['lines_run']} of {row['lines']} lines)" in genhtml.stdout


def test_runs_add_up_and_one_may_end_in_an_unhandled_exception(profd, tmp_path):
    program = build_csharp("Covered")
    profd.run("record", "--coverage", "Covered", "-o", "x.lcov", "--", "sh", "-c",
              f"mono {program}; mono {program} throw", status=1)
    hits = hits_in(tmp_path / "x.lcov")
    assert {line: hits[line] for line in known_hits()} == {
        line: 2 * count for line, count in known_hits().items()}
    calls = re.findall(r"FNDA:(\d+),Covered:(\w+)", (tmp_path / "x.lcov").read_text())
    assert {name: int(count) for count, name in calls} == {
        "Never": 0, "Generic": 10, "Step": 60, "Drain": 2, "Main": 2}


def test_coverage_without_symbols_says_so(profd, tmp_path):
    program = shutil.copy(build_csharp("Covered"), tmp_path)
    profile = profd.record("mono", program, mode="none", coverage="Covered")
    assert "have no symbols" in " ".join(profile.notes)
    refusal = profd.run("export", profile.path, "-o", "x.lcov", status=1)
    assert "no counts of lines" in refusal.stderr
    assert not (tmp_path / "x.lcov").exists()


def assert_hoard(report):
    [heap] = report["heaps"]
    assert heap["whole"]
    classes = {row["class"]: row for row in heap["classes"]}
    for name, objects, size, root, path in [
            ("Blob", 20000, 64, "static Hoard.Sessions", [*KEPT_SESSIONS, "Blob"]),
            ("Session", 20000, 24, "static Hoard.Sessions", KEPT_SESSIONS),
            ("Link", 5000, 24, "static Hoard.Chain", ["Link"]),
            ("Handled", 300, 16, "a GC handle", ["Handled[]", "Handled"])]:
        assert classes[name] == {"class": name, "objects": objects, "bytes": objects * size,
                                 "root": root, "path": path, "path_bytes": objects * size}
    # Mono takes any word on a stack for a reference.
    assert classes.get("Garbage", {"objects": 0})["objects"] < 10
    assert heap["bytes"] == sum(row["bytes"] for row in heap["classes"])


def test_a_snapshot_at_exit_has_what_lives_and_who_made_it(profd):
    report = report_of(profd, "mono", build_csharp("Hoard"), heap_snapshot=True,
                       events="gc_allocation_sample", alloc_interval="8K")
    assert_hoard(report)
    live = {row["function"]: row["total"] for row in report["live"]["sites"]}
    allocated = {row["function"]: row["total"] for row in report["allocations"]["sites"]}
    assert allocated["Hoard:MakeGarbage ()"] == pytest.approx(200000 * 64, rel=0.01)
    assert live.get("Hoard:MakeGarbage ()", 0) <= 2 * 8192
    assert live["Hoard:KeepSessions ()"] > 20000 * 24 / 2


def test_an_attach_gets_a_snapshot_and_coverage(profd, processes):
    target = processes.start_ready(*with_module("coverage=Hoard"), build_csharp("Hoard"), "wait")
    for _ in range(2):
        recording = profd.attach(target.pid, mode="none", heap_snapshot=True, coverage="Hoard")
        path = recording.stop().path
        assert_hoard(profd.report(path))
        profd.run("export", path, "-o", "x.lcov")
        assert max(hits_in(processes.folder / "x.lcov").values()) == 200001
    assert "static Hoard.Chain -> Link\n" in profd.run("report", path).stdout
    end_input(target)


def test_what_needs_the_start_names_its_option(profd, processes):
    target = processes.start_ready(*with_module(), build_csharp("Hoard"), "wait")
    recording = profd.attach(target.pid, mode="none", events="alloc,exception", calls="Hoard",
                             call_context=True, coverage="Hoard")
    recording.stop()
    for option in "alloc", "clauses", "calls=GLOB", "call-context", "coverage=GLOB":
        assert f"Start it with `mono --profile=profd:{option}`" in recording.process.stderr


def test_precompiled_methods_that_cannot_be_counted_are_named(profd, processes):
    target = processes.start_ready(*with_module("calls=System.Console"),
                                   build_csharp("Hoard"), "x")
    if "mscorlib.dll.so" not in Path(f"/proc/{target.pid}/maps").read_text():
        pytest.skip("needs a Mono whose mscorlib is precompiled, as Debian's is")
    assert "-O=-aot" in " ".join(profd.attach(target.pid, mode="none", events="calls").stop().notes)


def test_a_wrong_module_option_is_named_and_the_program_runs(processes):
    mono = processes.run(*with_module("allok,ALLOC"), build_csharp("Covered"))
    assert mono.stderr.count("has no option") == 1 and '"allok"' in mono.stderr


def test_mono_without_the_module_is_told_how_to_load_it(profd, processes):
    target = processes.start_ready("mono", build_csharp("Hoard"), "wait")
    assert "--profile=profd" in profd.run("attach", "-e", "gc", target.pid, status=1).stderr


@pytest.mark.parametrize("attaches", [7, pytest.param(100, marks=pytest.mark.full)])
def test_many_attaches_leave_a_busy_program_correct(profd, processes, attaches):
    target = processes.start_ready(*with_module("alloc,calls,call-context,clauses,coverage"),
                                   build_csharp("Busy"))
    for number in range(attaches):
        recording = profd.attach(target.pid, events="all", collector="perf", max_depth=16)
        target.wait_for_cpu(0.002)
        is_killed = number % 10 == 5
        recording.process.signal(signal.SIGKILL if is_killed else signal.SIGINT)
        recording.process.wait(-signal.SIGKILL if is_killed else 0)
        assert is_killed or "Live heap of pid" in recording.process.stderr
    end_input(target)
    assert target.stdout == "ready\ncorrect\n"
