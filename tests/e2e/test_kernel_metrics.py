"""The readers and exports, on made recordings of kernel events whose every figure is known."""

import json
import random
import sys
from collections import Counter

import pytest

from support import ROOT
from support.consumers import assert_parca_takes, labels_of, names_of, perfetto_slices
from support.exports import EXPORT_NAMES, decoded
from support.made_stream import (HOSTILE_NAMES, PERIOD, Code, MadeStream, is_safe_for_a_terminal,
                                 kernel, python)
from support.needs import need_root
from support.stream import read_profile, uncompressed

FAULTS, CALLS = "page-faults", "syscall:*"
WORKER = (10, 11, "worker")
LIBC = "/usr/lib/libc.so.6"


def folded(profd, *options):
    lines = profd.run("export", "-f", "folded", *options).stdout.splitlines()
    return {chain: int(count) for chain, _, count in (line.rpartition(" ") for line in lines)}


def event_of(profd, path, name, **options):
    (event,) = [row for row in profd.report(path, **options)["kernel_events"]
                if row["name"] == name]
    return event


def count(event, number, call="", **figures):
    return event, call, {"count": number, **figures}


def server(mode="cpu"):
    """Every hit is taken: 30 faults, 4 reads of 2 ms and 100 bytes, and one fsync of 50 ms."""
    stream = MadeStream(mode, kernel_events=[FAULTS, CALLS])
    if mode != "none":
        stream.sample("main", "spin", count=7)
    for _ in range(20):
        stream.hit(FAULTS, "main", Code(("grow",), line=12), Code(("memset",), LIBC))
    stream.reading(count(FAULTS, 20))
    stream.reset()
    for _ in range(10):
        stream.hit(FAULTS, "start", "warm", thread=WORKER, labels={"route": "/a"})
    for _ in range(4):
        stream.hit(CALLS, "main", "load", Code(("read",), LIBC), kernel("ksys_read"), call="read",
                   duration=2 * PERIOD, size=100, file="/srv/secret.db")
    stream.hit(CALLS, "start", "save", Code(("fsync",), LIBC), call="fsync", duration=50 * PERIOD,
               file="/srv/log", thread=WORKER)
    stream.reading(count(FAULTS, 10), count(CALLS, 4, "read", duration=8 * PERIOD, bytes=400),
                   count(CALLS, 1, "fsync", duration=50 * PERIOD))
    return stream


@pytest.fixture
def recording(tmp_path):
    return server().save(tmp_path)


READ, FSYNC = "main;load;read;ksys_read_[k]", "start;save;fsync"


@pytest.mark.parametrize("options, expected", [
    ("", {"main;spin": 7}),
    ("--metric page-faults", {"main;grow;memset": 20, "start;warm": 10}),
    ("--metric Page-Faults --thread worker", {"start;warm": 10}),
    ("--metric page-faults --label route=/a", {"start;warm": 10}),
    ("--metric page-faults --from 12.5ms --to 30ms", {"main;grow;memset": 15, "start;warm": 2}),
    ("--metric syscall:*", {READ: 4, FSYNC: 1}),
    ("--metric syscall:fsync", {FSYNC: 1}),
    ("--metric syscall:r*", {READ: 4}),
    ("--metric syscall:*:time", {READ: 8 * PERIOD, FSYNC: 50 * PERIOD}),
    ("--metric syscall:read:bytes", {READ: 400}),
])
def test_each_event_is_a_metric_with_whole_stacks(profd, recording, options, expected):
    assert folded(profd, *options.split()) == expected


