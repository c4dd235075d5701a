"""The target does not notice that it is profiled, however profd ends."""

import os
import random
import signal
import time
from collections import namedtuple
from pathlib import Path

import pytest

from support.needs import need_tools
from support.processes import cpu_seconds, process_state, wait_until
from support.profd import SAMPLING_LINE
from support.readers import assert_cause_and_cure
from support.stream import seconds
from support.terminal import Terminal
from support.threads import thread_ids, thread_states, times_run, wait_until_blocked

Waits = namedtuple("Waits", "count interrupted early late woken")
MODES = ["cpu", "wall"]
CONTROL_Z = "\x1a"
AN_HOUR_IN_MS = 3_600_000
# read, poll, rt_sigtimedwait, clock_nanosleep and epoll_wait.
WAITING_CALLS = {"0", "7", "128", "230", "232"}


def last_words(target):
    target.send()
    target.wait()
    return [line.split() for line in target.stdout.splitlines()[1:]]


def waits_of(target):
    waits = {call: Waits(*map(int, numbers)) for call, *numbers in last_words(target)}
    assert len(waits) == 4
    return waits


def assert_got_its_signals(target):
    (sent, wrong, waits, uninterrupted), = [map(int, line) for line in last_words(target)]
    assert sent and waits
    assert (wrong, uninterrupted) == (0, 0)


def tracers(pid):
    return {int(line.split()[1]) for tid in thread_ids(pid)
            for line in Path(f"/proc/{tid}/status").read_text().splitlines()
            if line.startswith("TracerPid:")}


def blocked_calls(pid):
    """The kernel names a thread's call only once the thread has left its CPU."""
    return {Path(f"/proc/{tid}/syscall").read_text().split()[0] for tid in thread_ids(pid)
            if process_state(tid) == "S"}


def test_blocked_threads_are_not_woken(sampler, processes, workload):
    """No wait ends meanwhile: at its end a thread is runnable, and ptrace may rightly stop it."""
    target = processes.start_ready(workload("timeouts.c"), AN_HOUR_IN_MS, 0)
    wait_until(lambda: blocked_calls(target.pid) == WAITING_CALLS, "each thread is in its own call")
    before = times_run(target.pid)
    recordings = [sampler.attach(target.pid, mode=mode, frequency=499, duration=0.4)
                  for mode in MODES]
    _, wall = [recording.finish() for recording in recordings]

    assert {sample.system_call for sample in wall.samples} >= {
        "epoll_wait", "poll", "clock_nanosleep", "rt_sigtimedwait"}
    assert times_run(target.pid) == before
    assert thread_states(target.pid) == {"S"}


@pytest.mark.parametrize("mode", MODES)
def test_short_waits_between_computing_see_no_eintr(sampler, processes, workload, mode):
    target = processes.start_ready(workload("timeouts.c"), 2, 100)
    recording = sampler.attach(target.pid, mode=mode, frequency=min(sampler.frequency, 1999))
    target.wait_for_cpu(0.2)
    waits = waits_of(target)

    assert {sample.thread.name for sample in recording.finish().under("alternate")} >= set(waits)
    for call, wait in waits.items():
        assert (wait.interrupted, wait.early) == (0, 0), call
        assert wait.late < wait.count / 2, call
        assert wait.woken == 0 or sampler.collector == "ptrace", call


def test_its_own_signals_arrive_and_interrupt(sampler, processes, workload):
    target = processes.start_ready(workload("own_signals.c"))
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(0.3)
    assert_got_its_signals(target)
    assert recording.finish().under("send_signals")


def test_stop_and_continue(sampler, processes, workload):
    target = processes.start_ready(workload("resident.c"))
    recording = sampler.attach(target.pid, mode="wall", frequency=999)
    for _ in range(20):
        target.signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
        wait_until(lambda: thread_states(target.pid) == {"T"}, "all threads stay stopped")
        target.signal(signal.SIGCONT)
        os.waitid(os.P_PID, target.pid, os.WCONTINUED)
        target.wait_for_cpu(0.003)

    target.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "all threads stay stopped")

    def has_seen_the_stop():
        return sampler.run("report", recording.path, "--state", "stopped", "--callers", "work",
                           status=None).popen.returncode == 0

    wait_until(has_seen_the_stop, "profd has seen the stop")
    # Until now a thread could be on its way off the CPU, or due for a stop from before the signal.
    wait_until_blocked(target.pid)
    used = cpu_seconds(target.pid)
    sampler.attach(target.pid, mode="wall", frequency=999, duration=0.1).finish()
    profile = recording.stop()
    assert (thread_states(target.pid), cpu_seconds(target.pid)) == ({"T"}, used)
    assert {sample.state for sample in profile.under("work")} >= {"stopped"}


