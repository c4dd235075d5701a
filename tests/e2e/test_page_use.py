"""Finding one's way in the HTML page: search, Back, selection, long names and warnings."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from support.made_stream import Code, MadeStream, kernel
from support.processes import wait_until
from support.random_recording import GC_PHASES, SignedStream

NAMES = ["PyObject_GetAttr", "_PyObject_GenericGetAttrWithDict", "sha256_block", "Vec::operator()",
         "Vec::operator+", "Vec::operator||", "main.(*Server).Run", "[kernel]", "generate"]
TABLE = "std::_Hashtable<" + "std::pair<std::basic_string<char> const, Order>, " * 12 + "true>"
# Starting Firefox once more is too dear for CI, which has its basic jobs in test_page.py.
in_both_browsers = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.full)])


@pytest.fixture
def named(show, tmp_path):
    stream = MadeStream()
    for number, name in enumerate(NAMES):
        stream.sample("main", name, count=20 - number)
    show(stream.save(tmp_path))


@pytest.fixture
def deep(show, tmp_path):
    """needle_wide lies 90 frames down, and needle_thin as far down under a tenth of a pixel."""
    stream = MadeStream()
    stream.sample("main", "shallow", count=6000)
    stream.sample("main", *(f"step{depth}" for depth in range(88)), "needle_wide", count=3999)
    stream.sample("main", *(f"side{depth}" for depth in range(98)), "needle_thin")
    show(stream.save(tmp_path))


def test_text_globs_and_regular_expressions(page, named):
    attribute, generic, sha, call, plus, either, run, in_kernel, generate = NAMES
    for query, expected in {
            "[0-9]": [sha], r"py\S+attr": [attribute, generic], "*GetAttr*": [attribute, generic],
            "*getattr": [attribute], "ge*": [generate], "*_*_*": [generic], "sha???_block": [sha],
            "*[0-9]_*": [sha], "Py.*Dict": [generic], "GETATTR": [], "^gen|^sha": [sha, generate],
            "operator()": [call], "operator+": [plus], "operator||": [either], "(*Server)": [run],
            "main.*": [run, "main"], "[kernel]": [in_kernel], "[unknown]": [], "Vec<(": [],
            "\\": []}.items():
        page.go({"search": query})
        assert [row[4] for row in page.rows()] == expected, query


def test_a_glob_with_many_stars_does_not_freeze_the_page(page, show, tmp_path):
    stream = MadeStream()
    stream.sample("a" * 4000)
    show(stream.save(tmp_path))
    page.go({"search": "*a" * 9 + "*b"})
    assert page.text("#matched") == "No match"


def assert_back_gives(page, *searches):
    for search in searches:
        page.driver.back()
        wait_until(lambda: page.run("return document.getElementById('search').value") == search,
                   f"the search is {search!r}")


@in_both_browsers
def test_back_undoes_one_search_at_a_time(page, named):
    page.press("/", "sha", Keys.ESCAPE, "/", "vec", Keys.BACKSPACE * 3, "attr", Keys.ESCAPE, "i")
    assert_back_gives(page, "attr", "vec", "sha", "")
    assert len(page.rows()) == len(NAMES) + 1


@in_both_browsers
def test_a_match_is_scrolled_to_and_enter_zooms_to_it(page, deep):
    assert not page.shows_depth(90)
    page.press("/", "needle")
    assert page.shows_depth(90)
    page.press(Keys.ENTER, Keys.ENTER, Keys.ESCAPE)
    assert page.text("#status").startswith("needle_thin: ") and page.shows_depth(100)
    page.press(Keys.ENTER)
    assert page.hover(100, 0.5)["name"] == "needle_thin"
    # The next match is the first again, and lies outside the zoom.
    page.press("n", Keys.ENTER)
    assert [page.hover(90, across)["name"] for across in (0.02, 0.98)] == ["needle_wide"] * 2


def test_enter_zooms_after_a_button_was_clicked(page, deep):
    page.press("/", "step7$", Keys.ESCAPE)
    page.find("#inverted").click()
    page.press("n", Keys.ENTER)
    assert [page.hover(82, across)["name"] for across in (0.02, 0.98)] == ["step7"] * 2


@in_both_browsers
def test_a_selected_row_far_down_is_shown(page, show, tmp_path):
    stream = MadeStream()
    stream.sample("main", "rare", count=1)
    for number in range(300):
        caller = "rare" if number == 299 else "often"
        stream.sample("main", caller, f"f{number}", count=999 - number)
    show(stream.save(tmp_path))
    page.click_frame(2, 0.999)
    selected = "#functions [aria-selected] .own"
    assert page.text(selected) == "rare" and page.is_in_sight(selected)
    page.open(page.driver.current_url)
    assert page.text(selected) == "rare" and page.is_in_sight(selected)
    page.run("document.getElementById('table-panel').focus()")
    page.press(Keys.UP)
    assert page.text(selected) == "f299" and page.is_in_sight(selected)

    def scroll_up():
        page.run("document.getElementById('table-panel').scrollTop = 0")
        return page.rows()[0][4] == "f0"
    wait_until(scroll_up, "the first row is back")
    assert [row[4] for row in page.rows()[:300]] == [f"f{number}" for number in range(300)]


@in_both_browsers
def test_a_long_name_keeps_its_method(page, show, tmp_path):
    methods = {
        f"{TABLE}::_M_find_before_node": "_M_find_before_node",
        f"{TABLE}::_M_emplace<{TABLE}>": "_M_emplace",
        f"{TABLE}::operator<<": "operator<<",
        f"__gnu_cxx::operator==<{TABLE}>": "operator==",
        f"std::operator< <{TABLE}>": "operator<",
        f"{TABLE}::insert(...Order const&)": "insert",
        f"{TABLE}::rehash.cold": "rehash.cold",
        f"{TABLE}::each()::{{lambda(int)#1}}::operator()": "each()::{lambda(int)#1}::operator()",
        f"<{TABLE} as core::iter::Iterator>::fold::{{{{closure}}}}": "fold::{{closure}}",
        "example.com/" + "shop/" * 90 + "cart.(*Cart).Add.func1": "Add.func1"}
    stream = MadeStream()
    for number, name in enumerate(methods):
        stream.sample(name, count=99 - number)
    show(stream.save(tmp_path))
    for number, method in enumerate(methods.values(), 1):
        own = f"#functions tbody tr:nth-child({number}) .own"
        assert page.text(own) == method and page.is_in_sight(own)
    page.press("n", "f")
    for place in "#status", "#focus":
        assert page.text(f"{place} .own") == "_M_find_before_node"
        assert page.is_in_sight(f"{place} .own")
    assert page.text("#details h2 span") == "std::_Hashtable<…>::_M_find_before_node"
    assert page.text(".whole-name") == next(iter(methods))


def test_long_names_that_differ_in_their_arguments_read_differently(page, show, tmp_path):
    stream = MadeStream()
    pairs = [(key, value) for key in ("int", "long") for value in ("Order", "Offer")]
    for number, (key, value) in enumerate(pairs):
        stream.sample(f"Map<{TABLE}, {key}, {TABLE}, {value}, {TABLE}>::find", count=9 - number)
    show(stream.save(tmp_path))
    assert [row[4] for row in page.rows()] == ["Map<…{}…{}…>::find".format(*pair) for pair in pairs]


def test_a_bare_name_finds_its_namesakes(page, profd, show, tmp_path):
    stream = SignedStream()
    for name in "area(int)", "area(double)", "areas":
        stream.sample("main", name)
    roots = profd.report(show(stream.save(tmp_path)), callers="area")["callers"]
    assert {row["name"] for row in roots if not row["depth"]} == {"area(int)", "area(double)"}
    for query in "^area$", "*rea":
        page.go({"search": query})
        assert {row[4] for row in page.rows()} == {"area(int)", "area(double)"}


@in_both_browsers
def test_a_cut_off_file_says_so(page, profd, named, tmp_path):
    whole = (tmp_path / "page.html").read_bytes()
    for part in b"<style>", b'id="toolbar"', b'id="sums"', b'id="times"', b"class Page":
        (tmp_path / "cut.html").write_bytes(whole[:whole.index(part) + 40])
        page.open(tmp_path / "cut.html")
        assert "cut off" in page.text("body")


def test_a_recording_that_is_cut_short_says_so(page, profd, show, tmp_path):
    stream = MadeStream()
    stream.sample("main")
    stream.add(note={"text": "something to know"})
    path = stream.save(tmp_path)
    show(path)
    assert page.text("#warnings") == "" and page.text("#quality").endswith(", 1 note")
    path.write_bytes(path.read_bytes()[:-2])
    show(path)
    assert "cut short" in page.text("#warnings")


def test_the_differential_page_has_the_commands_headings_and_warnings(page, profd, tmp_path):
    for name, count in ("a", 1000), ("b", 3000), ("empty", 0):
        stream = MadeStream()
        if count:
            stream.sample("main", "work", count=count)
            stream.add(loss={"cause": "the ring was full", "count": 3000 - count})
        stream.save(tmp_path, name)
    (tmp_path / "cut").write_bytes((tmp_path / "b").read_bytes()[:-2])
    for arguments, warning in {"a b": "ne side lasted 1.00 s and the other 3.00 s.",
                               "b cut": "is cut short", "empty b": "holds no samples"}.items():
        run = profd.run("diff", *arguments.split(), "-o", "diff.html")
        page.open(tmp_path / "diff.html")
        assert warning in run.stderr and warning in page.text("#warnings")
    profd.run("diff", "a", "b", "--by=amount", "-o", "diff.html")
    page.open(tmp_path / "diff.html")
    assert "lasted" not in page.text("#warnings") and "2,000 lost" in page.text("#warnings")
    assert page.text("#functions thead").startswith("Self impactChangeTotal impactChange")
    assert page.text(".callers thead") == "ImpactChangeCallers"
    assert page.text("#quality").startswith("After: 3,000 samples")


@in_both_browsers
def test_the_longest_waiter_comes_first_among_the_sleeping(page, show, tmp_path):
    stream = MadeStream("wall")
    for tid, name, running, sleeping in (11, "busy", 950, 50), (12, "waiter", 0, 450):
        stream.sample("work", count=running or 1, thread=(10, tid, name))
        stream.sample("wait", kernel("futex"), count=sleeping, thread=(10, tid, name),
                      state="sleeping")
    show(stream.save(tmp_path))
    assert [value for value, _ in page.options("#thread")] == ["10/11", "10/12"]
    page.choose("#state", "sleeping")
    assert [text for _, text in page.options("#thread")] == [
        "waiter, thread 12 · 90.00%", "busy, thread 11 · 10.00%"]
    assert page.text("#quality").startswith("Unfiltered: ")


def test_a_block_is_live_in_a_range_that_ends_before_its_free(page, show, tmp_path):
    stream = MadeStream("none")
    stream.event("native_allocation", "main", "brief", lock=16, size=4096, weight=4096)
    stream.event("native_allocation", "main", "lasting", lock=32, size=1024, weight=1024)
    stream.event("native_free", lock=16)
    stream.event("native_free", lock=32)
    show(stream.save(tmp_path))
    for end, live in (0.003, "5.00 KiB in 2"), (0.0031, "1.00 KiB in 1"), (0.005, "0 B in 0"):
        page.go({"metric": "live-bytes", "to": end})
        assert live in page.text("#total")


@in_both_browsers
def test_every_caller_of_a_recursion_is_in_the_details_and_the_graph(page, show, tmp_path):
    stream = MadeStream()
    stream.sample("main", "first", *["walk"] * 5, count=600)
    stream.sample("main", "second", "walk", Code(("visit", "walk")), count=300)
    stream.sample("main", "second", "walk", count=100)
    show(stream.save(tmp_path))
    callers = {"first": "60.00%", "walk": "60.00%", "second": "40.00%", "visit": "30.00%"}
    assert {row[2]: row[0] for row in page.rows(".callers")} == callers
    assert "Recursive" in page.text("#details")
    page.find("#details h2 button[title$=callers]").click()
    boxes = [page.hover(1, across) for across in (0.2, 0.5, 0.8, 0.97)]
    assert {box["name"]: box["Here"].split()[0] for box in boxes} == callers
    assert page.is_in_sight("#overlap")


def test_the_noise_of_a_differential_page_follows_its_filters(page, profd, tmp_path):
    """Four standard errors are noise among a thousand functions, and a change in a single one."""
    for name, count in ("a", 1000), ("b", 1140):
        stream = MadeStream()
        stream.sample("grows", count=count, labels={"part": "one"})
        for number in range(1000):
            stream.sample(f"f{number}")
        stream.save(tmp_path, name)
    assert re.search(r"noise +app +grows", profd.run("diff", "a", "b", "-o", "diff.html").stdout)
    assert "+14.00%, worse" in profd.run("diff", "a", "b", "--label=part=one").stdout
    page.open(tmp_path / "diff.html")
    assert page.hover(1, 0.1)["Here"].endswith("+14.00%, within noise")
    page.choose("#label", "part=one")
    assert page.hover(1, 0.1)["Here"].endswith("+14.00%")


def test_a_wait_that_never_ended_is_counted_in_its_frames(page, profd, show, tmp_path):
    stream = MadeStream("none")
    stream.event("lock_contention", Code(("main",), line=1), "take", lock=8)
    stream.event("lock_acquired", lock=8, duration=500)
    stream.event("lock_contention", Code(("main",), line=2), "take", lock=8)
    report = profd.report(show(stream.save(tmp_path)), metric="lock-time", callers="take")
    assert [row["samples"] for row in report["callers"]] == [2, 2]
    assert page.hover(2, 0.5)["Lock waits"] == "2"


def test_only_pauses_that_ended_are_counted(page, show, tmp_path):
    stream = MadeStream()
    for pid, phases in (10, ["stop", "resume"]), (20, ["stop", "resume"]), (20, ["stop"]):
        for phase in phases:
            stream.event("gc_event", phase=GC_PHASES[phase], generation=0, thread=(pid, pid, "gc"))
            stream.sample("main", count=99, thread=(pid, pid, "gc"))
    show(stream.save(tmp_path))
    assert page.text("#pauses") == "2 GC pauses: 200 ms, the longest 100 ms"
    assert page.hover_strip(0.1)["GC pause"] == "100 ms"
    assert page.hover_strip(0.9)["unfinished GC pause"] == "99.0 ms"
    page.choose("#thread", "20/20")
    assert page.text("#pauses") == "1 GC pause: 100 ms" and "GC pause" not in page.hover_strip(0.1)
