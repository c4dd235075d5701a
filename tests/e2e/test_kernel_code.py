"""Code that the kernel makes at run time has the name of its own moment."""

import re

import pytest

from support.needs import need_root


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.narrow("perf", mode="cpu")
def test_bpf_programs_that_take_turns_at_one_address(sampler, workload, mode):
    need_root("to load BPF programs")
    profile = sampler.record(workload("bpf_turns.c"), 0.02, 30, mode=mode, frequency=999)
    for name in "first", "second":
        samples = profile.under(f"run_{name}")
        functions = [place.function for sample in samples for frame in sample.kernel_frames
                     for place in frame.places]
        programs = re.findall(r"bpf_prog_\w+_(first|second)\b", " ".join(functions))
        assert set(programs) == {name}
        assert len(programs) > len(samples) / 4
