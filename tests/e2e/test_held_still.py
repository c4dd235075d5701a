"""profd's stacks against gdb's, frame by frame, at every instruction of a tour.

The tour takes in prologues, epilogues, alloca, PLT stubs, lazy binding and a callback from libc.
"""

import bisect
import json
from pathlib import Path

import pytest

from support import WORKLOADS
from support.needs import need_tools
from support.roots import assert_whole

SAMPLES_AT_A_STOP = 3

BUILDS = {
    "pie": ("gcc", "-pie", "-fPIE", "-Wl,-z,lazy"),
    "frame-pointers": ("gcc", "-no-pie", "-fno-PIE", "-O0", "-fno-omit-frame-pointer",
                       "-Wl,-z,now"),
    "static": ("gcc", "-static"),
    "lld": ("clang", "-fuse-ld=lld", "-Wl,-z,lazy"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables", "-Wl,-z,now"),
}


def gdb_stacks(processes, program):
    # With no separate debug files gdb starts sooner, and infers no frames for tail calls in libc.
    processes.run("gdb", "-batch", "-nx", "-iex", "set debug-file-directory",
                  "-x", WORKLOADS / "held_still_gdb.py", program)
    stacks = json.loads((processes.folder / "stacks.json").read_text())
    return [[frame and tuple(frame) for frame in stack] for stack in stacks]


def samples_at_stops(recording):
    """For each stop, its address and the samples that found the program there, in user mode."""
    samples = sorted(recording.finish().samples, key=lambda sample: sample.time)
    times = [sample.time for sample in samples]
    for line in recording.process.stdout.splitlines():
        address, start, end = map(int, line.split())
        during = samples[bisect.bisect(times, start):bisect.bisect(times, end)]
        yield address, [s for s in during if s.ip == address and not s.kernel_frames]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.narrow("ptrace", build="static")
def test_stacks_agree_with_gdb(sampler, processes, workload, build):
    need_tools("gdb", "clang", "ld.lld")
    compiler, *flags = BUILDS[build]
    program = workload("held_still.c", *flags, compiler=compiler)
    references = gdb_stacks(processes, program)
    recording = sampler.launch(program, sampler.seconds_for(SAMPLES_AT_A_STOP))
    stops = list(samples_at_stops(recording))

    root = references[0][:-1]
    compared = 0
    for (address, samples), reference in zip(stops, references, strict=True):
        assert address % 4096 == reference[-1][1] % 4096, "the two runs took different steps"
        # Where there is no CFI, as in lld's PLT, gdb can lose its way too.
        if samples and reference[:len(root)] == root and None not in reference:
            compared += 1
            for sample in samples:
                frames = [(Path(frame.path).name, frame.offset) for frame in sample.user_frames]
                assert frames == reference, sample.stack
    assert_whole([sample for _, samples in stops for sample in samples], at_least=1)
    assert compared > max(200, 0.8 * len(stops))
