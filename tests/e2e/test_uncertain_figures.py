"""Where a collector can only estimate, the recording says so."""

import os

import pytest


@pytest.mark.collectors("perf", "ptrace")
def test_threads_that_share_a_cpu(sampler, workload, collector):
    cpu = min(os.sched_getaffinity(0))
    mode, start = {"perf": ("wall", "the stacks of runnable time are estimates"),
                   "ptrace": ("cpu", "shares are uncertain")}[collector]
    profile = sampler.record("taskset", "-c", cpu, "sh", "-c", '"$0" 0.7 & "$0" 0.7; wait',
                             workload("spin.c"), mode=mode, frequency=99)
    assert len([note for note in profile.notes if note.startswith(start)]) == 1
