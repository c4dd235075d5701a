"""Functions of one name have a row each, in every reader, and `diff` matches them across builds."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support import WORKLOADS
from support.dotnet import dotnet_command
from support.exports import EXPORT_NAMES, decoded
from support.made_stream import Code, MadeStream
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.reports import functions, parse_report
from support.stream import stream_class
from support.tolerance import assert_share

SOURCES = WORKLOADS / "namesakes"
UNIT = 0.04
# The number in each function's BURN.
UNITS = {"overload(int)": 1, "overload(double)": 2,
         "helper (left/part.cc)": 1, "helper (right/part.cc)": 2,
         "main::{lambda}::operator() #1": 1, "main::{lambda}::operator() #2": 2}
ALL_UNITS = 12


def build(workload, *flags, sources=SOURCES):
    return workload(sources / "main.cc", *sorted(sources.glob("*/part.cc")), *flags)


def record(profd, *command, **options):
    recording = profd.launch(*command, frequency=1999, **options)
    recording.finish()
    return recording.path


def rows(report, word=""):
    """A name that has two rows is an error."""
    found = [row for row in report["functions"] if word in row["name"]]
    assert len({(row["name"], row["module"]) for row in found}) == len(found)
    return {row["name"]: row for row in found}


def as_the_release_wrote_it(path):
    """The release had no signatures, and no name for a lambda's type."""
    stream = stream_class().FromString(subprocess.check_output(["zstd", "-dc", path]))
    for packet in stream.packets:
        if packet.HasField("names"):
            for column in ("signatures", "local_files", "folded_counts", "maybe_folded_counts",
                           "start_lines"):
                packet.names.ClearField(column)
        if packet.HasField("definitions"):
            strings = packet.definitions.strings
            strings[:] = [text.replace("{lambda}", "{unnamed type}") for text in strings]
    path.with_suffix(".old").write_bytes(stream.SerializeToString())
    return path.with_suffix(".old")


def changes(profd, before, after):
    result = json.loads(profd.run("diff", "--json", before, after).stdout)
    return {row["name"]: row["total"] for row in result["functions"]}


def matched_by_number(profd, *sides):
    result = json.loads(profd.run("diff", "--json", *sides).stdout)
    return {row["name"] for row in result["functions"] if row["matched_by_number"]}


def test_diff_marks_the_numbered_functions_of_each_language(profd, tmp_path):
    numbered = {"run()::{lambda(int)#1}::operator()", "main::$_0::operator()", "app.main.__lambda2",
                "code::both::{closure#0}", "main.main.func1", "main.run.gowrap1", "main.f-range1",
                "Main.lambda$main$0", "Main$1.run", "P+<>c.<Main>b__0_1", "P+<Run>d__3.MoveNext",
                "P.<Main>g__Local|0_0", "P:<Main>m__0 (int)", "Work.fun #2"}
    others = {"work #5f1c09ab", "work #12345678", "main.function", "sha256", "Main$Inner.run"}
    stream = MadeStream()
    for name in sorted(numbered | others):
        stream.sample(Code((name,), ""))
    path = stream.save(tmp_path)
    assert matched_by_number(profd, path, path) == numbered


def test_one_other_build_in_a_side_is_enough_for_the_mark(profd, tmp_path):
    for build_id in "a", "b":
        stream = MadeStream()
        stream.sample("main.main.func1")
        for packet in stream.message.packets:
            for mapping in packet.definitions.mappings:
                mapping.build_id = build_id.encode()
        stream.save(tmp_path, build_id)
    assert not matched_by_number(profd, "a", "vs", "a", "a")
    assert matched_by_number(profd, "a", "vs", "a", "b") == {"main.main.func1"}


def test_a_report_over_two_builds_marks_its_numbered_functions(profd, tmp_path):
    def notes(function, *build_ids):
        streams = [MadeStream() for _ in build_ids]
        for stream, build_id in zip(streams, build_ids):
            stream.sample(function)
            stream.end()
            for packet in stream.message.packets:
                for mapping in packet.definitions.mappings:
                    mapping.build_id = build_id
        (tmp_path / "joined").write_bytes(b"".join(stream.to_bytes() for stream in streams))
        return profd.report(tmp_path / "joined")["notes"]

    [note] = notes("main.main.func1", b"a", b"b")
    assert "numbered functions in app are uncertain" in note
    assert not notes("main.main.func1", b"a", b"a") and not notes("main.main", b"a", b"b")


