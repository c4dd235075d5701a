"""A collection shows in the thread that collects, under the function that set it off."""

import pytest

from support.pythons import COLLECTING, describe_python, is_python, under_python
from support.stream import seconds
from support.tolerance import share_tolerance

pytestmark = pytest.mark.collectors("bpf")


def names(sample):
    """Without classes, which only newer versions give."""
    return [frame.function.rpartition(".")[2] for frame in sample.stack if is_python(frame)]


def test_share_agrees_with_pythons_own_clock(sampler, python):
    recording = sampler.launch(*python.command("garbage.py", "timed", sampler.seconds_for(2500)))
    samples = under_python(recording.finish().samples, "timed")
    collecting_time, all_time = map(float, recording.process.stdout.split())
    collecting = [sample for sample in samples if COLLECTING in names(sample)]
    share = collecting_time / all_time

    # Python's clock leaves out half of each callback.
    callbacks = seconds(sample for sample in samples if "clock" in names(sample))
    assert share > 0.15
    assert abs(seconds(collecting) / seconds(samples) - share) < (
        share_tolerance(share, len(samples)) + callbacks / seconds(samples))
    triggers = {names(sample)[2] for sample in collecting}
    assert {"allocate", "ask"} <= triggers
    assert all(names(sample).count(COLLECTING) == 1 for sample in collecting)
    assert not under_python(collecting, "spin"), describe_python(collecting)


def test_finalizers_lie_inside_the_collection_that_runs_them(sampler, python):
    profile = sampler.record(*python.command("garbage.py", "finalizers", 0.05))

    assert {tuple(names(sample)[1:]) for sample in under_python(profile.samples, "spin")} == {
        ("finalizers", "ask", COLLECTING, "__del__", "spin"),
        ("finalizers", "ask", COLLECTING, "on_death", "spin"),
        ("finalizers", "__del__", "spin")}


@pytest.mark.collectors("bpf", "ptrace")
@pytest.mark.pythons(in_ci=["debian", "3.14t"])
def test_a_thread_that_runs_meanwhile_is_not_collecting(sampler, python):
    profile = sampler.record(*python.command("garbage.py", "two_threads", 0.2), mode="wall",
                             frequency=999)
    others = under_python(profile.samples, "bystander")
    waiting = [sample for sample in profile.samples if "__del__" in names(sample)]

    assert seconds(others) > 0.1 and seconds(waiting) > 0.1
    assert not [sample for sample in others if COLLECTING in names(sample)]
    assert {tuple(names(sample)[1:]) for sample in waiting} == {
        ("two_threads", "ask", COLLECTING, "__del__")}
