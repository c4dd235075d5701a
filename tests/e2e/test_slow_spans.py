"""--slower-than, the slowest spans, and the percentiles that end a recording."""

import json
import random
import re
import subprocess
from collections import Counter

import pytest

from support.agent import AGENT_FLAGS, LIBRARIES
from support.made_stream import PERIOD, START
from support.readers import assert_cause_and_cure, read_folded
from support.timed_stream import TimedStream

OTHER = (10, 11, "worker")


def ticks_by_function(report):
    return {row["name"]: row["self_weight"] / PERIOD for row in report["functions"]
            if row["self_weight"]}


def totals(report):
    return {row["name"]: row["total_weight"] / 1e9 for row in report["functions"]}


@pytest.mark.collectors("bpf", "perf")
def test_one_slow_request_in_a_thousand_is_explained_by_one_command(profd, collector, workload):
    recording = profd.launch(workload("one_slow_request.c", *AGENT_FLAGS), 0.15, 1.2,
                             mode="wall", collector=collector, frequency=199)
    path = recording.finish().path
    waited = float(recording.process.stdout)
    assert re.search(r"p99\.9 +Max +Span\n +1,000 .* request\n", recording.process.stderr)

    slow = profd.report(path, slower_than="1.3s")
    request, lookup, *_ = slow["slowest_spans"]
    assert (request["name"], lookup["name"], request["labels"]) == (
        "request", "lookup", "request=700")
    assert {span["name"]: span["count"] for span in slow["spans"]} == {"request": 1, "lookup": 1}
    times = totals(slow)
    assert "await_request" not in times
    assert times["fetch_prices"] + times["rebuild_index"] > 0.95 * slow["weight"] / 1e9
    assert slow["weight"] == pytest.approx(request["duration"], rel=0.2)
    assert times["fetch_prices"] == pytest.approx(waited, rel=0.2)

    # The stream has this wait in pieces, since it is flushed every second.
    wait = profd.report(path)["longest_waits"][0]
    assert wait["call"] == "clock_nanosleep"
    assert wait["duration"] / 1e9 == pytest.approx(waited, rel=0.15)
    text = profd.run("report", path).stdout
    start, end = re.search(r"Longest waits\n.*\n.*? (\S+s) +(\d+\.\d+s) +\d+ ", text).groups()
    then = profd.report(path, **{"from": start, "to": end})
    assert totals(then)["fetch_prices"] > 0.85 * then["weight"] / 1e9


def test_a_summary_keeps_few_names_of_spans(profd):
    script = ("import ctypes, sys\nagent = ctypes.CDLL(sys.argv[1])\nfor number in range(5000):\n"
              "    agent.profd_span_begin(b'%d' % number)\n    agent.profd_span_end()")
    recording = profd.launch("/usr/bin/python3", "-c", script, LIBRARIES / "libprofd-agent.so.1",
                             mode="none", lossless=True)
    recording.finish()
    assert re.search(r" 4,936 .* \[other spans\]\n", recording.process.stderr)


@pytest.fixture
def nested(tmp_path):
    """One sample reaches over both edges of the slow span, whose end lies in the next segment."""
    stream = TimedStream("wall")
    stream.span("request", 0.5, 5.5)
    stream.span("parse", 10.5, 12.5, depth=2)
    stream.ticks("fetch", 1, 60)
    stream.ticks("bystander", 1, 60, thread=OTHER)
    stream.reset()
    stream.span("query", 15.5, 45.5, depth=2)
    stream.span("request", 10.5, 50.5, labels={"id": "7"})
    stream.last_until(60)
    return stream.save(tmp_path)


@pytest.mark.parametrize("slower_than, ticks", [
    ("1ms", 45), ("5ms", 40), ("35ms", 40), ("query=10ms", 30), ("parse=0", 2)])
def test_a_wait_is_cut_at_the_edges_and_counts_once(profd, nested, slower_than, ticks):
    assert ticks_by_function(profd.report(nested, slower_than=slower_than)) == {"fetch": ticks}


def test_every_reader_takes_it_from_a_file_or_a_pipe(profd, processes, nested, tmp_path):
    option = "--slower-than", "20ms"
    packed = tmp_path / "packed.profd"
    profd.run("export", nested, "-o", packed)
    for source in nested, packed:
        with source.open("rb") as file:
            assert json.loads(profd.run("report", "--json", "-", *option, stdin=file).stdout)[
                "samples"] == 40
        cat = processes.start("cat", source, stdout=subprocess.PIPE)
        folded = profd.run("export", "-", "-f", "folded", *option, stdin=cat.popen.stdout)
        assert read_folded(folded.stdout) == {"main;fetch": 40}
    assert profd.report(nested, slower_than="20ms", thread="main")["samples"] == 40
    assert json.loads(profd.run("report", "--json", nested, packed, *option).stdout)[
        "samples"] == 80

    profd.run("export", nested, "-o", "part.profd", *option)
    part = profd.report(tmp_path / "part.profd")
    assert ticks_by_function(part) == {"fetch": 40}
    assert {span["name"]: span["count"] for span in part["spans"]} == {
        "request": 1, "query": 1, "parse": 1}

    compared = profd.run("diff", nested, packed, *option).stdout
    assert "40.0 ms" in compared and "bystander" not in compared


