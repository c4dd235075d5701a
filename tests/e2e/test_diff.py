"""profd diff: on real runs of two builds, and on streams whose changes are known exactly."""

import json
import random
import re

import pytest

from support.made_stream import Code, MadeStream, hostile_stream, is_safe_for_a_terminal, kernel
from support.readers import assert_cause_and_cure


def diff(profd, *arguments, status=0):
    answer = json.loads(profd.run("diff", "--json", *arguments, status=status).stdout)
    return answer, {row["name"]: row for row in answer["functions"]}


def made(folder, name, mode="cpu", path="/bin/app", **counts):
    stream = MadeStream(mode)
    for function, count in counts.items():
        stream.sample(Code(("main",), path), Code((function,), path), count=count)
    return stream.save(folder, name)


@pytest.mark.collectors("bpf")
def test_a_planted_regression_fails_and_a_second_run_passes(sampler, workload):
    def record(*flags):
        recording = sampler.launch(workload("regression.c", *flags), 2, no_inline=True)
        recording.finish()
        return recording.path
    first, second, slower = record(), record(), record("-DSLOWER")

    sampler.run("diff", "--fail-above", 5, first, second)
    answer, functions = diff(sampler, first, slower)
    render = functions["render"]["self"]
    assert answer["functions"][0]["name"] == "render" and render["verdict"] == "worse"
    assert abs(render["after"] - 1.1 * render["before"]) < render["noise"]
    assert functions["parse"]["self"]["verdict"] == "noise"
    gate = sampler.run("diff", "--fail-above", "5%", first, slower, status=1)
    assert "profd: render is worse" in gate.stderr
    sampler.run("diff", "--fail-above", 5, slower, first)
    sampler.run("diff", "--fail-above", 25, first, slower)


def test_changes_are_ranked_and_judged(profd, tmp_path):
    before = made(tmp_path, "a", grows=4000, shrinks=3000, wobbles=2000, gone=300)
    after = made(tmp_path, "b", path="/new/app", grows=5000, shrinks=2500, wobbles=2010, new=400)
    answer, functions = diff(profd, before, after)
    assert [(name, row["self"]["verdict"]) for name, row in functions.items()][:5] == [
        ("grows", "worse"), ("shrinks", "better"), ("new", "worse"), ("gone", "better"),
        ("wobbles", "noise")]
    assert (answer["whole"]["before"], answer["whole"]["after"]) == (9300e6, 9910e6)
    text = profd.run("diff", before, after).stdout
    assert re.search(r"\+10.75% +\+25.00% +4.00 s +5.00 s +worse +app +grows\n", text)
    assert re.search(r"\+4.30% +new .* new\n", text)


def test_a_side_has_the_keys_of_a_report(profd, tmp_path):
    stream = MadeStream()
    stream.sample("work")
    stream.add(loss={"cause": "ring full", "count": 3})
    stream.add(loss={"unit": "LOSS_UNIT_EVENTS", "cause": "ring full", "count": 5})
    report = profd.report(stream.save(tmp_path, "a"))
    keys = "target", "duration", "samples", "weight", "lost_samples", "lost_events", "notes"
    assert diff(profd, "a", "a")[0]["before"] == {"scale": 1, **{key: report[key] for key in keys}}


def test_a_caller_that_only_passes_a_change_on_comes_later(profd, tmp_path):
    for name, count in ("a", 1000), ("b", 1500):
        stream = MadeStream()
        stream.sample("_start", "main", "slow", count=count)
        stream.sample("_start", "main", "other", count=3000)
        stream.save(tmp_path, name)
    with_callees = profd.run("diff", "a", "b").stdout.split("with their callees")[1]
    assert re.findall(r"app +(\w+)", with_callees) == ["slow", "main", "_start", "other"]


@pytest.mark.parametrize("seed", range(5))
def test_chance_alone_changes_nothing(profd, tmp_path, seed):
    chance = random.Random(seed)
    names = [f"f{i}" for i in range(50)]
    for side in "ab":
        drawn = chance.choices(names, [1 / (i + 1) for i in range(50)], k=20_000)
        made(tmp_path, side, **{name: drawn.count(name) for name in names})
    _, functions = diff(profd, "--fail-above=0", "a", "b")
    assert {row["self"]["verdict"] for row in functions.values()} == {"noise"}


def test_the_gate_charges_the_kernel_to_its_callers(profd, tmp_path):
    for name, count in ("calm", 10), ("interrupted", 200), ("slow", 2000):
        stream = MadeStream()
        stream.sample("work", count=10_000)
        stream.sample("work", kernel("interrupt"), count=count)
        stream.save(tmp_path, name)
    profd.run("diff", "--fail-above=5", "calm", "interrupted")
    gate = profd.run("diff", "--fail-above=5", "calm", "slow", status=1)
    assert "work, with its callees, is worse" in gate.stderr


