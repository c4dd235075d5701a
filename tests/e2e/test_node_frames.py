"""The functions and lines in Node.js's stacks, against a workload's construction and V8's own."""

import json
import re
from collections import defaultdict

import pytest

from support import WORKLOADS
from support.node import (MISSING, SCRIPTS, assert_complete, describe_javascript,
                          javascript_places, line_of, under_javascript, with_collectors)
from support.processes import wait_until
from support.reports import functions, parse_report
from support.stream import Place
from support.threads import wait_until_blocked
from support.tolerance import assert_share
from support.unknown_versions import stripped_node

SHARES = {"heavy": 0.7, "medium": 0.2, "light": 0.1}
POINT_COUNT = 35


def profile_shares(sampler, node, how, samples, *arguments):
    seconds = sampler.seconds_for(samples)
    if how == "record":
        return sampler.record(*node.command("shares.cjs", seconds, *arguments))
    target = sampler.processes.start_ready(*node.command("shares.cjs", 600, *arguments))
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(seconds)
    profile = recording.stop()
    target.popen.kill()
    return profile


def assert_shares(samples):
    """Each hot function is inlined, and it and its caller are on their true lines."""
    file = str(SCRIPTS / "shares.cjs")
    measured = under_javascript(samples, "measured", "rounds")
    for name, share in SHARES.items():
        found = under_javascript(measured, "round", name)
        assert_share(len(found) / len(measured), share, len(measured), name)
        truth = (Place("round", file, line_of("shares.cjs", f"calls {name}")),
                 Place(name, file, line_of("shares.cjs", f"{name}'s line")))
        inlined = [sample for sample in found
                   if any(frame.places[-2:] == truth for frame in sample.stack)]
        assert len(inlined) > 0.9 * len(found), describe_javascript(found)


@with_collectors(("bpf", 18), ("bpf", 26), ("ptrace", 26), collectors=["bpf", "perf", "ptrace"])
def test_inlined_functions_of_a_warm_process_have_their_shares(sampler, node):
    profile = profile_shares(sampler, node, "attach", 1000)
    assert_shares(profile.samples)
    assert_complete(profile.samples)


@with_collectors(("perf", 18), ("bpf", 26))
def test_inlined_functions_have_their_shares_under_record(sampler, node):
    # On a busy machine, what Node.js runs once at its start may be freed before it is read.
    profile = profile_shares(sampler, node, "record", 5000)
    assert_shares(profile.samples)
    assert_complete(profile.samples)


@pytest.mark.full
@pytest.mark.parametrize("how", ["attach", "record"])
@pytest.mark.collectors("bpf")
def test_each_of_ten_runs_is_whole_and_named(sampler, node, how):
    for _ in range(10):
        assert_complete(profile_shares(sampler, node, how, 1500).samples)


@with_collectors(("bpf", 26))
def test_each_worker_has_its_own_stacks(sampler, node):
    """Each has a heap of its own, and numbers its scripts as the others do."""
    target = sampler.processes.start(*node.command("shares.cjs", 600, 2))
    target.wait_for("ready\n" * 3)
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(2)
    profile = recording.stop()
    threads = defaultdict(list)
    for sample in under_javascript(profile.samples, "measured"):
        threads[sample.thread.tid].append(sample)
    assert len(threads) == 3
    assert_shares([sample for tid in threads if tid != target.pid for sample in threads[tid]])
    assert_complete(profile.samples)


@pytest.mark.nodes(in_ci=[26])
def test_a_function_has_one_name_in_all_tiers_and_namesakes_have_two(profd, node, tmp_path):
    """Node's own profiler runs beside profd, and says which functions there are. The script is a
    module, so V8 knows it by a URL."""
    script = WORKLOADS / "tiers.js"
    profile = profd.record(node.executable, "--cpu-prof", "--cpu-prof-name=own.json", script, 0.3,
                           frequency=1999)
    own = json.loads((tmp_path / "own.json").read_text())
    frames = [each["callFrame"] for each in own["nodes"]]
    light, heavy = (f"weigh #{line}:{column}" for line, column in sorted(
        {(frame["lineNumber"] + 1, frame["columnNumber"] + 1) for frame in frames
         if frame["functionName"] == "weigh"}))

    report = profd.report(profile.path)
    names = {row["function"] for row in report["lines"] if row["file"] == str(script)}
    assert names - {"cpuSeconds", "Light", "Heavy"} == {"hot", light, heavy,
                                                        "(anonymous tiers.js:1)"}
    totals = {row["name"]: row["total_samples"] for row in report["functions"]}
    both = totals[light] + totals[heavy]
    assert_share(totals[heavy] / both, 0.75, both, heavy)


