"""A stack is whole where it has all its frames, whoever began it; and only there."""

import json
import re

import pytest

from support import WORKLOADS
from support.needs import need_tools
from support.roots import assert_whole
from support.stream import describe
from support.threads import wait_until_blocked

SAMPLES = 100
LIBC_START = r"_start \S*__libc_start_main\S* \S*__libc_start_call_main "


def assert_stacks(profile, pattern, whole=True, leaf="work"):
    """Each stack under `leaf` matches `pattern`, from its outermost frame to that function."""
    samples = profile.under(leaf)
    assert len(samples) >= 10, describe(profile.samples)
    expected = re.compile(f"{pattern} {re.escape(leaf)}( |$)")
    wrong = [sample for sample in samples
             if sample.whole != whole or not expected.match(" ".join(sample.functions))]
    assert not wrong, f"{len(wrong)} of {len(samples)} are wrong:\n{describe(wrong)}"


WHOLE_STACKS = {
    "context": "__start_context body",
    "zero": "body",
    "poison": "body",
    "planted": "must_not_return body",
    "raw_clone": "raw_clone body",
    "clone_as_fork": LIBC_START + "main clone_as_fork body",
}


@pytest.mark.parametrize("shape", WHOLE_STACKS)
def test_stacks_that_a_program_makes(sampler, workload, shape):
    # Long enough for bpf to walk with rules of its own, too.
    seconds = max(sampler.seconds_for(SAMPLES), 0.25 if sampler.collector == "bpf" else 0)
    assert_stacks(sampler.record(workload("own_stacks.c"), shape, seconds), WHOLE_STACKS[shape])


@pytest.mark.parametrize("shape, frames", [("smashed", "smash body"), ("wrong_cfi", "wrong_cfi")])
def test_a_zero_that_is_no_root(sampler, workload, shape, frames):
    profile = sampler.record(workload("own_stacks.c"), shape, sampler.seconds_for(SAMPLES))
    assert_stacks(profile, frames, whole=False)


def test_a_crash_that_has_wiped_the_stack_is_not_whole(profd, workload, tmp_path):
    profd.run("record", "--crash-dir", tmp_path / "crashes", "-o", tmp_path / "out.profd", "--",
              workload("own_stacks.c"), "overrun", 0, status=None)
    [report] = [json.loads(path.read_text()) for path in (tmp_path / "crashes").glob("*.json")]
    [thread] = report["threads"]
    assert [frame["function"] for frame in thread["frames"]] == ["overrun"]
    assert thread["truncated"]


GUESSED = re.compile(r"callers of code such as \S+\+0x\w+ are uncertain")


def test_a_crash_says_where_a_frame_may_be_skipped(profd, workload, tmp_path):
    profd.run("record", "--crash-dir", tmp_path / "crashes", "-o", tmp_path / "out.profd", "--",
              workload("smashed_without_cfi.c", "-O0", "-fno-omit-frame-pointer"), 0, status=None)
    [report] = [json.loads(path.read_text()) for path in (tmp_path / "crashes").glob("*.json")]
    functions = [frame["function"] for frame in report["threads"][0]["frames"]]
    assert functions[:3] == ["work", "smashes", "main"]
    assert len(list(filter(GUESSED.match, report["notes"]))) == 1


def test_a_profile_says_where_frames_may_be_skipped(profd, workload, tmp_path):
    profd.run("record", "-o", tmp_path / "out.profd", "--",
              workload("smashed_without_cfi.c", "-O0", "-fno-omit-frame-pointer"), 0.2, status=None)
    assert len(list(filter(GUESSED.match, profd.report(tmp_path / "out.profd")["notes"]))) == 1


@pytest.mark.collectors("bpf")
def test_one_wait_is_enough_to_say_so(sampler, processes, workload):
    target = processes.start(workload("smashed_without_cfi.c", "-O0", "-fno-omit-frame-pointer"),
                             -1)
    wait_until_blocked(target.pid)
    profile = sampler.attach(target.pid, mode="wall", duration=0.05).finish()
    assert profile.under("main", "smashes", "work")
    assert len(list(filter(GUESSED.match, profile.notes))) == 1


def test_boost_fiber(sampler, workload):
    profile = sampler.record(workload("fiber.cc", "-lboost_context"), sampler.seconds_for(SAMPLES))
    assert_stacks(profile, r"make_fcontext \S*fiber_entry.*")


@pytest.mark.parametrize("flags, root", [
    ("-static", "_start"),
    ("-static-pie -DWITH_CFI", "_start"),
    ("-static -DWITH_CFI -DJUMPS", "run"),
])
def test_start_up_code_written_by_hand(sampler, workload, flags, root):
    profile = sampler.record(workload("own_start.S", "-nostdlib", *flags.split()), frequency=499)
    assert_stacks(profile, f"{root} (first|second)")
    assert profile.under("first") and profile.under("second")


@pytest.mark.parametrize("flags, shape, frames", [
    ("-static", "plain", "_start libc_start_main_stage2 main plain body"),
    ("-static", "thread", r"\S+ start thread_main body"),
    # Its shared library is stripped.
    ("-pie", "plain", r"_start \S+ main plain body"),
    ("-pie", "thread", r"\S+ \S+ thread_main body"),
])
def test_musl(sampler, workload, flags, shape, frames):
    need_tools("musl-gcc")
    program = workload("own_stacks.c", flags, compiler="musl-gcc")
    profile = sampler.record(program, shape, sampler.seconds_for(SAMPLES))
    assert_stacks(profile, frames)
    if shape == "plain":
        assert_whole(profile.under("work"))


@pytest.mark.parametrize("flags, start", [
    ("-O2", r"\S*_FPC_PROC_START"),
    ("-dTHREADS", r"\S+ \S*__libc_start_main\S* \S*__libc_start_call_main \S*MAIN_STUB"),
])
def test_free_pascal(profd, processes, tmp_path, flags, start):
    need_tools("fpc")
    processes.run("fpc", "-Xs-", flags, f"-FE{tmp_path}", WORKLOADS / "pascal.pas")
    assert_stacks(profd.record(tmp_path / "pascal"), rf"{start} \S*SYSENTRY\S* main \S*OUTER",
                  leaf="P$PASCAL_$$_WORK")
