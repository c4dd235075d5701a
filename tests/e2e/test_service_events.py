"""The kernel's events through the service: a user gets their own, and probes nobody else."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.host import ALICE, BOB, children, inner_pid
from support.obedient import CALLS, FAULTS, MARKS, UPROBE, USDT, Obedient
from support.processes import PATIENCE_SECONDS, process_state, wait_until
from support.readers import assert_cause_and_cure
from support.service import SCHEMA, Service, reason
from support.stream import message_classes

CALL, TRACEPOINT = "syscall:getppid", "syscalls:sys_enter_getppid"
UNPROBED = ["page-faults", CALL, TRACEPOINT]
EVERY_KIND = ",".join([*UNPROBED, UPROBE, USDT])
# In an ELF header's padding, which is no instruction and which nobody reads.
PADDING = 9
AS_ALICE = "setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"


@pytest.fixture
def program(host, workload):
    return host.install(workload("obedient.c"))


@pytest.fixture
def alice(host):
    return host.log_in(ALICE)


@pytest.fixture
def hers(alice, program):
    return Obedient(alice.start(program))


@pytest.fixture
def privileged(program):
    """Runs as Bob, whoever starts it."""
    copy = Path(shutil.copy(program, program.with_name("privileged")))
    os.chown(copy, BOB, BOB)
    copy.chmod(0o4755)
    return copy


def attach(login, *pids, events, **options):
    return login.profd.attach(*pids, events=events, socket=login.host.socket,
                              **{"mode": "none", "no_inline": True, **options})


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("TracerPid:")[2].split()[0])


def elf_header(pid, path):
    """As the process has it in memory."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if line.endswith(str(path)))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 16, int(line.partition("-")[0], 16))


def loader_of(pid):
    return Path(re.search(r"/\S*/ld-linux\S*", Path(f"/proc/{pid}/maps").read_text())[0])


def probing(pid, path, **site):
    """A Start, as a client that need not be profd's sends it."""
    return {"pids": [pid], "mode": "none", "events": UPROBE,
            "probe_sites": [{"event": UPROBE, "path": str(path), "offset": 0, **site}]}


def test_a_user_gets_their_own_events_and_nothing_of_the_kernel(host, alice, hers, program):
    service = Service(host)
    his = Obedient(host.log_in(BOB).start(program))
    recording = attach(alice, hers.pid, events=EVERY_KIND, mode="cpu", frequency=19)
    probed = hers.ask("work")
    assert probed.code != hers.first.code and probed.semaphore == 1
    latecomer = Obedient(host.log_in(BOB).start(program))
    for other in his, latecomer:
        assert other.ask("work")[2:] == hers.first[2:]
    [worker] = service.workers()
    assert "anon_inode:bpf_link" not in {os.readlink(descriptor) for descriptor
                                         in Path(f"/proc/{worker}/fd").iterdir()}
    profile = recording.stop()

    assert profile.occurrences("page-faults", "main", "serve", "work", "touch") == FAULTS
    assert profile.kernel_total("page-faults") < 2 * FAULTS
    for event in CALL, TRACEPOINT, UPROBE:
        assert profile.occurrences(event, "work", "call") == profile.kernel_total(event) == CALLS
    assert profile.occurrences(USDT, "work", "mark") == profile.kernel_total(USDT) == MARKS
    assert {hit.process.pid for hit in profile.hits} == {hers.pid}
    assert {(frame.function, frame.offset) for hit in profile.hits
            for frame in hit.kernel_frames} == {("[kernel]", 0)}
    assert max(max(hit.ip, hit.sp) for hit in profile.hits) < 2**47
    wait_until(lambda: hers.ask() == hers.first, "the probes are gone")


def test_a_command_is_probed_from_its_start(host, alice, program):
    Service(host)
    recording = alice.profd.launch(program, events=f"{UPROBE},{USDT}", socket=host.socket,
                                   no_inline=True)
    command = Obedient(recording.process)
    assert command.first.semaphore == 1
    command.ask("work")
    recording.process.popen.stdin.close()
    profile = recording.finish()
    assert (profile.kernel_total(UPROBE), profile.kernel_total(USDT)) == (CALLS, MARKS)


