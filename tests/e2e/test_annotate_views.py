"""A function's source and instructions in the page and in top."""

import base64
import gzip
import os
import re
import time

from support.annotation import SOURCES, annotate
from support.made_stream import MadeStream, python
from support.readers import assert_cause_and_cure
from support.tmux import Tmux

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp; \"'"


def page_text(path):
    blocks = re.findall(r'<script type="text/plain" id="\w+">([^<]*)', path.read_text())
    return "".join(gzip.decompress(base64.b64decode(block)).decode() for block in blocks)


def test_markup_stays_text_and_shares_follow_the_filters(profd, page, tmp_path):
    source = tmp_path / "<i>.py"
    source.write_text(f"def work():\n    {MARKUP}\n    work()\n")
    stream = MadeStream(start_unix_time=time.time_ns() + 10**12)
    second, third = (python("work", str(source), line) for line in (2, 3))
    stream.sample(second, count=3)
    stream.sample(third, third, thread=(10, 11, "helper"))
    profd.run("export", stream.save(tmp_path), "-o", "page.html", "--include-source")
    page.open(tmp_path / "page.html")
    page.select("work")
    assert page.rows(".source") == [
        ["Self", "Total", f"Source: {source}"], ["", "", "    1  def work():"],
        ["75.00%", "75.00%", f"    2      {MARKUP}"], ["25.00%", "25.00%", "    3      work()"]]
    assert not page.run("return document.querySelector('#details :is(img, b, i, script)')")
    page.choose("#thread", "10/11")
    assert [row[:2] for row in page.rows(".source")[2:]] == [["", ""], ["100.00%", "100.00%"]]


def test_the_page_shows_what_annotate_does(profd, page, workload, tmp_path):
    profd.run("record", "-F", 4999, "--", workload("annotate/divide.cc"), 20_000_000)
    profd.run("export", "-o", "page.html", "--include-source")
    page.open(tmp_path / "page.html")
    page.select("svc::divide")
    text = profd.run("annotate", "svc::divide").stdout.splitlines()
    rows = [f"{own:>7} {total:>7}  {code}".rstrip() for own, total, code in page.rows(".source")
            if own != "Self"]
    page.find("#details h2 button:last-child").click()
    assert page.rows("#listing") == page.rows("#details .source")
    assert page.find("#listing .hottest").is_displayed()
    assert any("divq" in row for row in rows)
    assert rows == [line for line in text if re.match(r" {15}|[ <\d.]{6}%| {8}[ <\d.]{6}%", line)]


def test_source_enters_a_file_only_on_request(profd, workload, tmp_path):
    command = ["--", workload("annotate/divide.c"), 10_000_000]
    browser = {**os.environ, "BROWSER": "true", "TMPDIR": str(tmp_path)}
    profd.run("record", "-o", "recorded.html", "--include-source", *command)
    profd.run("record", "--open", *command, env=browser)
    profd.run("export", "-o", "plain.html")
    (opened,) = tmp_path.glob("profd-*.html")
    for path in opened, tmp_path / "recorded.html", tmp_path / "plain.html":
        assert [text in page_text(path) for text in ("/* hot */", "divq")] == [
            path.name != "plain.html"] * 2
    assert_cause_and_cure(profd.run("export", "-o", "x.html", "--source", ".", status=2), "none")
    assert_cause_and_cure(profd.run("export", "-o", "x.folded", "--include-source"), "no place")
    assert annotate(profd, "divide")["sources"][0]["path"] == str(SOURCES / "divide.c")


def test_top_shows_the_selected_function(profd, processes, workload):
    target = processes.start(workload("annotate/divide.c"), 10**12)
    tmux = Tmux(processes, lines=50)
    tmux.press(f"{profd.program} top --interval 100ms {target.pid}", "Enter")
    tmux.wait_until(lambda screen: re.search(r"Function *\n.* divide *\n", screen), "divide leads")
    tmux.press("a")
    tmux.wait_until(lambda screen: re.search(r"value / by; /\* hot(.*\n)+.*divq.*\n(.*\n)?.*\d%",
                                             screen), "the division has its share")
    tmux.press("Escape")
    tmux.wait_for("Functions by self time")
    tmux.press("a", "q")
    tmux.wait_until(lambda screen: "q quit" not in screen, "top has left the screen")
    tmux.press("echo status $?", "Enter")
    tmux.wait_for("status 0")
