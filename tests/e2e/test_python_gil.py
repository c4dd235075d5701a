"""Each sample says whether its thread holds the GIL, waits for it, or has released it."""

import os
from pathlib import Path

import pytest

from support.processes import wait_until
from support.pythons import MISSING, python_functions, under_python
from support.stream import seconds
from support.threads import wait_until_blocked

pytestmark = pytest.mark.collectors("bpf")
WITH_GIL = ("debian", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
FREE_THREADED = pytest.mark.pythons(only=["3.13t", "3.14t"])


def watch(sampler, target):
    """Attaches for a time in which the target has got some work done, however busy the machine."""
    target.wait_for_cpu(0.03)
    recording = sampler.attach(target.pid, mode="wall", frequency=499)
    target.wait_for_cpu(0.25)
    return recording.stop().samples


def start(processes, python, case):
    return processes.start_ready(*python.command("gil.py", case))


def settled(target):
    """Its main thread needs the GIL once more, on the way to reading its input."""
    call = Path(f"/proc/{target.pid}/syscall")
    wait_until(lambda: call.read_text().split()[1:2] == ["0x0"], "the main thread reads")
    return target


def share(samples, *states):
    return seconds(sample for sample in samples if sample.gil in states) / seconds(samples)


def in_state(samples, state):
    return [sample for sample in samples if sample.state == state]


def assert_take_turns(samples, threads):
    """How their time divides among the states depends on how busy the machine is."""
    assert len({sample.thread.tid for sample in samples}) == threads
    assert share(in_state(samples, "sleeping"), "awaited") > 0.99
    assert share(in_state(samples, "running"), "held") > 0.75
    assert share(samples, "held") < 1.2 / threads


@pytest.mark.pythons(in_ci=["debian", "3.15"], only=WITH_GIL)
def test_three_busy_threads_take_turns(sampler, processes, python):
    samples = watch(sampler, settled(start(processes, python, "contend")))

    assert_take_turns(under_python(samples, "spin"), 3)
    assert share(under_python(samples, "idle"), "released") == 1


@pytest.mark.collectors("ptrace")
@pytest.mark.pythons(only=["debian"])
def test_ptrace_does_not_know_of_threads_that_wait_for_a_cpu(sampler, processes, python):
    samples = under_python(watch(sampler, start(processes, python, "contend")), "spin")

    assert share(in_state(samples, "sleeping"), "awaited") > 0.99
    assert {sample.gil for sample in in_state(samples, "runnable")} <= {"unknown"}
    assert "unknown" not in {sample.gil for sample in in_state(samples, "running")}


@pytest.mark.collectors("perf")
@pytest.mark.pythons(only=["debian"])
def test_perf_knows_only_of_waiting_threads(sampler, processes, python):
    samples = watch(sampler, settled(start(processes, python, "contend")))

    assert share(in_state(under_python(samples, "spin"), "sleeping"), "awaited") > 0.99
    assert share(under_python(samples, "idle"), "released") == 1
    assert share([s for s in samples if MISSING in python_functions(s)], "unknown") == 1


@pytest.mark.collectors("bpf", "perf", "ptrace")
@pytest.mark.pythons(in_ci=["debian"], only=WITH_GIL)
def test_a_thread_that_sleeps_with_the_gil(sampler, processes, python):
    target = start(processes, python, "hoard")
    wait_until_blocked(target.pid)
    samples = sampler.attach(target.pid, mode="wall", frequency=99,
                             duration="100ms").finish().samples

    assert {(sample.thread.tid == target.pid, sample.state, sample.gil) for sample in samples} == {
        (True, "sleeping", "held"), (False, "sleeping", "awaited")}


@pytest.mark.pythons(in_ci=["3.9"], only=WITH_GIL)
def test_a_thread_that_computes_without_the_gil(sampler, processes, python):
    samples = watch(sampler, settled(start(processes, python, "release")))

    assert share(in_state(under_python(samples, "digest"), "running"), "released") > 0.99
    assert share(under_python(samples, "spin"), "held") > 0.95


@FREE_THREADED
def test_a_free_threaded_build_has_no_gil(sampler, processes, python):
    samples = watch(sampler, settled(start(processes, python, "contend")))

    assert under_python(samples, "spin")
    assert share(samples, "unknown") == 1


@FREE_THREADED
def test_a_free_threaded_build_can_have_one(sampler, processes, python):
    target = processes.start(python.executable, *python.command("gil.py", "contend")[2:],
                             env={**os.environ, "PYTHON_GIL": "1"})
    target.wait_for("ready")

    assert_take_turns(under_python(watch(sampler, target), "spin"), 3)


@pytest.mark.pythons(only=["3.12", "3.13", "3.14", "3.15"])
def test_a_subinterpreter_with_a_gil_of_its_own(sampler, processes, python):
    samples = watch(sampler, start(processes, python, "isolate"))

    assert_take_turns(under_python(samples, "spin"), 2)
    assert share(under_python(samples, "spin_apart"), "held") > 0.99
