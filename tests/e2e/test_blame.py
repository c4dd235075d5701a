"""Blame on real processes: each wait is continued by what the thread that it waited for did."""

import os
import re
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD
from support.blame import STILL_WAITING, read_blame
from support.host import ALICE, BOB, inner_pid
from support.needs import need_files
from support.processes import queued_seconds, wait_until
from support.readers import assert_cause_and_cure, pprof_top
from support.service import Service
from support.stock import PYTHON, start_redis_server
from support.stream import read_profile
from support.threads import thread_ids, wait_until_blocked
from support.tolerance import assert_share

pytestmark = pytest.mark.collectors("bpf")
WALL = {"mode": "wall", "frequency": 499}


def find_thread(pid, name):
    return next(tid for tid in thread_ids(pid)
                if Path(f"/proc/{tid}/comm").read_text() == name + "\n")


def wait_for_rounds(target, rounds):
    goal = target.stdout.count("round") + rounds
    wait_until(lambda: target.stdout.count("round") >= goal, "the rounds are done")


def record_rounds(profd, target, rounds=4):
    recording = profd.attach(target.pid, **WALL)
    wait_for_rounds(target, rounds)
    profile = recording.stop()
    # A one-shot timer that did not stop would add to the sampling timer's stacks.
    periods = (profile.end_time - profile.header.start_time) / profile.header.settings.period
    per_cpu = Counter(sample.cpu for sample in profile.samples if sample.state == "running")
    assert max(per_cpu.values(), default=0) < 2 * periods, per_cpu
    return recording.path


def assert_holder_is_blamed(blame):
    blame.assert_share(0.9, "wait_for_lock", "waits for thread", "work_with_lock")
    to_decoy = sum(chain.count for chain in blame.chains if chain.has("wait_for_lock")
                   and "work_without_lock" in "".join(chain.parts))
    assert to_decoy < 0.02 * blame.count("wait_for_lock"), blame.describe("wait_for_lock")


@pytest.mark.parametrize("way", ["computes", "sleeps"])
@pytest.mark.parametrize("source", ["convoy.c", "convoy.rs"])
def test_a_convoy_blames_the_holder(sampler, processes, workload, source, way):
    flags = ["-O", "-g"] if source.endswith(".rs") else []
    path = record_rounds(sampler, processes.start_ready(workload(source, *flags), way))
    blame = read_blame(sampler, path)
    assert_holder_is_blamed(blame)
    if way == "sleeps":
        blame.assert_share(0.85, "wait_for_lock", "holder", "", "waits for a timer")

    row = next(row for row in sampler.report(path)["blame"] if row["thread"] == "waiter")
    assert "wait_for_lock" in row["function"]
    assert row["chain"][0]["name"] == "thread holder"


@pytest.mark.parametrize("way", ["computes", "sleeps"])
@pytest.mark.pythons(in_ci=["debian"], only=["debian", "3.9", "3.12", "3.13", "3.15"])
def test_a_wait_for_the_gil_blames_its_holder(sampler, processes, python, way):
    path = record_rounds(sampler, processes.start_ready(*python.command("convoy.py"), way))
    assert_holder_is_blamed(read_blame(sampler, path, "--state", "gil"))


def test_a_chain_of_three_leads_to_its_end(sampler, processes, workload, show, page):
    path = record_rounds(sampler, processes.start_ready(workload("convoy.c"), "chain"))
    blame = read_blame(sampler, path)
    blame.assert_share(0.9, "wait_for_lock", "thread middle", "wait_for_inner_lock",
                       "thread holder", "work_with_lock")

    first_table = sampler.run("report", path).stdout.partition("\nStates")[0]
    assert re.search(r"waiter +wait_for_lock +middle > holder( > a CPU)? +\d+ +(\S+ +)?"
                     r"(burn|work|work_with_lock)\n", first_table), first_table

    waiting = sum(sample.weight for sample in read_profile(path).samples
                  if sample.state not in ("running", "runnable"))
    report = sampler.report(path, metric="blame", limit=10_000)
    assert report["weight"] == waiting == sum(row["weight"] for row in report["blame"])

    sampler.run("export", path, "--metric", "blame", "-o", "x.pb.gz")
    totals = pprof_top(processes.folder / "x.pb.gz", "-unit=ns")
    assert sum(own for own, _ in totals.values()) == waiting
    assert totals["[waits for thread holder]"][1] >= totals["work_with_lock"][1] > 0

    show(path)
    page.choose("#metric", "blame")
    assert any("[waits for thread holder]" in row for row in page.rows())


