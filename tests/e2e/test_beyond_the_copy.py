"""Stacks for which perf's copy is not enough. test_go.py has Go's."""

import re

import pytest

from support.needs import need_tools
from support.roots import assert_whole
from support.stream import describe

pytestmark = pytest.mark.collectors("perf")

# The C library has no frame pointers, or it has them up to the root.
START = r"^(_start \S+ )?\S+ "
WITH_FRAME_POINTERS = "-fno-omit-frame-pointer"


def assert_work_follows(profile, pattern):
    """A library that work() calls may spoil the frame pointer."""
    samples = [sample for sample in profile.under("work")
               if sample.user_frames[-1].function == "work"]
    assert samples
    wrong = [sample for sample in samples if not re.search(pattern, " ".join(sample.functions))
             or sample.whole != (sample.functions[0] == "_start")]
    assert not wrong, f"{len(wrong)} of {len(samples)} are wrong:\n{describe(wrong)}"


@pytest.mark.parametrize("flag, callers", [
    (WITH_FRAME_POINTERS, START + "main outer inner"), ("-ffixed-rbp", "^inner")])
def test_cfi_that_leads_to_another_stack(sampler, workload, flag, callers):
    profile = sampler.record(workload("other_stack.c", flag), sampler.seconds_for(100))
    assert_work_follows(profile, f"{callers} switch_stack work")


@pytest.mark.parametrize("shape, chain", [
    ("large_frames", START + "main large_frames large_inner work"),
    ("alternate_stack", rf"({START}main alternate_stack |^)interrupted \S+ handler work")])
def test_frame_pointers_lead_past_the_copy(sampler, workload, shape, chain):
    """The compiler may give the leaf interrupted() no frame, and then the chain must end there."""
    profile = sampler.record(workload("hard_stacks.c", WITH_FRAME_POINTERS), shape,
                             sampler.seconds_for(100))
    assert_work_follows(profile, chain)


# The mask hides the SHA instructions, so that OpenSSL takes its AVX2 code.
# Large blocks keep the set-up between them, which has other callers, under 1%.
@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("algorithm, caller", [
    ("sha256", "EVP_Digest"), ("sha512", "EVP_Digest"), ("aes-128-gcm", "EVP_EncryptUpdate")])
def test_openssls_assembly(sampler, algorithm, caller):
    need_tools("openssl")
    profile = sampler.record("env", "OPENSSL_ia32cap=:~0x20000000", "openssl", "speed", "-seconds",
                             1, "-bytes", 2**20, "-evp", algorithm, frequency=499)
    start = min(sample.time for sample in profile.under(caller))
    working = [sample for sample in profile.samples if sample.time >= start]
    assert_whole(working, 0.98)
    assert len(profile.under(caller)) > 0.9 * len(working), describe(working)
