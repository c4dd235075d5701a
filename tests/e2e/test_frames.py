"""--frames, and how the readers show an interpreter's frames, on made streams."""

import json
import random
import re
from collections import Counter

import pytest

from support.exports import parse_pprof
from support.made_stream import (COLLECTION, FRAMES_MISSING, Code, MadeStream, interpreter, jit,
                                 kernel, python, truncated)
from support.readers import assert_cause_and_cure, read_folded

STANDARD = "/usr/lib/python3.11"
PACKAGES = "/srv/venv/lib/python3.11/site-packages"
EVAL = interpreter("eval")
START = [interpreter("_start"), interpreter("Py_RunMain"), EVAL]


def native(function, path="/usr/lib/libc.so.6"):
    return Code((function,), path, 0)


def folded(profd, path, *options):
    return read_folded(profd.run("export", path, "-f", "folded", *options).stdout)


def names(rows, key="self_samples"):
    return {(row["module"], row["name"]): row[key] for row in rows if row[key]}


@pytest.fixture
def kinds(tmp_path):
    stream = MadeStream()
    stream.sample(*START, python("main"), python("work"), interpreter(), count=40)
    stream.sample(*START, python("main"), native("sort", "/lib/x.so"), EVAL, python("key"),
                  native("read"), kernel("sys_read"), count=20)
    stream.sample(*START, python("main"), jit(), interpreter("add"), count=10)
    stream.sample(*START, FRAMES_MISSING, count=8)
    stream.sample(*START, count=6)
    stream.sample(truncated(1), EVAL, python("work"), count=5)
    stream.sample(truncated(1), native("memcpy"), count=4)
    stream.sample(native("call", "/lib/libjvm.so"), jit("Main.run"), native("memcpy"), count=7)
    return stream.save(tmp_path)


STACKS = {
    "mixed": {"_start;main;work": 40, "_start;main;sort;key;read;sys_read_[k]": 20,
              "_start;main": 10, "_start;Py_RunMain;eval;[Python frames missing]": 8,
              "_start;Py_RunMain;eval": 6, "[truncated];work": 5, "[truncated];memcpy": 4,
              "call;Main.run;memcpy": 7},
    "managed": {"main;work": 40, "main;key": 20, "main": 10, "[Python frames missing]": 8,
                "[no managed frames]": 6, "[truncated];work": 5, "[truncated]": 4, "Main.run": 7},
}


@pytest.mark.parametrize("view", STACKS)
def test_a_view_has_its_frames_and_all_of_the_time(profd, kinds, view):
    assert folded(profd, kinds, "--frames", view) == STACKS[view]
    report = profd.report(kinds, frames=view)
    assert (report["frames"], report["samples"], report["truncated_samples"]) == (view, 100, 9)


def test_mixed_is_the_default_and_named_counts_what_is_shown(profd, kinds):
    assert folded(profd, kinds) == STACKS["mixed"]
    shown = sum(count * len(stack.removeprefix("[truncated];").split(";"))
                for stack, count in STACKS["mixed"].items())
    assert profd.report(kinds)["named_share"] == pytest.approx(1 - 8 / shown)
    assert profd.report(kinds, frames="all")["named_self_share"] == pytest.approx(1 - 48 / 100)


def shown_names(stack, view):
    """The manual's rule, for one stack."""
    is_read = any(code.kind == "interpreted" and code != FRAMES_MISSING for code in stack)
    hides = {"all": lambda code: False, "mixed": lambda code: is_read and code.runtime,
             "managed": lambda code: code.kind == "native",
             "native": lambda code: code.kind in ("jit", "interpreted")}[view]
    return ";".join(code.functions[0] if code.functions else "[truncated]"
                    for depth, code in enumerate(stack)
                    if not hides(code) or (view, depth) == ("mixed", 0)) or f"[no {view} frames]"


