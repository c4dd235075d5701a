"""profd annotate beside perf annotate and objdump, on managed code, and with the filters."""

import math
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.annotation import SOURCES, annotate, objdump, perf_annotate, row_of
from support.made_stream import Code, MadeStream, kernel, python
from support.needs import need_tools
from support.readers import assert_cause_and_cure
from support.tolerance import STANDARD_ERRORS, assert_share

ROUNDS = 50_000_000
FLAGS = {"divide.c": [], "divide.cc": [], "divide.rs": ["-O", "-g"], "divide.go": []}


def symbol_of(program):
    (symbol,) = re.findall(r" [tT] (divide|main\.divide|_ZN3svc6divideEm|_\w+6divide6divide\w*)$",
                           subprocess.check_output(["nm", program], text=True), re.MULTILINE)
    return symbol


def operation(text):
    """Alike for objdump and Capstone, which always spells a size."""
    word = re.sub(r"^((cs|data16) +)+", "", text).split()[0]
    return "nop" if re.match(r"xchg +%ax,%ax", text) else word.rstrip("bwlq")


@pytest.mark.parametrize("source", FLAGS)
def test_it_agrees_with_perf_and_objdump(profd, processes, workload, tmp_path, source):
    need_tools("perf", "objdump")
    program = workload(f"annotate/{source}", *FLAGS[source])
    # Both sample one run, since a neighbour on the core changes where the time goes.
    processes.run("perf", "record", "-e", "cpu-clock", "-F", 4001, "-N", "--no-bpf-event", "--",
                  profd.program, "record", "-F", 4999, "--", program, ROUNDS)
    annotation, symbol = annotate(profd, "divide"), symbol_of(program)
    ours = {int(row["address"], 16): row for row in annotation["instructions"]}
    listed = objdump(program, symbol)

    assert list(ours) == [address for address in listed if listed[address][0] != "int3"]
    targets = set()
    for address, row in ours.items():
        text, line = listed[address]
        assert operation(row["text"]) == operation(text), (row, text)
        assert row["line"] in (line, 0), (row, line)
        if jump := re.match(r"j\w+ +([0-9a-f]+) ", text):
            targets.add(int(jump[1], 16))
            assert row["text"].split()[1] == f"0x{jump[1]}"
    assert {address for address, row in ours.items() if row["jump_target"]} == targets & set(ours)

    counts = perf_annotate(tmp_path / "perf.data", symbol)
    samples, own_samples = sum(counts.values()), annotation["samples"]
    assert min(samples, own_samples) > 200
    for address, row in ours.items():
        theirs = counts.get(address, 0) / samples
        mean = (theirs + row["share"]) / 2
        error = math.sqrt(max(mean * (1 - mean), 0.01) * (1 / samples + 1 / own_samples))
        assert abs(row["share"] - theirs) <= STANDARD_ERRORS * error, (row, theirs)

    rows = list(ours.values())
    hot = row_of(annotation, "// hot" if source != "divide.c" else "/* hot")
    divisions = [i for i, row in enumerate(rows) if operation(row["text"]) == "div"]
    assert {rows[i]["line"] for i in divisions} == {hot["line"]}
    assert rows.index(max(rows, key=lambda row: row["share"])) - 1 in divisions
    assert hot["inlined"] == (source == "divide.cc")
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    for row in annotation["lines"]:
        assert row["share"] == pytest.approx(sum(
            each["share"] for each in rows
            if (each["file"], each["line"]) == (row["file"], row["line"])))
    own = [row for row in annotation["lines"]
           if row["file"] == str(SOURCES / source) and row["line"]]
    texts = (SOURCES / source).read_text().splitlines()
    assert len(own) > 5 and all(row["text"] == texts[row["line"] - 1] for row in own)
    assert not annotation["notes"]