def test_all_processes_are_ones_own(host_apart, workload):
    host = host_apart
    Service(host)
    program = host.install(workload("obedient.c"))
    alice = host.log_in(ALICE)
    hers, his = Obedient(alice.start(program)), Obedient(host.log_in(BOB).start(program))
    recording = attach(alice, events=",".join(UNPROBED), all=True)
    for target in hers, his, his:
        target.ask("work")
    profile = recording.stop()
    assert profile.kernel_total(CALL) == profile.kernel_total(TRACEPOINT) == CALLS
    assert profile.occurrences("page-faults", "touch") == FAULTS
    assert inner_pid(his.process) not in {hit.process.pid for hit in profile.hits}


@pytest.mark.parametrize("way", ["exec", "thread", "fork"])
def test_a_setuid_program_gets_no_probe_and_gives_no_event(host, alice, hers, privileged, way):
    Service(host)
    recording = attach(alice, hers.pid, events=f"page-faults,{CALL},syscall:execve,{UPROBE}")
    hers.ask("work")
    if way == "fork":
        child = hers.ask("fork").pid
        wait_until(lambda: tracer_of(child), "the child is probed too")
    state = hers.ask(f"{'thread' if way == 'thread' else 'exec'} {privileged}")
    assert (state.euid, state.code) == (BOB, hers.first.code)
    assert not tracer_of(state.pid)
    hers.ask("work")
    profile = recording.stop()

    assert profile.kernel_total(CALL) == profile.kernel_total(UPROBE) == CALLS
    assert profile.kernel_total("page-faults") < 2 * FAULTS
    assert not profile.kernel_total("syscall:execve")
    assert str(privileged) not in {frame.path for hit in profile.hits for frame in hit.user_frames}


def test_probes_outlast_a_plain_exec_until_the_process_hides(host, alice, hers, program):
    Service(host)
    hers.ask("idle")
    recording = attach(alice, hers.pid, events=EVERY_KIND)
    wait_until(lambda: [tid for tid in os.listdir(f"/proc/{hers.pid}/task") if tracer_of(tid)]
               == [str(hers.pid)], "only the main thread is traced")
    for line in f"exec {program}", "work", "hide", "work":
        hers.ask(line)
    profile = recording.stop()
    assert [profile.kernel_total(event) for event in (CALL, TRACEPOINT, UPROBE, USDT)] == [
        CALLS, CALLS, CALLS, MARKS]
    assert profile.occurrences("page-faults", "touch") == FAULTS


def test_probes_outlast_another_threads_exec(host, alice, hers, program):
    Service(host)
    recording = attach(alice, hers.pid, events=f"{UPROBE},{USDT}")
    hers.ask(f"thread {program}")
    wait_until(lambda: hers.ask().semaphore, "the last of the probes is back")
    hers.ask("work")
    assert recording.stop().kernel_total(UPROBE) == CALLS


def test_hits_that_end_with_the_main_thread_are_missed_aloud(host, alice, hers):
    Service(host)
    recording = attach(alice, hers.pid, events=UPROBE)
    hers.ask("leave")
    wait_until(lambda: process_state(hers.pid) == "Z", "the main thread has ended")
    for line in "wait 200", "work":
        hers.ask(line)
    assert any("lack the hits of 1 process" in note for note in recording.stop().notes)
    assert "Some hits may be missing" in recording.process.stderr


def test_ignored_signals_do_not_put_off_a_timeout(host, alice, hers):
    Service(host)
    attach(alice, hers.pid, events=UPROBE)
    hers.process.send("wait 300")

    def has_returned():
        hers.process.signal(signal.SIGWINCH)
        return hers.process.stdout.count("state") == 2

    wait_until(has_returned, "the wait ends")
    assert "the time is up" in hers.process.stdout