def test_the_default_report_names_sites_calls_and_files(profd, recording):
    report = profd.report(recording)
    assert (report["metric"], report["samples"]) == ("samples", 7)
    faults, calls = report["kernel_events"]
    assert (faults["count"], faults["sampled"], faults["counted"]) == (30, False, True)
    assert faults["rate"] == pytest.approx(30e9 / report["duration"])
    assert [(row["function"], row["line"], row["count"]) for row in faults["sites"]] == [
        ("grow", 12, 20), ("warm", 1, 10)]
    for key, name, names in (("sites", "function", ["load", "save"]),
                             ("calls", "name", ["read", "fsync"]),
                             ("files", "name", ["file /srv/secret.db", "file /srv/log"])):
        assert [(row[name], row["count"], row["time"], row["bytes"]) for row in calls[key]] == [
            (names[0], 4, 8 * PERIOD, 400), (names[1], 1, 50 * PERIOD, 0)]
    lines = [" ".join(line.split()) for line in profd.run("report").stdout.splitlines()]
    assert {"66.67% 20 app.c:12 app grow", "syscall:*: 5 calls, 116 a second, 58.0 ms, 400 B",
            "80.00% 4 8.00 ms 400 B file /srv/secret.db", "20.00% 1 50.0 ms - fsync"} <= set(lines)
    assert not any("Sampled" in line for line in lines)


def test_a_short_table_keeps_the_rare_call_that_takes_the_time(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[CALLS])
    for call, number, duration in ("read", 60, 1), ("write", 39, 1), ("fsync", 1, PERIOD):
        stream.hit(CALLS, call, call=call, weight=number, duration=duration)
    table = profd.run("report", "-n2", stream.save(tmp_path)).stdout.split("by call")[1]
    assert [line.split()[-1] for line in table.splitlines()[2:4]] == ["read", "fsync"]


def test_the_summary_says_which_files_it_does_not_name(profd, tmp_path):
    need_root("to count system calls")
    script = "for i in range(1500): open(f'f{i}', 'w').write('x')"
    run = profd.run("record", "--mode=none", "-esyscall:write", "--", sys.executable, "-c", script)
    assert "[further files; `profd report` names them]" in run.stderr
    names = [row["name"] for row in
             event_of(profd, tmp_path / "profile.profd", "syscall:write", limit="all")["files"]]
    assert len(names) == 1500 and all("/f" in name for name in names)


def test_a_recording_without_a_timer_opens_on_its_first_event(profd, tmp_path):
    path = server("none").save(tmp_path)
    report = profd.report(path)
    assert (report["metric"], report["count"], report["unit"]) == (FAULTS, 30, "count")
    assert sum(folded(profd).values()) == 30
    assert profd.report(path, metric="samples")["count"] == 0


def test_python_functions_are_the_sites_of_their_calls(profd, tmp_path):
    stream = MadeStream("none", kernel_events=["syscall:write"])
    stream.hit("syscall:write", python("main"), python("log", line=9), Code(("write",), LIBC),
               call="write")
    (site,) = event_of(profd, stream.save(tmp_path), "syscall:write")["sites"]
    assert (site["function"], site["file"], site["line"]) == ("log", "/srv/app.py", 9)


def test_a_site_without_a_name_gives_way_to_its_named_caller(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[FAULTS])
    library = "/usr/lib/libdb.so"
    stream.hit(FAULTS, "main", Code(("db_commit",), library), Code((), library), weight=2)
    stream.hit(FAULTS, "main", Code((), library))
    sites = event_of(profd, stream.save(tmp_path), FAULTS)["sites"]
    assert [(row["function"] == "db_commit", row["module"]) for row in sites] == [
        (True, "libdb.so"), (False, "libdb.so")]


def test_a_stack_ends_at_the_tracepoint_and_not_in_its_dispatcher(profd, tmp_path):
    stream = MadeStream("none", kernel_events=["sched:sched_switch"])
    for below in [], ["__traceiter_sched_switch"], ["__traceiter_x", "perf_trace_sched_switch"]:
        stream.hit("sched:sched_switch", "perf_trace_mine", *map(kernel, ["__schedule", *below]))
    assert folded(profd, stream.save(tmp_path)) == {"perf_trace_mine;__schedule_[k]": 3}


@pytest.mark.parametrize("name", ["page-fault", "cycles", "page-faults:time", "alloc", ""])
def test_a_wrong_metric_lists_those_of_the_file(profd, recording, name):
    message = profd.run("report", f"--metric={name}", status=2).stderr
    assert f'"{name}"' in message and "page-faults, syscall:*, syscall:*:time" in message


def test_a_call_that_never_came_is_an_empty_answer(profd, recording):
    run = profd.run("export", "-ffolded", "--metric=syscall:mmap")
    assert not run.stdout and "did not occur" in run.stderr


