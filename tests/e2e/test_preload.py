"""Allocations, locks, threads, images and exceptions of programs that know nothing of profd."""

import math

import pytest

from support.agent import PRELOAD
from support.readers import assert_cause_and_cure, pprof_top, read_folded
from support.roots import assert_whole
from support.stock import PYTHON, start_redis_server
from support.stream import read_profile
from support.tolerance import STANDARD_ERRORS

JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"


@pytest.fixture
def unmodified(workload):
    return workload("unmodified.cc")


def sites(section):
    return {site["function"]: site["total"] for site in section["sites"]}


def about(size, interval):
    """Each sample is one interval. Drawn one to a stretch, they vary less than Poisson's."""
    return pytest.approx(size, abs=STANDARD_ERRORS * math.sqrt(size * interval))


def test_allocated_bytes_and_a_leak(profd, unmodified, tmp_path):
    rounds, interval = 20_000, 32 << 10
    profile = profd.record(unmodified, "allocations", rounds, mode="none", events="alloc",
                           alloc_interval="32K", lossless=True)
    report = profd.report(profile.path)

    allocated, live = sites(report["allocations"]), sites(report["live"])
    assert allocated["eighty"] == about(8000 * rounds, interval)
    assert allocated["twenty"] == about(2000 * rounds, interval)
    assert live["leak"] == allocated["leak"] == about(1000 * rounds, interval)
    assert not {"eighty", "twenty"} & set(live)
    assert_whole(profile.named("native_allocation"), at_least=1)

    for metric, expected in ("alloc-bytes", allocated), ("live-bytes", live):
        export = profd.run("export", profile.path, "--metric", metric, "-ffolded")
        folded = read_folded(export.stdout)
        assert sum(folded.values()) == sum(expected.values())
        assert [count for stack, count in folded.items() if stack.endswith(";leak")] == [
            expected["leak"]]
    profd.run("export", profile.path, "--metric=live-bytes", "-o", "live.pb.gz")
    assert pprof_top(tmp_path / "live.pb.gz", "-sample_index=inuse_objects")["leak"][0] == (
        pytest.approx(live["leak"] / 1000, rel=0.02))


def test_frees_are_seen_among_very_many_sampled_blocks(profd):
    blocks, size = 30_000, 2048
    work = f"import os; held = [bytes({size}) for _ in range({blocks})]; del held[::2]; os._exit(0)"
    profile = profd.record(PYTHON, "-Sc", work, mode="none", events="alloc", alloc_interval="1K",
                           lossless=True)
    live = sites(profd.report(profile.path)["live"])
    assert live["<listcomp>"] == pytest.approx(blocks * size / 2, rel=0.1)


def test_default_interval_and_a_late_attach(profd, processes, unmodified):
    rounds = 50_000
    target = processes.start("env", f"LD_PRELOAD={PRELOAD}", "AWAIT_CUE=1", unmodified,
                             "allocations", rounds)
    target.wait_for("ready")
    recording = profd.attach(target.pid, mode="none", events="alloc,image")
    target.send()
    profile = recording.finish()

    allocated = sites(profd.report(profile.path)["allocations"])
    assert allocated["eighty"] == about(8000 * rounds, 512 << 10)
    assert allocated["twenty"] == about(2000 * rounds, 512 << 10)
    assert any("libstdc++" in event["name"] for event in profile.named("image_name"))
    assert not any("first allocations" in note for note in profile.notes)


def test_an_attach_with_another_interval_says_what_it_misses(profd, processes, unmodified):
    target = processes.start("env", f"LD_PRELOAD={PRELOAD}", "AWAIT_CUE=1", unmodified,
                             "allocations", 100)
    target.wait_for("ready")
    recording = profd.attach(target.pid, mode="none", events="alloc", alloc_interval="1K")
    target.send()
    assert sum("first allocations are missing" in note for note in recording.finish().notes) == 1


def test_an_earlier_long_interval_hides_nothing_from_an_attach(profd, processes):
    target = processes.start("env", f"LD_PRELOAD={PRELOAD}", PYTHON, "-Sc",
                             "print('ready', flush=True)\nwhile number := input():\n"
                             " for _ in range(20000): bytearray(1000)\n"
                             " print('round', number, flush=True)")
    target.wait_for("ready")
    for number, interval in enumerate(["1G", "512K"], 1):
        recording = profd.attach(target.pid, mode="none", events="alloc", alloc_interval=interval)
        target.send(str(number))
        target.wait_for(f"round {number}")
        profile = recording.stop()
    assert sum(event["weight"] for event in profile.named("native_allocation")) > 18e6


@pytest.mark.parametrize("allocator", [[], [JEMALLOC]], ids=["glibc", "jemalloc"])
def test_each_allocator_is_counted_once(profd, processes, unmodified, allocator):
    processes.run("env", *allocator, profd.program, "record", "--mode=none", "-ealloc",
                  "--alloc-interval=1", "--", unmodified, "allocators")
    profile = read_profile(processes.folder / "profile.profd")

    ours = [event for event in profile.named("native_allocation")
            if event.has_chain("each_allocator")]
    assert [event["weight"] for event in ours] == [*range(1001, 1007), *range(1008, 1013), 1024]
    assert "each_allocator" not in sites(profd.report(profile.path)["live"])