def test_control_z_and_fg_in_a_shell(sampler, processes, workload):
    shell = Terminal(processes, "bash", "--norc", "+o", "history")
    shell.type(f"'{sampler.program}' record --collector {sampler.collector} -F 999 "
               f"-- '{workload('resident.c')}'\n")
    shell.wait_for("ready")
    shell.type(CONTROL_Z)
    shell.wait_for("Stopped")
    shell.type("fg; echo status $?\n\n")
    shell.wait_for("status 0")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP], ids=str)
def test_a_stopped_profd_holds_no_thread(profd, processes, workload, number):
    target = processes.start_ready(workload("resident.c"))
    recording = profd.attach(target.pid, collector="ptrace", frequency=4999)
    pid = recording.process.pid

    def stop_during_a_hold():
        """Stops profd, sees that all threads go free, and says whether one was held."""
        os.killpg(pid, number)
        wait_until(lambda: process_state(pid) == "T", "profd has stopped")
        was_held = tracers(target.pid) != {0}
        wait_until(lambda: tracers(target.pid) == {0} and process_state(pid) == "T",
                   "profd has let go, and is stopped")
        os.killpg(pid, signal.SIGCONT)
        return was_held

    for _ in range(3):
        wait_until(stop_during_a_hold, "profd is stopped while it holds a thread")
    assert recording.stop().under("work")


@pytest.mark.parametrize("rounds", [2, pytest.param(5, marks=pytest.mark.full)])
def test_attaches_ended_at_random_moments(sampler, processes, workload, rounds):
    """Half end while profd starts, and half while it samples."""
    targets = [processes.start_ready(workload("own_signals.c")),
               processes.start_ready(workload("timeouts.c"), 1, 50)]
    pids = [target.pid for target in targets]
    chance = random.Random(3)
    # Only ptrace touches the target, and BPF takes long to load.
    attaches = rounds * {"ptrace": 40, "perf": 8, "bpf": 4}[sampler.collector]
    start_up = 0.0
    for number in range(attaches):
        began = time.monotonic()
        profd = sampler.start("attach", *pids, "--collector", sampler.collector, "-F", 4999,
                              "--mode", chance.choice(MODES), "-o", os.devnull, "--no-inline")
        if number % 4 < 3:
            profd.wait_for(SAMPLING_LINE)
            start_up = time.monotonic() - began
            time.sleep(chance.uniform(0, 0.01))
        else:
            time.sleep(chance.uniform(0, start_up))
        ending = chance.choice([signal.SIGINT, signal.SIGKILL, signal.SIGKILL])
        profd.signal(ending)
        assert profd.wait(None) in (0, -ending), profd
        for pid in pids:
            assert tracers(pid) == {0} and not thread_states(pid) & {"t", "T"}, number

    assert_got_its_signals(targets[0])
    interrupted = sum(wait.interrupted for wait in waits_of(targets[1]).values())
    # A tracer that is killed during a stop cannot mend the call that it broke off.
    assert interrupted <= (attaches if sampler.collector == "ptrace" else 0)


def test_threads_that_are_killed_while_they_are_sampled(sampler, workload):
    """An exit and an exec both wait for the other threads, and so for a tracer that holds one."""
    assert sampler.record(workload("short_lives.c"), 40, frequency=4999).under("compute")


@pytest.fixture
def debug(processes):
    need_tools("gdb")

    def hold(pid):
        gdb = processes.start("gdb", "-nx", "-q", "--readnever", "-p", pid, "-ex", "echo held")
        gdb.wait_for("held")
        return gdb

    return hold


def test_a_target_that_a_debugger_holds(sampler, processes, workload, debug):
    target = processes.start_ready(workload("resident.c"))
    gdb = debug(target.pid)
    cause = f"pid {target.pid} is traced by gdb (pid {gdb.pid})"

    if sampler.collector == "ptrace":
        refusal = sampler.run("attach", target.pid, "--collector", "ptrace", status=1)
        assert_cause_and_cure(refusal, cause)
    else:
        recording = sampler.attach(target.pid, mode="wall", frequency=99, duration=0.1)
        profile = recording.finish()
        assert cause in recording.process.stderr
        assert {sample.state for sample in profile.samples} == {"stopped"}
        assert seconds(profile.under("work")) > 0
    assert tracers(target.pid) == {gdb.pid}


def test_a_debugger_that_comes_during_a_ptrace_recording(profd, processes, workload, debug):
    target = processes.start_ready(workload("resident.c"))
    target.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "it has stopped")
    recording = profd.attach(target.pid, collector="ptrace")
    gdb = debug(target.pid)
    target.signal(signal.SIGCONT)
    gdb.send("handle SIGSTOP SIGCONT nostop nopass\ncontinue")
    target.wait_for_cpu(0.1)
    profile = recording.stop()

    assert profile.losses["samples", "thread could not be traced"]
    assert any("traced by gdb" in note for note in profile.notes)