def test_a_containers_first_process_dies_of_its_fault(host, alice, program):
    Service(host)
    first = Obedient(host.root.start("unshare", "--pid", "--fork", "--kill-child", *AS_ALICE,
                                     program))
    [pid] = children(first.pid)
    recording = attach(alice, pid, events=UPROBE)
    first.process.send("crash")
    first.process.wait(-signal.SIGSEGV)
    recording.finish()


def test_a_probed_process_gets_its_signals_as_it_does_alone(host, alice, hers):
    Service(host)
    recording = attach(alice, hers.pid, events=UPROBE)
    hers.process.signal(signal.SIGUSR1)
    assert hers.ask().signals == 1

    def is_in_epoll_wait():
        return "epoll" in Path(f"/proc/{hers.pid}/stack").read_text()

    def switches():
        return Path(f"/proc/{hers.pid}/status").read_text().partition("\nvoluntary")[2].split()[1]

    hers.process.send("wait")
    wait_until(is_in_epoll_wait, "it waits")
    before = switches()
    hers.process.signal(signal.SIGWINCH)
    wait_until(lambda: "Interrupted" in hers.process.stdout
               or (switches() != before and is_in_epoll_wait()), "the signal is past")
    hers.ask()
    hers.answer()
    assert "a line came" in hers.process.stdout

    hers.process.signal(signal.SIGSTOP)
    assert os.waitid(os.P_PID, hers.pid, os.WSTOPPED).si_status == signal.SIGSTOP
    hers.process.send("work")
    hers.process.signal(signal.SIGCONT)
    hers.answer()
    hers.process.signal(signal.SIGTERM)
    hers.process.wait(-signal.SIGTERM)
    assert recording.finish().kernel_total(UPROBE) == CALLS


@pytest.mark.parametrize("victim", ["holder", "broker", "worker", "supervisor"])
def test_probes_vanish_with_any_process_of_the_service(host, alice, hers, privileged, victim):
    service = Service(host)
    attach(alice, hers.pid, events=f"{UPROBE},{USDT}")
    [worker] = service.workers()
    [broker] = children(worker)
    os.kill({"holder": tracer_of(hers.pid), "broker": broker, "worker": worker,
             "supervisor": service.process.pid}[victim], signal.SIGKILL)
    wait_until(lambda: not tracer_of(hers.pid), "it is let go")
    assert hers.ask("work") == hers.first


def test_a_setuid_program_waits_until_a_killed_holders_probes_are_gone(host, hers, privileged):
    """The loader is mapped by the exec itself, and so gets the probe for a moment."""
    loader = loader_of(hers.pid)
    assert Service(host).open(ALICE, start=probing(hers.pid, loader, offset=PADDING)).id
    holder = tracer_of(hers.pid)
    os.kill(holder, signal.SIGSTOP)
    wait_until(lambda: process_state(holder) == "T", "the holder has stopped")
    hers.process.send(f"exec {privileged}")
    wait_until(lambda: process_state(hers.pid) == "t", "the exec is held")
    os.kill(holder, signal.SIGKILL)
    assert hers.answer().euid == BOB
    assert elf_header(hers.pid, loader) == loader.read_bytes()[:16]


def test_a_probe_needs_ones_own_process_and_a_file_that_one_may_read(host, alice, hers, program,
                                                                     privileged):
    service = Service(host)
    secret = Path(shutil.copy(program, program.with_name("secret")))
    secret.chmod(0o711)
    (alice.folder / "link").symlink_to(secret)
    os.mkfifo(alice.folder / "fifo")

    def refusal(uid, start):
        return reason(service.ask(uid, start=start))

    for path in secret, alice.folder / "link", alice.folder / "fifo", privileged:
        assert refusal(ALICE, probing(hers.pid, path)) == "forbidden"
    assert refusal(BOB, probing(hers.pid, program)) == "forbidden"
    assert refusal(ALICE, probing(hers.pid, program) | {"pids": [], "all": True}) == "forbidden"
    assert refusal(0, probing(hers.pid, program)) == "unavailable"
    for start in (probing(hers.pid, program.name), probing(hers.pid, program, offset=2**40),
                  probing(hers.pid, program, semaphore_offset=2),
                  probing(hers.pid, program, event="uprobe:another:one")):
        assert refusal(ALICE, start) == "bad_request"
    assert not tracer_of(hers.pid)


