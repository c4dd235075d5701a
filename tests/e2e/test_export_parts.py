"""A filtered `.profd` export says what the filter does, and holds nothing that it leaves out."""

import json
import os
import random
import sys

import pytest

from support.agent import AGENT_FLAGS
from support.made_stream import PERIOD, START, Code, MadeStream
from support.processes import wait_until
from support.readers import assert_cause_and_cure
from support.stream import read_profile, uncompressed

PRE_STOP_WORLD, GC_START, POST_START_WORLD = 6, 0, 9
MAIN = (10, 10, "main")


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def act(stream, word, thread, labels):
    """Puts `word` in every place that takes text."""
    context = {"thread": thread, "labels": labels}
    stream.sample(Code((f"{word}_function",), f"/{word}/lib.so", problem=f"{word} problem"),
                  call=f"{word}_call", **context)
    stream.event("method_name", method=len(word), title=stream.string(f"{word}_method"), **context)
    stream.event("method_enter", method=len(word), **context)
    stream.event("method_leave", method=len(word), **context)
    stream.event(f"{word}_event", f"{word}_raiser", name=stream.string(f"{word}_text"), **context)
    stream.event("span_begin", name=stream.string(f"{word}_span"), depth=1, **context)
    stream.event("span_end", name=stream.string(f"{word}_span"), depth=1, duration=PERIOD,
                 **context)
    stream.add(note={"time": stream.time, "text": f"/{word}/lib.so was overwritten"})


@pytest.mark.parametrize("other, options", [
    ((20, 20, "secret"), {"pid": 10}), ((20, 20, "secret"), {"thread": "ma*"}),
    ((10, 11, "secret"), {"thread": 10}), ((20, 20, "secret"), {"label": "user=kept"}),
    (MAIN, {"label": "user=kept"}), ((20, 20, "secret"), {"from": "7.5ms", "to": "14.5ms"})],
    ids=["pid", "thread-name", "tid", "label", "label-of-one-thread", "time"])
def test_nothing_stays_of_what_is_left_out(profd, tmp_path, other, options):
    stream = MadeStream(target="secret --secret")
    stream.arguments = {10: ["app", "--kept"], 20: ["secret", "--secret"]}
    act(stream, "secret", other, {"user": "secret"})
    act(stream, "kept", MAIN, {"user": "kept"})
    act(stream, "secret", other, {"user": "secret"})
    stream.add(note={"time": stream.time, "text": "pid 20 (secret) has no names"})
    stream.add(note={"time": stream.time, "text": "the rate is lowered"})
    path = stream.save(tmp_path)
    profd.run("export", "-o", "part.profd", *flags(options))
    part = tmp_path / "part.profd"
    assert b"secret" not in uncompressed(part.read_bytes())
    profile = read_profile(part)
    assert profile.notes == ["/kept/lib.so was overwritten", "the rate is lowered"]
    assert profile.samples[0].process.arguments == ["app", "--kept"]
    whole, cut = profd.report(path, **options), profd.report(part)
    for key in "functions", "processes", "threads", "events", "spans", "calls":
        assert cut[key] == whole[key]


@pytest.mark.parametrize("target, shown", [
    ("app --kept", "app --kept"), ("app --ke...", "app --ke..."), ("pid 10 (app)", "pid 10 (app)"),
    ("all processes", "all processes"), ("pids 10 (app), 20 (other)", "part of a recording"),
    ("sh -c app --kept & other", "part of a recording")])
def test_the_target_stays_if_it_tells_of_no_other(profd, tmp_path, target, shown):
    stream = MadeStream(target=target)
    stream.arguments = {10: ["app", "--kept"]}
    stream.sample("main")
    profd.run("export", stream.save(tmp_path), "--pid=10", "-o", "part.profd")
    assert read_profile(tmp_path / "part.profd").header.settings.target == shown


