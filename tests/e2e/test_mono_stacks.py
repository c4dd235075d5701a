"""Stacks through Mono's compiled and precompiled code are whole, and have names and lines."""

import signal
from collections import Counter
from pathlib import Path

import pytest

from support.mono import SOURCES, build_csharp, with_module
from support.needs import need_tools
from support.processes import process_state, wait_until
from support.stream import describe

LEAST_WHOLE = 0.99
SAMPLES = 2000


@pytest.fixture(autouse=True)
def mono_is_installed():
    need_tools("mono", "mcs")


def assert_nearly_all_whole(samples):
    broken = [sample for sample in samples if not sample.whole]
    assert len(samples) > SAMPLES / 5
    assert len(broken) <= (1 - LEAST_WHOLE) * len(samples), describe(broken)


@pytest.mark.collectors("bpf", "perf")
def test_the_compiler_at_work(sampler, tmp_path):
    methods = "".join(f"static int M{i}(int[] a) {{ return a.Where(x => x > {i}).Sum(); }}\n"
                      for i in range(4000))
    (tmp_path / "Big.cs").write_text(f"using System.Linq; class Big {{ {methods} }}")
    profile = sampler.record("mcs", "-t:library", "Big.cs")
    assert_nearly_all_whole(profile.samples)
    assert profile.share("Mono.CSharp.Driver:Main (string[])",
                         "Mono.CSharp.Driver:Compile ()") > 0.6


def assert_busy_is_known(profile):
    assert_nearly_all_whole(profile.samples)
    descend, one_round = "Busy:Descend (int,bool)", "Busy:Round (int)"
    for sample in profile.under(one_round):
        assert not sample.whole or sample.has_chain("Busy:Work ()", one_round), sample.stack
    # It throws at this depth alone, so a skipped frame would show.
    depths = Counter(event.functions.count(descend) for event in profile.named("exception_throw")
                     if event.whole and one_round in event.functions and descend in event.functions)
    assert set(depths) == {6}
    assert depths[6] >= LEAST_WHOLE * len([event for event in profile.named("exception_type")
                                           if "InvalidOperation" in event["type"]])


@pytest.mark.collectors("bpf", "perf")
def test_threads_that_throw(sampler):
    recording = sampler.launch("mono", build_csharp("Busy"), sampler.seconds_for(SAMPLES),
                               events="exception_throw")
    profile = recording.finish()
    assert_busy_is_known(profile)
    source = (SOURCES / "Busy.cs").read_text().splitlines()
    places = {frame.places[0] for event in profile.named("exception_throw")
              for frame in event.user_frames if frame.function.startswith("Busy:Descend")}
    assert {place.file for place in places} == {str(SOURCES / "Busy.cs")}
    assert {source[place.line - 1].strip() for place in places} == {
        "if (throws) throw new InvalidOperationException();",
        "return 1 + Descend(depth - 1, throws);"}


@pytest.mark.narrow("ptrace")
def test_a_late_attach_knows_the_code_from_before(sampler, processes):
    target = processes.start(*with_module(), build_csharp("Busy"), 600)
    target.wait_for("ready")
    target.wait_for_cpu(0.1)
    recording = sampler.attach(target.pid, events="exception_throw")
    target.wait_for_cpu(sampler.seconds_for(SAMPLES))
    assert_busy_is_known(recording.stop())


def test_a_program_that_has_exited_is_still_unwound(profd):
    recording = profd.launch("sh", "-c", 'read -r cue; exec mono "$0" 0.05', build_csharp("Busy"),
                             runtime="mono", mode="none", events="exception_throw")
    pid = recording.process.pid
    child = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]
    recording.process.signal(signal.SIGSTOP)
    recording.process.send()
    wait_until(lambda: process_state(int(child)) == "Z", "it has exited")
    recording.process.signal(signal.SIGCONT)
    throws = [event for event in recording.finish().named("exception_throw")
              if "Busy:Descend (int,bool)" in event.functions]
    assert throws and all(throw.has_chain("Busy:Work ()", "Busy:Round (int)") for throw in throws)


def test_without_the_module_the_cure_is_named(profd):
    profile = profd.record("mono", build_csharp("Busy"), 0.2, runtime="none")
    assert "--profile=profd" in " ".join(profile.notes)