def test_a_running_waker_has_its_stack(sampler, processes, workload):
    """With a CPU to itself no poll can read it, and the sampling timer is too slow to."""
    target = processes.start_ready(workload("convoy.c"), "computes")
    holder = find_thread(target.pid, "holder")
    *others, own = sorted(os.sched_getaffinity(0))
    for tid in thread_ids(target.pid):
        os.sched_setaffinity(tid, {own} if tid == holder else others or {own})
    recording = sampler.attach(target.pid, mode="wall", frequency=99)
    os.sched_setaffinity(recording.process.pid, others or {own})
    wait_for_rounds(target, 4)
    recording.stop()
    assert_holder_is_blamed(read_blame(sampler, recording.path))
    assert re.search(r"waiter +wait_for_lock +holder", recording.process.stderr)


def test_a_holder_that_lacks_a_cpu_says_so(sampler, processes, workload):
    """The holder and the decoy get half of one CPU each, and profd's polls must not add to that."""
    cpu = str(min(os.sched_getaffinity(0)))
    target = processes.start_ready("taskset", "-c", cpu, workload("convoy.c"), "computes")
    holder = find_thread(target.pid, "holder")
    recording = sampler.attach(target.pid, mode="wall", frequency=99)
    os.sched_setaffinity(recording.process.pid, {int(cpu)})
    start = time.monotonic(), queued_seconds(holder)
    wait_for_rounds(target, 4)
    queued = (queued_seconds(holder) - start[1]) / (time.monotonic() - start[0])
    recording.stop()
    blame = read_blame(sampler, recording.path, "--thread", "waiter")
    held = blame.count("", "holder", "work_with_lock")
    assert_share(blame.count("", "holder", "work_with_lock", "a CPU") / held, queued, held // 3)


def test_the_slow_stage_of_a_pipeline_is_named(sampler, processes):
    recording = sampler.launch("sh", "-c", "head -c 2M /dev/urandom | xz -T1 | wc -c", **WALL)
    recording.finish()
    rows = sampler.report(recording.path, limit=1000)["blame"]
    for stage in "head", "wc", "sh":
        own = [row for row in rows if row["process"] == stage]
        at_end = sum(row["weight"] for row in own
                     if any(link["name"] == "xz" and link["function"] for link in row["chain"]))
        assert at_end >= 0.7 * sum(row["weight"] for row in own), own


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_keys_is_found_behind_a_waiting_client(sampler, processes, transport):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1] if transport == "tcp" else 0
    server, path = start_redis_server(processes, (), "--enable-debug-command", "yes", "--bind",
                                      "127.0.0.1", "--port", port)
    client = ["redis-cli", *(["-p", port] if port else ["-s", path])]
    processes.run(*client, "debug", "populate", 300_000)
    waiter = processes.start(*client, "-r", -1, "-i", 0.01, "ping")

    def blame_of_waiter(*pids):
        recording = sampler.attach(*pids, **WALL)
        processes.run(*client, "-r", 10, "keys", "*nothing*")
        recording.stop()
        return read_blame(sampler, recording.path, "--pid", waiter.pid)

    blame_of_waiter(server.pid, waiter.pid).assert_share(0.8, ";recv;", "redis-", "keysCommand")
    blame_of_waiter(waiter.pid).assert_share(
        0.8, ";recv;", r"redis-\S+, not recorded", "^$")


