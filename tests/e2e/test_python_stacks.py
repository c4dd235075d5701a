"""Python's frames are the true ones, in their true place among native and kernel frames."""

from itertools import pairwise
from pathlib import Path

import pytest

from support.pythons import (CHAIN_DEPTH, MISSING, SCRIPTS, assert_sampled, build_extension,
                             describe_python, is_complete, is_part_of, is_python, is_true_chain,
                             line_of, python_functions, python_places, start_held_still,
                             symbol_address, true_stacks, under_python)
from support.roots import assert_whole
from support.stream import Place, describe, seconds
from support.threads import by_thread, wait_until_blocked
from support.tolerance import assert_share

pytestmark = pytest.mark.collectors("bpf")
every_collector = pytest.mark.collectors("bpf", "perf", "ptrace")
# Before 3.11, each of 900 Python frames has several native ones.
DEEP_ENOUGH = 8192


@pytest.mark.pythons(in_ci=["debian", "3.15"])
def test_seventy_twenty_ten(sampler, python):
    profile = sampler.record(*python.command("shares.py", sampler.seconds_for(4000)))
    by_function = under_python(profile.samples, "<module>", "main", "by_function")
    by_line = under_python(profile.samples, "<module>", "main", "by_line")

    for name, share in ("seventy", 0.7), ("twenty", 0.2), ("ten", 0.1):
        assert_share(seconds(under_python(by_function, name)) / seconds(by_function), share,
                     len(by_function), f"function {name}")
        line = Place("by_line", str(SCRIPTS / "shares.py"), line_of("shares.py", f"E701 {name}"))
        on_line = [sample for sample in by_line if python_places(sample)[-1] == line]
        assert_share(seconds(on_line) / seconds(by_line), share, len(by_line), f"line {name}")
    assert len(by_function) + len(by_line) > 3000


def record_chains(sampler, processes, python, samples, *arguments):
    target = processes.start_ready(*python.command("chains.py", "inf", *arguments))
    target.wait_for_cpu(0.01)
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(sampler.seconds_for(samples))
    found = recording.stop().samples

    wrong = [s for s in found if is_complete(s) and not is_true_chain(python_places(s))]
    assert not wrong, describe_python(wrong)
    incomplete = [sample for sample in found if not is_complete(sample)]
    for sample in incomplete:
        assert len({place.file for place in python_places(sample)} & {"<a>", "<b>"}) < 2, sample
    assert_whole(found)
    assert len(found) > samples / 2
    return found, incomplete


@pytest.mark.pythons(in_ci=["debian", "3.14t"])
def test_chains_that_switch_every_100_microseconds(sampler, processes, python):
    samples, incomplete = record_chains(sampler, processes, python, 4000)

    assert len(incomplete) <= 0.001 * len(samples), describe_python(incomplete)
    a, b = (len(under_python(samples, f"{letter}{CHAIN_DEPTH - 1}")) for letter in "ab")
    assert a + b > 0.8 * len(samples)
    # The chains keep time by the wall clock, nearly in step with the timer, so no share is exact.
    assert min(a, b) > 0.3 * len(samples)


@pytest.mark.pythons(in_ci=["3.9", "3.15"])
def test_chains_that_do_nothing_but_call_and_return(sampler, processes, python):
    """Most samples find a frame half built or half gone, or the interpreter entered from C."""
    samples, incomplete = record_chains(sampler, processes, python, 3000, 0, "through-c")

    # 3.11 and 3.12 publish a call's cframe a few instructions before they fill it in.
    loop = symbol_address(python.executable, "_PyEval_EvalFrameDefault")
    prologue = range(loop, loop + 128) if python.version in [(3, 11), (3, 12)] else []
    unexplained = [sample for sample in incomplete if sample.user_frames[-1].offset not in prologue]
    assert not unexplained, describe_python(unexplained)
    assert len(incomplete) < 0.01 * len(samples)
    assert len({len(python_places(sample)) for sample in samples}) > CHAIN_DEPTH


def distinct(samples):
    return {sample.stack: sample for sample in samples}.values()


@every_collector
def test_threads_held_still(sampler, processes, python):
    """Each is first blocked without the GIL, and then spins with it."""
    target = start_held_still(python, processes, 0.01)
    blocked = by_thread(sampler.attach(target.pid, mode="wall", frequency=99, duration="100ms",
                                       max_depth=DEEP_ENOUGH).finish())
    recording = sampler.attach(target.pid, frequency=999, max_depth=DEEP_ENOUGH)
    truths = true_stacks(target)
    spinning = by_thread(recording.stop())

    def is_spinning_at(truth, sample):
        places = python_places(sample)
        if sampler.collector == "perf" and not is_complete(sample):
            return is_part_of([place[:2] for place in places if place.function != MISSING],
                              [place[:2] for place in truth])
        rest_of_hold = [truth[-1]._replace(line=truth[-1].line + n) for n in range(6)]
        return sample.whole and any(places == [*truth[:-1], place] for place in rest_of_hold)

    wrong = {}
    for tid, (point, truth) in truths.items():
        # 3.9 gives such a generator no caller, so Python's own stack lacks them too.
        if python.version == (3, 9) and point == "generator_thrown_into":
            truth = [Place(MISSING, "", 0), *truth]
        wrong[f"blocked at {point}"] = [sample for sample in distinct(blocked[tid])
                                        if python_places(sample) != truth or not sample.whole]
        wrong[f"spinning at {point}"] = [sample for sample in distinct(spinning.get(tid, []))
                                         if not is_spinning_at(truth, sample)]
    assert not any(wrong.values()), "\n".join(
        f"{where}: {describe_python(samples, 2)}" for where, samples in wrong.items() if samples)
    # On a busy machine, ptrace can sleep through a thread's turn.
    assert len(truths.keys() & spinning) >= len(truths) * (0.5 if sampler.collector == "ptrace"
                                                           else 1)