@pytest.mark.parametrize("releases, expected", [
    (["6.1", "6.1"], {"show #0", "show #1"}), (["6.1", "6.2"], {"show"})])
def test_a_kernel_function_keeps_its_row_across_an_upgrade(profd, tmp_path, releases, expected):
    """Its number is its place, which means something only within one kernel."""
    with open(tmp_path / "joined", "wb") as file:
        for place, release in enumerate(releases):
            stream = MadeStream()
            stream.sample(Code(("show",), "[kernel]", kind="kernel"))
            signature = stream.string(f"show #{place}")
            stream.end()
            stream.message.packets[0].header.kernel_release = release
            for packet in stream.message.packets:
                if packet.HasField("names"):
                    packet.names.signatures.append(signature)
            file.write(stream.to_bytes())
    assert set(rows(profd.report(tmp_path / "joined"))) == expected


def test_folded_c_without_dwarf_is_marked(profd, workload, tmp_path):
    need_tools("ld.lld")
    program = workload("namesakes/folded.c", "-g0", "-ffunction-sections", "-fno-ipa-icf",
                       "-fuse-ld=lld", "-Wl,--icf=all")
    profd.run("export", record(profd, program), "-o", "part.profd", "--from", "1ms")
    assert set(rows(profd.report(tmp_path / "part.profd"), "same")) == {"same_a (+1 maybe folded)"}


def test_every_reader_shows_each_by_itself(profd, workload, tmp_path):
    path = record(profd, build(workload), UNIT)
    report = profd.report(path)
    found = rows(report)
    instances = sorted(rows(report, "instance"))
    assert [name[-7:] for name in instances] == ["...1>()", "...2>()"]
    assert max(map(len, instances)) < 120
    samples = found["main"]["total_samples"]
    for name, units in (UNITS | {instances[0]: 1, instances[1]: 2}).items():
        assert_share(found[name]["total_samples"] / samples, units / ALL_UNITS, samples, name)

    for export in EXPORT_NAMES:
        profd.run("export", path, "-o", export)
        assert all(name in decoded(tmp_path / export) for name in UNITS), export
    profd.run("export", path, "-o", "part.profd", "--from", "1ms")
    assert set(UNITS) <= set(rows(profd.report(tmp_path / "part.profd")))

    for glob, expected in (("overload", {"overload(int)", "overload(double)"}),
                           ("overload(int)", {"overload(int)"})):
        text = profd.run("report", "--callers", glob, path).stdout
        assert set(re.findall(r"overload\(\w+\)", text)) == expected


def test_top(profd, processes, workload):
    target = processes.start("sh", "-c", 'while :; do "$0" 0.005; done', build(workload))
    text = profd.run("top", "--interval", "1s", "--duration", "1s", target.pid).stdout
    assert "overload(int)" in text and "overload(double)" in text


def test_dump(profd, processes, workload):
    target = processes.start(workload("namesakes/waiting.cc"))
    target.wait_for("ready")
    wait_until(lambda: process_state(target.pid) == "S", "the target to wait")
    [thread] = parse_report(profd.run("dump", "--json", target.pid).stdout)["threads"]
    assert "wait_in(double) wait_in(int) main" in " ".join(functions(thread))


def test_diff_across_a_rebuild_and_against_the_release(profd, workload, tmp_path):
    """The second build is from another folder, and all its lines have moved."""
    moved = shutil.copytree(SOURCES, tmp_path / "moved")
    for source in moved.rglob("*.cc"):
        source.write_text("\n" * 7 + source.read_text())
    before = record(profd, build(workload), UNIT)
    after = record(profd, build(workload, "-DHEAVIER=3", sources=moved), UNIT)

    found = changes(profd, before, after)
    assert all(found[name]["before"] and found[name]["after"] for name in UNITS)
    assert [name for name in UNITS if found[name]["verdict"] != "noise"] == ["overload(double)"]

    lambdas = {name for name in UNITS if "lambda" in name}
    assert matched_by_number(profd, before, after) == lambdas
    assert not matched_by_number(profd, before, before)
    text = profd.run("diff", "-n", "all", before, after).stdout
    assert set(re.findall(r"  (\S+ #\d) \(matched by number\)", text)) == lambdas

    found = changes(profd, as_the_release_wrote_it(before), after)
    assert not set(UNITS) & set(found)
    assert found["overload"]["after"] > 2 * found["overload"]["before"] > 0
    for name in "helper", "main::{lambda}::operator()":
        assert found[name]["before"] and found[name]["verdict"] == "noise"


