"""pprof profiles as input: those of Go's runtime, made ones, and damaged ones."""

import gzip
import json
import random
import re
import shutil
import subprocess
import zlib

import pytest

from support.go import build_go
from support.made_pprof import MadePprof
from support.made_stream import (HOSTILE_NAMES, Code, MadeStream, is_safe_for_a_terminal, java,
                                 javascript, jit, python)
from support.random_recording import random_recording
from support.readers import assert_cause_and_cure, read_folded, run_pprof


def weights(report):
    return {row["name"]: (row["self_weight"], row["total_weight"]) for row in report["functions"]}


def pprof_weights(path, sample_type, unit, *options):
    table = run_pprof(path, "-top", "-nodefraction=0", "-nodecount=100000", "-symbolize=none",
                      f"-sample_index={sample_type}", f"-unit={unit}", *options)
    rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)"
                      r"(?: \((?:partial-)?inline\))?$", table)
    return {name: (int(own), int(total)) for own, total, name in rows}


@pytest.mark.parametrize("release", ["debian", pytest.param("newest", marks=pytest.mark.full)])
def test_gos_own_profiles_give_the_figures_of_go_tool_pprof(profd, processes, tmp_path, release):
    processes.run(build_go(release, "go_own_profiles.go"))
    for name, default, unit, sample_type in [
            ("cpu", True, "nanoseconds", "cpu"), ("cpu", False, "count", "samples"),
            ("heap", True, "bytes", "inuse_space"), ("heap", False, "bytes", "alloc_space"),
            ("heap", False, "count", "alloc_objects"), ("block", True, "nanoseconds", "delay"),
            ("goroutine", True, "count", "goroutine")]:
        path = tmp_path / f"{name}.pprof"
        report = profd.report(path, **({} if default else {"sample_type": sample_type}))
        expected = pprof_weights(path, sample_type, unit)
        assert (report["format"], report["metric"], report["unit"]) == ("pprof", sample_type, unit)
        assert {name: pair for name, pair in weights(report).items() if pair[1]} == expected
        assert report["weight"] == sum(own for own, _ in expected.values()) > 0

    cpu, heap = tmp_path / "cpu.pprof", tmp_path / "heap.pprof"
    assert weights(profd.report(cpu, label="route=/cart")) == pprof_weights(
        cpu, "cpu", "ns", "-tagfocus=route=/cart")
    assert profd.report(heap, metric="alloc-bytes") == profd.report(heap, sample_type="alloc_space")
    text = profd.run("report", heap).stdout
    shown = re.search(r"Metric +inuse_space: ([\d.]+) MiB .*alloc_objects", text)
    in_use = sum(own for own, _ in pprof_weights(heap, "inuse_space", "B").values())
    assert float(shown[1]) == pytest.approx(in_use / 2**20, abs=0.01)
    assert "Bytes" in text and not re.search("CPU|Time|Hz|lost|PID", text)
    profd.run("export", heap, "-o", "again.pb.gz")
    assert pprof_weights(tmp_path / "again.pb.gz", "inuse_space", "B") == pprof_weights(
        heap, "inuse_space", "B")


def assert_no_change(profd, first, second, *options):
    for sides in (first, second), (second, first):
        answer = json.loads(profd.run("diff", "--json", "--fail-above=0", *options, *sides).stdout)
        assert answer["functions"] and not [
            row for row in answer["functions"] for column in ("self", "total")
            if row[column]["before"] != row[column]["after"]]


def test_a_recording_of_any_runtime_equals_its_export(profd, tmp_path):
    stream = MadeStream()
    for code in (python("main"), python("run", "/srv/a.py"), python("run", "/srv/b.py"),
                 java("shop.Cart.add", "shop.Cart.sum"), java("Main$$Lambda/0x7f1c.run"),
                 java("shop.Cart.new", traits=["bytecode"]), javascript("run"), javascript("main"),
                 jit("Program.Main"), Code((), "/bin/stripped", offset=0x1234)):
        stream.sample("main", code, count=500)
    stream.save(tmp_path, "in")
    profd.run("export", "in", "-o", "out.pb.gz")
    assert_no_change(profd, "in", "out.pb.gz")
    before, after = ({(row["name"], row["module"]) for row in profd.report(path)["functions"]}
                     for path in (tmp_path / "in", tmp_path / "out.pb.gz"))
    assert before == after