@pytest.mark.parametrize("view", ["mixed", "all", "managed", "native"])
def test_random_stacks_follow_the_rule(profd, tmp_path, view):
    chance, stream, expected = random.Random(view), MadeStream(), Counter()
    pieces = [[EVAL], [python("f")], [python("g")], [COLLECTION], [FRAMES_MISSING], [native("c")],
              [native("call"), jit("method")]]
    for number in range(400):
        stack = [truncated(1)] * (chance.random() < 0.2) + sum(
            chance.choices(pieces, k=chance.randint(1, 5)), [])
        stream.sample(*stack)
        expected[shown_names(stack, view)] += 1
        if number % 150 == 149:
            stream.reset()
    assert folded(profd, stream.save(tmp_path), "--frames", view) == expected


def test_native_is_the_recording_without_python(profd, tmp_path):
    def record(name, *frames):
        stream = MadeStream("wall")
        tail = [native("array_new", f"{PACKAGES}/numpy/core.so"), interpreter("PyMem_Malloc")]
        stream.sample(*START, *frames, jit(), *tail, native("futex"), state="sleeping")
        stream.event("native_allocation", *START, *frames, *tail, native("malloc"), lock=1, size=8,
                     weight=8)
        return stream.save(tmp_path, name)

    def without_addresses(path, **options):
        report = profd.report(path, **options) | {"frames": None, "duration": None}
        return re.sub("0x[0-9a-f]+", "", json.dumps(report))

    plain, whole = record("plain"), record("whole", python("main"), COLLECTION, FRAMES_MISSING)
    for metric in "samples", "alloc-bytes":
        assert (without_addresses(whole, frames="native", metric=metric)
                == without_addresses(plain, frames="all", metric=metric))
    assert profd.report(whole, frames="native")["waits"][0]["function"] == "PyMem_Malloc"


def test_a_copy_keeps_all_frames_and_the_gil(profd, tmp_path):
    stream = MadeStream("wall")
    stream.sample(*START, python("main"), interpreter("take_gil"), state="sleeping", gil="awaited")
    stream.sample("other", thread=(20, 20, "other"))
    run = profd.run("export", stream.save(tmp_path), "--pid", 10, "--frames", "native", "-o",
                    "part.profd")
    assert_cause_and_cure(run, "keeps all frames")
    assert folded(profd, "part.profd", "--state", "gil") == {"_start;main": 1}
    assert folded(profd, "part.profd", "--frames", "all") == {
        "_start;Py_RunMain;eval;main;take_gil": 1}


@pytest.mark.parametrize("command", "report export diff top query record attach".split())
def test_every_reader_checks_the_value(profd, command):
    run = profd.run(command, "--frames", "python", status=2)
    assert_cause_and_cure(run, '--frames cannot be "python"')


def test_a_function_has_its_file_for_a_module(profd, tmp_path):
    stream = MadeStream()
    files = {"/srv/shop/app.py": "app.py", f"{PACKAGES}/flask/app.py": "flask/app.py",
             "/srv/shop/__init__.py": "shop/__init__.py", "<string>": "<string>",
             f"{STANDARD}/json/decoder.py": "json/decoder.py", "<frozen os>": "<frozen os>",
             "/usr/lib/python3/dist-packages/six.py": "six.py"}
    for file in files:
        stream.sample(python("<module>", file))
    for file in "/srv/shop/views.py", "/srv/blog/views.py":
        stream.sample(python("<module>", file))
    for start_line, line in (10, 11), (10, 12), (10, 12), (20, 21):
        stream.sample(python("Cart.total", "/srv/cart.py", line, start_line))
    report = profd.report(stream.save(tmp_path))
    assert names(report["functions"]) == {
        **{(module, f"<module> ({module})"): 1 for module in files.values()},
        ("views.py", "<module> (shop/views.py)"): 1, ("views.py", "<module> (blog/views.py)"): 1,
        ("cart.py", "Cart.total #10"): 3, ("cart.py", "Cart.total #20"): 1}
    assert {row["name"] for row in report["modules"]} == {*files.values(), "views.py", "cart.py"}
    assert [(row["line"], row["self_samples"]) for row in report["lines"]
            if row["function"] == "Cart.total #10"] == [(12, 2), (11, 1)]
    assert "cart.py:12" in profd.run("report", "--lines").stdout

    profd.run("export", "-o", "x.pb.gz")
    pprof = parse_pprof((tmp_path / "x.pb.gz").read_bytes())
    assert ("Cart.total #20", "/srv/cart.py", 20) in {
        (pprof.strings[each.name], pprof.strings[each.file], each.start_line)
        for each in pprof.functions}