def test_instances_in_go(profd, workload):
    need_tools("go")
    found = rows(profd.report(record(profd, workload("namesakes/generic.go"))), "main.work")
    assert len([row for row in found.values() if row["self_share"] > 0.15]) == 2, list(found)
    assert all("int" in name or "float64" in name for name in found)


def assert_two_overloads(report, word, light, heavy):
    found = rows(report, word)
    assert set(found) == {light, heavy}
    assert found[heavy]["self_samples"] > found[light]["self_samples"] > 20


@pytest.mark.parametrize("options", [{}, {"events": "jit"}])
def test_overloads_in_dotnet(profd, options):
    report = profd.report(record(profd, *dotnet_command("Overloads", 0.15), **options))
    names = ["Overloads.Work(int32)",
             "Overloads.Work(System.Collections.Generic.List`1<string>, float64[,]&)"]
    assert_two_overloads(report, "Overloads.Work", *names)
    if options:
        assert set(names) <= {row["method"] for row in report["compiles"]}


def test_generic_types_in_dotnet_have_the_same_rows_with_events(profd):
    plain, with_events = (
        {name for name in rows(profd.report(record(profd, *dotnet_command("Generics", 0.4),
                                                   **options), limit=1000))
         if name.startswith(("Box`1", "Odd."))} for options in ({}, {"events": "jit"}))
    assert sorted(plain) == sorted(with_events)
    assert len([name for name in plain if name.startswith("Odd.")]) == 4
    assert {name for name in plain if name.startswith("Box")} == {
        f"Box`1[{argument}].{method}" for method in ("Work(int32)", "Work(!0[])", "Single(int32)")
        for argument in ("System.Int32", "System.__Canon",
                         "System.ValueTuple`2[System.Int64,System.__Canon]")}


@pytest.mark.parametrize("options", [{}, {"events": "jit"}])
def test_overloads_that_dotnet_spells_alike_are_marked(profd, options):
    report = profd.report(record(profd, *dotnet_command("Alike", 0.3), **options))
    assert sorted(re.findall(r"the row of (Alike\S+) is a sum", " ".join(report["notes"]))) == [
        "Alike.Run()", "Alike.Take(Inner)"]


def test_overloads_in_mono(profd, workload):
    need_tools("mono", "mcs")
    program = workload("dotnet/Overloads.cs", "-out:Overloads.exe", name="Overloads.exe")
    assert_two_overloads(profd.report(record(profd, "mono", program, 0.1)), "Overloads:Work",
                         "Overloads:Work (int)",
                         "Overloads:Work (System.Collections.Generic.List`1<string>,double[,]&)")


def test_overloads_in_java(profd, workload):
    need_tools("java", "javac")
    folder = workload("namesakes/Overloads.java", name="Overloads.class").parent
    path = record(profd, "java", "-XX:-Inline", "-XX:TieredStopAtLevel=1", "-cp", folder,
                  "Overloads", 0.2)
    assert_two_overloads(profd.report(path), "Overloads.work", "Overloads.work(int)",
                         "Overloads.work(double)")


def test_the_kernels_statics(profd):
    """Two files of the kernel have an m_start, for a process's maps and for its mounts."""
    need_root("to see the kernel's stacks")
    path = record(profd, sys.executable, "-c", """if True:
        import os, time
        files = [os.open(f"/proc/self/{name}", os.O_RDONLY) for name in ("maps", "mounts")]
        while time.process_time() < 1:
            for file in files * 20:
                os.pread(file, 1, 0)
        """)
    names = rows(profd.report(path, limit=1000), "m_start")
    assert len([name for name in names if name.startswith("m_start #")]) == 2
