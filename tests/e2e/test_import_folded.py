"""Folded stacks as input: from py-spy and perf, as people save them, and damaged."""

import gzip
import json
import re

import pytest

from support import BUILD, WORKLOADS
from support.made_pprof import folded_as_pprof
from support.needs import need_files, need_root, need_tools
from support.readers import assert_cause_and_cure, pprof_top, read_folded

TEXT = "main;parse 30\nmain;std::map<a, b>::find 12\nmain;café;write_[k] 1\n"
COUNTS = {"main;parse": 30, "main;std::map<a, b>::find": 12, "main;café;write_[k]": 1}


def assert_pprof_agrees(profd, path, text):
    """`text` is the file's, with the names that profd is to show."""
    report = profd.report(path)
    expected = pprof_top(folded_as_pprof(text).save(path.parent, "oracle"), "-symbolize=none")
    assert {row["name"]: (row["self_weight"], row["total_weight"])
            for row in report["functions"]} == expected
    assert report["weight"] == sum(own for own, _ in expected.values()) > 10
    return report


def test_py_spys_file_gives_the_figures_of_go_tool_pprof(profd, processes, tmp_path):
    spy = BUILD / "py-spy/bin/py-spy"
    need_files(str(spy))
    need_root("for py-spy to attach")
    target = processes.start_ready("/usr/bin/python3", WORKLOADS / "python/two_lines.py")
    processes.run(spy, "record", "--format=raw", "--duration=1", "--idle", "-o", "spy.txt",
                  "--pid", target.pid)
    text = (tmp_path / "spy.txt").read_text()
    report = assert_pprof_agrees(profd, tmp_path / "spy.txt", re.sub(r" \(\S+:\d+\)", "", text))
    leaves = {}
    for stack, count in read_folded(text).items():
        function, line = re.search(r"([^;]+) \(\S*two_lines.py:(\d+)\)$", stack).groups()
        leaves[function, int(line)] = leaves.get((function, int(line)), 0) + count
    assert {(row["function"], row["line"]): row["self_weight"]
            for row in report["lines"] if row["self_weight"]} == leaves


def test_perfs_folded_form_gives_the_figures_of_go_tool_pprof(profd, processes, workload, tmp_path):
    need_tools("perf")
    need_root("for perf")
    processes.run("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-g", "-e",
                  "cpu-clock:u", "-F", 999, workload("spin.c", "-fno-omit-frame-pointer"), 0.1, 3)
    assert_cause_and_cure(profd.run("report", "perf.data", status=1), "perf.data")
    text = processes.run("perf", "script", "report", "stackcollapse").stdout
    (tmp_path / "perf.folded").write_text(text)
    assert_pprof_agrees(profd, tmp_path / "perf.folded", text)
    assert read_folded(profd.run("export", "perf.folded", "-ffolded").stdout) == read_folded(text)


FORMS = {
    "crlf": TEXT.replace("\n", "\r\n"), "cr": TEXT.replace("\n", "\r"), "bom": "\ufeff" + TEXT,
    "blank lines": "\n\n\n" + TEXT.replace("\n", "\n \n"),
    "tabs": re.sub(r" (\d)", r"\t\1", TEXT),
    "spaces": re.sub(r"(?m)(^|;| (?=\d)|$)", r" \1 ", TEXT),
    "comments": "# made in 2026\n#stack count\n" + TEXT + "## main;old 5\n",
    "semicolons": re.sub(r" (\d)", r"; \1", TEXT), "floats": TEXT.replace("\n", ".0\n"),
    "repeats": TEXT.replace("30", "20") + "main;parse 010\nmain;never 0\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(profd, tmp_path, form):
    (tmp_path / "in").write_bytes(FORMS[form].encode())
    process = profd.run("export", "in", "-ffolded")
    assert (read_folded(process.stdout), process.stderr) == (COUNTS, "")


def test_gzip_a_pipe_and_another_encoding(profd, tmp_path):
    export = profd.start("export", "-", "-ffolded")
    export.popen.stdin.write(gzip.compress(b"caf\xe9 1\n") + gzip.compress(b"caf\xe8 2\n 4\n"))
    export.popen.stdin.close()
    export.wait()
    assert read_folded(export.stdout) == {r"caf\xe9": 1, r"caf\xe8": 2, "[truncated]": 4}


def test_a_count_is_no_time(profd, tmp_path):
    (tmp_path / "in").write_text(TEXT)
    text = profd.run("report", "in").stdout
    assert "Metric    samples: 43\n" in text and re.search(r"69.77% +30 .* parse\n", text)
    assert not re.search("CPU|Time|Hz|lost|PID| ms", text)


def test_python_functions_of_one_name_stay_apart(profd, tmp_path):
    (tmp_path / "in").write_text("<module> (a.py:1);run (a.py:7) 3\n"
                                 "<module> (a.py:2);run (b.py:9) 5\n"
                                 "<module> (a.py:2);run (b.py:10) 1\nthread (12);f (x:1) 2\n")
    assert read_folded(profd.run("export", "in", "-ffolded").stdout) == {
        "<module>;run (a.py)": 3, "<module>;run (b.py)": 6, "thread (12);f (x:1)": 2}


@pytest.mark.parametrize("text, note", [("a 1\nb 1 234\n", "line 2 ends in two numbers"),
                                        ("a 1\nb 12", "no line end")])
def test_a_doubt_gets_a_note(profd, tmp_path, text, note):
    (tmp_path / "in").write_text(text)
    assert note in profd.report(tmp_path / "in")["notes"][0]


def test_periods_in_place_of_counts_do_not_shrink_the_noise(profd, tmp_path):
    for name, first in ("a", 100), ("b", 110):
        (tmp_path / name).write_text("".join(
            f"f{i} {count * 10101010}\n" for i, count in enumerate([first, 51, 20, 7, 1])))
    assert json.loads(profd.run("diff", "--json", "a", "b").stdout)["whole"]["verdict"] == "noise"


@pytest.mark.parametrize("cause, data", [
    ('line 2, "main;par"', b"main 1\nmain;par"), ("line 1", b"Stack,Count\nmain,1\n"),
    ('"b 1,234", has a count that is no plain', b"a 1\nb 1,234\n"), ("no plain", b"a 1.000\n"),
    ("no plain", b"a 0.5\n"), ("no plain", b"a -3\n"), ("no plain", b"a 1e3\n"),
    ("tab inside a name", b"main\twork 1\n"),
    ("two numbers on each line", b"a 1 2\nb 3 4\n"), ("UTF-16", TEXT.encode("utf-16")),
    ("zero byte", b"a 1\n" * 2000 + bytes(9)), ("holds no stacks", b"\n# nothing\n"),
    ("limit of 2^52", b"a " + b"9" * 30 + b"\n"), ("limit of 131,072", b"a;" * 2**18 + b"a 1\n")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_damage_is_named(profd, tmp_path, cause, data):
    (tmp_path / "in").write_bytes(data)
    assert_cause_and_cure(profd.run("report", "in", status=1), cause)


def test_too_large_a_file_is_refused_unread(profd, processes, tmp_path):
    with open(tmp_path / "in", "wb") as file:
        file.truncate(2**29 + 1)
    process = processes.run("prlimit", f"--as={200 << 20}", profd.program, "report", "in", status=1)
    assert_cause_and_cure(process, "limit of 512 MiB")
