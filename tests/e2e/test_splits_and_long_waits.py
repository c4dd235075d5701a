"""Each thread's split of running, runnable and waiting; and the longest single waits."""

import random
import re

import pytest

from support.made_stream import PERIOD
from support.timed_stream import TimedStream

WORKER, HELPER = (10, 11, "worker"), (20, 20, "helper")
PARTS = "running", "runnable", "waiting"


@pytest.fixture
def three_threads(tmp_path):
    stream = TimedStream("wall")
    stream.ticks("join", 1, 100)
    stream.ticks("work", 1, 50, WORKER, "running")
    stream.ticks("work", 51, 70, WORKER, "runnable")
    stream.ticks("sync", 71, 100, WORKER, "uninterruptible")
    stream.ticks("work", 1, 10, HELPER, "running")
    stream.ticks("work", 11, 100, HELPER, "stopped")
    return stream.save(tmp_path)


def test_the_report_splits_each_process_and_thread(profd, three_threads):
    report = profd.report(three_threads)
    assert {row["tid"]: [row[f"{part}_share"] for part in PARTS] for row in report["threads"]} == {
        10: [0, 0, 1], 11: [0.5, 0.2, 0.3], 20: [0.1, 0, 0.9]}
    assert {row["pid"]: [row[f"{part}_weight"] / PERIOD for part in PARTS]
            for row in report["processes"]} == {10: [50, 20, 130], 20: [10, 0, 90]}
    text = profd.run("report", three_threads).stdout
    assert re.search(r"Processes\n.*\n +25.00% +10.00% +65.00% +200 ms +10 +app", text)
    assert re.search(r"Threads\n +Running +Runnable +Waiting.*\n"
                     r" +50.00% +20.00% +30.00% .* worker\n.* helper\n.* main\n", text)


def test_tasks_stay_out_of_the_split(profd, tmp_path):
    stream = TimedStream("wall")
    stream.ticks("work", 1, 10, state="running")
    stream.ticks("parked", 1, 10, (10, 0, "goroutines"), weight=500 * PERIOD)
    stream.message.packets[-1].sample_hits.task_counts.append(50)
    for packet in stream.message.packets:
        for thread in packet.definitions.threads:
            thread.holds_tasks = not thread.tid
    path = stream.save(tmp_path)
    [process] = profd.report(path)["processes"]
    assert (process["running_share"], process["waiting_weight"]) == (1, 0)
    assert re.search(r"Threads\n.*\n +100.00% .* main\n(\n|$)", profd.run("report", path).stdout)


def test_the_page_splits_the_chosen_time(page, show, three_threads):
    show(three_threads)
    page.find("#splits").click()
    assert [[cell.strip() for cell in row] for row in page.rows("#list")] == [
        ["25.00%", "10.00%", "65.00%", "200 ms", "app, process 10"],
        ["50.00%", "20.00%", "30.00%", "100 ms", "worker, thread 11"],
        ["0.00%", "0.00%", "100.00%", "100 ms", "main, thread 10"],
        ["10.00%", "0.00%", "90.00%", "100 ms", "helper, process 20"]]
    page.find("#list tbody tr:nth-child(2)").click()
    assert page.text("#total") == "Wall time: 100 ms in 100 samples"
    page.go({"from": 0.0505})
    page.find("#splits").click()
    assert page.rows("#list")[1][:3] == ["0.00%", "40.00%", "60.00%"]


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.narrow("perf")
def test_the_busy_stage_of_a_pipeline_comes_first(profd, collector):
    path = profd.record("sh", "-c", "head -c 1M /dev/urandom | xz -T1 -9 | cat | wc -c",
                        mode="wall", collector=collector).path
    stages = {row["name"]: row for row in profd.report(path)["processes"]}
    assert stages["xz"]["waiting_share"] < 0.3 and stages["wc"]["waiting_share"] > 0.7
    assert re.search(r"\nProcesses.*\n.*\n.* xz", profd.run("report", path).stdout)


def waits_in(report):
    """Each one's function, first and last tick, and whether it may be longer."""
    return [(wait["function"], round(wait["from"] / PERIOD + 0.4), round(wait["to"] / PERIOD - 0.4),
             wait["cut"]) for wait in report["longest_waits"]]


def test_waits_of_one_stack_are_told_apart_and_their_pieces_joined(profd, tmp_path):
    stream = TimedStream("wall")
    stream.ticks("start", 1, 9, since=1)
    stream.ticks("fetch", 10, 29, since=10)
    stream.ticks("fetch", 30, 49, since=30)
    stream.ticks("idle", 1, 49, HELPER, since=1)
    stream.reset()
    stream.ticks("fetch", 50, 74, since=30)
    stream.ticks("work", 75, 99, WORKER, "runnable", since=75)
    stream.ticks("stuck", 171, 200, since=171)
    stream.ticks("idle", 50, 200, HELPER, since=1)
    path = stream.save(tmp_path)
    assert waits_in(profd.report(path)) == [
        ("fetch", 30, 74, False), ("stuck", 171, 200, True), ("work", 75, 99, False),
        ("fetch", 10, 29, False), ("start", 1, 9, True)]
    assert waits_in(profd.report(path, thread="worker")) == [("work", 75, 99, False)]
    assert waits_in(profd.report(path, thread="main", **{"from": "60ms", "to": "150ms"})) == [
        ("fetch", 60, 74, True)]
    assert re.search(r"45.0 ms +0.029s +0.075s +10 +app +read +fetch\n",
                     profd.run("report", path).stdout)


def test_the_three_longest_of_each_kind_are_found_among_thousands(profd, tmp_path):
    chance, stream, waits, tick = random.Random(1), TimedStream("wall"), [], 10
    for number, length in enumerate(chance.sample(range(2, 3002), 3000)):
        function = chance.choice("ab")
        stream.ticks(function, tick, tick + length - 1, since=tick)
        waits.append((-length, function, tick, tick + length - 1))
        tick += length
        if number % 1300 == 0:
            stream.reset()
    stream.last_until(tick + 10)
    kinds = [[wait for wait in sorted(waits) if wait[1] == function][:3] for function in "ab"]
    assert waits_in(profd.report(stream.save(tmp_path))) == [
        (*wait[1:], False) for wait in sorted(kinds[0] + kinds[1])]