@pytest.mark.nodes(in_ci=[26], only=[24, 25, 26])
@pytest.mark.collectors("perf")
def test_nameless_scripts_and_builtins_without_symbols_have_their_own_rows(sampler, node):
    """The first two scripts have one text, and so one row. No copy of a stack would give a name if
    V8's count of isolates were not found."""
    script = """
        const tables = [new Map(), new WeakMap()], key = {};
        const texts = ["1", "1", "2"].map((number) => new Function("table", "key",
            `for (let i = ${number}; i < 1e4; i++) table.get(key);`));
        for (const table of tables) table.set(key, 1);
        for (const end = process.cpuUsage().user + 4e5; process.cpuUsage().user < end;)
            for (const text of texts) for (const table of tables) text(table, key);"""
    profile = sampler.record(*stripped_node(node.version), "--jitless", "-e", script)
    rows = [row["name"] for row in sampler.report(profile.path, limit=1000)["functions"]
            if row["total_samples"] > 20]
    for pattern in r"get #\d+", r"(anonymous|\(anonymous .*\)) \(<anonymous> [0-9a-f]{8}\)":
        assert sum(bool(re.fullmatch(pattern, name)) for name in rows) == 2, rows


def comparable(places):
    """Node.js renames some of its own functions once they exist, which V8's record of them lacks.
    Builtins have no file."""
    def name(function, file):
        is_anonymous = not function or re.fullmatch(r"\(anonymous .*:\d+\)", function)
        return None if is_anonymous or file.startswith("node:") else function

    return tuple((name(function, file), file, line) for function, file, line in places if file)


def true_stacks(output):
    """The points, by what Error().stack has outside of hold()."""
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("[")]
    return {comparable(stack): point for point, stack in lines}


def outside_hold(places):
    return comparable(places[:[place[0] for place in places].index("hold")])


def assert_agreement(samples, output):
    truth = true_stacks(output)
    held = under_javascript(samples, "hold", "still")
    stacks = [outside_hold(javascript_places(sample)) for sample in held]
    wrong = [sample for sample, stack in zip(held, stacks) if stack not in truth]
    assert not wrong, describe_javascript(wrong)
    assert len({truth[stack] for stack in stacks}) == POINT_COUNT
    assert_complete(held)
    return held


def hold_at_points(sampler, node, how, flags=(), **options):
    """Until each point has had some 15 samples."""
    target = sampler.processes.start_ready(*node.command("points.cjs", how, 10 ** 6, flags=flags))
    recording = sampler.attach(target.pid, **options)
    done = target.stdout.count("round\n") + 15
    wait_until(lambda: target.stdout.count("round\n") > done, "each point has been visited")
    profile = recording.stop()
    target.popen.kill()
    target.wait(None)
    return assert_agreement(profile.samples, target.stdout)


@with_collectors(("bpf", 18), ("bpf", 26))
def test_stacks_agree_with_error_stack(sampler, node):
    held = hold_at_points(sampler, node, "spin")
    assert under_javascript(held, "mapped", "Array.map")
    inlining = {frame.places[0].file for sample in held for frame in sample.stack
                if [place.function for place in frame.places] == ["caller", "callee"]}
    assert len(inlining) == 4, "each compiler, with its code in use and given up"


@with_collectors()
def test_stacks_agree_with_error_stack_under_record(sampler, node):
    recording = sampler.launch(*node.command("points.cjs", "spin", 20))
    assert_agreement(recording.finish().samples, recording.process.stdout)


@with_collectors(("bpf", 26), collectors=["bpf", "perf", "ptrace"])
def test_sleeping_stacks_agree_with_error_stack(sampler, node):
    hold_at_points(sampler, node, "sleep", mode="wall", frequency=999)


@pytest.mark.parametrize("flags", [
    ["--sparkplug", "--always-sparkplug", "--no-opt"],
    pytest.param(["--jitless"], marks=pytest.mark.full),
    pytest.param(["--always-osr"], marks=pytest.mark.full),
], ids=lambda flags: flags[0])
@pytest.mark.collectors("bpf")
def test_each_tier_agrees_with_error_stack(sampler, node, flags):
    hold_at_points(sampler, node, "spin", flags)


@pytest.mark.nodes(in_ci=[18])
@pytest.mark.parametrize("point", ["inlined", pytest.param("large", marks=pytest.mark.full)])
def test_a_dump_agrees_with_error_stack(profd, processes, node, point):
    target = processes.start_ready(*node.command("points.cjs", "block", point))
    wait_until_blocked(target.pid)
    report = parse_report(profd.run("dump", "--json", target.pid).stdout)
    (thread,) = (thread for thread in report["threads"] if thread["tid"] == target.pid)
    places = [(frame["function"], frame["file"], frame["line"])
              for frame in reversed(thread["frames"]) if frame["kind"] == "interpreted"]
    assert true_stacks(target.stdout).get(outside_hold(places)) == point, places
    assert thread["truncated"] is None and MISSING not in functions(thread)
