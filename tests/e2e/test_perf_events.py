"""What profd asks of perf, as strace sees it."""

import re

import pytest

from support import PROFD
from support.needs import need_tools

TRACE = ["strace", "-v", "-e", "trace=perf_event_open", "-o", "calls"]


def assert_no_build_ids(folder):
    """Many kernels then mark other listeners' records as holding one, and `perf record` aborts."""
    calls = (folder / "calls").read_text()
    assert "mmap2=1" in calls and set(re.findall(r"\bbuild_id=(\d)", calls)) == {"0"}


@pytest.mark.collectors("bpf", "perf")
def test_events_on_cpus_ask_for_no_build_ids(collector, processes, tmp_path):
    need_tools("strace")
    processes.run(*TRACE, PROFD, "record", "--collector", collector, "--", "true")
    assert_no_build_ids(tmp_path)


def test_events_on_threads_ask_for_no_build_ids(user):
    need_tools("strace")
    user.processes.run(*TRACE, user.profd.program, "record", "--collector", "perf", "--", "true")
    assert_no_build_ids(user.home)