def test_the_listing_marks_inlined_code_and_jumps(profd, workload):
    program = workload("annotate/divide.cc")
    profd.run("record", "-F", 4999, "--", program, ROUNDS // 2)
    text = profd.run("annotate", "divide").stdout
    assert re.search(r"% +\d+ +value = third.apply.*\n(.*\n)+Inlined: svc::Divisor<.*apply", text)
    assert re.search(r"inlined svc::.*apply, divide.cc:\d+  return value / by; // hot\n"
                     r"(.* [0-9a-f]+  \w.*\n)*.* [0-9a-f]+  divq ", text)
    target = re.search(r"j\w+ 0x([0-9a-f]+) \(back\)", text)[1]
    assert re.search(rf"> +{target}  ", text)
    assert "skid" in text

    inlined = annotate(profd, "apply")
    assert any(row["text"].startswith("divq") for row in inlined["instructions"])
    assert {row["line"] for row in inlined["instructions"]} == {row_of(inlined, "// hot")["line"]}

    caller = annotate(profd, "main")
    call = max(caller["instructions"], key=lambda row: row["total_share"])
    assert re.fullmatch(r"callq 0x\w+ <svc::divide>", call["text"])


def test_lines_come_from_the_file_where_the_recording_has_none(profd, workload):
    profd.run("record", "--no-inline", "--", workload("annotate/divide.c"), ROUNDS // 2)
    assert row_of(annotate(profd, "main"), "/* call")["total_share"] == 1


def test_a_pprof_file_has_lines(profd, workload):
    profd.run("record", "-o", "x.pb.gz", "--", workload("annotate/divide.c"), ROUNDS // 5)
    annotation = annotate(profd, "main", "x.pb.gz")
    assert row_of(annotation, "/* call")["total_share"] == 1 and not annotation["instructions"]


def test_hiding_its_host_leaves_an_inlined_function_its_own_code(profd, workload):
    profd.run("record", "-F", 4999, "--", workload("annotate/divide.cc"), ROUNDS // 2)
    assert annotate(profd, "apply", "--hide", "svc::divide")["instructions"] == annotate(
        profd, "apply")["instructions"]


def test_stripped_code_has_instructions(profd, workload):
    profd.run("record", "--", workload("annotate/divide.c", "-s"), ROUNDS // 2)
    name = profd.report("profile.profd")["functions"][0]["name"]
    annotation = annotate(profd, name)
    assert annotation["instructions"][0]["address"] == name.partition("+")[2]
    assert not annotation["lines"] and "no debug information" in annotation["notes"][0]


def assert_split(annotation):
    assert not annotation["instructions"]
    for text, share in ("three quarters", 0.75), ("a quarter", 0.25):
        assert_share(row_of(annotation, text)["total_share"], share, annotation["total_samples"])


@pytest.mark.collectors("bpf")
def test_python_by_line(profd, collector):
    profd.run("record", "--collector", collector, "--", "/usr/bin/python3", SOURCES / "lines.py",
              0.5)
    assert_split(annotation := annotate(profd, "split"))
    assert annotation["lines"][0]["text"] == "def split(seconds):" and not annotation["notes"]
    assert row_of(annotate(profd, "burn"), "sum(range")["share"] > 0.7


@pytest.mark.collectors("bpf")
@pytest.mark.nodes(in_ci=[26])
def test_javascript_by_line(profd, collector, node):
    profd.run("record", "--collector", collector, "--", node.executable, SOURCES / "lines.cjs",
              0.6)
    assert_split(annotate(profd, "split"))


@pytest.mark.collectors("bpf")
@pytest.mark.jvms(in_ci=[])
def test_java_by_line_with_its_source_found_by_package(profd, processes, collector, jvm, tmp_path):
    source = tmp_path / "src/main/java/shop/Lines.java"
    source.parent.mkdir(parents=True)
    source.write_text((SOURCES / "Lines.java").read_text())
    processes.run(jvm.program("javac"), "-d", ".", source)
    profd.run("record", "--collector", collector, "--", jvm.program(), "shop.Lines", 1)
    assert_split(annotate(profd, "Lines.split"))


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "app.py"
    path.write_text("def work():\n" + "".join(f"    step({line})\n" for line in range(2, 301)))
    return path


def shares(annotation, key="share"):
    return {row["line"]: row[key] for row in annotation["lines"] if row[key]}


def test_filters_metrics_and_recursion(profd, script, tmp_path):
    stream = MadeStream()
    at = {line: python("work", str(script), line) for line in (2, 3, 4)}
    stream.sample(at[2], count=3)
    stream.sample(at[4], at[4], at[3], thread=(10, 11, "helper"))
    stream.sample(at[4], kernel("read"), count=4)
    stream.event("alloc", at[3], tag=0, size=300, weight=300)
    stream.event("alloc", at[4], tag=0, size=100, weight=100)
    stream.save(tmp_path)
    whole = annotate(profd, "work")
    assert shares(whole) == {2: 3 / 4, 3: 1 / 4}
    assert shares(whole, "total_share") == {2: 3 / 8, 3: 1 / 8, 4: 5 / 8}
    assert shares(annotate(profd, "work", "--thread", "helper")) == {3: 1}
    assert shares(annotate(profd, "work", "--metric", "alloc-bytes")) == {3: 3 / 4, 4: 1 / 4}


@pytest.mark.parametrize("seed", range(3))
def test_random_stacks_give_the_lines_of_report(profd, tmp_path, seed):
    chance, stream = random.Random(seed), MadeStream()
    for _ in range(100):
        stream.sample(*[Code(tuple(chance.choices("abc", k=chance.randint(1, 3))),
                             line=chance.randint(1, 5)) for _ in range(chance.randint(1, 6))],
                      count=chance.randint(1, 9))
    report = profd.report(stream.save(tmp_path))
    for name in "abc":
        own = [row for row in annotate(profd, name)["lines"] if not row["inlined"]]
        assert {row["line"]: (row["weight"], row["total_weight"]) for row in own} == {
            row["line"]: (row["self_weight"], row["total_weight"])
            for row in report["lines"] if row["function"] == name}


def test_a_long_function_shows_its_warm_parts_and_loses_no_share(profd, script, tmp_path):
    stream = MadeStream()
    for line, count in (100, 900), (200, 1), (300, 99):
        stream.sample(python("work", str(script), line), count=count)
    stream.save(tmp_path)
    text = profd.run("annotate", "work").stdout
    assert [int(line) for line in re.findall(r"step\((\d+)\)", text)] == [
        *range(97, 104), *range(297, 301)]
    assert re.search(r"0\.10% +0\.10% +\.\.\. 193 lines", text)
    assert profd.run("annotate", "work", "--full").stdout.count("step(") == 299


def test_choosing_the_function(profd, tmp_path):
    stream = MadeStream()
    stream.sample("svc::validate", count=2)
    stream.sample(Code(("db::validate",), "/lib/libdb.so"), kernel("vfs_read"))
    stream.save(tmp_path, "other.profd")
    run = profd.run("annotate", "validate", "other.profd")
    assert "svc::validate in app" in run.stdout and "db::validate in libdb.so" in run.stderr
    assert annotate(profd, "-i", "other.profd", "validate", "--module", "libdb*")[
        "function"] == "db::validate"
    assert "svc::validate" in profd.run("annotate", "valdate", "other.profd", status=1).stderr
    assert_cause_and_cure(profd.run("annotate", "vfs_read", "other.profd", status=1),
                          "only by name")
    assert_cause_and_cure(profd.run("annotate", status=2), "needs a function")


def test_recording_does_not_load_capstone(profd):
    recording = profd.launch("cat", include_source=True, format="html")
    assert "capstone" not in Path(f"/proc/{recording.process.pid}/maps").read_text()