def sampled(kernels_count, lost=0):
    """50 hits that were all taken, and 100 that stand for 100 each."""
    stream = MadeStream("none", kernel_events=[FAULTS])
    for function, hits, weight in (("rare", 50, 1), ("one", 75, 100), ("other", 25, 100)):
        for _ in range(hits):
            stream.hit(FAULTS, function, weight=weight)
    stream.reading(count(FAULTS, kernels_count))
    if lost:
        stream.add(loss={"unit": "LOSS_UNIT_KERNEL_HITS", "cause": "ring full", "count": lost})
    return stream


@pytest.mark.parametrize("total, lost, expected", [
    (10_450, 0, {"one": 7800, "other": 2600}), (9650, 0, {"one": 7200, "other": 2400}),
    (10_450, 4, {"one": 7500, "other": 2500, "[no stack]": 400}),
    (30_050, 0, {"one": 7500, "other": 2500, "[no stack]": 20_000})])
def test_totals_are_the_kernels_and_exact_hits_stay_exact(profd, tmp_path, total, lost, expected):
    path = sampled(total, lost).save(tmp_path)
    assert folded(profd) == expected | {"rare": 50}
    event = event_of(profd, path, FAULTS)
    assert (event["count"], event["hits"], event["hit_weight"], event["without_stack"]) == (
        total, 150, 10_050, expected.get("[no stack]", 0))
    text = profd.run("report").stdout
    assert "estimated from 150 hits" in text and f"{lost} lost, sampled" in text
    assert ("scaled by 1.000" in text) == ("without a stack" in text) == ("[no stack]" in expected)


@pytest.mark.parametrize("total, options, expected, is_whole", [
    (10_450, {"thread": "main"}, 10_450, True), (10_450, {"to": "125.5ms"}, 7850, False),
    (10_450, {"from": "125.5ms"}, 2600, False), (30_050, {"pid": 10}, 30_050, True),
    (30_050, {"thread": "main"}, 10_050, False)])
def test_a_filter_takes_its_part_of_the_fitted_whole(profd, tmp_path, total, options, expected,
                                                     is_whole):
    event = event_of(profd, sampled(total).save(tmp_path), FAULTS, **options)
    assert (event["count"], event["counted"]) == (expected, is_whole)


def test_hits_that_come_after_their_count_are_not_counted_twice(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[FAULTS])
    start = stream.time
    stream.time += 10 * PERIOD
    stream.reading(count(FAULTS, 5))
    stream.time = start
    for _ in range(5):
        stream.hit(FAULTS, "burst")
    stream.time += 20 * PERIOD
    stream.hit(FAULTS, "later")
    assert folded(profd, stream.save(tmp_path)) == {"burst": 5, "later": 1}


def test_a_saved_part_has_no_figure_of_other_threads(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[CALLS])
    stream.hit(CALLS, "mine", call="read", file="/srv/mine")
    stream.hit(CALLS, "theirs", call="fsync", file="/srv/secret", thread=WORKER)
    stream.reading(count(CALLS, 1, "read", time_enabled=4 * 10**12, time_running=10**12, cost=7),
                   count(CALLS, 9, "fsync"))
    profd.run("export", stream.save(tmp_path), "--thread=main", "-o", "part.profd")
    data = uncompressed((tmp_path / "part.profd").read_bytes())
    assert b"/srv/mine" in data
    assert not any(word in data for word in (b"secret", b"fsync", b"theirs"))
    part = read_profile(tmp_path / "part.profd")
    assert [part.kernel_total(CALLS, what) for what in ("count", "cost")] == [0, 0]
    assert part.kernel_total(CALLS, "time_enabled") == 4 * part.kernel_total(
        CALLS, "time_running") == 2.5 * PERIOD


