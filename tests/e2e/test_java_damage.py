"""No Java frame has another method's name, whatever has become of the JVM's memory."""

import bisect
import os
import random
import re
import signal
from pathlib import Path

import pytest

from support.java import MISSING, describe_java, is_complete, java_functions, ready_pid, sample_java
from support.processes import wait_until
from support.pythons import is_part_of
from support.threads import by_thread, thread_ids, thread_states, wait_until_blocked
from support.unknown_versions import make_jvm_unknown

pytestmark = pytest.mark.collectors("bpf")


# The code cache is small and each class is compiled at once, so that its code's place is reused.
CHURNING = ["-Xmx32m", "-Xbatch", "-XX:ReservedCodeCacheSize=4m"]


def assert_own_names(profile, process):
    """Returns how many classes ran, and how many were unloaded."""
    numbers, starts = zip(*((number, int(time)) for number, time
                            in re.findall(r"(\d+) starts at (\d+)", process.stdout)))
    named, inlined, wrong = set(), set(), []
    for sample in profile.samples:
        number = numbers[bisect.bisect(starts, sample.time) - 1]
        chain = [f"Unload$Made{number}.{name}" for name in ("run", f"outer{number}",
                                                            f"inner{number}")]
        functions = java_functions(sample)
        made = [function for function in functions if re.search(r"\d{5}", function)
                and not function.endswith(("<init>", "<clinit>"))]
        if not made:
            continue
        if not is_part_of([function for function in functions if function != MISSING],
                          ["Unload.main", "Unload.run", *chain]):
            wrong.append(f"{number} ran at {sample.time}: {describe_java([sample])}")
        named.add(number)
        if len(sample.user_frames[-1].places) > 1:
            inlined.add(number)
    assert not wrong, "\n".join(wrong[:5])
    assert len(named) >= 5 and inlined, describe_java(profile.samples)
    return len(numbers), int(re.findall(r"(\d+) unloaded", process.stdout)[0])


def check_unloading(sampler, jvm, how, *flags):
    command = jvm.command("Unload", flags=[*CHURNING, *flags])
    ran, unloaded = assert_own_names(*sample_java(sampler, how, command, 2))
    assert unloaded > ran / 2


@pytest.mark.collectors("perf")
@pytest.mark.jvms(in_ci=[8])
def test_code_that_is_freed_before_the_walk(sampler, processes, jvm):
    """profd is held up again and again, so that it finds other code at the samples' addresses."""
    target = processes.start(*jvm.command("Unload", "keep", flags=CHURNING))
    recording = sampler.attach(ready_pid(target), frequency=299)
    target.wait_for_cpu(0.8)
    for _ in range(5):
        recording.process.signal(signal.SIGSTOP)
        target.wait_for_cpu(0.2)
        recording.process.signal(signal.SIGCONT)
        target.wait_for_cpu(0.1)
    profile = recording.stop()
    target.send()
    target.wait()

    ran, unloaded = assert_own_names(profile, target)
    assert unloaded < ran / 2


@pytest.mark.jvms(in_ci=[8])
def test_classes_that_are_unloaded(sampler, jvm):
    check_unloading(sampler, jvm, "attach")


@pytest.mark.collectors("perf")
@pytest.mark.jvms(in_ci=[25])
def test_classes_that_are_unloaded_before_the_walk(sampler, jvm):
    check_unloading(sampler, jvm, "record")


@pytest.mark.collectors("bpf", "perf", "ptrace")
@pytest.mark.jvms(in_ci=[], only=[17, 21, 25])
def test_classes_that_are_unloaded_while_the_program_runs(sampler, jvm):
    check_unloading(sampler, jvm, "record", "-XX:+UseZGC")


@pytest.mark.collectors("perf")
@pytest.mark.jvms(in_ci=[], only=[8, 25])
def test_classes_that_are_unloaded_uncounted(sampler, jvm):
    check_unloading(sampler, jvm, "attach", "-XX:-UsePerfData")


@pytest.mark.jvms(in_ci=[25], only=[8, 25])
def test_an_unknown_version_gets_a_note_and_no_method(sampler, processes, jvm):
    target = processes.start(*jvm.command("Shares", 0))
    make_jvm_unknown(ready_pid(target))
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(0.2)
    profile = recording.stop()

    assert sum("Java's functions are missing" in note for note in profile.notes) == 1
    assert sum(sample.user_frames[-1].kind == "jit" for sample in profile.samples
               if sample.user_frames) > 100
    assert not any(map(java_functions, profile.samples)), describe_java(profile.samples)


def stopped_at_points(processes, jvm):
    target = processes.start(*jvm.command("Points", 4, flags=["-Xmx32m"]))
    wait_until_blocked(ready_pid(target))
    target.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "all threads have stopped")
    return target


def stacks_of(sampler, target):
    profile = sampler.attach(target.pid, mode="wall", frequency=19, duration="100ms").finish()
    return {tid: samples[-1] for tid, samples in by_thread(profile).items()}


def data_of(pid):
    """The ranges of code, classes and symbols: all that is writable, but stacks and libraries."""
    stack_pointers = [int(Path(f"/proc/{tid}/syscall").read_text().split()[-2], 16)
                      for tid in thread_ids(pid)]
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        where, rights, *_, path = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in where.split("-"))
        if (rights[1] + rights[3] == "wp" and (path == "0" or path.endswith(".jsa"))
                and not any(start <= sp < end for sp in stack_pointers)):
            yield start, end


def scribble(pid, chance, words_apart):
    """With bytes that are in no name, since another name would be as good as the true one."""
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for start, end in data_of(pid):
            for _ in range((end - start) // 8 // words_apart):
                word = bytes(chance.choices(chance.choice([b"\0", range(0xf0, 0x100)]), k=8))
                os.pwrite(memory.fileno(), word, chance.randrange(start, end, 8))


@pytest.mark.jvms(in_ci=[25])
def test_scribbled_memory(sampler, processes, jvm):
    target = stopped_at_points(processes, jvm)
    truths = {tid: java_functions(sample) for tid, sample in stacks_of(sampler, target).items()}
    assert sum(len(truth) > 5 for truth in truths.values()) >= 54

    chance = random.Random(jvm.version)
    for words_apart in 2000, 200:
        scribble(target.pid, chance, words_apart)
        stacks = stacks_of(sampler, target)
        for tid, sample in stacks.items():
            found = java_functions(sample)
            assert is_part_of([name for name in found if name != MISSING], truths[tid]), (
                describe_java([sample]), truths[tid])
            assert (found == truths[tid] or not is_complete(sample)
                    or any(frame.kind == "jit" for frame in sample.stack))
    assert any(java_functions(sample) != truths[tid] for tid, sample in stacks.items())