def test_long_modules_leave_room_for_the_function(profd, tmp_path):
    stream = MadeStream()
    stream.sample(native("scan", f"{STANDARD}/lib-dynload/_json.cpython-311-x86_64-linux-gnu.so"))
    stream.sample(python("load", "<frozen importlib._bootstrap_external>"))
    stream.sample(python("connect", f"{PACKAGES}/sqlalchemy/dialects/sqlite/base.py"))
    text = profd.run("report", stream.save(tmp_path)).stdout
    assert re.findall(r"ms  ([^\d ].*?) +(?:scan|load|connect)$", text, re.MULTILINE) == [
        "_json.*.so", "<frozen importlib.*>", "sqlalchemy/.../base.py"]


def test_diff_matches_functions_whose_lines_and_folder_have_changed(profd, tmp_path):
    for side, shift, slow in ("old", 0, 100), ("new", 95, 400):
        stream = MadeStream()
        for function, file, line, count in [
                ("run", "a.py", 1, 10), ("run", "b.py", 1, 20), ("<lambda>", "a.py", 4, 30),
                ("<lambda>", "a.py", 9, slow), ("alone", "a.py", 30, 40),
                ("<genexpr>", "a.py", 40, 5), *[("<genexpr>", "a.py", 50, 5)] * (side == "new")]:
            stream.sample(python(function, f"/{side}/{file}", line + shift, line + shift),
                          count=count)
        stream.save(tmp_path, side)
    rows = json.loads(profd.run("diff", "old", "new", "--json").stdout)["functions"]
    assert {row["name"]: (row["self"]["before"] // 10**6, row["self"]["after"] // 10**6,
                          row["matched_by_number"]) for row in rows} == {
        "run (a.py)": (10, 10, False), "run (b.py)": (20, 20, False), "alone": (40, 40, False),
        "<lambda> #99": (30, 30, True), "<lambda> #104": (100, 400, True),
        "<genexpr>": (5, 10, False)}


USER = python("handle")
LAUNCHER = python("<module>", "/srv/venv/bin/gunicorn")
PACKAGE = python("Session.get", f"{PACKAGES}/requests/sessions.py")
LIBRARY = python("SSLSocket.read", f"{STANDARD}/ssl.py")
EXTENSION = [interpreter("call"), native("ssl_read", f"{STANDARD}/lib-dynload/_ssl.so"),
             native("SSL_read", "/opt/conda/lib/libssl.so.3"), jit()]
SITES = {
    "handle": [LAUNCHER, PACKAGE, USER, PACKAGE, python("__init__", "<string>"), LIBRARY,
               python("_find", "<frozen importlib._bootstrap>"), COLLECTION, FRAMES_MISSING,
               *EXTENSION],
    "Session.get": [LAUNCHER, PACKAGE, LIBRARY, native("grow", f"{PACKAGES}/numpy/core.so")],
    "<module>": [LAUNCHER, LIBRARY],
    "SSLSocket.read": [LIBRARY, *EXTENSION],
    "my_extension": [USER, native("my_extension", "/srv/build/mine.so"), interpreter("grow")],
    "grow": [FRAMES_MISSING, interpreter("grow")],
}