def test_json_holds_the_verdict_of_the_gate(profd, tmp_path):
    made(tmp_path, "a", work=1000)
    made(tmp_path, "b", work=1500)
    assert diff(profd, "a", "b")[0]["gate"] is None
    assert diff(profd, "--fail-above=25", "a", "b", status=1)[0]["gate"] == {
        "limit": 0.25, "passed": False, "function": "work"}
    assert diff(profd, "--fail-above=75", "a", "b")[0]["gate"] == {
        "limit": 0.75, "passed": True, "function": None}


def test_the_gate_does_not_pass_what_a_filter_emptied(profd, tmp_path):
    made(tmp_path, "a", work=100)
    stream = MadeStream()
    stream.sample("work", count=100, thread=(10, 11, "renamed"))
    stream.event("gc_sample_freed", tag=1)
    stream.save(tmp_path, "b")
    gate = profd.run("diff", "--fail-above=5", "--thread=main", "a", "b", status=1)
    assert_cause_and_cure(gate, "without samples")


@pytest.mark.parametrize("metric", ["alloc-bytes", "live-bytes"])
def test_the_gate_does_not_pass_what_was_never_recorded(profd, tmp_path, metric):
    made(tmp_path, "plain", work=100)
    stream = MadeStream("none")
    stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=1)
    stream.event("gc_sample_freed", tag=1)
    stream.save(tmp_path, "freed")
    gate = "diff", "--fail-above=5", f"--metric={metric}"
    for sides in ("freed", "plain"), ("plain", "freed"):
        assert_cause_and_cure(profd.run(*gate, *sides, status=1), "cannot judge")
    profd.run(*gate, "freed", "freed")


def test_the_gate_passes_a_run_that_no_longer_waits(profd, tmp_path):
    for name, events in ("asked", "locks"), ("unasked", "alloc"):
        profd.run("record", "-e", events, "-o", name, "--", "true")
    gate = "diff", "--fail-above=5", "--metric=lock-time", "asked"
    profd.run(*gate, "asked")
    assert_cause_and_cure(profd.run(*gate, "unasked", status=1), "cannot judge")
    assert_cause_and_cure(profd.run(*gate, "vs", "asked", "unasked", status=1), "cannot judge")


def test_events_alone_ask_for_a_metric(profd, tmp_path):
    stream = MadeStream("none")
    stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=1)
    stream.save(tmp_path, "a")
    assert_cause_and_cure(profd.run("diff", "a", "a"), "events but no samples")
    assert not profd.run("diff", "--metric=alloc-bytes", "a", "a").stderr


def test_the_gate_names_its_function_on_one_line(profd, tmp_path):
    made(tmp_path, "a", **{"two\nlines": 1000})
    made(tmp_path, "b", **{"two\nlines": 1500})
    gate = profd.run("diff", "--fail-above=5", "a", "b", status=1)
    assert gate.stderr.startswith("profd: two\\nlines is worse")


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_page_on_standard_output_has_it_to_itself(profd, tmp_path, name):
    made(tmp_path, "a", work=100)
    page = profd.run("diff", "a", "a", "-o", name).stdout
    assert page.startswith("<!DOCTYPE html>") and page.endswith("</html>\n")
    assert_cause_and_cure(profd.run("diff", "a", "a", "--json", "-o", name, status=2), "--json")


def test_windows_of_unlike_length(profd, tmp_path):
    made(tmp_path, "a", one=3000, other=1000)
    made(tmp_path, "b", one=6000, other=2000)
    assert_cause_and_cure(profd.run("diff", "a", "b"), "one side lasted")
    for basis in "rate", "share":
        _, functions = diff(profd, "--by", basis, "--fail-above=1", "a", "b")
        assert functions["one"]["self"]["before"] == functions["one"]["self"]["after"] == 6e9


def test_several_files_on_a_side_and_standard_input(profd, tmp_path):
    made(tmp_path, "a", work=100)
    with made(tmp_path, "b", work=150).open("rb") as stream:
        run = profd.run("diff", "--json", "a", "a", "vs", "b", "-", stdin=stream)
    whole = json.loads(run.stdout)["whole"]
    assert (whole["before"], whole["after"]) == (200e6, 300e6)


def test_hostile_names_stay_text(profd, tmp_path):
    path = hostile_stream().save(tmp_path)
    assert is_safe_for_a_terminal(profd.run("diff", "-n", "all", path, path).stdout_bytes)


@pytest.mark.parametrize("arguments, status, cause", [
    (["a"], 2, "needs a recording from before"), (["a", "a", "a"], 2, "needs a recording"),
    (["a", "missing"], 1, "cannot read missing"), (["a", "wall"], 1, "in wall mode"),
    (["a", "empty", "--fail-above=5"], 1, "without samples"),
    (["a", "a", "--fail-above=lots"], 2, "--fail-above cannot be"),
    (["a", "a", "--by=size"], 2, "--by cannot be")])
def test_a_refusal_leaves_no_page(profd, tmp_path, arguments, status, cause):
    made(tmp_path, "a", work=100)
    made(tmp_path, "wall", "wall", work=100)
    made(tmp_path, "empty")
    assert_cause_and_cure(profd.run("diff", "-o", "x.html", *arguments, status=status), cause)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "empty", "wall"]
