"""Stacks through V8's code are whole, and have each caller. The script's names say which."""

import re
from collections import Counter

import pytest

from support.node import (SCRIPTS, describe_javascript, is_complete, javascript_functions,
                          javascript_places)
from support.stream import describe
from support.workloads import build_workload

SCRIPT = "calls.cjs"
# With their lines.
FUNCTIONS = {name: number
             for number, line in enumerate((SCRIPTS / SCRIPT).read_text().splitlines(), 1)
             for name in re.findall(r"function\*? (go\w*)\(", line)}
# Code that only one function of the script runs. Much of it has no frame, or no exit frame.
OWNERS = {
    "Builtins_LoadIC_Megamorphic": "go_load_in",
    "Builtins_CallBoundFunction": "go_bind",
    "Builtins_ProxyGetProperty": "go_proxy",
    "Array.sort": "go_sort",
    "[regular expression]": "go_match",
    "[WebAssembly]": "go_wasm",
    "call_back": "go_native",
}
# Functions that V8 or the add-on calls back, and what must lie between them and their callers.
BETWEEN = {"go_wasm_back": "[WebAssembly]", "go_native_back": "call_back",
           "go_sort_order": "Array.sort"}
# Only young objects move then. How many names a compaction costs depends on the machine's load.
STAY_IN_PLACE = "--no-compact"


def all_functions(sample):
    return [place.function for frame in sample.stack for place in frame.places]


def fault(sample):
    """What is wrong with a stack that claims to be complete, or None."""
    names = all_functions(sample)
    caller = None
    for index, name in enumerate(names):
        if name in OWNERS and caller not in (None, OWNERS[name]):
            return f"{name} under {caller}"
        if name not in FUNCTIONS:
            continue
        if name.rpartition("_")[0] != (caller or "") or "main" not in names[:index]:
            return f"{name} under {caller}"
        if name in BETWEEN and BETWEEN[name] not in names[:index]:
            return f"{name} without {BETWEEN[name]}"
        caller = name
    for place in javascript_places(sample):
        if place.function in FUNCTIONS and place.line not in (0, FUNCTIONS[place.function]):
            return f"{place.function} on line {place.line}"
    return None


def record_calls(sampler, node, *arguments, flags=(), seconds=1.6):
    """The samples of the thread that runs the script's loop, while it does. Nothing is inlined, so
    each call has its frame."""
    add_on = build_workload("node/call_back.c", "-shared", "-fPIC")
    flags = ["--no-turbo-inlining", *["--no-maglev-inlining"] * (node.version > 20), *flags]
    profile = sampler.record(*node.command(SCRIPT, add_on, seconds, *arguments, flags=flags))
    looping = [sample for sample in profile.samples if "go" in javascript_functions(sample)]
    assert len(looping) > 100, describe(profile.samples)
    # The last ones may be read after the process has gone.
    start, end = looping[0].time, looping[len(looping) * 4 // 5].time
    return [sample for sample in profile.samples
            if sample.thread.tid == looping[0].thread.tid and start <= sample.time <= end]


def assert_true_stacks(samples, complete_share):
    complete = [sample for sample in samples if is_complete(sample)]
    wrong = [sample for sample in complete if fault(sample)]
    assert not wrong, f"{Counter(map(fault, wrong))}\n{describe_javascript(wrong)}"
    assert len(complete) >= complete_share * len(samples), describe_javascript(
        sample for sample in samples if not is_complete(sample))


@pytest.mark.collectors("bpf", "perf")
def test_no_caller_is_wrong_or_skipped_in_any_tier(sampler, node):
    samples = record_calls(sampler, node, flags=[STAY_IN_PLACE])
    assert_true_stacks(samples, 0.99)
    seen = {name for sample in samples for name in all_functions(sample)}
    assert {"Array.sort", "[regular expression]", "call_back", "go_sort_order"} <= seen
    assert len(seen & set(FUNCTIONS)) > len(FUNCTIONS) * 2 / 3


@pytest.mark.nodes(in_ci=[26])
@pytest.mark.collectors("ptrace")
def test_a_worker_that_stands_still_has_its_callers(sampler, node):
    samples = record_calls(sampler, node, "worker", flags=[STAY_IN_PLACE])
    assert samples[0].thread.tid != samples[0].process.pid
    assert_true_stacks(samples, 0.99)


@pytest.mark.nodes(in_ci=[26])
@pytest.mark.collectors("bpf", "perf")
def test_objects_that_move_all_the_time_give_no_other_function(sampler, node):
    """Each collection moves every object, so a stack that is read late may lack names."""
    samples = record_calls(sampler, node, flags=[
        "--stress-compaction", "--gc-interval=20000", "--max-semi-space-size=1"])
    assert sum(sample.whole for sample in samples) >= 0.99 * len(samples)
    assert_true_stacks(samples, 0.25)
    assert any("MarkCompact" in name for sample in samples if is_complete(sample)
               for name in all_functions(sample))
    for sample in samples:
        ours = [name for name in javascript_functions(sample) if name in FUNCTIONS]
        assert all(inner.startswith(f"{outer}_") for outer, inner in zip(ours, ours[1:])), ours


@pytest.mark.nodes(in_ci=[26])
@pytest.mark.collectors("bpf")
def test_a_walk_by_frame_pointers_has_the_functions_too(sampler, node):
    spin = """function spin() { for (let i = 0; i < 1e7; i++); }
              while (process.cpuUsage().user < 5e5) spin();"""
    samples = sampler.record(node.executable, "-e", spin, unwind="fp").samples
    assert sum("spin" in javascript_functions(sample) for sample in samples) > len(samples) / 3


@pytest.mark.full
@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("flag", ["--no-short-builtin-calls", "--interpreted-frames-native-stack",
                                  "--deopt-every-n-times=5000"])
def test_flags_that_change_the_calls(sampler, node, flag):
    assert_true_stacks(record_calls(sampler, node, flags=[flag, STAY_IN_PLACE]), 0.98)
