"""The agent in programs that a seccomp filter kills for any system call but their own."""

import re
import signal
from pathlib import Path

import pytest

from support.agent import PRELOAD
from support.crashes import FOLDER, only_report, report_paths
from support.go import RELEASES, build_go
from support.needs import need_root
from support.readers import assert_cause_and_cure
from support.roots import assert_whole
from support.stream import read_profile

# As in confined.c. At this interval each block is an event.
BLOCKS, THREADS, BURST_ROUNDS = 100, 20, 200
EVERY_BLOCK = {"mode": "none", "events": "all", "alloc_interval": "1K"}
SEEN_WAYS = ["prctl", "syscall"]
DORMANT = ["env", f"LD_PRELOAD={PRELOAD}"]


@pytest.fixture
def confined(workload):
    return workload("confined.c")


@pytest.fixture(params=["program", "library"])
def past_libc(workload, request):
    """The command, but for its scene, of a program that gives no wrapper a sign of its filter."""
    if request.param == "program":
        return [workload("confined.c", "-DPLAIN_NUMBER"), "instructions", "tight"]
    library = workload("confined.c", "-DPLAIN_NUMBER", "-shared", "-fPIC", "-Wl,-z,now",
                       name="libconfined.so")
    return [workload(library, compiler="gcc", name="confined"), "instructions", "tight"]


def blocks(profile):
    return [event for event in profile.named("native_allocation") if event.has_chain("allocate")]


def record(profd, *command):
    recording = profd.launch(*command, **EVERY_BLOCK)
    profile = recording.finish()
    assert recording.process.stdout == "done\n"
    return profile


def lost_to_filter(profd, profile):
    return sum(loss["count"] for loss in profd.report(profile.path)["losses"]
               if "seccomp" in loss["cause"])


@pytest.mark.parametrize("scene, count", [("work", BLOCKS), ("threads", BLOCKS * THREADS)])
@pytest.mark.parametrize("way", [*SEEN_WAYS, "instruction"])
def test_events_need_no_system_call(profd, processes, confined, way, scene, count):
    processes.run(*DORMANT, confined, way, "tight", scene)
    profile = record(profd, confined, way, "tight", scene)

    assert count - profile.lost("events") <= len(blocks(profile)) <= count
    assert len(blocks(profile)) >= BLOCKS
    assert_whole(blocks(profile), at_least=1)


def test_strict_mode_has_no_clock_and_counts_its_events_as_lost(profd, confined):
    profile = record(profd, confined, "strict", "tight", "work")
    assert lost_to_filter(profd, profile) == 2 * BLOCKS


@pytest.mark.parametrize("way", [*SEEN_WAYS, "instruction"])
def test_child_that_may_not_make_memory_counts_its_events_as_lost(profd, processes, confined, way):
    processes.run(*DORMANT, confined, way, "tight", "child")
    profile = record(profd, confined, way, "tight", "child")
    thread_started = 1
    assert lost_to_filter(profd, profile) == 2 * BLOCKS + thread_started


@pytest.mark.parametrize("calls", ["no_ftruncate", "no_prlimit"])
def test_child_blames_its_filter_and_not_its_limits(profd, confined, calls):
    profile = record(profd, confined, "prctl", calls, "child")
    assert lost_to_filter(profd, profile) > 2 * BLOCKS and not profile.notes


def test_child_finds_a_filter_that_came_past_libc(profd, confined):
    profile = record(profd, confined, "instructions", "loose", "child")
    assert lost_to_filter(profd, profile) > 2 * BLOCKS and not blocks(profile)


def test_filter_that_allows_the_agent_costs_no_events(profd, confined):
    profile = record(profd, confined, "prctl", "loose", "program",
                     confined, "syscall", "loose", "child")
    assert len(blocks(profile)) == BLOCKS
    assert not profile.notes and not profile.lost("events")


def test_program_that_starts_under_a_tight_filter_gets_no_agent(profd, processes, workload,
                                                                confined, monkeypatch):
    monkeypatch.setenv("PROFD_TRUSTED_LAUNCHERS", "1")
    echo = workload("says_done.c")
    for launcher in confined, workload("confined.c", "-static"):
        command = [launcher, "prctl", "tight", "program", echo]
        assert processes.run(*DORMANT, *command).stdout == "done\n"
        assert any("seccomp filter" in note for note in record(profd, *command).notes)


def test_recorded_first_process_of_a_namespace_does_not_trust_its_filter(profd, workload):
    need_root("to make a pid namespace")
    profile = record(profd, "env", "PROFD_TRUSTED_LAUNCHERS=1",
                     "unshare", "--pid", "--fork", "--mount-proc",
                     workload("confined.c", "-static"), "prctl", "tight", "program",
                     workload("says_done.c"))
    assert any("seccomp filter" in note for note in profile.notes)


def test_static_launchers_filter_kills_no_child_without_procfs(profd, processes, workload):
    need_root("to make a mount namespace")
    unshare = ["--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    command = [workload("confined.c", "-static"), "prctl", "tight", "program",
               workload("says_done.c")]
    assert processes.run("unshare", *unshare, *DORMANT, *command).stdout == "done\n"
    assert any("static program" in note
               for note in record(profd, "unshare", *unshare, *command).notes)