def test_other_threads_give_names_and_frees_without_showing(profd, tmp_path):
    stream = MadeStream("none")
    other = {"thread": (10, 11, "secret"), "labels": {"secret": "secret"}}
    for method, name in (1, "before"), (3, "secret"):
        stream.event("method_name", method=method, title=stream.string(name), **other)
    for tag in 1, 2:
        stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=tag)
    stream.reset()
    for method in 1, 2:
        stream.event("method_enter", method=method)
    stream.event("method_name", method=2, title=stream.string("after"), **other)
    for tag in 1, 7:
        stream.event("gc_sample_freed", tag=tag, **other)
    path = stream.save(tmp_path)
    profd.run("export", "--thread=main", "-o", "part.profd")
    part = tmp_path / "part.profd"
    assert b"secret" not in uncompressed(part.read_bytes())
    profile = read_profile(part)
    assert [event["title"] for event in profile.named("method_name")] == ["before", "after"]
    assert [event["tag"] for event in profile.named("gc_sample_freed")] == [1]
    assert profd.report(part)["calls"] == profd.report(path, thread="main")["calls"]


def test_calls_and_compiles_that_began_before_the_part(profd, tmp_path):
    stream = MadeStream("none")
    for method, name in enumerate(["outer", "secret", "inner", "compiled"], 1):
        stream.event("method_name", method=method, title=stream.string(name))
    for name, method in [
            ("method_enter", 1), ("method_enter", 2), ("method_leave", 2), ("jit_begin", 4),
            ("jit_begin", 2), ("jit_failed", 2),
            ("jit_failed", 4), ("method_enter", 3), ("method_leave", 3), ("method_leave", 1)]:
        stream.event(name, method=method, **({} if "jit" in name else {"context": 0}))
    path = stream.save(tmp_path)
    profd.run("export", "--from=10.5ms", "-o", "part.profd")
    assert b"secret" not in uncompressed((tmp_path / "part.profd").read_bytes())
    for report in profd.report(tmp_path / "part.profd"), profd.report(path, **{"from": "10.5ms"}):
        assert [(row["method"], row["count"], row["total"]) for row in report["calls"]] == [
            ("outer", 0, 2 * PERIOD), ("inner", 1, PERIOD)]
        assert [(row["method"], row["total"]) for row in report["compiles"]] == [
            ("compiled", 2 * PERIOD)]


def test_real_processes(profd, tmp_path):
    spin = "import time\nwhile time.process_time() < 0.2: pass"
    whole = profd.record("sh", "-c", '"$0" -c "$1" kept; awk -v x=secret "$2"', sys.executable,
                         spin, "BEGIN { while (i++ < 3e6); }", registers=True)
    kept = [sample for sample in whole.samples if "kept" in sample.process.arguments[-1:]]
    kept = [sample for sample in whole.samples if sample.process.pid == kept[0].process.pid]
    profd.run("export", whole.path, "--pid", kept[0].process.pid, "-o", "part.profd")
    data = uncompressed((tmp_path / "part.profd").read_bytes())
    assert b"secret" not in data and b"awk" not in data and b"kept" in data

    def facts(samples):
        return [(each.time, each.process.name, each.process.parent_pid, each.ip,
                 each.registers, [frame.places for frame in each.stack]) for each in samples]
    assert facts(read_profile(tmp_path / "part.profd").samples) == facts(kept)


def test_a_forked_child_loses_its_parents_command_line(profd, tmp_path):
    script = "x=secret; (while [ ! -e cue ]; do :; done); true"
    recording = profd.launch("sh", "-c", script)

    def find_child():
        report = profd.run("report", "--json", recording.path, status=None).stdout
        rows = json.loads(report)["processes"] if report else []
        return rows and rows[0]["samples"] > 50 and rows[0]
    child = wait_until(find_child, "the child has samples")
    (tmp_path / "cue").touch()
    recording.finish()
    assert script in child["command"]
    profd.run("export", recording.path, "--pid", child["pid"], "-o", "part.profd")
    assert b"secret" not in uncompressed((tmp_path / "part.profd").read_bytes())