@pytest.mark.parametrize("seed", range(4))
def test_a_round_trip_keeps_every_figure(profd, tmp_path, seed):
    random_recording(random.Random(seed), tmp_path, "in", 300)
    for metric in "samples", "alloc-bytes":
        profd.run("export", "in", "--metric", metric, "-o", "1.pb.gz")
        profd.run("export", "1.pb.gz", "-o", "2.pb.gz")
        folded = profd.run("export", "in", "--metric", metric, "-f", "folded").stdout
        (tmp_path / "1.folded").write_text(folded)
        for name in "1.pb.gz", "2.pb.gz", "1.folded":
            assert profd.run("export", name, "-f", "folded").stdout == folded, name
        assert_no_change(profd, "in", "2.pb.gz", "--metric", metric)
        before, after = (profd.report(tmp_path / "in", metric=metric),
                         profd.report(tmp_path / "2.pb.gz"))
        assert after["weight"] == before["weight"]
        assert {(row["pid"], row["tid"], row["weight"]) for row in after["threads"]} == {
            (row["pid"], row["tid"], row["weight"]) for row in before["threads"]}


@pytest.mark.parametrize("sample_type, weight, unit, shown", [
    ("wall/Milliseconds", 1500 * 10**6, "nanoseconds", "wall: 1.50 s"),
    ("cpu/µs", 1500_000, "nanoseconds", "cpu: 1.50 ms"),
    ("space/kilobytes", 1500 * 1024, "bytes", "space: 1.46 MiB"),
    ("energy/joules", 1500, "joules", "energy: 1,500 joules"),
    ("/", 1500, "count", "value: 1,500")])
def test_units_are_the_files_own(profd, tmp_path, sample_type, weight, unit, shown):
    made = MadePprof(sample_type)
    made.sample(["main", "work"], 1500)
    report = profd.report(made.save(tmp_path))
    assert (report["weight"], report["unit"]) == (weight, unit)
    assert f"Metric    {shown}\n" in profd.run("report", "in").stdout


def test_the_files_default_type_large_counts_and_labels(profd, tmp_path):
    made = MadePprof("objects/count", "space/bytes", "other/count")
    made.message.default_measure = made.string("space")
    made.sample(["a"], 2**34 + 1, 2**60, 0, pid=7, thread="io", size=64)
    made.sample(["b"], 1, 5, 0, pid="none")
    report = profd.report(made.save(tmp_path))
    assert (report["metric"], report["samples"], report["weight"]) == (
        "space", 2**34 + 2, 2**60 + 5)
    for choice in {"pid": 7}, {"thread": "io"}, {"label": "size=64"}:
        assert profd.report(tmp_path / "in", **choice)["weight"] == 2**60
    assert profd.report(tmp_path / "in", label="pid=none")["weight"] == 5
    assert_cause_and_cure(profd.run("report", "in", "--sample-type=other"), "holds no other")


def test_addresses_are_named_from_the_program(profd, workload, tmp_path):
    program = shutil.copy(workload("spin.c"), tmp_path / "spin")
    symbols = subprocess.check_output(["nm", program], text=True)
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    made = MadePprof("samples/count")
    made.message.mappings.add(id=9, start=0x55001000, end=0x55002000, file_offset=0x1000,
                              path=made.string("/gone/spin"),
                              build_id=made.string(notes.split("Build ID: ")[1].split()[0]))
    made.message.locations.add(id=1, mapping=9, address=0x55000000 + int(
        re.search(r"(\w+) T main\n", symbols)[1], 16))
    made.message.samples.add(locations=[1], values=[3])
    made.save(tmp_path)
    assert re.fullmatch(r"spin\+0x\w+ 3\n", profd.run("export", "in", "-ffolded").stdout)
    assert "--symbols" in profd.run("report", "in").stdout
    assert profd.run("export", "in", "-ffolded", "--symbols=.").stdout == "main 3\n"


def test_hostile_names_stay_text(profd, tmp_path):
    for name in HOSTILE_NAMES:
        made = MadePprof(f"{name}/count", f"{name}2/{name}")
        made.sample([name], 1, 2, thread=name, **{name: name})
        made.message.comments.append(made.string(name))
        made.save(tmp_path)
        for words in ["report", "in"], ["diff", "in", "in"]:
            assert is_safe_for_a_terminal(profd.run(*words).stdout_bytes)


def cpu_profile(**counts):
    made = MadePprof("samples/count", "cpu/nanoseconds")
    for name, count in counts.items():
        made.sample(["main", name], count, count * 10**6)
    return made


