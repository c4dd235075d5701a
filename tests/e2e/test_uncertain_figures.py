"""Where a collector can only estimate, the recording says so."""

import json
import os

import pytest

from support.made_stream import MadeStream


@pytest.mark.collectors("perf", "ptrace")
def test_threads_that_share_a_cpu(sampler, workload, collector):
    cpu = min(os.sched_getaffinity(0))
    mode, start = {"perf": ("wall", "the stacks of runnable time are estimates"),
                   "ptrace": ("cpu", "shares are uncertain")}[collector]
    profile = sampler.record("taskset", "-c", cpu, "sh", "-c", '"$0" 0.7 & "$0" 0.7; wait',
                             workload("spin.c"), mode=mode, frequency=99)
    assert len([note for note in profile.notes if note.startswith(start)]) == 1


def test_a_diff_and_folded_stacks_show_the_notes(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", "work", count=100)
    stream.add(note={"text": "callers are uncertain"})
    stream.end()
    path = stream.save(tmp_path)
    assert profd.run("diff", path, path).stdout.count("Note: callers are uncertain") == 2
    after = json.loads(profd.run("diff", "--json", path, path).stdout)["after"]
    assert after["notes"] == ["callers are uncertain"]
    assert "Note: callers are uncertain" in profd.run("export", path, "-ffolded").stderr