def test_recording_vouches_for_its_own_filter(profd, processes, confined):
    processes.run(confined, "prctl", "loose", "program", profd.program, "record", "--mode=none",
                  "-ealloc", "--alloc-interval=1K", "--", confined, "prctl", "loose", "work")
    assert len(blocks(read_profile(processes.folder / "profile.profd"))) == BLOCKS


def test_dormant_agent_starts_under_an_unknown_filter_only_when_told(profd, processes, confined):
    def start(*variables):
        return processes.start_ready(confined, "prctl", "loose", "program", "/usr/bin/env",
                                     f"LD_PRELOAD={PRELOAD}", *variables,
                                     confined, "prctl", "loose", "on_cue")

    refusal = profd.run("attach", "--mode=none", "-ealloc", start().pid, status=1)
    assert_cause_and_cure(refusal, "started under a seccomp filter")
    assert "PROFD_TRUSTED_FILTERS" in refusal.stderr
    assert profd.attach(start("PROFD_TRUSTED_FILTERS=9").pid, events="image").stop().events


@pytest.mark.parametrize("way", ["prctl", "instruction"])
def test_attach_asks_no_system_call_of_a_confined_program(profd, processes, confined, way):
    target = processes.start_ready(*DORMANT, confined, way, "tight", "on_cue")
    first, second = (profd.attach(target.pid, **EVERY_BLOCK) for _ in range(2))
    # More than the memory that is mapped can hold, while nobody reads it.
    first.process.signal(signal.SIGSTOP)
    target.send("." * 200)
    target.popen.stdin.close()
    target.wait()
    first.process.signal(signal.SIGCONT)

    assert_whole(blocks(first.finish()), at_least=1)
    assert lost_to_filter(profd, second.finish()) > 200 * BLOCKS


def test_confined_program_outlives_its_recording(profd, processes, confined):
    target = processes.start_ready(*DORMANT, confined, "instruction", "tight", "on_cue")
    recording = profd.attach(target.pid, **EVERY_BLOCK)
    recording.process.signal(signal.SIGKILL)
    recording.process.wait(-signal.SIGKILL)
    target.send("." * 200)
    target.popen.stdin.close()
    target.wait()


@pytest.mark.parametrize("way, calls",
                         [("prctl", "tight"), ("strict", "tight"), ("prctl", "loose")])
def test_crash_keeps_its_signal(profd, confined, tmp_path, way, calls):
    process = profd.run("record", "--crash-dir", FOLDER, "--", confined, way, calls, "crash",
                        status=None)
    assert "was ended by SIGSEGV" in process.stderr
    if calls == "loose":
        assert only_report(tmp_path)["threads"][0]["frames"][0]["function"] == "crash"
    else:
        assert "no way to report a crash" in process.stderr and not report_paths(tmp_path)


@pytest.mark.parametrize("way", [*SEEN_WAYS, "instruction"])
def test_dlopen_makes_no_forbidden_call(profd, processes, confined, way):
    processes.run(confined, way, "tight", "library")
    processes.run(*DORMANT, confined, way, "tight", "library")
    assert any("symbol tables" in note
               for note in record(profd, confined, way, "tight", "library").notes)


@pytest.mark.parametrize("scene, count", [("burst", BURST_ROUNDS * BLOCKS), ("coroutine", BLOCKS)])
def test_events_make_no_call_under_a_filter_past_libc(profd, past_libc, scene, count):
    profile = record(profd, *past_libc, scene)
    assert max(BLOCKS, count - profile.lost("events")) <= len(blocks(profile)) <= count


def test_child_makes_no_call_under_a_filter_past_libc(profd, processes, past_libc):
    processes.run(*DORMANT, *past_libc, "child")
    assert lost_to_filter(profd, record(profd, *past_libc, "child")) > 2 * BLOCKS


def test_dlopen_makes_no_call_under_a_filter_past_libc(profd, processes, past_libc):
    processes.run(*DORMANT, *past_libc, "library")
    assert any("symbol tables" in note for note in record(profd, *past_libc, "library").notes)


def test_crash_keeps_its_signal_under_a_filter_past_libc(profd, past_libc):
    process = profd.run("record", "--crash-dir", FOLDER, "--", *past_libc, "crash", status=None)
    assert "was ended by SIGSEGV" in process.stderr and "no way to report a crash" in process.stderr


@pytest.mark.parametrize("release", RELEASES)
def test_cgo_makes_no_call_under_its_own_filter(profd, release):
    profile = record(profd, build_go(release, "go_confined.go"))
    assert [event["size"] for event in profile.named("native_allocation")].count(2 << 20) == 1


def test_start_searches_no_code(processes, workload):
    program = workload("unused_code.c")

    def mapped_kibibytes(*prefix):
        status = Path(f"/proc/{processes.start_ready(*prefix, program).pid}/status").read_text()
        return int(re.search(r"RssFile:\s*(\d+)", status)[1])

    assert mapped_kibibytes(*DORMANT) - mapped_kibibytes() < 4 << 10
