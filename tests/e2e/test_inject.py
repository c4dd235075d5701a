"""`attach --inject` finds a leak in a running program, and the borrowed thread notices nothing."""

import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import PROFD, WORKLOADS
from support.agent import LIBRARIES, PRELOAD
from support.injection import blocked_call, has_library, inject, inject_words
from support.needs import need_root, need_tools
from support.processes import process_state, stolen_seconds, wait_until
from support.profd import Profd
from support.stock import PYTHON, start_redis_server

REQUESTS = 10_000
LEAKED_BYTES = REQUESTS * 4000
RESTART_SYSCALL = 219


def attach(profd, pid):
    return profd.attach(pid, inject=True, events="alloc", mode="none")


def assert_leak(profd, recording, function, leaked_bytes):
    recording.stop()

    def total_and_share(metric):
        folded = profd.run("export", recording.path, "--metric", metric, "-f", "folded", "-o", "-")
        rows = [line.rsplit(" ", 1) for line in folded.stdout.splitlines()]
        total = sum(int(size) for _, size in rows)
        return total, sum(int(size) for stack, size in rows if function in stack) / total

    live, share = total_and_share("live-bytes")
    assert share >= 0.9
    # Some 80 samples.
    assert live == pytest.approx(leaked_bytes, rel=0.5)
    assert total_and_share("alloc-bytes")[1] < 0.5, "most blocks are short-lived"


def find_leak(profd, server, requests=REQUESTS):
    recording = attach(profd, server.pid)
    server.send(str(requests))
    server.wait_for(f"served {requests}")
    assert_leak(profd, recording, "remember_session", LEAKED_BYTES)


def test_leak_in_a_cpp_server_twice(profd, processes, workload):
    server = processes.start_ready(workload("inject/server.cc"))
    find_leak(profd, server)
    find_leak(profd, server, REQUESTS + 1)


def test_leak_in_python(profd, processes):
    find_leak(profd, processes.start_ready(PYTHON, WORKLOADS / "inject/server.py"))


def test_leak_in_redis(profd, processes):
    need_tools("redis-cli")
    server, socket = start_redis_server(processes)
    recording = attach(profd, server.pid)
    script = """for i = 1, 2000 do
                    for _ = 1, 3 do redis.call('setbit', 'brief', 160000, 1)
                                    redis.call('del', 'brief') end
                    redis.call('setrange', 'kept' .. i, 20000, 'x') end"""
    processes.run("redis-cli", "-s", socket, "eval", script, 0)
    assert_leak(profd, recording, "setrangeCommand", 2000 * 20000)


def test_the_hint_names_the_option(profd, processes, workload):
    server = processes.start_ready(workload("inject/server.cc"))
    assert "Add --inject" in profd.run("attach", "-e", "alloc", server.pid, status=1).stderr
    assert not has_library(server.pid)


def test_a_preloaded_program_needs_no_injection(profd, processes, workload):
    server = processes.start_ready("env", f"LD_PRELOAD={PRELOAD}", workload("inject/server.cc"))
    find_leak(profd, server)
    assert not has_library(server.pid)


@pytest.mark.parametrize("by_root", [False, True])
def test_a_program_of_an_ordinary_user(by_root, processes, user, workload):
    user.copy_agent()
    server = user.processes.start_ready(user.copy(workload("inject/server.cc")))
    find_leak(Profd(processes, user.profd.program) if by_root else user.profd, server)


