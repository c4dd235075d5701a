"""Python's frames have the right names after code is freed, and after a fork or an exit."""

import bisect
import json
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from support.pythons import (MISSING, SCRIPTS, assert_sampled, describe_python, line_of,
                             python_functions, python_places, under_python)
from support.stream import Place

pytestmark = pytest.mark.collectors("bpf")
KINDS = 5


class Generated(NamedTuple):
    start: int
    kind: str
    function: str
    file: str
    lines: list[int]


def check_generated(recording):
    """The time of a sample says which function ran. Returns how many of each kind were seen."""
    samples = recording.finish().samples
    logs = defaultdict(list)
    for pid, *entry in map(json.loads, recording.process.stdout.splitlines()):
        logs[pid].append(Generated(*entry))

    seen = set()
    for sample in under_python(samples, "run_one", "call"):
        log = logs[sample.process.pid]
        truth = log[bisect.bisect(log, sample.time, key=lambda entry: entry.start) - 1]
        for place in python_places(sample)[python_functions(sample).index("call") + 1:]:
            if place.function != MISSING:
                assert place[:2] == (truth.function, truth.file), truth
                assert place.line in truth.lines, truth
                seen.add((sample.process.pid, truth.kind, truth.start))
    incomplete = [sample for sample in under_python(samples, "run_one")
                  if MISSING in python_functions(sample)]
    assert len(incomplete) <= 0.001 * len(samples), describe_python(incomplete)
    return Counter((pid, kind) for pid, kind, _ in seen)


@pytest.mark.pythons(in_ci=["debian", "3.14t"])
def test_ten_thousand_short_lived_functions(sampler, python):
    count = 10000
    seen = check_generated(sampler.launch(*python.command("generated.py", count)))

    assert len(seen) == KINDS
    assert min(seen.values()) > 0.5 * count / KINDS * 80e-6 * sampler.frequency


@pytest.mark.pythons(in_ci=["debian", "3.15"])
def test_parent_and_child_generate_different_code(sampler, python):
    count = 1500
    seen = check_generated(sampler.launch(*python.command("generated.py", count, "fork")))

    assert len(seen) == 2 * KINDS
    assert min(seen.values()) > 0.5 * count / KINDS * 80e-6 * sampler.frequency


@pytest.mark.parametrize("lead", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["alone", "under-sh"])
def test_script_of_30_milliseconds(sampler, python, lead):
    samples = sampler.record(*lead, *python.command("brief.py")).samples

    assert_sampled(samples, 0.03, "<module>", "work")
    working = under_python(samples, "work")
    call = Place("<module>", str(SCRIPTS / "brief.py"), line_of("brief.py", "def work") + 6)
    assert {python_places(sample)[0] for sample in working} == {call}
    unnamed = [sample for sample in samples if working[0].time < sample.time < working[-1].time
               and sample.process.pid == working[0].process.pid
               and python_functions(sample) != ["<module>", "work"]]
    assert not unnamed, describe_python(unnamed)


@pytest.mark.parametrize("way", ["record", "attach"])
def test_forked_workers(sampler, processes, python, way):
    """With attach, the parent is idle, so that a worker's sample is likely the first."""
    if way == "record":
        recording = sampler.launch(*python.command("workers.py"))
        target = recording.process
        target.wait_for("ready")
    else:
        target = processes.start_ready(*python.command("workers.py"))
        recording = sampler.attach(target.pid)
    target.send()
    samples = recording.finish().samples

    workers = {sample.process.pid for name in ("even", "odd")
               for sample in under_python(samples, name)}
    assert len(workers) == 4, describe_python(samples)
    for pid in workers:
        own = [sample for sample in samples if sample.process.pid == pid]
        name, other = ("odd", "even") if pid % 2 else ("even", "odd")
        assert_sampled(own, 0.03, "<module>", "main", "start_worker", name)
        assert not under_python(own, other)


@pytest.mark.pythons(only=["debian"])
def test_the_summary_sums_rare_functions_and_the_recording_keeps_them(sampler, processes, python):
    target = processes.start_ready(*python.command("generated.py", "endless"))
    recording = sampler.attach(target.pid, frequency=9999)
    target.wait_for_cpu(2.5)
    samples = recording.stop().samples

    assert "[rare functions]" in recording.process.stderr
    assert len({place[:2] for sample in samples for place in python_places(sample)}) > 2048
    assert "[rare functions]" not in sampler.run("report", recording.path).stdout


def test_functions_that_differ_late_in_a_long_line_table(sampler, python):
    recording = sampler.launch(*python.command("long_tables.py", 200), frequency=999)
    samples = under_python(recording.finish().samples, "function")
    starts, lines = zip(*(map(int, row.split()) for row in recording.process.stdout.splitlines()))

    found = {(python_places(sample)[-1].line, lines[bisect.bisect(starts, sample.time) - 1])
             for sample in samples}
    in_loops = {pair for pair in found if pair[0] >= lines[0]}
    assert len(in_loops) > 5 and all(seen == true for seen, true in in_loops), found


@pytest.mark.collectors("bpf")
def test_line_tables_that_differ_only_past_what_bpf_sends(sampler, python):
    """Such a frame has no line if its code was gone before profd could read the rest."""
    recording = sampler.launch(*python.command("long_tables.py", 9000), frequency=999)
    samples = under_python(recording.finish().samples, "function")
    starts, lines = zip(*(map(int, row.split()) for row in recording.process.stdout.splitlines()))

    found = {(python_places(sample)[-1].line, lines[bisect.bisect(starts, sample.time) - 1])
             for sample in samples}
    assert found and all(seen == true or seen < lines[0] for seen, true in found), found


def test_a_line_past_what_bpf_sends(sampler, processes, python):
    source = "def function():\n" + " a = 1\n" * 9000 + " print('ready', flush=True)\n" \
             " while True: a += 1\nfunction()"
    script = processes.folder / "long.py"
    script.write_text(source)
    target = processes.start_ready(python.executable, script)
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(sampler.seconds_for(20))
    samples = under_python(recording.stop().samples, "function")
    assert 9003 in {python_places(sample)[-1].line for sample in samples}


def test_a_script_that_an_attached_python_execs(sampler, processes, python):
    script = "import time\ndef work():\n while time.process_time() < end: pass\n" \
             "end = time.process_time() + 0.03\nwork()"
    target = processes.start_ready(python.executable, "-c", "import os, sys\n"
                                   "print('ready', flush=True); input()\n"
                                   f"os.execv(sys.executable, [sys.executable, '-c', {script!r}])")
    recording = sampler.attach(target.pid, frequency=999)
    target.send()
    samples = recording.finish().samples

    assert under_python(samples, "work")
    assert sum(MISSING in python_functions(sample) for sample in samples) <= 1
