"""The guards around the service's readers, against a toy runtime that has no frame pointers."""

import contextlib
import os
import re
import signal
import socket
import struct
import threading
import time
from pathlib import Path

import pytest

from support.agent import AGENT_FLAGS
from support.host import ALICE, BOB, children, inner_pid
from support.node import under_javascript
from support.processes import PATIENCE_SECONDS, process_state, wait_until
from support.roots import assert_whole
from support.service import Service
from support.workloads import build_workload


@pytest.fixture
def host(host_apart):
    return host_apart


@pytest.fixture
def toy(host):
    def start(login, program=None):
        program = program or host.install(build_workload("toy_jit.c", *AGENT_FLAGS))
        target = login.start_ready("env", f"LD_LIBRARY_PATH={host.folder}/agent", program,
                                   "silent", 600)
        target.send()
        return target
    return start


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def open_files(pid):
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.append(os.readlink(path))
    return found


def memories(pid):
    return {int(match[1]) for name in open_files(pid)
            if (match := re.fullmatch(r"/proc/(\d+)/(task/\d+/)?mem", name))}


def filters(pid):
    """A container may have one of its own."""
    return int(status(pid)["Seccomp_filters"][0])


def await_reader(service, target):
    def find():
        with contextlib.suppress(OSError):
            return next((reader for worker in service.workers() for broker in children(worker)
                         for reader in children(broker) if inner_pid(target) in memories(reader)
                         and filters(reader) > filters(broker)), None)
    return wait_until(find, "its reader is in the sandbox")


def has_ended(pid):
    try:
        return process_state(pid) == "Z"
    except OSError:
        return True


def history(service, login, target, since=None):
    since = since or time.time()
    target.wait_for_cpu(0.1)
    return service.query(login, "--since", f"@{since}", "--pid", inner_pid(target))


def test_a_reader_has_one_process_and_no_rights(host, toy):
    service = Service(host, continuous="yes", frequency=499)
    alice = host.log_in(ALICE)
    hers, roots = toy(alice), toy(host.root)
    # The kernel makes a process undumpable if its user may not read its program.
    secret = host.install(build_workload("toy_jit.c", *AGENT_FLAGS), "secret")
    secret.chmod(0o711)
    closed = toy(alice, secret)
    [worker] = service.workers()
    for target, uid in (hers, str(ALICE)), (roots, None), (closed, None):
        reader = await_reader(service, target)
        facts = status(reader)
        assert set(facts["Uid"]) == {uid or status(worker)["Uid"][0]} != {"0"}
        assert (facts["CapPrm"], facts["NoNewPrivs"], facts["Groups"]) == (["0" * 16], ["1"], [])
        assert os.stat(f"/proc/{reader}/mem").st_uid == 0, "it is dumpable"
        assert Path(f"/proc/{reader}/oom_score_adj").read_text() == "1000\n"
        assert memories(reader) == {inner_pid(target)}
        assert "anon_inode" not in "".join([*open_files(reader),
                                            Path(f"/proc/{reader}/maps").read_text()])
        assert_whole(history(service, host.root, target).samples, 0.95)
    assert not memories(worker)
    assert inner_pid(closed) not in {sample.process.pid for sample in service.query(alice).samples
                                     if "run_first" in sample.functions}

    reader = await_reader(service, hers)
    hers.end()
    wait_until(lambda: not Path(f"/proc/{reader}").exists(), "it has ended with its process")
    reader = await_reader(service, roots)
    os.kill(reader, signal.SIGSTOP)
    service.process.signal(signal.SIGTERM)
    wait_until(lambda: has_ended(reader), "it has ended with the service")


def test_a_users_worker_gets_only_the_memory_that_ptrace_would(host, toy):
    service = Service(host, build_workload("without_reading.c"))
    alice = host.log_in(ALICE)
    secret = host.install(build_workload("toy_jit.c", *AGENT_FLAGS), "secret")
    secret.chmod(0o711)
    hers = toy(alice)
    toy(alice, secret), toy(host.log_in(BOB))
    recording = alice.profd.attach(all=True)
    [worker] = service.workers()
    wait_until(lambda: memories(worker), "the worker has a descriptor")
    hers.wait_for_cpu(0.1)
    assert memories(worker) == {inner_pid(hers)}
    assert_whole([sample for sample in recording.stop().samples
                  if sample.process.pid == inner_pid(hers)], 0.95)