def test_what_a_privileged_exec_maps_gets_no_lasting_probe(host, hers, program):
    service = Service(host)
    capable = Path(shutil.copy(program, program.with_name("capable")))
    # Version 2, with CAP_NET_BIND_SERVICE permitted.
    os.setxattr(capable, "security.capability", struct.pack("<5I", 0x2000000, 1 << 10, 0, 0, 0))
    assert reason(service.ask(ALICE, start=probing(hers.pid, capable))) == "forbidden"
    start = probing(hers.pid, host.install(loader_of(hers.pid)), semaphore_offset=PADDING + 1)
    assert "loader" in service.ask(ALICE, start=start).refusal.message


@pytest.mark.parametrize("is_hosts", [False, True])
def test_an_overlay_is_probed_only_if_the_host_has_mounted_it(host, program, is_hosts):
    lower, merged = host.folder / "lower", host.folder / "merged"
    for folder in lower, merged:
        folder.mkdir()
    mounting = ("unshare", "--mount", "sh", "-ec",
                f'mount -t overlay -o lowerdir={program.parent}:{lower} none {merged}; exec "$@"',
                "sh")
    service = Service(host, *(mounting if is_hosts else ()))
    entering = ("nsenter", "--mount", "-t", service.process.pid, "unshare", "--mount")
    hers = Obedient(host.root.start(*(entering if is_hosts else mounting), *AS_ALICE,
                                    merged / program.name))
    reply = service.ask(ALICE, start=probing(hers.pid, f"/proc/{hers.pid}/exe", offset=PADDING))
    assert reason(reply) == (None if is_hosts else "forbidden")
    assert is_hosts or "overlay" in reply.refusal.message


@pytest.mark.full
def test_a_file_in_fuse_is_not_probed(host):
    service = Service(host)
    file = host.folder / "file"
    file.touch()
    hers = host.root.start("unshare", "--mount", sys.executable,
                           ROOT / "tests/workloads/fuse_file.py", file, *AS_ALICE, "sh", "-c",
                           "echo mounted; read line")
    hers.wait_for("mounted")
    start = probing(hers.pid, f"/proc/{hers.pid}/root{file}")
    assert "FUSE" in service.ask(ALICE, start=start).refusal.message


def test_a_wrong_offset_reaches_only_ones_own_memory(host, hers, program):
    service = Service(host)
    his = Obedient(host.log_in(BOB).start(program))
    starter = service.open(ALICE, start=probing(hers.pid, program, offset=PADDING))
    whole = program.read_bytes()[:16]
    assert starter.id
    assert elf_header(hers.pid, program) != elf_header(his.pid, program) == whole
    assert reason(service.ask(ALICE, change={"id": starter.id, "mode": "cpu"})) == "bad_request"
    assert not reason(service.ask(ALICE, change={"id": starter.id, "events": CALL}))
    wait_until(lambda: elf_header(hers.pid, program) == whole, "the probe is gone")


def test_events_that_would_count_others_work_are_roots(host, alice, hers):
    service = Service(host)
    for event in "cycles", "cpu-clock", "irq:softirq_entry", "sched:sched_waking":
        start = {"pids": [hers.pid], "mode": "none", "events": event}
        assert reason(service.ask(ALICE, start=start)) == "forbidden"
    assert service.open(0, start=start).id
    idle = service.open(ALICE, start={"pids": [hers.pid], "mode": "none"})
    assert reason(service.ask(ALICE, change={"id": idle.id, "events": event})) == "forbidden"
    assert_cause_and_cure(alice.profd.run("attach", "-e", event, hers.pid, status=1),
                          "fire for your own work")


