"""Runs tests on the oldest kernel that the BPF collector supports."""

import sys

import pytest

from support.needs import need_tools
from support.workloads import build_workload
from vm.guest import run_in_guest

# An emulated CPU is some twenty times slower, so this is a choice: one test of each thing that the
# collector asks of the kernel. Total weight is not among them: the guest counts the time in which
# the host did not run it as CPU time.
BPF_TESTS = [
    "test_blame.py::test_a_convoy_blames_the_holder[bpf-convoy.c-sleeps]",
    "test_following.py::test_children_that_were_there_before_the_attach[bpf]",
    "test_hard_stacks.py::test_exec_wrappers[bpf]",
    "test_hard_stacks.py::test_a_thousand_frames_of_recursion[bpf]",
    "test_hard_stacks.py::test_kernel_frames_follow_user_frames[bpf]",
    "test_hard_stacks.py::test_kinds_of_frame[bpf-nested_handlers]",
    "test_hard_stacks.py::test_library_opened_after_the_attach[bpf]",
    "test_hard_stacks.py::test_vdso[bpf]",
    "test_identity.py::test_main_thread_has_exited[wall-bpf-before]",
    "test_identity.py::test_profd_in_a_pid_namespace[wall-bpf]",
    "test_options.py::test_registers[bpf]",
    "test_python_service.py::test_an_ordinary_user_has_them_in_cpu_and_wall_mode",
    "test_verifier.py::test_no_program_takes_half_of_the_verifiers_limit[some]",
    "test_wall.py::test_a_survey_finds_the_thread_that_moves_among_idle_ones[bpf]",
    "test_wall.py::test_threads_that_slept_since_before_the_attach[bpf--fomit-frame-pointer]",
]
# Only in a full run. test_systemd.py takes these events on the same kernel, but for USDT.
FULL_TESTS = ["test_service_events.py::test_a_user_gets_their_own_events_and_nothing_of_the_kernel"]
GUEST_ONLY_TESTS = [f"tests/vm/in_guest{topic}.py"
                    for topic in ("", "_cgroups", "_cpus", "_clock")]


@pytest.mark.timeout(720)
def test_debians_kernel(pytestconfig):
    """One boot serves all, because starting Python there takes longer than most tests."""
    need_tools("qemu-system-x86_64", "cpio", "/bin/busybox", "perf")
    for source in ("hard_stacks.c", "known_registers.c", "late_library.c", "spin.c", "crasher.c",
                   "convoy.c", "inject/waiter.c", "obedient.c"):
        build_workload(source)
    build_workload("slept.c", "-shared", "-fPIC")
    marks = pytestconfig.getoption("markexpr")
    names = BPF_TESTS if "not full" in marks else BPF_TESTS + FULL_TESTS
    assert run_in_guest([
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest",
        "-p", "pytest_timeout", "--max-frequency=999", "-m", marks,
        *(f"tests/e2e/{name}" for name in names), *GUEST_ONLY_TESTS]) == 0