@pytest.mark.parametrize("view", ["mixed", "all"])
def test_sites_and_waits_name_the_users_function(profd, tmp_path, view):
    stream = MadeStream("wall")
    weights = {site: number + 1 for number, site in enumerate(SITES)}
    for site, frames in SITES.items():
        stack = [*START[:1], Code(("main",), "/usr/bin/python3"), EVAL, *frames, native("malloc")]
        stream.sample(*stack, state="sleeping", call="read", weight=weights[site])
        stream.event("native_allocation", *stack, lock=1, size=weights[site], weight=weights[site])
    path = stream.save(tmp_path)
    waits = profd.report(path, frames=view)["waits"]
    assert {row["function"]: row["weight"] for row in waits} == weights
    sites = profd.report(path, frames=view, metric="alloc-bytes")["functions"]
    assert {row["name"]: row["self_weight"] for row in sites if row["self_weight"]} == weights


def test_waiting_for_the_gil_is_a_state_of_its_own(profd, tmp_path):
    stream = MadeStream("wall")
    for tid, state, gil, count in [
            (10, "running", "held", 60), (10, "sleeping", "awaited", 25),
            (10, "runnable", "awaited", 5), (10, "sleeping", "released", 10),
            (11, "sleeping", "held", 10), (11, "running", "unknown", 30),
            (12, "sleeping", "unknown", 60)]:
        stream.sample(EVAL, USER, thread=(10, tid, "python3"), state=state, gil=gil, count=count,
                      call="futex" * (state == "sleeping"))
    path = stream.save(tmp_path)
    report = profd.report(path)
    assert {row["state"]: row["samples"] for row in report["states"]} == {
        "running": 90, "sleeping": 80, "gil": 30}
    assert [(row["state"], row["call"], row["function"], row["samples"])
            for row in report["waits"]] == [("sleeping", "futex", "handle", 80),
                                            ("gil", "", "handle", 30)]
    assert [(row["tid"], row["held_share"], row["waited_share"], row["unknown_share"])
            for row in report["gil"]] == [(10, 0.6, 0.3, 0), (11, 0.25, 0, 0.75)]
    assert re.search(r"60.00% +60.0 ms +30.00% +30.0 ms +0.00% +10 +10 +python3",
                     profd.run("report").stdout)
    assert profd.report(path, state="gil")["samples"] == 30
    assert profd.report(path, state="sleeping")["samples"] == 80


@pytest.mark.parametrize("other, line", [(150, "25.00% of the CPU time (50.0 ms)"), (9000, None)])
def test_the_heading_has_the_collectors_share_where_it_matters(profd, tmp_path, other, line):
    stream = MadeStream("wall")
    stream.sample(EVAL, USER, COLLECTION, EVAL, python("Node.__del__"), count=30)
    stream.sample(EVAL, USER, COLLECTION, native("free"), count=20)
    stream.sample(EVAL, USER, count=other)
    stream.sample(EVAL, USER, count=90_000, state="sleeping")
    heading = profd.run("report", stream.save(tmp_path)).stdout.partition("\n\n")[0]
    assert re.findall("^GC +(.*) is in", heading, re.MULTILINE) == [line] * bool(line)


def test_the_page_shows_files_and_lines(page, profd, show, tmp_path):
    stream = MadeStream()
    stream.sample(*START, python("main", line=7), python("work", "/srv/jobs.py"), count=3)
    stream.sample(*START, python("main", line=5))
    show(stream.save(tmp_path))
    assert page.hover(2, 0.5)["At"] == "app.py:7, 5"
    page.go({"search": "jobs.py"})
    assert [row[4:] for row in page.rows()] == [["work", "jobs.py"]]
    assert page.is_in_sight("#frames")

    stream = MadeStream()
    stream.sample("main")
    show(stream.save(tmp_path))
    assert page.find("#frames").get_attribute("hidden")
