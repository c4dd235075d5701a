"""Clocks that a time namespace has moved change nothing in a profile."""

import time

import pytest

from support import PROFD
from support.needs import need_root
from support.roots import assert_whole
from support.stream import read_profile, seconds

DAY = 86400


def moved_by(offset):
    """A command's prefix. No clock may be moved below zero."""
    return ["unshare", "--time", "--fork", f"--monotonic={offset}", f"--boottime={offset}"]


@pytest.mark.parametrize("mode, profd_offset, target_offset", [
    ("cpu", DAY, None), ("wall", -5, None), ("cpu", None, DAY), ("wall", DAY, -5)])
def test_a_moved_clock(collector, processes, workload, tmp_path, mode, profd_offset, target_offset):
    need_root("to make namespaces")
    path = tmp_path / "moved.profd"
    before = time.monotonic()
    processes.run(*(moved_by(profd_offset) if profd_offset else []), PROFD, "record", "-o", path,
                  "--collector", collector, "--mode", mode, "-F", 499, "--",
                  *(moved_by(target_offset) if target_offset else []), workload("spin.c"), 0.25)
    profile = read_profile(path)

    work = profile.under("main", "descend", "work")
    assert seconds(work) > 0.15
    assert_whole(work)
    assert all(before < sample.time / 1e9 - (profd_offset or 0) < time.monotonic()
               for sample in profile.samples)
    assert not profile.lost("late_records")
