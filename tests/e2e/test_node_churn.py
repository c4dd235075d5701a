"""Node.js's frames while V8 moves and frees its objects, and where they are damaged or unknown."""

import bisect
import contextlib
import os
import re
import signal
import time

import pytest

from support.node import (MISSING, assert_complete, describe_javascript, is_javascript,
                          javascript_functions, javascript_places, with_collectors)
from support.unknown_versions import stripped_node, unknown_node
from support.workloads import build_workload

# Without it, V8 compacts its heap only now and then.
COMPACTING = ["--expose-gc", "--compact-on-every-full-gc"]
BOTH_WAYS = pytest.mark.parametrize(
    "how", ["record", pytest.param("attach", marks=pytest.mark.full)])


def run_to_its_end(sampler, how, command):
    """Gives the profile and the program's output."""
    if how == "record":
        recording = sampler.launch(*command)
        target = recording.process
        target.wait_for("\n")
    else:
        target = sampler.processes.start(*command)
        target.wait_for("\n")
        recording = sampler.attach(target.pid)
    # What lives for milliseconds has a name only if profd gets a CPU in that time.
    with contextlib.suppress(PermissionError, ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, recording.process.pid, -15)
    return recording.finish(), target.stdout


def generated(sample):
    return [place for place in javascript_places(sample)
            if re.match(r"g\d+", place.function) or re.match(r"g\d+", place.file)]


@pytest.mark.parametrize("flags", [pytest.param([], id="plain", marks=pytest.mark.full),
                                   pytest.param(COMPACTING, id="compacting")])
@with_collectors(("bpf", 26), ("perf", 18))
@BOTH_WAYS
def test_no_frame_has_the_name_of_another_generation(sampler, node, flags, how):
    seconds = 1.2 if how == "record" else 3
    profile, output = run_to_its_end(sampler, how, node.command("churn.cjs", seconds, flags=flags))
    starts = [int(line.split()[1]) for line in output.splitlines()[1:]]

    def is_true(sample):
        number = bisect.bisect(starts, sample.time) - 1
        places = generated(sample)
        functions = javascript_functions(sample)
        # A generation's own statements run in make(), whose name may be missing.
        if "make" in functions or (MISSING in functions and any(
                place.function.startswith("(anonymous") for place in places)):
            return all(place.file == f"g{number + 1}.js" for place in places)
        levels = [int(place.function.partition("_")[2] or -1) for place in places]
        return (all(place[:2] == (f"g{number}_{level}", f"g{number}.js")
                    and place.line in (level + 1, 0) for level, place in zip(levels, places))
                and (levels == list(range(len(levels))) or MISSING in functions))

    wrong = [sample for sample in profile.samples if not is_true(sample)]
    assert not wrong, describe_javascript(wrong)
    assert len({places[0].file for sample in profile.samples if (places := generated(sample))}) > 8
    assert_complete(profile.samples, 0.9)


@with_collectors(("bpf", 26), collectors=["bpf"])
def test_a_function_that_has_moved_keeps_its_name(sampler, node):
    """profd is held up while the collector moves each function many times."""
    target = sampler.processes.start_ready(*node.command(
        "churn.cjs", 600, flags=[*COMPACTING, "--no-flush-bytecode"]))
    recording = sampler.attach(target.pid, frequency=1999)
    target.wait_for_cpu(0.6)
    recording.process.signal(signal.SIGSTOP)
    start = time.monotonic_ns()
    target.wait_for_cpu(0.4)
    end = time.monotonic_ns()
    recording.process.signal(signal.SIGCONT)
    # BPF gets no rules for new native code meanwhile, so it copies those stacks, and the walk finds
    # their functions gone. It needs no rules for a sample in JavaScript, and the outermost three
    # functions were named before. The bound is for a rare copy among those too.
    held = [sample for sample in recording.stop().samples
            if start < sample.time < end and len(javascript_functions(sample)) > 3
            and is_javascript(sample.user_frames[-1])]
    lost = [sample for sample in held if MISSING in javascript_functions(sample)[:3]]
    assert len(held) > 10 and len(lost) <= len(held) / 10, describe_javascript(lost)