@pytest.mark.collectors("bpf", "ptrace")
@pytest.mark.pythons(in_ci=["debian", "3.9"])
def test_max_depth_keeps_the_innermost_frames(sampler, processes, python):
    depth = 40
    target = start_held_still(python, processes, 0.01)
    recording = sampler.attach(target.pid, mode="wall", frequency=499, max_depth=depth)
    truths = true_stacks(target)
    threads = by_thread(recording.stop())

    for tid, (point, truth) in truths.items():
        for sample in distinct(threads[tid]):
            callers = [place for place in python_places(sample) if place.function != MISSING][:-1]
            assert len(sample.user_frames) <= depth, point
            assert callers == truth[-1 - len(callers):-1], point
            assert not sample.whole or callers == truth[:-1], point
            assert point != "deep" or len(callers) >= 3 and not sample.whole, sample.stack


def shares_states(python):
    """Any thread runs a subinterpreter in the state of its maker, and 3.9 does not tell which."""
    return python.version == (3, 9)


@every_collector
@pytest.mark.pythons(in_ci=["debian", "3.15"])
def test_threads_blocked_in_subinterpreters(sampler, processes, python):
    target = processes.start(*python.command("subinterpreters.py"))
    for name in "first", "second":
        target.wait_for(f"{name} is ready")
    wait_until_blocked(target.pid)
    threads = by_thread(sampler.attach(target.pid, mode="wall", frequency=99,
                                       duration="100ms").finish())

    assert len(threads) == 2
    for tid, samples in threads.items():
        name = "first" if tid == target.pid else "second"
        for sample in samples:
            functions = python_functions(sample)
            assert (is_complete(sample) and functions[-3:] == ["visit", "<module>", f"{name}_waits"]
                    or shares_states(python)
                    and (functions == [MISSING] or functions[-2:] == ["visit", MISSING])), functions


def test_threads_running_in_subinterpreters(sampler, python):
    recording = sampler.launch(*python.command("subinterpreters.py"))
    for name in "first", "second":
        recording.process.wait_for(f"{name} is ready")
    recording.process.send("go")
    threads = by_thread(recording.finish())

    assert len(threads) == 2
    for tid, samples in threads.items():
        own, other = ("first", "second") if tid == samples[0].process.pid else ("second", "first")
        assert_sampled(samples, 0.05, *[MISSING] if shares_states(python)
                       else ["visit", "<module>", f"{own}_spins"])
        assert_sampled(samples, 0.05, "visit", "back_home")
        assert not under_python(samples, f"{other}_spins")


def landmarks(sample):
    """Python's functions, the extension's, and the files of other native code, without repeats."""
    names = []
    for frame in sample.stack:
        file = Path(frame.path).name
        name = ("kernel" if frame.kind == "kernel"
                else frame.function if is_python(frame) or file == "extension.so"
                else "interpreter" if frame.mapping.runtime == "python"
                else "libc" if file.startswith("libc.so") else "ctypes")
        if names[-1:] != [name]:
            names.append(name)
    return names


@pytest.mark.collectors("bpf", "ptrace")
@pytest.mark.narrow("ptrace", python="debian")
def test_order_through_an_extension_and_a_callback(sampler, python):
    profile = sampler.record(*python.command("callbacks.py", build_extension(python), 250))
    reading = [sample for sample in profile.under("read_zeros")
               if Path(sample.user_frames[-1].path).name.startswith("libc.so")
               and "read" in sample.user_frames[-1].function]
    expected = ["<module>", "main", "call_back", "called_back", "sort", "ctypes", "libc", "ctypes",
                "compare", "read", "read_zeros", "libc"]

    assert seconds(reading) > 0.5 * seconds(profile.under("call_back")), describe(profile.samples)
    for sample in distinct(reading):
        names = [name for name in landmarks(sample) if name != "interpreter"]
        assert names[names.index("<module>"):] == expected + ["kernel"] * bool(sample.kernel_frames)
        for caller, callee in pairwise(sample.stack):
            if is_python(callee) and not is_python(caller):
                assert caller.mapping.runtime == "python", sample.stack
                assert caller.function.startswith("_PyEval_EvalFrame") or not caller.named, caller
    assert_whole(reading)
    assert sampler.collector == "ptrace" or any(sample.kernel_frames for sample in reading)
