"""An ordinary user's commands, with the service doing the work."""

import os
import signal
import socket
import struct

import pytest

from support.host import ALICE, PROFILERS
from support.processes import PATIENCE_SECONDS, wait_until
from support.readers import assert_cause_and_cure
from support.reports import functions, parse_report, thread_named
from support.roots import assert_whole
from support.service import Service, status_of
from support.stream import read_profile, seconds
from support.tolerance import assert_share
from support.threads import wait_until_blocked

THROUGH = "with the bpf collector, through the service"


@pytest.fixture
def alice(host):
    return host.log_in(ALICE)


@pytest.fixture
def spinner(host, alice, workload):
    process = alice.start(host.install(workload("spin.c")), 600)
    process.wait_for_cpu(0.02)
    return process


def test_attach_gets_the_bpf_collector(host, alice, workload):
    Service(host)
    target = alice.start(host.install(workload("shares.c")), "split", 0.4)
    target.wait_for("ready")
    recording = alice.profd.attach(target.pid, frequency=2999)
    target.send()
    target.wait_for("done")
    profile = recording.stop()

    assert THROUGH in recording.process.stderr
    assert recording.path.stat().st_uid == ALICE
    assert_whole(profile.samples)
    assert not profile.notes
    for function, share in ("seventy", 0.7), ("twenty", 0.2), ("ten", 0.1):
        assert_share(profile.share("main", "split", function), share, len(profile.samples))


def test_record_follows_children_and_their_events(host, alice, workload):
    Service(host)
    program = host.install(workload("malloc_loop.c"))
    recording = alice.profd.launch("sh", "-c", f"{program} 500; exit 7", events="alloc",
                                   alloc_interval=1)
    profile = recording.finish(status=7)
    assert THROUGH in recording.process.stderr
    assert len([event for event in profile.named("native_allocation")
                if event.process.name == "malloc_loop" and event.functions[-1] == "main"]) == 500


def test_wall_mode_and_dump_see_blocked_threads(host, alice, workload):
    Service(host)
    target = alice.start(host.install(workload("standing.c")))
    target.wait_for("ready")
    profile = alice.profd.attach(target.pid, mode="wall", duration=0.3).finish()
    assert seconds(profile.under("run", "await_events")) > 0.2

    dump = parse_report(alice.profd.run("dump", "--json", "--socket", host.socket,
                                        target.pid).stdout)
    assert len(dump["threads"]) == 7
    poller = thread_named(dump, "poller")
    assert functions(poller, "standing") == ["await_events", "run"]
    assert (poller["state"], poller["system_call"]) == ("sleeping", "epoll_wait")
    assert functions(thread_named(dump, "busy"), "standing") == ["compute", "run"]
    assert "woken" not in target.stderr


@pytest.mark.parametrize("depth, is_whole", [(5000, True), (100_000, False)])
def test_a_deep_dump_is_whole_or_says_so(host, alice, workload, depth, is_whole):
    Service(host)
    target = alice.start(host.install(workload("spin.c")), 600, depth)
    target.wait_for_cpu(0.02)
    [thread] = parse_report(alice.profd.run("dump", "--json", "--socket", host.socket,
                                            target.pid).stdout)["threads"]
    assert (thread["truncated"] is None) == is_whole
    assert (functions(thread)[-1] == "_start") == is_whole


def test_a_dump_of_a_waiting_coroutine_is_whole(host, alice, workload):
    Service(host)
    target = alice.start_ready("sh", "-c", 'echo >plain; exec "$0" coroutine plain',
                               host.install(workload("unread_page.c")))
    wait_until_blocked(target.pid)
    [thread] = parse_report(alice.profd.run("dump", "--json", "--socket", host.socket,
                                            target.pid).stdout)["threads"]
    assert thread["truncated"] is None and functions(thread)[-2:] == ["work", "__start_context"]


def test_a_dump_that_is_too_large_says_so(host, alice):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(host.socket))
        host.socket.chmod(0o666)
        listener.listen()
        listener.settimeout(PATIENCE_SECONDS)
        dump = alice.profd.start("dump", "--socket", host.socket, os.getpid())
        with listener.accept()[0] as connection:
            connection.sendall(struct.pack(">I", 2**24 + 1))
            dump.wait(1)
    assert_cause_and_cure(dump, "larger than 16 MiB")