def isolates_command(node, fate, count):
    add_on = build_workload("node/isolates.cc", "-O0", "-g0", "-std=c++20", "-shared", "-fPIC",
                            f"-I{node.headers}")
    return node.command("isolates.cjs", add_on, fate, count)


def assert_own_isolates(profile, output):
    """Returns how many have names."""
    starts = list(map(int, output.split()))

    def is_true(sample):
        name = f"g{100 + bisect.bisect(starts, sample.time) - 1}"
        return all(place.function in (name, f"(anonymous {name}.js:1)")
                   and place.file == f"{name}.js" for place in generated(sample))

    wrong = [sample for sample in profile.samples if not is_true(sample)]
    assert not wrong, describe_javascript(wrong)
    return len({places[0].file for sample in profile.samples if (places := generated(sample))})


@with_collectors(("bpf", 26))
@pytest.mark.parametrize("fate", ["keep", "drop"])
def test_isolates_on_one_thread_keep_their_own_names(sampler, node, fate):
    command = isolates_command(node, fate, 30)
    assert assert_own_isolates(*run_to_its_end(sampler, "record", command)) > 2


@with_collectors(("perf", 26))
@pytest.mark.parametrize("is_stripped", [False, True], ids=["symbols", "stripped"])
def test_isolates_that_are_replaced_before_the_walk(sampler, node, is_stripped):
    """profd is held up again and again, so that it finds a later one at the samples' addresses."""
    start = stripped_node(node.version) if is_stripped else [node.executable]
    target = sampler.processes.start(*start, *isolates_command(node, "drop", 9999)[1:])
    target.wait_for("\n")
    recording = sampler.attach(target.pid, frequency=499)
    for _ in range(10):
        recording.process.signal(signal.SIGSTOP)
        target.wait_for_cpu(0.08)
        recording.process.signal(signal.SIGCONT)
        target.wait_for_cpu(0.08)
    profile = recording.stop()
    assert_own_isolates(profile, target.stdout)
    assert any(MISSING in javascript_functions(sample) for sample in profile.samples)


@with_collectors(("bpf", 18), ("perf", 26))
@BOTH_WAYS
def test_damaged_memory_invents_no_frame(sampler, node, how):
    add_on = build_workload("node/scribbler.c", "-shared", "-fPIC")
    rounds = 60 if how == "record" else 180
    profile, output = run_to_its_end(sampler, how, node.command(
        "scribbler.cjs", add_on, rounds, 0.015, flags=["--single-threaded"]))
    samples = profile.under("spin_while_damaged")
    starts = list(map(int, output.split()))

    def is_true(sample):
        victim = f"victim{bisect.bisect(starts, sample.time) - 1}"
        return all(place[:2] == (victim, f"{victim}.js") or place.function in (MISSING, "harm")
                   or place.function.startswith("(anonymous scribbler.cjs:1)")
                   or place.file.startswith("node:") for place in javascript_places(sample))

    wrong = [sample for sample in samples if not is_true(sample)]
    assert not wrong, describe_javascript(wrong)
    names = {name for sample in samples for name in javascript_functions(sample)}
    assert MISSING in names and sum(name.startswith("victim") for name in names) > rounds / 4


@pytest.mark.nodes(in_ci=[], only=[18, 26])
def test_an_unknown_version_gets_no_javascript_frame_and_a_note(profd, node):
    script = node.command("shares.cjs", 0.1)[1:]
    profile = profd.record(*unknown_node(node.version), *script, no_inline=True)
    assert all(set(javascript_functions(sample)) <= {MISSING} for sample in profile.samples)
    assert sum("built with another layout" in note for note in profile.notes) == 1
