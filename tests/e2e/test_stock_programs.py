"""Debian's own programs, which are stripped and keep no frame pointers."""

import pytest

from support import WORKLOADS
from support.roots import assert_whole
from support.stock import start_stock_program

SECONDS = 1.5


@pytest.mark.parametrize("name, main_loop", [
    ("redis", "aeMain"),
    ("sqlite3", "sqlite3_step"),
    ("python3", "Py_RunMain"),
    ("xz", "lzma_code"),
])
@pytest.mark.narrow("ptrace", name="sqlite3")
@pytest.mark.narrow("perf", name="redis")
def test_running_program(sampler, processes, name, main_loop):
    target = start_stock_program(name, processes)
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(SECONDS)
    profile = recording.stop()

    assert len(profile.samples) > SECONDS * sampler.frequency / 2
    assert profile.lost() == 0
    assert_whole(profile.samples)
    assert profile.share(main_loop) > 0.8
    assert target.running


@pytest.mark.narrow("ptrace")
def test_compiler(sampler):
    profile = sampler.record("g++", "-O2", "-c", WORKLOADS / "templates.cc", "-o", "/dev/null")

    assert {"cc1plus", "as"} <= {sample.process.name for sample in profile.samples}
    assert profile.lost() == 0
    # The kernel copies at most 64 KiB of stack for perf, and the compiler sometimes uses more.
    assert_whole(profile.samples, 0.99 if sampler.collector == "perf" else 0.999)
    assert max(len(sample.user_frames) for sample in profile.samples) > 50