def test_diff_compares_what_measures_the_same(profd, tmp_path):
    cpu_profile(parse=1000, render=3000).save(tmp_path, "go")
    for mode in "cpu", "wall":
        stream = MadeStream(mode)
        stream.sample("main", "parse", count=1500)
        stream.sample("main", "render", count=3010)
        stream.save(tmp_path, mode)
    answer = json.loads(profd.run("diff", "--json", "--fail-above=5", "go", "cpu", status=1).stdout)
    assert {row["name"]: row["self"]["verdict"] for row in answer["functions"]} == {
        "parse": "worse", "render": "noise", "main": "noise"}
    assert_cause_and_cure(profd.run("diff", "go", "wall", status=1), "the other wall")
    assert_cause_and_cure(profd.run("diff", "go", "go", "--by=rate", status=1), "duration")
    with open(tmp_path / "go", "rb") as piped:
        both = profd.run("export", "go", "-", "--sample-type=samples", "-ffolded", stdin=piped)
    assert read_folded(both.stdout) == {"main;parse": 2000, "main;render": 6000}


def test_the_page_shows_the_files_measure(profd, page, show, tmp_path):
    made = MadePprof("inuse_objects/count", "inuse_space/bytes")
    made.sample(["main", "<b>load</b>"], 3, 3 << 20)
    made.sample(["main"], 1, 1 << 20)
    show(made.save(tmp_path))
    assert "inuse_space: 4.00 MiB in 4 inuse_objects" in page.text("body")
    assert any("75.00%" in row and "<b>load</b>" in row for row in page.rows())
    assert not page.find("#strip").is_displayed()


@pytest.mark.parametrize("words, status, cause", [
    ("report in --from 1s", 2, "no times"), ("export in -o x.trace.json", 1, "no times"),
    ("export in -o x.firefox.json", 1, "no times"), ("export in -o x.profd", 2, "only recordings"),
    ("report in --sample-type heap", 2, 'no sample type "heap"'),
    ("report in --metric lock-time", 2, 'no sample type "delay"'),
    ("report in --metric blame", 2, "has no blame"), ("report in own", 1, "cannot be added up"),
    ("report own --sample-type cpu", 2, "is a recording"), ("report in --pid 5", 1, "match none")])
def test_what_such_a_profile_cannot_give(profd, tmp_path, words, status, cause):
    cpu_profile(work=5).save(tmp_path)
    MadeStream().save(tmp_path, "own")
    assert_cause_and_cure(profd.run(*words.split(), status=status), cause)
    assert not list(tmp_path.glob("x*"))


def changed(change):
    made = cpu_profile(work=5)
    change(made.message)
    return made.to_bytes()


def bomb():
    return zlib.compress(bytes(1 << 20), wbits=31) * 4000


DAMAGE = {
    "cut short": lambda: gzip.compress(cpu_profile(work=5).to_bytes())[:-1],
    "incorrect data check": lambda: gzip.compress(cpu_profile(work=5).to_bytes())[:-8] + bytes(8),
    "joined with cat": lambda: gzip.compress(cpu_profile(work=5).to_bytes()) * 2,
    "does not define": lambda: changed(lambda m: m.samples[0].locations.append(3)),
    "does not hold": lambda: changed(lambda m: m.strings.pop()),
    "one value for each": lambda: changed(lambda m: m.samples[0].values.pop()),
    "no sample type": lambda: changed(lambda m: m.ClearField("measures")),
    "negative values": lambda: changed(lambda m: m.samples.add(values=[1, -1])),
    "limit of 2^63": lambda: changed(lambda m: m.samples.add(values=[1, 2**63 - 1])),
    "limit of 2^52": lambda: changed(lambda m: m.samples.add(values=[2**62, 1])),
    "limit of 256 labels": lambda: changed(
        lambda m: m.samples.add(values=[1, 1], labels=[{}] * 257)),
    "limit of 131,072 frames": lambda: changed(
        lambda m: m.samples[0].locations.extend([m.locations[0].id] * 2**17)),
    "limit of 512 MiB": bomb,
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(profd, tmp_path, cause):
    (tmp_path / "in").write_bytes(DAMAGE[cause]())
    process = profd.run("report", "in", status=1)
    assert_cause_and_cure(process, cause)
    assert not process.stdout


def test_no_cut_of_a_profile_is_read_as_whole(profd, tmp_path):
    data = cpu_profile(work=5).to_bytes()
    for size in range(2, len(data), 3):
        (tmp_path / "in").write_bytes(data[:size])
        assert_cause_and_cure(profd.run("report", "in", status=1), "pprof profile")


def test_a_missing_file_gets_the_cure_for_all_formats(profd):
    assert "a pprof profile" in profd.run("report", "nope.pprof", status=1).stderr