def test_only_the_group_is_served(host, alice, spinner):
    Service(host, users="group", group=PROFILERS)
    member = host.log_in(ALICE, PROFILERS)
    assert THROUGH in member.profd.run("attach", "-d", 0.05, spinner.pid).stderr
    assert "serves this user" in member.profd.run("doctor").stdout

    on_her_own = alice.profd.run("attach", "-d", 0.05, spinner.pid)
    assert f"(not the service: the service is for members of the group {PROFILERS}" \
        in on_her_own.stderr
    refused = alice.profd.run("attach", "--socket", host.socket, spinner.pid, status=1)
    assert_cause_and_cure(refused, "members of the group")
    assert "usermod -aG" in alice.profd.run("doctor").stdout


def test_after_newgrp_the_group_is_named_as_the_cause(host, spinner):
    Service(host)
    after_newgrp = ["setpriv", f"--reuid={ALICE}", f"--regid={PROFILERS}",
                    f"--groups={ALICE},{PROFILERS}", host.program]
    for command in "attach", "dump":
        refused = host.root.run(*after_newgrp, command, "--socket", host.socket, spinner.pid,
                                status=1)
        assert_cause_and_cure(refused, f"runs with your group {ALICE}")
        assert "more rights" not in refused.stderr


def test_without_a_service(alice, spinner):
    assert "service" not in alice.profd.run("attach", "-d", 0.05, spinner.pid).stderr
    assert "systemctl enable --now profd" in alice.profd.run("doctor").stdout
    for command in "status", "query":
        assert_cause_and_cure(alice.profd.run(command, status=1), "it is not running")


def test_status_shows_recordings_and_cost(host, alice, spinner):
    service = Service(host)
    alice.profd.attach(spinner.pid, frequency=499)
    service.wait_for_samples(1, 1)
    status = status_of(alice)
    [recording] = status["recordings"]
    assert (recording["owner"], recording["frequency"]) == (ALICE, 499)
    assert status["tally"]["samples"] == recording["tally"]["samples"] > 0
    assert status["pid"] == service.process.pid
    assert status["cpu_time"] > 0 and status["memory_bytes"] > 2**20
    assert f"pid {spinner.pid} (spin)" in alice.profd.run("status").stdout


@pytest.mark.parametrize("victim, cause", [("worker", "ended by SIGSEGV"),
                                           ("service", "the service has gone")])
def test_a_broken_recording_keeps_what_it_has(host, alice, spinner, victim, cause):
    service = Service(host)
    recording, other = alice.profd.attach(spinner.pid), alice.profd.attach(spinner.pid)
    service.wait_for_samples(1, 20)
    wait_until(lambda: recording.path.stat().st_size > 600, "the samples are in the file")
    if victim == "worker":
        os.kill(service.recording(1).worker_pid, signal.SIGSEGV)
    else:
        service.process.signal(signal.SIGKILL)
    assert recording.finish(status=1).under("main", "descend", "work")
    assert_cause_and_cure(recording.process, cause)
    if victim == "worker":
        service.wait_for_samples(2, 1)
        assert other.stop().samples
        assert service.status().worker_crashes == 1


def test_stopping_the_service_ends_recordings_in_order(host, alice, spinner):
    service = Service(host)
    recording = alice.profd.attach(spinner.pid)
    spinner.wait_for_cpu(0.05)
    service.process.signal(signal.SIGTERM)
    service.process.wait()
    recording.process.wait()
    assert read_profile(recording.path).under("work")
    assert not host.socket.exists()


def test_top_ends_with_the_service(host, alice, spinner):
    service = Service(host)
    top = alice.profd.start("top", "--no-inline", "--interval", "100ms", spinner.pid)
    top.wait_for(" work\n")
    assert service.recording(1).owner == ALICE
    service.process.signal(signal.SIGKILL)
    top.wait(1)
    assert_cause_and_cure(top, "the service has gone")