def test_the_query_that_holds_a_row_lock_is_named(collector, host_apart):
    need_files(str(BUILD / "postgresql/bin/postgres"))
    folder = host_apart.share_program((BUILD / "postgresql/bin/postgres").resolve()).parent
    alice, root = host_apart.log_in(ALICE), host_apart.root
    # PostgreSQL wants its user to have a name.
    named = ["unshare", "--map-user=65534", "--map-group=65534"]
    alice.run(*named, folder / "initdb", "--no-sync", "--no-locale", "-U", "tester", "data")
    server = alice.start(*named, folder / "postgres", "-D", "data", "-k", alice.folder, "-h", "",
                         "-c", "deadlock_timeout=200ms")
    server.wait_for("ready to accept connections")
    psql = [folder / "psql", "-h", alice.folder, "-U", "tester", "-d", "postgres", "-c"]
    alice.run(*psql, "create table t as select 1 n")

    recording = root.profd.attach(inner_pid(server), collector=collector, **WALL)
    holder = alice.start(*psql, "begin; update t set n = 2", "-c", "select pg_sleep(600)")
    holder.wait_for("UPDATE 1")
    waiter = alice.start(*psql, "set log_lock_waits = on", "-c", "update t set n = 3")
    # By then the check for deadlocks has woken it once.
    server.wait_for("still waiting for ShareLock")
    alice.run(*psql, "select pg_sleep(0.5)", "-c",
              "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'")
    waiter.wait()
    recording.stop()
    blame = read_blame(root.profd, recording.path)
    blame.assert_share(0.9, "XactLockTableWait", "waits for postgres", "pg_sleep")
    rows = root.profd.report(recording.path)["blame"]
    row = next(row for row in rows if row["function"] == "ProcSleep")
    assert row["chain"][0]["function"] == "pg_sleep", row


def test_interrupts_are_named_by_their_kind(sampler, processes):
    """A busy loop shares each CPU, and is not the waker when an interrupt hits it."""
    script = ("import os, time\n"
              "file = os.open('file', os.O_WRONLY | os.O_CREAT | os.O_DSYNC)\n"
              "for _ in range(100): time.sleep(0.003)\n"
              "end = time.monotonic() + 0.4\n"
              "while time.monotonic() < end: os.pwrite(file, bytes(65536), 0)\n")
    (processes.folder / "busy").symlink_to("/bin/sh")
    for _ in range(2):
        processes.start("nice", "./busy", "-c", "while :; do :; done")
    recording = sampler.launch(PYTHON, "-c", script, **WALL)
    recording.finish()
    blame = read_blame(sampler, recording.path)
    blame.assert_share(0.9, "nanosleep", "waits for a timer")
    assert not blame.count("nanosleep", "waits for busy")
    # Nothing waits where the folder is in memory.
    written = "pwrite.*io_schedule"
    assert blame.count(written, "waits for the disk") >= 0.5 * blame.count(written)
    assert not blame.count(written, "waits for busy")


def test_a_wait_that_has_no_end_says_so(sampler, processes):
    target = processes.start("sleep", 600)
    wait_until_blocked(target.pid)
    recording = sampler.attach(target.pid, duration=0.2, **WALL)
    recording.finish()
    blame = read_blame(sampler, recording.path)
    assert blame.count("", STILL_WAITING) == blame.count("") > 0
    assert "100.00% still waiting at the end" in sampler.run("report", recording.path).stdout


def test_a_recording_without_wakes_says_how_to_get_them(collector, profd):
    recording = profd.launch("sleep", 0.1, collector="perf", mode="wall")
    recording.finish()
    answer = profd.run("report", "--metric", "blame", recording.path)
    assert_cause_and_cure(answer, "holds no samples of waits")
    assert "bpf collector" in answer.stderr


@pytest.mark.parametrize("writer_uid", [ALICE, BOB])
def test_the_service_shows_a_user_only_their_own_waker(collector, host, workload, writer_uid):
    alice, writer = host.log_in(ALICE), host.log_in(writer_uid)
    Service(host)
    fifo = host.folder / "fifo"
    host.root.run("mkfifo", "-m", "666", fifo)
    (host.folder / "secretname").symlink_to(PYTHON)
    waker = writer.start(host.folder / "secretname", "-c", "import sys, time\n"
                         "file = open(sys.argv[1], 'w', 1)\n"
                         "while True: time.sleep(0.02); print('round', file=file)", fifo)
    reader = alice.start("cat", fifo)
    reader.wait_for("round")
    path = record_rounds(alice.profd, reader, 20)
    blame = read_blame(alice.profd, path)
    if writer_uid == ALICE:
        blame.assert_share(0.8, "", "secretname, not recorded")
        assert alice.profd.report(path)["blame"][0]["chain"][0]["tid"] == waker.pid
        convoy = alice.start_ready(host.install(workload("convoy.c")), "computes")
        assert_holder_is_blamed(read_blame(alice.profd, record_rounds(alice.profd, convoy)))
    else:
        assert blame.count("", "waker not known") == blame.count("") > 0, blame.describe("")
        assert b"secretname" not in subprocess.check_output(["zstd", "-dc", path])