def test_a_count_without_any_hit_is_shown(profd, tmp_path):
    stream = MadeStream("none", kernel_events=["cycles", "cpu-clock"])
    stream.reading(count("cycles", 9000, time_enabled=400, time_running=100, cost=3 * PERIOD),
                   count("cpu-clock", 5 * PERIOD))
    path = stream.save(tmp_path)
    assert folded(profd) == {"[no stack]": 9000}
    text = profd.run("report").stdout
    assert "ran for 25.00% of the time" in text and "scaled up by 4.00" in text
    assert "about 3.00 ms" in text and "cpu-clock: 5.00 ms" in text
    assert event_of(profd, path, "cycles")["running_share"] == 0.25
    assert "Multiplexed" in profd.run("export", "-o", "x.pb.gz").stderr
    assert "Multiplexed" in decoded(tmp_path / "x.pb.gz")


def test_exports_have_the_metric(profd, recording, tmp_path):
    for name in EXPORT_NAMES:
        profd.run("export", "--metric=syscall:*:time", "-o", name)
        assert "secret" not in decoded(tmp_path / name)
    pprof = assert_parca_takes((tmp_path / "x.pb.gz").read_bytes())
    assert [(pprof.strings[each.name], pprof.strings[each.unit]) for each in pprof.measures] == [
        ("hits", "count"), ("syscall:*:time", "nanoseconds")]
    assert {names_of(pprof, each)[-1]: list(each.values) for each in pprof.samples} == {
        "ksys_read": [4, 8 * PERIOD], "fsync": [1, 50 * PERIOD]}
    assert any("fsync" in labels_of(pprof, each).values() for each in pprof.samples)
    assert profd.report(tmp_path / "x.pb.gz", metric="syscall:*:time")["weight"] == 58 * PERIOD
    threads = json.loads(decoded(tmp_path / "x.firefox.json"))["threads"]
    assert [thread["samples"]["weight"] for thread in threads] == [[2] * 4, [50]]
    events = json.loads(decoded(tmp_path / "x.trace.json"))["traceEvents"]
    assert not perfetto_slices(events)
    assert sum(each["args"]["nanoseconds"] for each in events if each["ph"] == "i") == 58 * PERIOD


def test_annotate_weighs_lines_by_the_event(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[FAULTS])
    stream.hit(FAULTS, python("grow", line=2), weight=30)
    stream.hit(FAULTS, python("grow", line=3), weight=10)
    stream.save(tmp_path)
    annotation = json.loads(profd.run("annotate", "grow", "--json", "--metric", FAULTS).stdout)
    assert {row["line"]: row["share"] for row in annotation["lines"] if row["share"]} == {
        2: 0.75, 3: 0.25}