def test_it_agrees_with_a_count_of_ticks(profd, tmp_path):
    for seed in range(5):
        chance, stream = random.Random(seed), TimedStream("wall")
        expected: Counter[str] = Counter()
        for thread in (10, 10, "main"), OTHER, (20, 20, "helper"):
            slow = set()
            for _ in range(12):
                start, length = chance.randrange(300), chance.randrange(1, 30)
                stream.span("job", start + 0.5, start + length + 0.5, thread=thread)
                slow |= set(range(start + 1, start + length + 1) if length > 15 else ())
            edges = sorted(chance.sample(range(330), 40))
            for before, last in zip(edges, edges[1:]):
                function = chance.choice("abc")
                stream.ticks(function, before + 1, last, thread=thread)
                expected[function] += len(slow & set(range(before + 1, last + 1)))
            stream.reset()
        report = profd.report(stream.save(tmp_path), slower_than="15ms")
        assert ticks_by_function(report) == +expected, seed


def test_a_stretched_wait_does_not_reach_back_into_a_span(profd, tmp_path):
    stream = TimedStream("wall")
    stream.span("request", 0.5, 30.5)
    stream.ticks("work", 1, 30, state="running")
    stream.ticks("idle", 31, 80, since=31, weight=70 * PERIOD)
    assert ticks_by_function(profd.report(stream.save(tmp_path), slower_than="10ms")) == {
        "work": 30}


@pytest.mark.parametrize("is_end_lost", [False, True])
def test_a_span_that_never_ends_is_slow(profd, tmp_path, is_end_lost):
    stream = TimedStream("wall")
    stream.span("request", 0.5, 20.5)
    stream.ticks("done", 1, 20)
    stream.begin("request", 30.5)
    stream.add(loss={"time": START + 35 * PERIOD, "cause": "ring full", "count": 1,
                     "unit": "LOSS_UNIT_EVENTS" if is_end_lost else "LOSS_UNIT_SAMPLES"})
    stream.ticks("stuck", 21, 90)
    assert ticks_by_function(profd.report(stream.save(tmp_path), slower_than="10ms")) == {
        "done": 20} | ({} if is_end_lost else {"stuck": 60})


def test_other_metrics_keep_to_the_slow_spans(profd, tmp_path):
    stream = TimedStream("none")
    for tick, function in (3, "usual"), (20, "rare"):
        stream.last_until(tick)
        stream.event("native_allocation", "main", function, lock=tick, size=100, weight=100)
    stream.span("request", 1, 6)
    stream.span("request", 10, 40)
    path = stream.save(tmp_path)
    sites = profd.report(path, slower_than="10ms")["allocations"]["sites"]
    assert [site["function"] for site in sites] == ["rare"]


def test_the_slowest_spans_are_ready_for_from_and_to(profd, tmp_path):
    stream = TimedStream("wall")
    for number in range(2000):
        length = {300: 0.9, 900: 0.8, 1500: 0.7}.get(number, 0.1)
        stream.span("request", number, number + length, labels={"id": str(number)})
    path = stream.save(tmp_path)
    report = profd.report(path)
    [spans] = report["spans"]
    assert [spans[key] / PERIOD for key in ("p99", "p999", "max")] == pytest.approx(
        [0.1, 0.7, 0.9], rel=0.004)
    assert [(span["labels"], span["from"]) for span in report["slowest_spans"][:3]] == [
        (f"id={number}", number * PERIOD) for number in (300, 900, 1500)]
    assert len(report["slowest_spans"]) == 100

    start, end = re.search(r"900 us +(\S+) +(\S+) +10 +request +id=300\n",
                           profd.run("report", path).stdout).groups()
    assert [span["labels"] for span in profd.report(path, **{"from": start, "to": end})[
        "slowest_spans"]] == ["id=300"]


def test_it_says_why_nothing_is_slow(profd, nested, tmp_path):
    stream = TimedStream("wall")
    stream.ticks("work", 1, 5)
    bare = stream.save(tmp_path, "bare.profd")
    for path, value, status, cause in (
            (nested, "40ms", 1, "is slower than 40.0 ms"), (nested, "reqest=1ms", 1, '"reqest"'),
            (bare, "1ms", 1, "holds no spans"), (nested, "soon", 2, '"soon"')):
        assert_cause_and_cure(profd.run("report", path, "--slower-than", value, status=status),
                              cause)


def test_the_page_leads_to_the_slowest_span(profd, page, show, nested, tmp_path):
    show(nested)
    page.find("#outliers").click()
    assert page.rows("#list")[0] == ["40.0 ms", "0.011 s", "10", "request id=7"]
    page.find("#list tbody tr").click()
    assert page.text("#total") == "Wall time: 40.0 ms in 40 samples"

    profd.run("export", nested, "--slower-than", "query=10ms", "-o", "slow.html")
    page.open(tmp_path / "slow.html")
    assert page.text("#total") == "Wall time: 30.0 ms in 30 samples"
