"""Java's perf map lists the code of one moment, and the JVM gives its addresses to other code."""

import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from google.protobuf.message import DecodeError

from support.needs import need_tools
from support.processes import wait_until
from support.stream import parse_profile
from support.unknown_versions import make_jvm_unknown

FIRST, SECOND = "Phases$First.applyAsLong", "Phases$Second.applyAsLong"
MARK = " (stale map)"


@pytest.fixture
def command(workload):
    """Compiles at once and only with C1, and frees code as soon as it can."""
    need_tools("java", "javac", "jcmd")
    return ["java", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:StartAggressiveSweepingAt=100",
            "-XX:ReservedCodeCacheSize=4m", "-XX:-UseCodeCacheFlushing",
            "-XX:+PreserveFramePointer", "-cp",
            workload("Phases.java", name="Phases.class").parent, "Phases"]


@pytest.fixture
def target(processes, command):
    process = processes.start(*command)
    processes.callback(map_of(process).unlink, missing_ok=True)
    process.wait_for("running First")
    make_jvm_unknown(process.pid)
    return process


def map_of(target):
    return Path(f"/tmp/perf-{target.pid}.map")


def list_code(processes, target):
    processes.run("jcmd", "-J-Xint", "-J-Xshare:auto", target.pid, "Compiler.perfmap")


def last_watermark(recording):
    so_far = subprocess.run(["zstd", "-dc", recording.path], capture_output=True).stdout
    try:
        return max(parse_profile(so_far).watermarks, default=0)
    except DecodeError:
        return 0


def go_to_second(target, recording):
    """Returns the times before and after the change. profd must first have seen the old code."""
    target.signal(signal.SIGSTOP)
    before = time.monotonic_ns()
    wait_until(lambda: last_watermark(recording) > before, "the samples so far are written")
    target.signal(signal.SIGCONT)
    target.send()
    target.wait_for("running Second")
    return before, time.monotonic_ns()


def leaves(profile, start=0, end=2**64):
    return Counter(sample.functions[-1] for sample in profile.samples
                   if start < sample.time < end and sample.functions)


def assert_addresses_changed_hands(profile, target, name, start=0, end=2**64):
    """Taken at its word, the map would give `name` to many of those samples."""
    entries = [line.split() for line in map_of(target).read_text().splitlines() if name in line]
    ranges = [range(int(first, 16), int(first, 16) + int(size, 16)) for first, size, *_ in entries]
    misled = [any(sample.stack[-1].offset in each for each in ranges)
              for sample in profile.samples if start < sample.time < end]
    assert sum(misled) > 0.05 * len(misled)


def test_a_later_map_gives_earlier_samples_no_wrong_name(profd, processes, target):
    recording = profd.attach(target.pid)
    target.wait_for_cpu(0.3)
    before, after = go_to_second(target, recording)
    target.wait_for_cpu(0.3)
    list_code(processes, target)
    profile = recording.stop()

    early, late = leaves(profile, end=before), leaves(profile, start=after)
    assert early.total() > 100 and early["[anonymous code]"] > 0.9 * early.total(), early
    assert not early[SECOND], early
    assert late[SECOND] > 0.6 * late.total(), late
    assert_addresses_changed_hands(profile, target, SECOND, end=before)


def test_an_earlier_map_gives_later_samples_no_wrong_name(profd, processes, target):
    list_code(processes, target)
    os.utime(map_of(target))
    recording = profd.attach(target.pid)
    recording.process.wait_for("does not keep it up to date")
    target.wait_for_cpu(0.3)
    before, after = go_to_second(target, recording)
    target.wait_for_cpu(0.3)
    profile = recording.stop()

    early, late = leaves(profile, end=before), leaves(profile, start=after)
    assert early[FIRST] + early[FIRST + MARK] > 0.8 * early.total(), early
    assert late.total() > 100 and not late[FIRST], late
    assert_addresses_changed_hands(profile, target, FIRST, start=after)


@pytest.mark.full
def test_the_names_of_an_old_map_are_marked_until_it_is_written_again(profd, processes, target):
    list_code(processes, target)
    target.signal(signal.SIGSTOP)
    wait_until(lambda: time.time() > map_of(target).stat().st_mtime + 10, "the map is old")
    target.signal(signal.SIGCONT)

    for name in FIRST + MARK, FIRST:
        recording = profd.attach(target.pid)
        recording.process.wait_for(f"jcmd {target.pid} Compiler.perfmap")
        target.wait_for_cpu(0.3)
        if name == FIRST:
            list_code(processes, target)
        names = leaves(recording.stop())
        assert names[name] > 0.8 * names.total() and len(names.keys() & {FIRST, FIRST + MARK}) == 1
