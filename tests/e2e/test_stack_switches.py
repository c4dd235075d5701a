"""Callers that lie on other stacks, from a process's first sample on."""

import re
import signal

import pytest

from support.go import RELEASES, build_go
from support.needs import need_root
from support.stream import describe
from support.threads import wait_until_blocked

pytestmark = pytest.mark.collectors("bpf")

WAYS = ["by_saved_sp", "by_record", "by_register", "by_frame_pointer"]


def assert_all_follow(samples, chain):
    assert samples
    wrong = [sample for sample in samples
             if not sample.whole or not re.search(chain, " ".join(sample.functions))]
    assert not wrong, f"{len(wrong)} of {len(samples)} are wrong:\n{describe(wrong)}"


def chain_of(way):
    return f"^_start .*main {way} on_first {way} on_second {way} work"


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.parametrize("way", WAYS)
def test_cfi_that_leads_to_other_stacks(sampler, workload, way, mode):
    """The short processes end before the kernel has their rules, and the long one after."""
    profile = sampler.record("sh", "-c", 'for s in 0.02 0.02 0.2; do "$@" $s; done', "sh",
                             workload("stack_switches.c"), way, mode=mode, frequency=999)
    assert len({sample.process.pid for sample in profile.under("work")}) == 3
    assert_all_follow(profile.under("work"), chain_of(way))


def test_other_stacks_are_found_while_profd_gets_no_cpu(sampler, workload):
    profile = sampler.record("sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh",
                             workload("stack_switches.c"), "by_register", 0.16, frequency=999)
    assert_all_follow(profile.under("work"), chain_of("by_register"))


def test_other_stacks_are_found_while_profd_is_behind(sampler, processes, workload):
    """By then the kernel walks the inner frames itself, and one of those has saved rbx."""
    target = processes.start(workload("stack_switches.c"), "by_register", 600)
    recording = sampler.attach(target.pid, mode="wall", frequency=199)
    target.wait_for_cpu(0.25)
    recording.process.signal(signal.SIGSTOP)
    target.wait_for_cpu(0.08)
    recording.process.signal(signal.SIGCONT)
    assert_all_follow(recording.stop().under("work"), chain_of("by_register"))


def test_stacks_outside_the_heap_are_searched_for_once_one_was_missed(sampler, workload):
    """The kernel has no rule for a CFA in rbx, so each of these walks needs the copies."""
    profile = sampler.record(workload("stack_switches.c"), "by_register", 0.6, "mapped",
                             frequency=999)
    samples = profile.under("work")
    assert_all_follow(samples[len(samples) // 2:], chain_of("by_register"))


def test_only_the_heap_is_searched_beside_a_device(sampler, workload):
    profile = sampler.record(
        *beside_a_device(workload("stack_switches.c"), "by_register", 0.4, "mapped"), frequency=999)
    samples = profile.under("work")
    assert samples and not any(sample.whole for sample in samples)


@pytest.mark.parametrize("way", ["thread_local", "signal_stack", "record"])
def test_no_pointer_is_followed_out_of_the_heap_to_find_go(sampler, processes, workload, way):
    target = processes.start_ready(workload("unread_page.c"), way)
    recording = sampler.attach(target.pid, mode="wall")
    target.send()
    assert recording.finish().under("main")
    target.wait()
    assert target.stdout == "ready\n0\n"


def beside_a_device(*command):
    """Its last argument is a plain file that stands where a PCI device's registers would."""
    need_root("to make a mount namespace")
    script = 'mount -t tmpfs none /sys && echo >/sys/resource0 && exec "$@" /sys/resource0'
    return "unshare", "--mount", "sh", "-c", script, "sh", *command


@pytest.mark.parametrize("is_device", [True, False])
def test_perfs_copy_of_a_device_has_a_note(profd, processes, workload, tmp_path, is_device):
    (tmp_path / "plain").write_text("\n")
    command = workload("unread_page.c"), "coroutine"
    target = processes.start_ready(*(beside_a_device(*command) if is_device
                                     else [*command, tmp_path / "plain"]))
    recording = profd.attach(target.pid, collector="perf")
    target.send()
    target.wait_for("done")
    assert sum("device's mapping" in note for note in recording.stop().notes) == is_device


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.parametrize("way", ["gap", "thread"])
def test_a_coroutines_copy_ends_below_a_device(sampler, processes, workload, mode, way):
    target = processes.start_ready(*beside_a_device(workload("unread_page.c"), way))
    wait_until_blocked(target.pid)
    recording = sampler.attach(target.pid, mode=mode, frequency=999)
    target.send()
    target.send()
    assert any(sample.whole for sample in recording.finish().under("work"))
    target.wait()
    assert target.stdout == "ready\ndone\n0\n"


def test_a_deep_wait_of_a_coroutine_is_whole(sampler, processes, workload, tmp_path):
    (tmp_path / "plain").write_text("\n")
    target = processes.start_ready(workload("unread_page.c"), "coroutine", tmp_path / "plain")
    wait_until_blocked(target.pid)
    profile = sampler.attach(target.pid, mode="wall", duration=0.3).finish()
    assert_all_follow(profile.samples[-1:], "^__start_context work ")


def test_a_wait_is_polled_again_once_its_stack_was_missed(sampler, processes, workload):
    target = processes.start(workload("stack_switches.c"), "by_register", 0, "mapped")
    target.wait_for("waiting")
    wait_until_blocked(target.pid)
    profile = sampler.attach(target.pid, mode="wall", duration=0.3).finish()
    assert_all_follow(profile.samples[-1:], chain_of("by_register"))


@pytest.mark.parametrize("way", WAYS)
def test_a_wait_on_another_stack_since_before_the_attach(sampler, processes, workload, way):
    target = processes.start(workload("stack_switches.c"), way, 0)
    target.wait_for("waiting")
    wait_until_blocked(target.pid)
    profile = sampler.attach(target.pid, mode="wall", duration=0.1).finish()
    assert_all_follow(profile.samples, chain_of(way))


@pytest.mark.parametrize("release", RELEASES)
def test_a_wait_of_go_in_c_since_before_the_attach(sampler, processes, release):
    target = processes.start(build_go(release, "go_switches.go"), 1, "wait")
    target.wait_for("waiting")
    wait_until_blocked(target.pid)
    profile = sampler.attach(target.pid, mode="wall", duration=0.1).finish()
    assert_all_follow(profile.under("cWaits"), "^runtime.goexit .*main.main main.waitInC ")
    assert_all_follow(profile.samples, "")
