"""The HTML page's basic jobs, in Chromium and Firefox. Its figures are those of `profd report`."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from support.agent import AGENT_FLAGS
from support.browser import in_both_browsers
from support.made_stream import Code, MadeStream, kernel
from support.processes import wait_until

WORKER = (10, 11, "worker")
MARKUP = ["<img src=x onerror=window.hacked=1>", "</script><script>window.hacked=1</script>",
          "<!-- &amp; <b>bold", "\"'><svg onload=window.hacked=1>"]


@pytest.fixture
def known(show, tmp_path):
    """A second: parse has the first 600 ms and render the rest. Both call copy."""
    stream = MadeStream()
    for _ in range(200):
        stream.sample("main", Code(("parse",), line=7))
        stream.sample("main", Code(("parse",), line=7))
        stream.sample("main", Code(("parse",), line=9), "copy")
    for _ in range(100):
        for _ in range(3):
            stream.sample("main", "render", "copy", thread=WORKER, labels={"route": "/a"})
        stream.sample("main", "render", kernel("write"), thread=WORKER, labels={"route": "/b"})
    return show(stream.save(tmp_path))


def assert_table_is_the_report(page, profd, path, *filters):
    text = profd.run("report", path, "-n", "all", *filters).stdout
    table = text.split("\nFunctions\n")[1].split("\n\n")[0].split("\n")[1:]
    reported = [re.split(r"  +", line.strip()) for line in table]
    page.run("document.getElementById('table-panel').scrollTop = 1e9")
    shown = {(row[4], row[5]): row[:4] for row in page.rows()}
    assert len(shown) >= min(len(reported), 60)
    for (function, module), figures in shown.items():
        # The report shortens a long module, with "*" or "..." for its middle.
        (row,) = (row for row in reported if row[5] == function and re.fullmatch(
            ".*".join(map(re.escape, re.split(r"\*|\.\.\.", row[4]))), module))
        assert figures == [re.sub("^0 ns$", "0", each) for each in row[:4]], (function, module)
    return text


@in_both_browsers
def test_load(page, profd, known):
    report = assert_table_is_the_report(page, profd, known)
    assert f"Quality   {page.text('#quality')}\n" in report
    assert page.run("return performance.getEntriesByType('resource').length") == 0
    assert page.hover(2, 0.3)["Here"] == "60.00% (600 ms)"
    assert [page.hover(2, across)["name"] for across in (0.59, 0.61)] == ["parse", "render"]
    native, in_kernel = page.colour(3, 0.7), page.colour(3, 0.95)
    assert native[0] > native[2] and in_kernel[0] < in_kernel[2]


@in_both_browsers
def test_zoom_back_and_reload(page, known):
    page.click_frame(2, 0.8)
    assert [page.hover(3, across)["name"] for across in (0.02, 0.74, 0.76)] == [
        "copy", "copy", "write"]
    assert page.hover(3, 0.5)["Here"] == "30.00% (300 ms)"
    address = page.driver.current_url
    page.driver.back()
    wait_until(lambda: page.hover(2, 0.02)["name"] == "parse", "the zoom is undone")
    page.open(address)
    assert page.hover(2, 0.02)["name"] == "render"


@in_both_browsers
@pytest.mark.parametrize("text, matched", [
    ("opy", "50.00% (500 ms) in 1 function"), ("^(parse|copy)$", "90.00% (900 ms) in 2 functions"),
    ("copy(", "No match")])
def test_search(page, known, text, matched):
    page.press("/", text)
    assert page.text("#matched") == matched


@in_both_browsers
def test_invert(page, profd, known):
    page.press("i")
    own = {row["name"]: row["self_share"] for row in profd.report(known)["functions"]}
    for across, name in (0.25, "copy"), (0.7, "parse"), (0.95, "write"):
        frame = page.hover(1, across)
        assert frame["name"] == name and frame["Here"].startswith(f"{own[name]:.2%}")
    assert page.hover(2, 0.1)["name"] == "render"


@in_both_browsers
def test_a_dragged_range(page, profd, known):
    page.drag_strip(0.5, 0.8)
    start, end = re.findall(r"[\d.]+", page.text("#range"))
    assert (float(start), float(end)) == pytest.approx((0.5, 0.8), abs=0.01)
    assert_table_is_the_report(page, profd, known, "--from", start, "--to", end)
    assert page.hover(2, 0.3)["name"] == "render"
    page.press(Keys.ESCAPE)
    assert_table_is_the_report(page, profd, known)


@in_both_browsers
def test_thread_and_label(page, profd, known):
    page.choose("#thread", "10/11")
    assert_table_is_the_report(page, profd, known, "--thread=11")
    page.choose("#label", "route=/b")
    assert_table_is_the_report(page, profd, known, "--label=route=/b")


@in_both_browsers
def test_sorting_callers_callees_and_lines(page, known):
    assert [row[4] for row in page.rows()[:3]] == ["copy", "parse", "write"]
    assert page.rows(".callers") == [["30.00%", "300 ms", "render"], ["20.00%", "200 ms", "parse"]]
    page.find("#functions th:nth-child(3)").click()
    assert [row[4] for row in page.rows()[:3]] == ["main", "parse", "copy"]
    page.find("#functions tbody tr:nth-child(2) .name").click()
    assert page.rows(".callees") == [["20.00%", "200 ms", "copy"]]
    assert [(row[0], row[2]) for row in page.rows(".lines")] == [
        ("40.00%", "app.c:7 /src/"), ("20.00%", "app.c:9 /src/")]


@in_both_browsers
def test_keyboard_and_theme(page, known):
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.hover(2, 0.02)["name"] == "render"
    page.press(Keys.ESCAPE)
    assert page.hover(2, 0.02)["name"] == "parse"
    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(background)
    page.press("t")
    page.open(page.driver.current_url)
    assert page.run(background) != light


def test_halves_round_as_in_the_report(page, profd, show, tmp_path):
    stream = MadeStream()
    for name, count in {"a": 2125, "b": 1375, "c": 125, "d": 375}.items():
        stream.sample(name, count=count)
    assert_table_is_the_report(page, profd, show(stream.save(tmp_path)))


@in_both_browsers
def test_markup_stays_text(page, show, tmp_path):
    stream = MadeStream()
    stream.message.packets[0].header.settings.target = MARKUP[1]
    for number, name in enumerate(MARKUP):
        stream.sample(Code((name,), f"/{name}"), count=10 - number, thread=(10, 10 + number, name),
                      labels={name: name})
        stream.add(note={"text": name})
    show(stream.save(tmp_path))
    assert [row[4] for row in page.rows()] == MARKUP
    assert page.hover(1, 0.1)["name"] == page.text("#details h2 span") == MARKUP[0]
    assert page.text("#target") == MARKUP[1]
    for name in MARKUP:
        assert name in page.text("#thread") and f"{name}={name}" in page.text("#label")
        assert name in page.text("#about")
    assert page.run("return [window.hacked, document.querySelector('img, svg')]") == [None, None]


def test_names_that_are_slow_to_shorten_do_not_freeze_the_page(page, show, tmp_path):
    stream = MadeStream()
    for name in "a<" * 20_000 + "b" + ">" * 20_000, "a." * 30_000:
        stream.sample(*[name] * 20)
    show(stream.save(tmp_path))
    assert page.hover(2, 0.1)["Here"] == "50.00% (1.00 ms)"


def test_an_empty_recording(page, show, tmp_path):
    show(MadeStream().save(tmp_path))
    assert page.find("#nothing").is_displayed()


def test_metrics_of_a_real_recording(page, profd, show):
    recording = profd.launch("/usr/bin/python3", "-c", "[bytes(9000) for _ in range(30000)]",
                             events="alloc", alloc_interval="64k")
    recording.finish()
    assert_table_is_the_report(page, profd, show(recording.path))
    page.choose("#metric", "alloc-bytes")
    assert "small blocks estimated" in page.text("#quality")
    assert_table_is_the_report(page, profd, recording.path, "--metric=alloc-bytes")


def test_a_gc_pause_is_marked(page, profd, workload, tmp_path):
    run = profd.run("record", "-e", "gc", "-o", "x.html", "--",
                    workload("gc_pause.c", *AGENT_FLAGS))
    least, most = (int(word) / 1e6 for word in run.stdout.split())
    page.open(tmp_path / "x.html")
    assert "GC pause" in page.text("#legend")
    assert "GC pause" not in page.hover_strip(0.01)
    from_the_middle = sorted(range(1, 50), key=lambda step: abs(step - 25))
    length = next(filter(None, (page.hover_strip(step / 50).get("GC pause")
                                for step in from_the_middle)))
    assert least - 1 < float(length.removesuffix(" ms")) < most + 1
    assert page.text("#pauses") == f"1 GC pause: {length}"


@in_both_browsers
def test_a_differential_graph(page, profd, tmp_path):
    for name, counts in ("a", (4000, 3000, 2000)), ("b", (5000, 2500, 2010)):
        stream = MadeStream()
        for function, count in zip(["grows", "shrinks", "wobbles"], counts):
            stream.sample("main", function, count=count)
        stream.save(tmp_path, name)
    text = profd.run("diff", "a", "b", "-o", "diff.html").stdout
    page.open(tmp_path / "diff.html")
    assert page.hover(2, 0.3)["Here"] == "4.00 s → 5.00 s, +25.00%"
    assert page.hover(2, 0.9)["Here"].endswith("within noise")
    for impact, change, _, _, name, _ in page.rows()[:3]:
        assert re.search(rf"{re.escape(impact)} +{re.escape(change)} .* {name}\n", text)
    worse, better, same = (page.colour(2, across) for across in (0.3, 0.65, 0.9))
    assert worse[0] - worse[2] > 50 and better[2] - better[0] > 50 and max(same) - min(same) < 20
