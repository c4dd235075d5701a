"""What a waiting sample waits on: with each collector, through the service, and in each view."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
from collections import defaultdict
from itertools import product

import pytest

from support.consumers import labels_of
from support.exports import decoded, parse_pprof
from support.host import ALICE, BOB
from support.made_stream import MadeStream, is_safe_for_a_terminal
from support.processes import wait_until
from support.service import Service
from support.stream import enum_name, read_profile
from support.threads import thread_states, times_run, wait_until_blocked

WALL = {"mode": "wall", "frequency": 199}


def start_waiters(processes, program, collector="bpf"):
    """Also gives what each thread waits on: kind, text and peer."""
    target = processes.start_ready(program)
    told = {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", target.stdout)}
    tcp = ("socket", f"tcp 127.0.0.1:{told['port']}", "")
    has_bpf = collector == "bpf"
    return target, told, {
        "queue": ("futex", "queue+0x28", ""), "heap": ("futex", "", ""),
        "file": ("file", f"{processes.folder}/secret.lock", ""),
        "device": ("device", "/dev/ptmx", ""), "eventfd": ("other", "eventfd", ""),
        "pipe read": ("pipe", str(told["in"]), "producer"),
        "pipe write": ("pipe", str(told["out"]), "consumer"),
        "fifo": ("pipe", f"{processes.folder}/fifo", "producer"),
        "tcp": tcp, "poll": tcp, "select": tcp,
        "udp": ("socket", f"udp 127.0.0.1:{told['port']}" if has_bpf else "udp", ""),
        "abstract": ("socket", f"unix @waiters-{told['abstract']}" if has_bpf else "unix", ""),
        "fifo for both": ("pipe", f"{processes.folder}/both", "producer"),
        "long path": ("file", ".../" + ("x" * 100 + "/") * 2 + "deep", ""),
        "accept": ("socket", f"tcp listening on 127.0.0.1:{told['port']}", ""),
        "unix": ("socket", "unix server.sock", "server"),
        "unix accept": ("socket", "unix listening on server.sock", ""),
        "child": ("child", "", "producer"), "any child": ("child", "", ""),
        "wide poll": ("several", "3 descriptors", ""),
        "epoll": ("several", f"epoll set {told['epoll']}", ""),
    }


def words(waited):
    return waited and (enum_name("WaitKind", waited.kind), waited.text, waited.peer)


def last_objects(profile):
    return {sample.thread.name: sample.wait_object for sample in profile.samples
            if sample.wait_object}


def waited_on(profile):
    return {name: words(each) for name, each in last_objects(profile).items()}


def rows_so_far(profd, recording):
    report = profd.run("report", "--json", "--limit", 100, recording.path, status=None).stdout
    return json.loads(report)["waited_on"] if report else []


def stop_when_named(profd, recording, *names):
    """Symbols and peers are found a moment after the poll."""
    wait_until(lambda: all(name in str(rows_so_far(profd, recording)) for name in names),
               f"{names} are named", lambda: rows_so_far(profd, recording))
    return recording.stop()


LATE = ("queue+0x28", "(consumer)", "(server)", "on 127", "fifo (producer)", "both (producer)")


def has_unix_diag():
    """Asks for a list of no sockets, to which a kernel without that module answers ENOENT."""
    sock_diag, by_family, request_dump = 4, 20, 0x301
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, sock_diag) as kernel:
        kernel.send(struct.pack("IHH8xB23x", 40, by_family, request_dump, socket.AF_UNIX))
        return struct.unpack_from("16xi", kernel.recv(4096)) == (0,)


def test_each_kind_of_wait(sampler, processes, workload):
    target, told, expected = start_waiters(processes, workload("waiters.c"), sampler.collector)
    wait_until_blocked(target.pid)
    late = LATE
    if sampler.collector != "bpf" and not has_unix_diag():
        expected |= dict.fromkeys(["unix", "unix accept"], ("socket", "unix", ""))
        told["server"], late = 0, set(LATE) - {"(server)"}
    before = times_run(target.pid)
    profile = stop_when_named(sampler, sampler.attach(target.pid, **WALL), *late)

    assert waited_on(profile) == expected
    objects = last_objects(profile)
    assert [objects[name].address for name in ("queue", "heap")] == [told["queue"], told["heap"]]
    assert [objects[name].peer_pid for name in ("pipe read", "child", "unix")] == [
        told["producer"], told["producer"], told["server"]]
    assert times_run(target.pid) == before
    assert {name for name, each in objects.items() if each.is_uncertain} == {
        name for name, (kind, _, _) in expected.items()
        if sampler.collector != "bpf" and kind not in ("futex", "child", "several")}


def test_a_stop_a_low_stack_and_a_32_bit_call(sampler, processes, workload):
    target = processes.start_ready(workload("odd_waits.c", "-no-pie"))
    wait_until_blocked(target.pid)
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "it has stopped")
    os.kill(target.pid, signal.SIGCONT)
    wait_until_blocked(target.pid)
    profile = stop_when_named(sampler, sampler.attach(target.pid, **WALL), "futex word")

    assert {s.thread.name for s in profile.samples if s.system_call == "restart_syscall"} == {
        "futex", "shared futex", "poll", "wide poll", "sleep", "clock sleep"}
    futex, eventfd = ("futex", "word", ""), ("other", "eventfd", "")
    assert {s.thread.name: words(s.wait_object) for s in profile.samples
            if s.process.pid == target.pid and s.wait_object} == {
        "futex": futex, "shared futex": futex, "poll": eventfd, "low stack": eventfd,
        "wide poll": ("several", "9 descriptors", "")}


def test_through_the_service(host, workload):
    Service(host)
    alice = host.log_in(ALICE)
    target, _, expected = start_waiters(alice, host.install(workload("waiters.c")))
    wait_until_blocked(target.pid)
    profile = stop_when_named(alice.profd, alice.profd.attach(target.pid, **WALL), *LATE)

    assert profile.header.settings.collector == "bpf"
    assert waited_on(profile) == expected


def test_the_service_names_no_peer_of_another_user(host):
    Service(host)
    alice, bob = host.log_in(ALICE), host.log_in(BOB)
    writers = [login.start("sh", "-c", "echo; exec sleep inf", stdout=subprocess.PIPE)
               for login in (bob, alice)]
    readers = [alice.start("cat", stdin=writer.popen.stdout) for writer in writers]
    for reader in readers:
        reader.wait_for("\n")
    recording = alice.profd.attach(*(reader.pid for reader in readers), **WALL)
    profile = stop_when_named(alice.profd, recording, "(sleep)")

    assert {s.wait_object.peer for s in profile.samples
            if s.wait_object and s.process.pid == readers[0].pid} == {""}


def test_the_history_has_all_but_peers(host_apart, workload):
    alice = host_apart.log_in(ALICE)
    _, _, expected = start_waiters(alice, host_apart.install(workload("waiters.c")))
    service = Service(host_apart, programs="waiters", mode="wall")
    wanted = {name: (kind, text, "") for name, (kind, text, _) in expected.items()}

    def query():
        path = alice.folder / "query.profd"
        done = alice.profd.run("query", "-o", path, status=None).popen.returncode == 0
        return done and waited_on(read_profile(path))
    wait_until(lambda: query() == wanted, "the history has each wait", lambda: (query(), service))


def test_a_reused_descriptor_names_nothing_else(sampler, processes, workload):
    target = processes.start(workload("waiters.c"), "reuse")
    target.wait_for("started")
    wait_until_blocked(target.pid)
    target.send()
    target.wait_for("ready")
    recording = sampler.attach(target.pid, mode="wall", frequency=499)
    profile = stop_when_named(sampler, recording, "pipe ", "unix")

    kinds = defaultdict(set)
    for sample in profile.samples:
        for name in "read_pipe", "read_socket":
            if sample.wait_object and name in sample.functions:
                kinds[name].add(words(sample.wait_object)[0])
    assert kinds == {"read_pipe": {"pipe"}, "read_socket": {"socket"}}
    assert {(s.system_call, s.wait_object) for s in profile.samples
            if s.thread.name == "robbed"} == {("read", None)}
    assert {s.wait_object and s.wait_object.is_uncertain for s in profile.samples
            if s.thread.name == "misled"} == {None if sampler.collector == "bpf" else True}


@pytest.mark.collectors("bpf", "perf")
def test_a_peer_that_changes_during_the_wait(sampler, processes):
    """Neither reader nor parent wakes for the exec."""
    script = "exec 3<&0; sh -c 'echo ready >&2; read x <&3; exec sleep inf' | cat"
    target = processes.start_ready("sh", "-c", script)
    recording = sampler.attach(target.pid, **WALL)
    wait_until(lambda: any(row["program"] == "cat" and row["name"].endswith("(sh)")
                           for row in rows_so_far(sampler, recording)), "the shell is the peer")
    target.send()
    profile = stop_when_named(sampler, recording, "(sleep)")

    peers = [s.wait_object.peer for s in profile.samples
             if s.process.name == "cat" and s.wait_object and s.wait_object.peer]
    assert (peers[0], peers[-1]) == ("sh", "sleep") and peers == sorted(peers)
    assert not any(s.wait_object.is_uncertain for s in profile.samples if s.wait_object)


OBJECTS = [
    ({"kind": "WAIT_KIND_FUTEX", "address": 0x7f1234, "text": "queue+0x28"},
     "futex queue+0x28", "futex queue+0x28"),
    ({"kind": "WAIT_KIND_FUTEX", "address": 0x7f5678}, "futex 0x7f5678", "futex"),
    ({"kind": "WAIT_KIND_FILE", "text": "/home/secret/\x1b[2J<b>"},
     "file /home/secret/\x1b[2J<b>", "file"),
    ({"kind": "WAIT_KIND_DEVICE", "text": "/dev/tty1"}, "device /dev/tty1", "device /dev/tty1"),
    ({"kind": "WAIT_KIND_PIPE", "text": "4711", "peer": "npm secret, tee", "is_uncertain": True},
     "probably pipe 4711 (npm secret, tee)", "probably pipe (npm, tee)"),
    ({"kind": "WAIT_KIND_SOCKET", "text": "tcp 10.9.8.7:5432"},
     "tcp 10.9.8.7:5432", "tcp port 5432"),
    ({"kind": "WAIT_KIND_SOCKET", "text": "unix /secret:80", "peer": "redis"},
     "unix /secret:80 (redis)", "unix (redis)"),
    ({"kind": "WAIT_KIND_CHILD", "peer": "cc1"}, "child (cc1)", "child (cc1)"),
]
NAMES, SHARED_NAMES = ([row[column] for row in OBJECTS] for column in (1, 2))


@pytest.fixture
def made(tmp_path):
    """Each object is waited on by a thread of its own, for less time than the one before it."""
    stream = MadeStream(mode="wall")
    for number, (fields, _, _) in enumerate(OBJECTS, 1):
        stream.add(definitions={"wait_objects": [{"id": number, "kind": fields["kind"]}]})
        stream.sample("main", f"wait_{number % 2}", count=20 - number, state="sleeping",
                      thread=(10, 10 + number, f"t{number}"), wait_object=number)
        stream.add(definitions={"wait_objects": [{"id": number, **fields}]})
    stream.end()
    return stream.save(tmp_path)


def test_the_report(profd, made):
    rows = profd.report(made)["waited_on"]
    assert [(row["name"], row["samples"], row["threads"]) for row in rows] == [
        (name, 19 - index, 1) for index, name in enumerate(NAMES)]
    assert [row["kind"] for row in rows[:3]] == ["futex", "futex", "file"]
    text = profd.run("report", made)
    assert re.search(r"What threads wait on\n.*\n +15\.32% .* futex queue\+0x28\n", text.stdout)
    assert is_safe_for_a_terminal(text.stdout_bytes)


def test_an_export_shares_no_path_or_address_unasked(profd, made, tmp_path):
    for options, names in ([], SHARED_NAMES), (["--include-args"], NAMES):
        profd.run("export", made, "-o", "out.pb.gz", *options)
        exported = parse_pprof((tmp_path / "out.pb.gz").read_bytes())
        assert {labels_of(exported, each)["waits_on"] for each in exported.samples} == {
            name.replace("\x1b", "\\x1b") for name in names}
    for name in "out.html", "out.firefox.json", "out.trace.json", "out.folded":
        profd.run("export", made, "-o", name)
        assert not re.search(r"secret|10\.9\.8|7f5678", decoded(tmp_path / name))


def test_a_part_has_only_its_own(profd, made, tmp_path):
    profd.run("export", made, "--thread", "t6", "-o", "part.profd")
    assert waited_on(read_profile(tmp_path / "part.profd")) == {
        "t6": ("socket", "tcp 10.9.8.7:5432", "")}
    assert "secret" not in profd.processes.run("zstd", "-dcf", "part.profd").stdout


@pytest.mark.parametrize("choice, is_kept", [
    (["--program", "cat"], False), (["--pid", "12"], False), (["--thread", "cat"], False),
    (["--program", "cat", "--program", "secret*"], True)])
def test_an_export_names_no_peer_that_it_leaves_out(profd, tmp_path, choice, is_kept):
    stream = MadeStream(mode="wall")
    stream.add(definitions={"wait_objects": [{"id": 1, "kind": "WAIT_KIND_PIPE", "text": "4711"}]})
    stream.sample("main", state="sleeping", thread=(12, 12, "cat"), wait_object=1)
    stream.sample("main", thread=(11, 11, "secretprog"))
    stream.add(definitions={"wait_objects": [{"id": 1, "kind": "WAIT_KIND_PIPE", "text": "4711",
                                              "peer": "secretprog", "peer_pid": 11}]})
    stream.end()
    path = stream.save(tmp_path)

    assert "pipe 4711 (secretprog)" in profd.run("report", path, *choice).stdout
    profd.run("export", path, *choice, "-o", "part.profd")
    assert [(each.peer, each.peer_pid) for each in last_objects(read_profile(
        tmp_path / "part.profd")).values()] == [("secretprog", 11) if is_kept else ("", 0)]
    for name, options in product(["out.pb.gz", "out.html"], [[], ["--include-args"]]):
        profd.run("export", path, *choice, *options, "-o", name)
        text = decoded(tmp_path / name)
        assert "pipe" in text and ("(secretprog)" in text if is_kept else "secret" not in text)


def test_the_page_lists_them_for_a_function(made, show, page):
    show(made)
    page.select("wait_0")
    assert [row[-1] for row in page.rows("#details .waited-on")] == SHARED_NAMES[1::2]


def test_an_undefined_object_is_damage(profd, tmp_path):
    stream = MadeStream(mode="wall")
    stream.sample("main", state="sleeping", wait_object=1)
    refusal = profd.run("report", stream.save(tmp_path), status=1).stderr
    assert "a wait object that was never defined" in " ".join(refusal.split())