@pytest.mark.parametrize("hits, verdict", [(10, "noise"), (1000, "worse")])
def test_diff_judges_by_the_hits_and_not_by_their_weights(profd, tmp_path, hits, verdict):
    for name, number in (("before", hits), ("after", hits * 3 // 2)):
        stream = MadeStream("none", kernel_events=[FAULTS])
        for _ in range(number):
            stream.hit(FAULTS, "grow", weight=1_000_000 // hits)
        stream.save(tmp_path, name)
    diff = json.loads(profd.run("diff", "--json", "before", "after").stdout)
    assert (diff["metric"], diff["whole"]["after"], diff["whole"]["verdict"]) == (
        FAULTS, 1_500_000, verdict)


def test_diff_refuses_sides_with_different_events(profd, tmp_path):
    sampled(10_050).save(tmp_path, "before")
    MadeStream("none", kernel_events=["cycles"]).save(tmp_path, "after")
    assert "--metric" in profd.run("diff", "before", "after", status=1).stderr
    assert "after has no" in profd.run("diff", "--metric", FAULTS, "before", "after",
                                       status=2).stderr


def random_hits(chance):
    """The stream, and the kernel's counts by call."""
    stream, totals, new = MadeStream("none", kernel_events=[CALLS]), Counter(), Counter()
    for step in range(200):
        call, weight = chance.choice(["read", "write", "poll"]), chance.choice([1, 1, 40, 300])
        new[call] += chance.randint(1, 2 * weight - 1)
        if call != "poll" or chance.random() < 0.3:
            stream.hit(CALLS, *chance.choices("abc", k=2), call=call, weight=weight,
                       duration=chance.randint(1, 999),
                       thread=chance.choice([WORKER, (10, 10, "m")]))
        if chance.random() < 0.1 or step == 199:
            stream.reading(*[count(CALLS, number, call) for call, number in new.items()])
            totals += new
            new.clear()
        if chance.random() < 0.02:
            stream.reset()
    return stream, totals


@pytest.mark.parametrize("seed", range(6))
def test_sums_hold_in_every_view_and_part(profd, tmp_path, seed):
    chance = random.Random(seed)
    stream, totals = random_hits(chance)
    path = stream.save(tmp_path)
    event = event_of(profd, path, CALLS)
    assert {row["name"]: row["count"] for row in event["calls"]} == totals
    assert sum(folded(profd, "--metric=syscall:poll").values()) == totals["poll"]
    assert sum(folded(profd, path, path).values()) == 2 * totals.total()
    timeline = json.loads(profd.run("export", "-ffirefox").stdout)
    assert sum(sum(each["samples"]["weight"]) for each in timeline["threads"]) == totals.total()
    start = chance.randrange(1, 60)
    ranges = [{"to": f"{start}ms"}, {"from": f"{start}ms", "to": f"{start + 80}ms"},
              {"from": f"{start + 80}ms"}]
    threads = [{"thread": name} for name in ("worker", "m")]
    for choices, rest in (ranges, 0), (threads, event["without_stack"]):
        parts = [event_of(profd, path, CALLS, **options) for options in choices]
        assert sum(part["count"] for part in parts) + rest == totals.total()
        profd.run("export", path, "-o", "part.profd",
                  *[f"--{key}={value}" for key, value in choices[1].items()])
        saved = event_of(profd, tmp_path / "part.profd", CALLS)
        for key in "hits", "hit_weight", "time":
            assert saved[key] == parts[1][key]
    assert saved["count"] == saved["hit_weight"]


def test_hostile_names_stay_text(profd, tmp_path):
    stream = MadeStream("none", kernel_events=[f"syscall:*{name}" for name in HOSTILE_NAMES])
    for event, name in zip(stream.kernel_events, HOSTILE_NAMES):
        stream.hit(event, name, call=name, file=name, duration=1, size=1)
    path = stream.save(tmp_path)
    assert [row["count"] for row in profd.report(path)["kernel_events"]] == [1] * len(HOSTILE_NAMES)
    assert is_safe_for_a_terminal(profd.run("report").stdout.encode())
    assert is_safe_for_a_terminal(profd.run("report", "--metric=x", status=2).stderr.encode())


@pytest.mark.parametrize("batch, fault", [
    ({"hits": {"kernel_events": [2], "weights": [1]}}, "never defined"),
    ({"end_time": 1, "counts": [{"kernel_event": 1, "system_call": 9}]}, "never defined"),
    ({"hits": {"kernel_events": [1], "weights": [1, 1]}}, "differ in length"),
    ({"hits": {"kernel_events": [1], "weights": [2**40], "durations": [2**40]}}, "limit")])
def test_damaged_hits_are_refused(profd, tmp_path, batch, fault):
    stream = MadeStream("none", kernel_events=[CALLS])
    stream.add(kernel_hits=batch)
    assert fault in profd.run("report", stream.save(tmp_path), status=1).stderr


def test_the_stored_recording_opens(profd):
    path = ROOT / "tests" / "fixtures" / "kernel-events.profd"
    stored = read_profile(path)
    events = profd.report(path)["kernel_events"]
    assert len(events) == 2
    for event in events:
        assert event["count"] == stored.kernel_total(event["name"]) > 0
        assert event["hits"] == len(stored.hits_of(event["name"]))
    assert folded(profd, path, "--metric=syscall:pwrite64:bytes", "--frames=managed") == {
        "[no managed frames]": 200 * 100}


def test_the_flight_recorder_keeps_hits_and_counts(profd, workload):
    need_root("to count faults")
    profile = profd.record(workload("known_events.c"), "faults", 200, events=FAULTS, mode="none",
                           last="1m")
    assert profile.occurrences(FAULTS, "work", "first", "fault") == 140
    event = event_of(profd, profile.path, FAULTS)
    assert event["counted"] and event["count"] == profile.kernel_total(FAULTS) > 200
