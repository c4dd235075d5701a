"""A Node.js or a JVM whose layout is unknown, with and without a perf map or jitdump of its own."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from support import WORKLOADS
from support.needs import need_tools
from support.roots import assert_whole
from support.tolerance import assert_share
from support.unknown_versions import make_jvm_unknown, unknown_node

SCRIPT = WORKLOADS / "tiers.js"
MAP_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
KEPT_APART = ["--no-turbo-inlining", "--no-maglev-inlining"]


def line_of(text):
    return next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
                if text in line)


def map_of(processes, pid):
    path = Path(f"/tmp/perf-{pid}.map")
    processes.callback(path.unlink, missing_ok=True)
    return path


def test_a_function_has_one_name_in_all_tiers_and_namesakes_have_two(profd, processes):
    profile = profd.record(*unknown_node(26), *MAP_FLAGS, *KEPT_APART, SCRIPT, 0.4, no_inline=True,
                           frequency=1999)
    assert map_of(processes, profile.samples[-1].process.pid).exists(), "it is the user's"
    assert_whole(profile.samples, 0.99)

    report = profd.report(profile.path)
    rows = [row for row in report["lines"] if row["file"] == str(SCRIPT)]
    assert {(row["module"], row["kind"], row["line"]) for row in rows} == {("[jit]", "jit", 0)}
    light, heavy = (f"weigh #{line_of(f'class {name}') + 1}:8" for name in ("Light", "Heavy"))
    brief = {"cpuSeconds", "Light", "Heavy"}
    assert {row["function"] for row in rows} - brief == {"hot", light, heavy,
                                                         "(anonymous tiers.js:1)"}
    totals = {row["name"]: row["total_samples"] for row in report["functions"]}
    both = totals[light] + totals[heavy]
    assert_share(totals[heavy] / both, 0.75, both, heavy)
    lines = profd.run("report", "--lines", "-n", "all", profile.path).stdout
    assert set(re.findall(r"tiers\.js:(\S+) +\[jit\]", lines)) == {"?"}
    assert "includes what its runtime has inlined" in lines


@pytest.mark.parametrize("version, flags", [
    (26, MAP_FLAGS), pytest.param(18, [], marks=pytest.mark.full),
    pytest.param(24, MAP_FLAGS, marks=pytest.mark.full)], ids=["26", "18", "24"])
def test_a_jitdump_gives_the_line_that_ran(profd, processes, version, flags):
    """A perf map beside it names each frame long before its line comes."""
    samples = profd.record(*unknown_node(version), "--perf-prof", *flags, "--no-turbo-inlining",
                           SCRIPT, 0.2, no_inline=True, frequency=1999).samples
    map_of(processes, samples[-1].process.pid)
    places = [sample.stack[-1].places[0] for sample in samples
              if sample.stack[-1].function == "hot"]
    lines = Counter((file, line) for _, file, line in places)
    assert lines.total() > 300
    assert lines[str(SCRIPT), line_of("the hot line")] / lines.total() > 0.9, lines


def test_without_a_map_node_is_anonymous_and_the_note_names_the_flag(profd):
    recording = profd.launch(*unknown_node(26), SCRIPT, 0.2, no_inline=True)
    assert_whole(recording.finish().samples, 0.99)
    report = profd.report(recording.path)
    [anonymous] = [row for row in report["functions"] if row["name"] == "[anonymous code]"]

    assert "node --perf-basic-prof" in recording.process.stderr
    assert report["named_share"] > 0.5 and anonymous["self_share"] > 0.3
    assert report["named_self_share"] <= 1 - anonymous["self_share"] + 1e-6
    assert f"{1 - report['named_self_share']:.2%} of self time unnamed" in recording.process.stderr


@pytest.mark.collectors("bpf")
def test_code_that_cannot_be_read_loses_no_frame_from_a_whole_stack(sampler, processes):
    """The samples wait until node has gone. The leaf is little more than its prologue."""
    program = """function leaf(x) { return x + 1 }
        function middle(x) { return leaf(x) + leaf(x) | 0 }
        for (let i = 0; ; i++) { middle(i & 255); if (i == 3e7) console.log("ready") }"""
    target = processes.start_ready(*unknown_node(26), "--perf-basic-prof", *KEPT_APART,
                                   "-e", program)
    map_of(processes, target.pid)
    recording = sampler.attach(target.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    target.wait_for_cpu(0.15)
    target.signal(signal.SIGKILL)
    target.wait(-signal.SIGKILL)
    recording.process.signal(signal.SIGCONT)
    leaves = [sample for sample in recording.finish().samples if "leaf" in sample.functions]
    assert leaves and all("middle" in sample.functions for sample in leaves if sample.whole)


@pytest.mark.parametrize("flag, whole", [
    ("-XX:+PreserveFramePointer", 0.99),
    pytest.param("-XX:-PreserveFramePointer", 0, marks=pytest.mark.full)])
def test_the_note_on_a_jvm_names_the_command_that_gives_names(profd, processes, workload, flag,
                                                              whole):
    need_tools("java", "javac", "jcmd")
    # A perf map does not name a method where it is inlined.
    target = processes.start_ready(
        "java", flag, "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,java.util.TreeMap::put",
        "-cp", workload("Churn.java", name="Churn.class").parent, "Churn", 1000)
    map_of(processes, target.pid)
    make_jvm_unknown(target.pid)
    assert re.search(r"^limited +Java .*\n.*jcmd PID Compiler.perfmap",
                     profd.run("doctor", target.pid).stdout, re.MULTILINE)
    recording = profd.attach(target.pid)
    recording.process.wait_for("jcmd PID Compiler.perfmap")
    target.wait_for_cpu(0.5)
    processes.run("jcmd", "-J-Xint", target.pid, "Compiler.perfmap")
    profile = recording.stop()

    frames = [frame for sample in profile.samples for frame in sample.stack if frame.kind == "jit"]
    listed = sum(frame.named or frame.function == "Interpreter" for frame in frames)
    assert listed > 0.9 * len(frames)
    assert not any(frame.named for frame in frames if frame.function == "Interpreter")
    # Without frame pointers few stacks can be proved, but none may claim a false root.
    assert_whole(profile.samples, whole)
    in_put = profile.under("java.util.TreeMap.put")
    assert in_put and all(not sample.whole or "JavaMain" in sample.functions for sample in in_put)