def test_a_thread_goes_by_a_name_that_comes_far_later(profd, tmp_path):
    stream = MadeStream()
    stream.sample("early", thread=(10, 11, "unnamed"))
    for _ in range(40):
        stream.add(note={"text": "pid 20 " + "x" * 2**20})
    stream.sample("late", thread=(10, 11, "worker"))
    stream.save(tmp_path)
    export = "export", "--thread=worker", "-o", "part.profd"
    profd.run(*export)
    samples = read_profile(tmp_path / "part.profd").samples
    assert [sample.functions for sample in samples] == [["early"], ["late"]]
    process = profd.run(*export, env={**os.environ, "TMPDIR": str(tmp_path / "none")}, status=1)
    assert_cause_and_cure(process, "temporary file")


def test_events_go_by_their_threads_last_name(profd, tmp_path):
    stream = MadeStream("none")
    stream.event("span_end", name=stream.string("early"), depth=1, duration=PERIOD,
                 thread=(10, 11, "unnamed"))
    stream.thread(10, 11, "worker")
    path = stream.save(tmp_path)
    profd.run("export", "--thread=worker", "-o", "part.profd")
    for each in path, tmp_path / "part.profd":
        assert [row["name"] for row in profd.report(each, thread="worker")["spans"]] == ["early"]


def marks(profd, *arguments):
    """Each span, wait and pause as its name, tid, start and end in milliseconds."""
    trace = json.loads(profd.run("export", "-f", "trace", *arguments).stdout)["traceEvents"]
    return sorted((event["name"], event["tid"] % 2**22, event["ts"] / 1000,
                   (event["ts"] + event["dur"]) / 1000) for event in trace if event["ph"] == "X")


def test_what_never_ended_lasts_to_the_end(profd, tmp_path):
    stream = MadeStream("none")
    stream.event("span_begin", name=stream.string("doubtful"), depth=1, thread=(10, 11, "other"))
    stream.add(loss={"time": stream.time + 1, "unit": "LOSS_UNIT_EVENTS", "count": 1})
    for depth, name in enumerate(["stuck", "done"], 1):
        stream.event("span_begin", name=stream.string(name), depth=depth)
    stream.event("span_end", name=stream.string("done"), depth=2, duration=PERIOD)
    stream.reset()
    stream.event("lock_contention", "main", lock=0x10)
    stream.event("gc_event", phase=PRE_STOP_WORLD, generation=0, thread=(10, 11, "other"))
    stream.time = START + 20 * PERIOD
    stream.save(tmp_path)
    assert marks(profd) == [("GC pause", 11, 6, 20), ("done", 10, 3, 4), ("lock wait", 10, 5, 20),
                            ("stuck", 10, 2, 20)]
    for name in "trace", "firefox":
        assert profd.run("export", "-f", name).stdout.count('"unfinished"') == 3


@pytest.mark.parametrize("target, warns", [("pid 10 (app)", True), ("app --serve", False)])
def test_the_timeline_of_an_attach_says_which_spans_it_lacks(profd, tmp_path, target, warns):
    stream = MadeStream("none", target=target)
    stream.event("span_end", name=stream.string("done"), depth=2, duration=PERIOD)
    stream.save(tmp_path)
    assert ("lasted through" in profd.run("export", "-f", "trace").stderr) == warns


@pytest.mark.parametrize("has_begin, has_end", [(True, True), (True, False), (False, True)])
def test_a_window_inside_a_span(profd, tmp_path, has_begin, has_end):
    stream = MadeStream()
    stream.sample("main")
    if has_begin:
        stream.event("span_begin", name=stream.string("long"), depth=1)
    stream.reset()
    stream.time = START + 29 * PERIOD
    if has_end:
        stream.event("span_end", name=stream.string("long"), depth=1, duration=28 * PERIOD)
    stream.save(tmp_path)
    window = "--from=10ms", "--to=20ms"
    assert marks(profd, *window) == [("long", 10, 10, 20)]
    profd.run("export", *window, "-o", "part.profd")
    assert marks(profd, "part.profd") == [("long", 10, 0, 10)]
    for name in "x.profd", "x.trace.json":
        assert_cause_and_cure(profd.run("export", "--from=1s", "-o", name, status=1), "match none")