def test_lock_waits(profd, unmodified):
    recording = profd.launch(unmodified, "locks", mode="none", events="locks")
    profile = recording.finish()
    report = profd.report(profile.path)

    waits = sites(report["locks"])
    measured = map(int, recording.process.stdout.split())
    least = {"wait_for_mutex": 120e6, "wait_to_read": 40e6, "wait_in_vain": 0}
    for (function, held), most in zip(least.items(), measured, strict=True):
        assert held * 0.999 < waits[function] <= most * 1.001
    assert report["events"] == {"lock_contention": 3, "lock_acquired": 2, "lock_failed": 1}
    assert_whole(profile.named("lock_contention"), at_least=1)
    folded = read_folded(profd.run("export", profile.path, "--metric=lock-time", "-ffolded").stdout)
    assert sorted(folded.values()) == sorted(waits.values())
    assert "\nLock waits: " in profd.run("report", profile.path).stdout


def test_threads_images_and_exceptions(profd, unmodified):
    recording = profd.launch(unmodified, "lifetimes", mode="none", events="thread,image,exception")
    profile = recording.finish()

    tid = int(recording.process.stdout)
    assert [(event.name, event.fields.get("name")) for event in profile.events
            if event.fields.get("thread") == tid == event.thread.tid] == [
        ("thread_started", None), ("thread_name", "first name"), ("thread_name", "second name"),
        ("thread_exited", None)]
    [zlib] = [event["image"] for event in profile.named("image_name") if "libz.so" in event["name"]]
    assert [event.name for event in profile.events if event.fields.get("image") == zlib] == [
        "image_name", "image_loaded", "image_unloaded"]
    exceptions = profd.report(profile.path)["exceptions"]
    assert exceptions["types"] == [{"name": "std::out_of_range", "count": 3},
                                   {"name": "app::Failure<int>", "count": 1}]
    assert sites(exceptions)["throw_range_error"] == 3
    assert_whole(profile.named("exception_throw"), at_least=1)


def assert_same_under_preload(profd, processes, *command):
    plain = processes.run(*command)
    recording = profd.launch(*command, mode="none", events="all", alloc_interval="64K")
    profile = recording.finish()
    assert recording.process.stdout == plain.stdout != ""
    assert profile.named("native_allocation")
    return profile


def test_cpp_program_behaves_the_same(profd, processes, unmodified):
    assert_same_under_preload(profd, processes, unmodified, "corners")


PYTHON_WORK = """
import ctypes, hashlib, json, multiprocessing, sqlite3, subprocess, zlib
from concurrent.futures import ThreadPoolExecutor
def work(n):
    return hashlib.sha1(zlib.compress(json.dumps(list(range(n * 999))).encode())).hexdigest()
print(*ThreadPoolExecutor(4).map(work, range(20)), *multiprocessing.Pool(2).map(work, range(8)))
print(subprocess.check_output(["echo", "child"]), ctypes.CDLL("libstdc++.so.6")._Znwm(99) != 0)
print(sqlite3.connect(":memory:").execute("SELECT length(zeroblob(1e6) || 'x')").fetchall())
"""


def test_python_behaves_the_same(profd, processes):
    profile = assert_same_under_preload(profd, processes, "env", "PYTHONMALLOC=malloc", PYTHON,
                                        "-c", PYTHON_WORK)
    assert_whole(profile.named("native_allocation"), at_least=0.99)


def test_redis_behaves_the_same(profd, processes):
    commands = ["DEBUG POPULATE 50000", "EVAL \"return redis.call('APPEND', 'key:1', 'x')\" 0",
                "BGSAVE", "DEBUG DIGEST", "FLUSHALL ASYNC", "DBSIZE", "SHUTDOWN NOSAVE"]
    answers = []
    for lead in [], [profd.program, "record", "--mode=none", "-eall", "--"]:
        server, socket = start_redis_server(processes, lead, "--enable-debug-command", "yes",
                                            "--dbfilename", f"{len(answers)}.rdb")
        client = processes.start("redis-cli", "-s", socket)
        client.send("\n".join(commands))
        client.popen.stdin.close()
        client.wait(None)
        server.wait()
        answers.append(client.stdout)

    assert answers[0] == answers[1] and "Background saving started" in answers[0]
    # It brings jemalloc, and each of its keys takes more than 50 bytes.
    report = profd.report(processes.folder / "profile.profd")
    assert report["allocations"]["total"] > 50 * 50000


def test_program_out_of_reach_is_explained(profd, workload):
    static = workload("malloc_loop.c", "-static")
    [note] = profd.record(static, 10, mode="none", events="alloc").notes
    assert "static program" in note and "link it dynamically" in note


def test_metric_that_was_not_recorded_is_explained(profd):
    profile = profd.record("true", mode="none", events="thread")
    process = profd.run("export", profile.path, "--metric=lock-time", "-ffolded")
    assert_cause_and_cure(process, "holds no lock waits")
    assert "-e locks" in process.stderr
