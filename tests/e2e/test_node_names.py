"""The names and lines of JavaScript functions in each Node.js, known from the script."""

import json
from collections import Counter

import pytest

from support import BUILD, WORKLOADS
from support.needs import need_files, need_tools
from support.tolerance import assert_share

SCRIPT = WORKLOADS / "tiers.js"


def line_of(text):
    return next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
                if text in line)


def node_program(version):
    if version == "own":
        need_tools("node")
        return "node"
    program = BUILD / f"node-{version}/bin/node"
    need_files(str(program))
    return program


@pytest.mark.parametrize("version", [pytest.param("own", marks=pytest.mark.full), 26])
def test_a_function_has_one_name_in_all_tiers_and_namesakes_have_two(profd, version, tmp_path):
    """Node's own profiler runs beside profd, and says which functions there are."""
    kept_apart = ["--no-turbo-inlining", *["--no-maglev-inlining"] * (version != "own")]
    recording = profd.launch(node_program(version), *kept_apart, "--cpu-prof",
                             "--cpu-prof-name=own.json", SCRIPT, 0.4, no_inline=True,
                             frequency=1999)
    recording.finish()
    own = {(frame["functionName"], frame["lineNumber"] + 1)
           for each in json.loads((tmp_path / "own.json").read_text())["nodes"]
           if (frame := each["callFrame"])["url"].endswith(SCRIPT.name)}
    methods = sorted(line for name, line in own if name == "weigh")
    assert ("hot", line_of("function hot")) in own and len(methods) == 2

    report = profd.report(recording.path)
    names = {row["function"] for row in report["lines"] if row["file"] == str(SCRIPT)}
    light, heavy = (f"weigh #{line}:8" for line in methods)
    brief = {"cpuSeconds", "Light", "Heavy"}
    assert names - brief == {"hot", light, heavy, "(anonymous tiers.js:1)"}
    totals = {row["name"]: row["total_samples"] for row in report["functions"]}
    both = totals[light] + totals[heavy]
    assert_share(totals[heavy] / both, 0.75, both, heavy)


@pytest.mark.parametrize("version, runtime", [
    ("own", "none"), (26, "auto"), pytest.param(24, "auto", marks=pytest.mark.full)])
def test_a_jitdump_gives_the_line_that_ran(profd, version, runtime):
    """With `auto` there is a perf map too, which names each frame long before its line comes."""
    recording = profd.launch(node_program(version), "--perf-prof", "--no-turbo-inlining", SCRIPT,
                             0.2, runtime=runtime, no_inline=True, frequency=1999)
    places = [sample.stack[-1].places[0] for sample in recording.finish().samples
              if sample.stack[-1].function == "hot"]
    lines = Counter((file, line) for _, file, line in places)
    assert lines.total() > 300
    assert lines[str(SCRIPT), line_of("the hot line")] / lines.total() > 0.9, lines


def test_the_quality_line_shows_that_an_unflagged_node_is_anonymous(profd):
    need_tools("node")
    recording = profd.launch("node", SCRIPT, 0.5, runtime="none")
    recording.finish()
    report = profd.report(recording.path)
    [anonymous] = [row for row in report["functions"] if row["name"] == "[anonymous code]"]

    assert report["named_share"] > 0.5 and anonymous["self_share"] > 0.5
    assert report["named_self_share"] <= 1 - anonymous["self_share"] + 1e-6
    assert f"{1 - report['named_self_share']:.2%} of self time unnamed" in recording.process.stderr
