"""Whole stacks, and the right ones, where unwinding is hard. test_held_still.py adds PLT stubs,
prologues and epilogues."""

import re

import pytest

from support.needs import need_root, need_tools
from support.roots import assert_whole
from support.stream import describe, seconds

SAMPLES = 500
# perf's copy ends at a page that was never touched, and a program that starts has many of those.
WHOLE_SHARE = {"bpf": 0.999, "perf": 0.99, "ptrace": 0.999}
LIBC_START = r"_start \S*__libc_start_main\S* \S*__libc_start_call_main "
# The frame that the kernel makes for a signal.
SIGNAL = r"\S+"
RAISE = r"\S*raise( \S*kill\S*)+"


def seconds_after_start_up(profile, leaf):
    """On a slow machine, loading the program takes as long as its work."""
    start = min((sample.time for sample in profile.under(leaf)), default=0)
    after = seconds(sample for sample in profile.samples if sample.time >= start)
    assert after > 0.2 * seconds(profile.samples), describe(profile.samples)
    return after


def assert_chain(profile, leaf, pattern, share=0.7, whole=True):
    """Most time is under `leaf`, and there each stack matches `pattern` from its root on."""
    samples = profile.under(leaf)
    after_start_up = seconds_after_start_up(profile, leaf)
    assert seconds(samples) > share * after_start_up, describe(profile.samples)
    expected = re.compile(f"{pattern} {leaf}( |$)")
    wrong = [s for s in samples if s.whole != whole or not expected.match(" ".join(s.functions))]
    assert not wrong, f"{len(wrong)} of {len(samples)} are wrong:\n{describe(wrong)}"
    assert profile.lost() == 0


@pytest.mark.parametrize("compiler, flags", [
    pytest.param("gcc", "-pie -fPIE", id="pie"),
    pytest.param("gcc", "-no-pie -fno-PIE", id="non-pie"),
    pytest.param("gcc", "-static", id="static"),
    pytest.param("gcc", "-static-pie -fPIE", id="static-pie"),
    pytest.param("clang", "-fuse-ld=lld", id="lld"),
    pytest.param("gcc", "-fno-asynchronous-unwind-tables", id="debug-frame"),
    pytest.param("gcc", "-fno-asynchronous-unwind-tables -gz", id="compressed-debug-frame"),
])
@pytest.mark.narrow("ptrace", flags="-pie -fPIE")
def test_kinds_of_file(sampler, workload, compiler, flags):
    need_tools(compiler, "ld.lld")
    program = workload("spin.c", *flags.split(), compiler=compiler)
    profile = sampler.record(program, sampler.seconds_for(SAMPLES), 3)
    assert_chain(profile, "work", LIBC_START + "main descend descend descend")
    assert_whole(profile.samples, WHOLE_SHARE[sampler.collector])


FRAME_CHAINS = {
    "large_frames": "large_inner",
    "variable_frames": "realigned",
    "ends_in_call": "never_returns",
    "signal_handler": f"interrupted {SIGNAL} handler",
    "alternate_stack": f"interrupted {SIGNAL} handler",
    "nested_handlers": rf"interrupted {SIGNAL} outer_handler {RAISE} {SIGNAL} handler",
}
# The kernel gives the perf collector at most 64 KiB, of one stack.
BEYOND_PERF = {"large_frames": "large_inner", "alternate_stack": f"(interrupted )?{SIGNAL} handler"}


@pytest.mark.parametrize("shape", FRAME_CHAINS)
@pytest.mark.narrow("ptrace", shape="large_frames")
def test_kinds_of_frame(sampler, workload, shape):
    profile = sampler.record(workload("hard_stacks.c"), shape, sampler.seconds_for(SAMPLES))
    if sampler.collector == "perf" and shape in BEYOND_PERF:
        assert_chain(profile, "work", BEYOND_PERF[shape], share=0.5, whole=False)
    else:
        assert_chain(profile, "work", f"{LIBC_START}main {shape} {FRAME_CHAINS[shape]}", share=0.5)


def test_thread(sampler, workload):
    profile = sampler.record(workload("hard_stacks.c"), "in_thread", sampler.seconds_for(SAMPLES))
    assert_chain(profile, "work", r"\S*clone3? start_thread thread_main")