@pytest.mark.nodes(in_ci=[26], only=[26])
def test_a_stopped_reader_costs_only_its_own_process_and_is_replaced(host, toy, node):
    service = Service(host, continuous="yes", frequency=499)
    hers = host.log_in(ALICE).start_ready(host.share_program(node.executable), "-e", """
        const fs = require("fs");
        function later() { for (;;); }
        for (const end = process.cpuUsage().user + 1e5; process.cpuUsage().user < end; );
        fs.writeSync(1, "ready");
        fs.readSync(0, Buffer.alloc(1));
        later();""")
    service.query(host.root)
    reader = await_reader(service, hers)
    # It is killed 30 seconds after its last question, which may be before we get to that.
    life = os.pidfd_open(reader)
    host.callback(os.close, life)
    os.kill(reader, signal.SIGSTOP)
    since = time.time()
    hers.send()
    hers.wait_for_cpu(0.1)
    profile = history(service, host.root, toy(host.log_in(BOB)), since)
    assert_whole([sample for sample in profile.samples
                  if any(frame.kind == "jit" for frame in sample.user_frames)], 0.95)
    assert not profile.lost()
    assert f"pid {inner_pid(hers)} are truncated or lack names" in "".join(
        service.query(host.root).notes)

    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(life, signal.SIGKILL)
    wait_until(lambda: under_javascript(history(service, host.root, hers).samples, "later"),
               "another reader names it")


@pytest.mark.full
def test_a_query_waits_for_a_history_that_is_behind(host, toy):
    service = Service(host, continuous="yes", frequency=99)
    target = toy(host.log_in(ALICE))
    [worker] = service.workers()
    history(service, host.root, target)
    os.kill(worker, signal.SIGSTOP)
    threading.Timer(4, os.kill, (worker, signal.SIGCONT)).start()
    assert history(service, host.root, target).samples


@pytest.mark.full
def test_an_idle_reader_ends(host, toy):
    service = Service(host, continuous="yes", frequency=499)
    target = toy(host.log_in(ALICE))
    reader = await_reader(service, target)
    target.signal(signal.SIGSTOP)
    os.kill(reader, signal.SIGSTOP)
    wait_until(lambda: not Path(f"/proc/{reader}").exists(), "it has ended")


@pytest.mark.full
def test_one_user_gets_half_of_the_readers(host, toy):
    service = Service(host, continuous="yes", frequency=199)
    program = host.install(build_workload("toy_jit.c", *AGENT_FLAGS))
    host.log_in(ALICE).start("sh", "-c", 'for i in $(seq 140); do (echo; sleep inf) | '
                             'LD_LIBRARY_PATH="$1" "$0" silent 0.02 & done; wait', program,
                             host.folder / "agent")
    wait_until(lambda: "could not run" in host.root.profd.run(
        "query", "-o", "history.profd", status=None).stderr, "one is refused")
    [broker] = children(service.workers()[0])
    assert len(children(broker)) == 128
    await_reader(service, toy(host.log_in(BOB)))


def test_a_reader_tells_nothing_of_data(host):
    """The test stands in for the broker and the worker."""
    target = host.root.start_ready("sh", "-c", "echo ready; read -r cue")
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    job = os.memfd_create("job")
    host.callback(os.close, job)
    pid = inner_pid(target)
    # A Job with the uid and gid 1, and a Reader with the pid.
    os.write(job, bytes([1 << 3, 1, 2 << 3, 1, 13 << 3 | 2, 3, 1 << 3, pid & 127 | 128, pid >> 7]))
    with ours, theirs:
        host.root.start("bash", "-c", f'exec "$0" worker 4<&{job} 7<&{theirs.fileno()}',
                        host.program, pass_fds=[job, theirs.fileno()])
        ours.settimeout(PATIENCE_SECONDS)
        for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines():
            if "libc.so" in line or "[heap]" in line or "[stack]" in line:
                start, is_code = int(line.split("-")[0], 16), "x" in line.split()[1]
                for subject in "traits", "function":
                    ours.send(struct.pack("=QQQIHBB", 0, start, start, 64, subject == "function",
                                          0, 0))
                    assert (ours.recv(4096) != b"\0") == is_code, (line, subject)