def test_each_user_has_limits(host, alice, hers, program):
    service = Service(host, kernel_events_per_user=3, probes_per_user=1)
    his = Obedient(host.log_in(BOB).start(program))
    other = Obedient(alice.start(program))
    attach(alice, hers.pid, events=f"page-faults,{UPROBE}")
    assert reason(service.ask(ALICE, start=probing(other.pid, program))) == "over_limit"
    two_more = {"mode": "none", "events": f"{CALL},major-faults"}
    assert reason(service.ask(ALICE, start={"pids": [other.pid], **two_more})) == "over_limit"
    assert service.open(BOB, start={"pids": [his.pid], **two_more}).id
    assert_cause_and_cure(alice.profd.run("attach", "-e", USDT, other.pid, status=1),
                          "the limit is 1")


@pytest.mark.full
def test_a_recording_probes_at_most_32_processes(host, alice, program):
    service = Service(host)
    pids = [Obedient(alice.start(program)).pid for _ in range(33)]
    start = probing(0, program, offset=PADDING) | {"pids": pids}
    assert reason(service.ask(ALICE, start=start)) == "over_limit"
    wait_until(lambda: not any(map(tracer_of, pids)), "all are let go")


def test_a_traced_process_is_refused_with_its_tracers_name(host, alice, hers):
    Service(host)
    host.root.start("strace", "-e", "trace=none", "-p", hers.pid)
    wait_until(lambda: tracer_of(hers.pid), "it is traced")
    assert_cause_and_cure(alice.profd.run("attach", "-e", UPROBE, hers.pid, status=1),
                          "is traced by strace")


def test_the_service_is_named_as_the_cure_only_where_it_is_one(alice, hers):
    for event in TRACEPOINT, UPROBE:
        assert "use the service" in alice.profd.run("attach", "-e", event, hers.pid,
                                                    status=1).stderr
    for options in [TRACEPOINT, "--last", 1], ["irq:softirq_entry"]:
        refusal = alice.profd.run("attach", "-e", *options, hers.pid, status=1).stderr
        assert "sudo" in refusal and "service" not in refusal


def test_the_list_of_events_has_what_the_service_gives(host, alice):
    def listed():
        return json.loads(alice.profd.run("events", "--json").stdout)

    assert any("use the service" in note for note in listed()["notes"])
    service = Service(host, users="group")
    assert any("members of the group" in note for note in listed()["notes"])
    service.configure()
    service.reload()
    served = listed()
    abouts = {event["name"]: event["about"] for event in served["events"]}
    for name in CALL, TRACEPOINT, "sched:sched_switch", "context-switches", "uprobe:FILE:FUNCTION":
        assert "through the service" in abouts[name]
    assert "page-faults" in abouts and "irq:softirq_entry" not in abouts
    assert not any("service" in note for note in served["notes"])


def test_a_service_without_kernel_events_is_named(host, alice, hers):
    status = message_classes(SCHEMA)["profd.v1.Reply"](status={"tally": {}, "history": {}})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(host.socket))
        host.socket.chmod(0o666)
        listener.listen()
        listener.settimeout(PATIENCE_SECONDS)
        client = alice.profd.start("attach", "-e", UPROBE, hers.pid)
        with listener.accept()[0] as connection:
            connection.sendall(struct.pack(">I", status.ByteSize()) + status.SerializeToString())
            client.wait(1)
    assert_cause_and_cure(client, "the service is older than this profd")


@pytest.mark.full
def test_a_slow_subscriber_loses_hits_and_keeps_the_totals(host):
    service = Service(host)
    reader = host.root.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
    starter = service.open(start={"pids": [reader.pid], "mode": "none"})
    slow = service.open(subscribe={"id": starter.id})
    events = ["syscall:read", "syscall:write", "raw_syscalls:sys_enter", "raw_syscalls:sys_exit",
              *(f"syscalls:sys_{side}_{call}" for side in ("enter", "exit")
                for call in ("read", "write"))]
    service.ask(change={"id": starter.id, "events": ",".join(events)})
    wait_until(lambda: service.recording(starter.id).tally.undelivered, "the backlog is full")
    service.ask(stop={"id": starter.id})

    whole, partial = starter.read_profile(), slow.read_profile()
    missed = partial.losses["kernel_hits", "subscriber too slow"]
    assert 0 < missed == len(whole.hits) - len(partial.hits)
    assert partial.kernel_counts == whole.kernel_counts