def test_vdso(sampler, workload):
    profile = sampler.record(workload("hard_stacks.c"), "in_vdso", sampler.seconds_for(SAMPLES))
    assert_chain(profile, "in_vdso", LIBC_START + "main")
    inside = [s for s in profile.under("in_vdso") if s.user_frames[-1].path == "[vdso]"]
    assert seconds(inside) > 0.3 * seconds_after_start_up(profile, "in_vdso")


@pytest.mark.collectors("bpf", "perf")
def test_kernel_frames_follow_user_frames(sampler, workload):
    need_root("to see the kernel's stacks")
    profile = sampler.record(workload("hard_stacks.c"), "in_kernel", sampler.seconds_for(SAMPLES))
    assert_chain(profile, "in_kernel", LIBC_START + "main")

    reading = [sample for sample in profile.under("in_kernel")
               if "vfs_read" in [frame.function for frame in sample.kernel_frames]]
    assert seconds(reading) > 0.7 * seconds_after_start_up(profile, "in_kernel")
    for sample in reading:
        assert list(sample.stack) == sample.user_frames + sample.kernel_frames
        assert sample.user_frames[-1].function.endswith("read")
        assert sample.kernel_frames[0].function.startswith("entry_SYSCALL_64")


def test_a_thousand_frames_of_recursion(sampler, workload):
    profile = sampler.record(workload("spin.c"), sampler.seconds_for(SAMPLES), 1000)
    assert_chain(profile, "work", LIBC_START + "main( descend){1000}")


def test_a_stack_past_the_depth_limit_says_so(sampler, workload):
    profile = sampler.record(workload("spin.c"), sampler.seconds_for(SAMPLES / 4), 1500)
    samples = profile.under("work")
    assert samples
    for sample in samples:
        assert repr(sample.stack[0]) == "[truncated: too_deep]"
        assert 1000 < len(sample.user_frames) <= 1024


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go(sampler, workload, flags):
    need_tools("go")
    # A preemption's handler runs on another stack, from which perf cannot get back.
    profile = sampler.record("env", "GODEBUG=asyncpreemptoff=1", workload("goroutines.go", *flags),
                             sampler.seconds_for(SAMPLES))
    assert_chain(profile, "main.leaf",
                 r"runtime.goexit\S* main.main.func1( main.descend){100} main.work")


def test_library_opened_after_the_attach(sampler, processes, workload):
    library = workload("late_library.c", "-DLIBRARY", "-shared", "-fPIC", name="liblate.so")
    target = processes.start(workload("late_library.c"), library, sampler.seconds_for(SAMPLES))
    target.wait_for("ready")
    recording = sampler.attach(target.pid)
    target.send()
    profile = recording.finish()
    assert_chain(profile, "library_work", LIBC_START + "main library_entry", share=0.3)
    assert_whole(profile.samples, WHOLE_SHARE[sampler.collector])


def test_exec_wrappers(sampler, workload):
    profile = sampler.record("env", "A=1", "nice", "-n0", "sh", "-c", 'exec "$@"', "sh",
                             workload("spin.c"), sampler.seconds_for(2 * SAMPLES))
    assert_chain(profile, "work", LIBC_START + "main descend")
    assert_whole(profile.samples, WHOLE_SHARE[sampler.collector])
    assert {sample.process.name for sample in profile.under("work")} == {"spin"}


@pytest.mark.collectors("bpf", "perf")
def test_build_of_many_short_processes(sampler, workload, tmp_path):
    need_tools("make")
    jobs = 150
    (tmp_path / "Makefile").write_text(
        f"all: {' '.join(f'job{i}' for i in range(jobs))}\n"
        f"job%:\n\t'{workload('spin.c')}' 0.005 && true\n")
    profile = sampler.record("make", "-s", "-j2")

    assert_chain(profile, "work", LIBC_START + "main descend", share=0.05)
    assert_whole(profile.samples, WHOLE_SHARE[sampler.collector])
    assert len({sample.process.pid for sample in profile.under("work")}) > 0.95 * jobs