def test_a_real_span_that_never_ends(profd, workload):
    profile = profd.record(workload("open_span.c", *AGENT_FLAGS), events="spans")
    assert [name for name, *_ in marks(profd, profile.path)] == ["stuck"]


def random_stream(chance):
    """Three threads that nest spans, wait, allocate and free, and one that collects."""
    stream = MadeStream()
    threads = [MAIN, (10, 11, "worker"), (20, 20, "child")]
    spans, waits = {thread: [] for thread in threads}, {}
    phases = []
    for step in range(120):
        thread, dice = chance.choice(threads), chance.randrange(9)
        opened = spans[thread]
        if thread in waits:
            if dice < 3:
                stream.event("lock_acquired", lock=8, thread=thread,
                             duration=stream.time + PERIOD - waits.pop(thread))
        elif dice < 2:
            stream.event("span_begin", name=stream.string(f"s{step}"), depth=len(opened) + 1,
                         thread=thread)
            opened.append((f"s{step}", stream.time))
        elif dice < 4 and opened:
            name, start = opened.pop()
            stream.event("span_end", name=stream.string(name), depth=len(opened) + 1,
                         duration=stream.time + PERIOD - start, thread=thread)
        elif dice == 4:
            stream.event("lock_contention", "main", "lock", lock=8, thread=thread)
            waits[thread] = stream.time
        elif dice == 5:
            stream.event("native_allocation", "main", f"f{step % 3}", lock=chance.randrange(1, 99),
                         size=8, weight=8, thread=thread)
            stream.event("native_free", lock=chance.randrange(1, 99), thread=chance.choice(threads))
        elif dice == 6:
            phases = phases or [PRE_STOP_WORLD, GC_START, POST_START_WORLD]
            stream.event("gc_event", phase=phases.pop(0), generation=1,
                         thread=(10, 12, "collector"))
        else:
            stream.sample("main", f"f{step % 3}", thread=thread, count=chance.randrange(1, 4))
        if chance.randrange(30) == 0:
            stream.reset()
        if chance.randrange(10) == 0:
            stream.add(watermark={"time": stream.time})
    return stream


@pytest.mark.parametrize("seed", range(12))
def test_a_part_reads_as_the_filtered_whole(profd, tmp_path, seed):
    chance = random.Random(seed)
    path = random_stream(chance).save(tmp_path)
    start = chance.randrange(5, 50) + 0.5
    end = start + chance.randrange(20, 50)
    options = {"from": f"{start}ms", "to": f"{end}ms",
               **chance.choice([{}, {"pid": 10}, {"thread": "[mc]*"}])}
    profd.run("export", *flags(options), "-o", "part.profd")
    whole, part = profd.report(path, **options), profd.report(tmp_path / "part.profd")
    for key in "duration", "functions", "threads", "spans", "locks", "allocations", "gc":
        assert part[key] == whole[key], key

    # A pause that the end divides has not told its generation yet.
    def clipped(found, shift):
        return sorted((name.split(" (")[0], tid, max(first + shift, start), min(last + shift, end))
                      for name, tid, first, last in found)

    # A timeline starts at its first mark, which may lie before the part.
    meta = json.loads(profd.run("export", "part.profd", "-f", "firefox").stdout)["meta"]
    origin = meta["startTime"] - profd.report(path)["start_unix_time"] / 10**6
    assert clipped(marks(profd, "part.profd"), origin) == clipped(marks(profd, *flags(options)), 0)