def test_a_deleted_libc(profd, processes, workload, tmp_path):
    need_root("to read a deleted file")
    libc = Path(shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", tmp_path))
    server = processes.start_ready("env", f"LD_LIBRARY_PATH={tmp_path}",
                                   workload("inject/server.cc"))
    libc.unlink()
    find_leak(profd, server)


def test_other_mounts_need_a_copy_of_the_libraries(profd, processes, workload):
    need_root("to mount")
    server = processes.start_ready("unshare", "--mount", "sh", "-c",
                                   'mount -t tmpfs none "$0" && exec "$1"', LIBRARIES,
                                   workload("inject/server.cc"))
    there = f"/proc/{server.pid}/root{LIBRARIES}"
    assert there in profd.run(*inject_words(server.pid), status=1).stderr
    for library in LIBRARIES.glob("libprofd-*.so*"):
        if library.is_file():
            shutil.copy(library, there)
    find_leak(profd, server)


def test_a_chroot_in_a_pid_namespace(profd, processes, workload, tmp_path):
    need_root("to make namespaces")
    (tmp_path / "root").mkdir()
    outer = processes.start_ready("unshare", "--mount", "--pid", "--fork", "sh", "-c",
                                  'mount --rbind / root && mount -t proc none root/proc && '
                                  'exec chroot root "$0"', workload("inject/server.cc"))
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    recording = attach(profd, pid)
    outer.send(str(REQUESTS))
    outer.wait_for("served")
    assert_leak(profd, recording, "remember_session", LEAKED_BYTES)


def start_sleeper(processes, workload, *arguments):
    sleeper = processes.start_ready(workload("inject/sleeper.c", "-rdynamic"), *arguments)
    wait_until(lambda: process_state(sleeper.pid) == "S", "it sleeps")
    return sleeper


@pytest.mark.parametrize("call", ["poll", "nanosleep"])
def test_a_timeout_goes_on_by_the_kernels_own_deadline(call, profd, processes, workload):
    sleeper = start_sleeper(processes, workload, call)
    inject(profd, sleeper)
    assert wait_until(lambda: blocked_call(sleeper.pid), "it sleeps")[0] == RESTART_SYSCALL
    assert sleeper.stdout == "ready\n"


def test_epoll_waits_only_for_the_rest_of_its_timeout(profd, processes, workload):
    earliest_start, stolen = time.monotonic(), stolen_seconds()
    sleeper = start_sleeper(processes, workload, "epoll")
    latest_start = time.monotonic()
    wait_until(lambda: time.monotonic() - latest_start > 1 + stolen_seconds() - stolen,
               "it has waited for a second")
    inject(profd, sleeper)
    waited = 1000 - wait_until(lambda: blocked_call(sleeper.pid), "it sleeps")[4] / 1000
    assert 0.5 < waited <= time.monotonic() - earliest_start
    sleeper.send()
    sleeper.wait_for("woken")


@pytest.mark.parametrize("call, handling, prints", [
    ("read", "ending", ["handled", "EINTR"]),
    ("read", "restarting", ["handled", "woken"]),
    ("poll", "restarting", ["handled", "EINTR"]),
    ("epoll", "ending", ["handled", "EINTR"]),
    ("poll", "ignored", ["woken"]),
])
def test_a_signal_during_the_load_does_what_it_would_have_done(call, handling, prints, profd,
                                                               processes, workload):
    sleeper = start_sleeper(processes, workload, call, handling)
    inject(profd, sleeper)
    sleeper.send()
    sleeper.wait_for("done")
    assert sleeper.stdout.splitlines() == ["ready", *prints, "done"]


def test_a_collector_that_stops_the_world_is_not_kept_waiting(profd, processes, workload):
    target = processes.start_ready(workload("inject/collector.c", "-rdynamic"))
    inject(profd, target)
    target.send()
    target.wait()
    assert target.stdout == "ready\ncollected\n"


def test_a_long_write_is_not_cut_short(profd, processes):
    script = "import os; os.write(2, b'ready'); os.write(2, b'%d' % os.write(1, bytes(1 << 20)))"
    writer = processes.start(PYTHON, "-c", script, stdout=subprocess.PIPE)
    wait_until(lambda: blocked_call(writer.pid)[3:4] == [1 << 20], "it waits in its write")
    assert "could cut short" in processes.run(PROFD, *inject_words(writer.pid), status=1).stderr
    assert len(writer.popen.stdout.read()) == 1 << 20


def test_a_long_write_that_begins_just_before_the_stop_is_finished(processes, workload, tmp_path):
    data = random.Random(1).randbytes(1 << 20)
    (tmp_path / "data").write_bytes(data)
    script = """if True:
        import os
        data = open('data', 'rb').read()
        os.write(2, b'ready')
        while not os.path.exists('cue'): sum(range(10000))
        os.write(2, b' wrote %d' % os.write(1, data))"""
    writer = processes.start(PYTHON, "-c", script, stdout=subprocess.PIPE)
    writer.wait_for("ready")
    holder = processes.start(workload("inject/killer.c"), "hold", 1, PROFD,
                             *inject_words(writer.pid))
    holder.wait_for("held")
    (tmp_path / "cue").touch()
    wait_until(lambda: blocked_call(writer.pid)[3:4] == [len(data)], "it waits in its write")
    holder.send()
    wait_until(lambda: process_state(writer.pid) == "Z"
               or 0 < sum(blocked_call(writer.pid)[3:4]) < len(data), "it has been stopped")
    assert writer.popen.stdout.read() == data
    writer.wait_for(f"wrote {len(data)}")
