"""Reports on a terminal, and in a pipe whose reader leaves early."""

import os
import re
import signal
import unicodedata

import pytest

from support import WORKLOADS
from support.agent import AGENT_FLAGS
from support.made_stream import Code, MadeStream, truncated
from support.needs import need_tools
from support.tmux import Tmux, run_in_tmux

STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
COMPILERS = {
    "c++": ["clang++", "-fsyntax-only", WORKLOADS / "templates.cc"],
    "rust": ["rustc", "--emit=metadata", WORKLOADS / "sites/sites.rs"]}


def width(text):
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def rows_of(lines, title):
    """The table's heading and its rows."""
    start = next(number for number, line in enumerate(lines) if line.startswith(title))
    heading, *rest = lines[start + 1:lines.index("", start)]
    return heading, [row for row in rest if "%" in row]


def own_word(name):
    """The last word outside all brackets, but for those of lambdas and of a compiler's clones."""
    # A namesake's signature may have lost its middle, and brackets with it.
    if "..." in name:
        return ""
    name = re.sub(r"@plt|::operator\(\)|\.(llvm|cold|part|isra|constprop)\b.*|->", "", name)
    name = re.sub(r"operator[^\w ]+", "operator", name)
    while name != (shorter := re.sub(r"[<([{][^<>()[\]{}]*[>)\]}]", "", name)):
        name = shorter
    return (re.findall(r"[A-Za-z_]\w*", re.sub(r"( const| #\w+|'lambda\d*'|\$_\d+)", "", name))
            or [""])[-1]


@pytest.mark.parametrize("language", COMPILERS)
def test_no_row_of_a_real_program_wraps_or_loses_its_name(profd, processes, language):
    need_tools(COMPILERS[language][0])
    recording = profd.launch(*COMPILERS[language], frequency=2000)
    recording.process.wait()
    report = profd.report(recording.path)
    assert sum(len(row["name"]) > 50 for row in report["functions"]) > 10
    tmux = Tmux(processes)
    for columns in 80, 200:
        def show(*options):
            lines = run_in_tmux(tmux, columns, profd.program, "report", recording.path, *options)
            assert max(map(width, lines)) <= columns, "\n".join(lines)
            return lines

        for options, title, key, name in [([], "Functions", "functions", "name"),
                                          (["--lines"], "Lines", "lines", "function")]:
            heading, rows = rows_of(show("--limit=200", *options), title)
            assert len(rows) == min(200, len(report[key]))
            for row, expected in zip(rows, report[key]):
                shown = row[heading.index("Function"):]
                word = own_word(expected[name])
                # One that is longer than half the screen still starts in sight.
                assert (word if len(word) < 32 else word[:16]) in shown, (expected[name], row)
                assert columns == 80 or len(expected[name]) > 80 or expected[name] in shown
        show("--sort=total")
        show("--callees=*", "--limit=60")
        show("--callers=*alloc*")


def test_the_tables_of_waits_and_spans_and_an_annotation_fit_too(profd, processes, workload):
    recording = profd.launch(workload("one_slow_request.c", *AGENT_FLAGS), 0.1, 0.2, mode="wall")
    path = recording.finish().path
    tmux = Tmux(processes)
    for command, title in (["report"], "Longest waits"), (["annotate", "main"], "Source"):
        lines = run_in_tmux(tmux, 80, profd.program, *command, path)
        assert max(map(width, lines)) <= 80 and title in "".join(lines), "\n".join(lines)


def test_columns_line_up_and_sentences_wrap_but_a_pipe_has_all_whole(profd, processes, tmp_path):
    stream = MadeStream("wall", target="app" + " --option" * 20)
    names = [f"shop::billing::Ledger<{STRING}, {kind}>::post" for kind in ("Order", "Refund")]
    for number, name in enumerate([*names, "商店::結算::" + "請求書::" * 12 + "合計"]):
        module = "/lib/" + ["libshop.so", "図書館" * 8, "lib" + "long" * 10 + ".so"][number]
        stream.sample(truncated(1), Code((name,), module), count=9 - number, state="sleeping",
                      call="futex", thread=(10 + number, 10 + number, "労働者" * number + "x"))
    stream.sample(Code((), "/opt/" + "folder/" * 20 + "stripped"))
    note = "a note of many words " * 10 + "ends"
    stream.add(note={"text": note})
    stream.add(loss={"cause": note, "count": 1})
    path = stream.save(tmp_path)

    tmux = Tmux(processes)
    for columns in 60, 80:
        lines = run_in_tmux(tmux, columns, profd.program, "report", path)
        assert max(map(width, lines)) <= columns, "\n".join(lines)
        assert " ".join(" ".join(lines).split()).count(note) == 2
    piped = profd.run("report", path).stdout
    assert piped.count(note) == 2 and all(f"  {name}\n" in piped for name in names)
    for text in lines, piped.split("\n"):
        heading, rows = rows_of(text, "Functions")
        starts = [re.search(r"(\.\.\.|shop::|商店::)\S*(Ledger|請求書)", row) for row in rows[:3]]
        assert {width(row[:start.start()]) for row, start in zip(rows, starts)} == {
            heading.index("Function")}, "\n".join(rows)
        assert "Order" in rows[0] and "Refund" in rows[1] and rows[2].endswith("::合計")


@pytest.mark.parametrize("ignores_sigpipe", [False, True])
@pytest.mark.parametrize("command", [
    "report", "report --json", "export -f folded",
    "diff profile.profd profile.profd", "help", "dump PID", "crashes --json .",
    "record -f folded -o - -- dd if=/dev/zero of=/dev/null count=200000 status=none"])
def test_a_reader_that_leaves_is_no_failure(profd, processes, tmp_path, command, ignores_sigpipe):
    stream = MadeStream()
    stream.sample("main", "work")
    stream.save(tmp_path)
    if "PID" in command:
        command = command.replace("PID", str(processes.start("sleep", 600).pid))
    reader, writer = os.pipe()
    os.close(reader)
    (tmp_path / "tmp").mkdir()
    run = profd.run(*command.split(), stdout=writer, restore_signals=not ignores_sigpipe,
                    status=None, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    os.close(writer)
    assert run.popen.returncode in (0, -signal.SIGPIPE)
    assert "cannot" not in run.stderr if command.startswith("record") else not run.stderr
    assert not list((tmp_path / "tmp").iterdir())
