"""With no flag, Java's methods have their names, lines and true shares, inlined ones too."""

import json
import re
import signal
from pathlib import Path

import pytest

from support.java import (MISSING, assert_whole_and_named, describe_java, is_complete, is_java,
                          java_functions, java_places, line_of, ready_pid, sample_java, under_java)
from support.readers import read_folded
from support.stream import Place, seconds
from support.threads import by_thread, wait_until_blocked
from support.tolerance import assert_share

pytestmark = pytest.mark.collectors("bpf")
every_collector = pytest.mark.collectors("bpf", "perf", "ptrace")
both_ways = pytest.mark.parametrize("how", ["attach", "record"])
SHARES = {"seventy": 0.7, "twenty": 0.2, "ten": 0.1}
WARM_ROUNDS = 20000


def assert_shares(profile):
    """Returns the samples in round()."""
    rounds = under_java(profile.samples, "Shares.main", "Shares.round")
    assert len(rounds) > 400, describe_java(profile.samples)
    for name, share in SHARES.items():
        found = under_java(rounds, "Shares.round", f"Shares.{name}", "Shares.spin")
        assert_share(seconds(found) / seconds(rounds), share, len(rounds), name)
        assert {java_places(sample)[1] for sample in found} == {
            Place("Shares.round", "Shares.java", line_of("Shares", f"= {name}("))}
    assert_whole_and_named(profile.samples)
    return rounds


def check_inlined_shares(sampler, jvm, how, *flags):
    """Returns the share of self time that the report calls a guess."""
    command = jvm.command("Shares", WARM_ROUNDS, flags=flags)
    profile, process = sample_java(sampler, how, command, max(sampler.seconds_for(2000), 0.8))

    rounds = assert_shares(profile)
    inlined = [sample for sample in rounds if len(sample.user_frames[-1].places) >= 3]
    assert len(inlined) > len(rounds) / 2, describe_java(rounds)
    in_main = [sample for sample in profile.samples if sample.functions[-1:] == ["Shares.main"]]
    assert len(in_main) < 0.02 * len(rounds), describe_java(in_main)
    assert "Picked up" not in process.stderr
    return sampler.report(profile.path).get("guessed_share", 0)


@both_ways
def test_seventy_twenty_ten_when_inlined(sampler, jvm, how):
    assert check_inlined_shares(sampler, jvm, how) > 0.2


@pytest.mark.full
def test_nothing_is_a_guess_where_the_jvm_records_all(sampler, jvm):
    assert check_inlined_shares(sampler, jvm, "attach", "-XX:+UnlockDiagnosticVMOptions",
                                "-XX:+DebugNonSafepoints") == 0


@pytest.mark.collectors("perf")
@pytest.mark.jvms(in_ci=[25])
@pytest.mark.parametrize("how", ["attach", pytest.param("record", marks=pytest.mark.full)])
def test_seventy_twenty_ten_from_copies_of_the_stack(sampler, jvm, how):
    check_inlined_shares(sampler, jvm, how)


@pytest.mark.collectors("ptrace")
@pytest.mark.full
@both_ways
def test_seventy_twenty_ten_from_stopped_threads(sampler, jvm, how):
    check_inlined_shares(sampler, jvm, how)


@pytest.mark.full
@both_ways
def test_each_of_ten_runs(sampler, jvm, how):
    for _ in range(10):
        check_inlined_shares(sampler, jvm, how)


@pytest.mark.jvms(in_ci=[25])
@pytest.mark.parametrize("how", [pytest.param("attach", marks=pytest.mark.full), "record"])
def test_the_interpreter_alone(sampler, jvm, how):
    command = jvm.command("Shares", 0, flags=["-Xint"])
    assert_shares(sample_java(sampler, how, command, sampler.seconds_for(2000))[0])


def check_collector(sampler, jvm, how, *flags):
    """The small heap fills many times a second. test_java_damage.py has storms of full
    collections, in which frames may be missing."""
    command = jvm.command("Shares", WARM_ROUNDS, "garbage",
                          flags=["-Xmx64m", "-XX:ParallelGCThreads=2", *flags])
    profile, _ = sample_java(sampler, how, command, 1.2)

    assert_shares(profile)
    assert len(under_java(profile.samples, "Shares.litter")) > 20
    assert {function for sample in profile.samples if sample.thread.name == "litter"
            for function in java_functions(sample) if function.startswith("Shares.")} == {
        "Shares.litter"}


@pytest.mark.jvms(in_ci=[8])
@pytest.mark.parametrize("how", ["attach", pytest.param("record", marks=pytest.mark.full)])
def test_constant_collections_by_g1(sampler, jvm, how):
    check_collector(sampler, jvm, how, "-XX:+UseG1GC")


@pytest.mark.jvms(only=[11, 17, 21, 25])
@pytest.mark.parametrize("how", ["attach", pytest.param("record", marks=pytest.mark.full)])
def test_constant_collections_by_zgc(sampler, jvm, how):
    check_collector(sampler, jvm, how, "-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC")


@pytest.mark.jvms(in_ci=[], only=[17, 25])
@pytest.mark.parametrize("name", ["Serial", "Parallel", "Shenandoah"])
def test_constant_collections_by_the_others(sampler, jvm, name):
    check_collector(sampler, jvm, "attach", f"-XX:+Use{name}GC")


@pytest.mark.jvms(in_ci=[25])
def test_spelling(sampler, jvm):
    profile = sampler.record(*jvm.command("shop.cart.Names", 20000))

    file = "shop/cart/Names.java"
    found = {tuple(java_places(sample)[1:-1]) for sample in profile.samples
             if java_functions(sample)[-1:] == ["shop.cart.Names.spin"] and is_complete(sample)}
    assert found == {
        (Place("shop.cart.Names.add", file, line_of("Names", "with a number")),),
        (Place("shop.cart.Names.add", file, line_of("Names", "with a list")),),
        (Place("shop.cart.Names.größe_名前_𝒳", file, line_of("Names", "long größe") + 1),),
        (Place("shop.cart.Names$Line.<init>", file, line_of("Names", "in the constructor")),),
        (Place("shop.cart.Names$$Lambda.applyAsLong", "", 0),
         Place("shop.cart.Names.lambda$main$0", file, line_of("Names", "x -> spin")))}

    rows = {row["name"] for row in sampler.report(profile.path, limit=1000)["functions"]}
    assert {"shop.cart.Names.add(int)", "shop.cart.Names.add(java.util.List, double[][])"} <= rows
    copies = [sample for sample in profile.samples
              if re.fullmatch(r"StubRoutines::\w*jbyte\w*_arraycopy\w*",
                              "".join(sample.functions[-1:]))]
    assert len(under_java(copies, "shop.cart.Names.main")) > max(0.9 * len(copies), 20), (
        describe_java(copies or profile.samples, 10))


def test_classes_of_one_name_have_their_own_rows_however_often_they_are_loaded(sampler, jvm,
                                                                               tmp_path):
    name = "Loaders$Plugin.applyAsLong"

    def rows_by_caller(run, rounds):
        command = jvm.command("Loaders", rounds, flags=["-XX:TieredStopAtLevel=1"])
        path = sample_java(sampler, "record", command, 0.25, frequency=1999)[0].path
        stacks = read_folded(sampler.run("export", path.rename(tmp_path / run), "-f", "folded",
                                         "--frames", "managed").stdout)
        return {tuple(stack.split(";")[1:3]) for stack in stacks if name in stack
                and MISSING not in stack.split(name)[0] and stack.startswith("Loaders.main")}

    found = rows_by_caller("first.profd", 100)
    rows = dict(found)
    assert len(rows) == len(found) == 3, found
    original, edited, elsewhere = (rows[f"Loaders.{caller}"].removeprefix(name)
                                   for caller in ("original", "edited", "elsewhere"))
    # Java 8 keeps no names of loaders.
    plain, other = (" (Loaders$Plain)", " (Loaders$Other)") if jvm.version > 8 else ("", original)
    assert original != edited and elsewhere == other
    for text in original, edited:
        assert re.fullmatch(re.escape(plain) + " #[0-9a-f]{8}", text), found

    assert rows_by_caller("second.profd", 0) == found
    changes = json.loads(sampler.run("diff", "--json", "first.profd", "second.profd").stdout)
    assert {row["name"] for row in changes["functions"] if name in row["name"]} == {*rows.values()}


@pytest.mark.jvms(in_ci=[8], only=[8, 25])
def test_a_namesake_at_the_addresses_of_an_unloaded_class_has_its_own_row(sampler, jvm):
    """A class can be named only while it lives, so the run goes on until profd has had its turn."""
    command = jvm.command("Loaders", 0, "replace", flags=["-Xint", "-XX:+UseSerialGC"])
    found = set()
    for _ in range(5):
        path = sample_java(sampler, "attach", command, 0.8)[0].path
        folded = sampler.run("export", path, "-f", "folded", "--frames", "managed").stdout
        found = set(re.findall(r"Loaders\.(\w+);(Loaders\$Plugin\.applyAsLong(?: #\w+)?)", folded))
        if len(dict(found)) == 2:
            break
    assert len(found) == len(dict(found)) == len({row for _, row in found}) == 2, found


def jstack(processes, jvm, pid):
    """By thread id, the frames as profd spells them, but for the folders of their files."""
    stacks = {}
    text = processes.run(jvm.program("jstack"), "-J-XX:TieredStopAtLevel=1", pid).stdout
    for tid, lines in re.findall(r"nid=(\w+).*\n((?:.+\n)*)", text):
        stack = stacks[int(tid, 0)] = []
        for name, where in re.findall(r"^\tat (.+)\((?:.*/)?(.*)\)$", lines, re.MULTILINE):
            name = re.sub(r"(?<=\$\$Lambda)\$\d+|/\w+(?=\.)", "", name)
            file, _, line = where.partition(":")
            stack.insert(0, Place(name, file if line else "", int(line or 0)))
    return stacks


def as_jstack_has_it(sample):
    return [Place(function, Path(file).name if line else "", line)
            for function, file, line in java_places(sample)]


def assert_agreement(truths, threads):
    """Only the workload's threads are held still. jstack's own visit may wake the JVM's."""
    truths = {tid: truth for tid, truth in truths.items()
              if any(place.function.startswith("Points.") for place in truth)}
    assert len(truths) == 55
    wrong = {}
    for tid, truth in truths.items():
        for sample in {sample.stack: sample for sample in threads[tid]}.values():
            if as_jstack_has_it(sample) != truth or not sample.whole:
                wrong[sample.thread.name] = f"{describe_java([sample])}\n  jstack has {truth}"
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in list(wrong.items())[:3])


def check_points(sampler, processes, jvm, seed):
    target = processes.start(*jvm.command("Points", seed))
    wait_until_blocked(ready_pid(target))
    threads = by_thread(sampler.attach(target.pid, mode="wall", frequency=49,
                                       duration="200ms").finish())

    assert_agreement(jstack(processes, jvm, target.pid), threads)
    for kind in "deoptimised", "hot":
        assert any(is_java(frame) and len(frame.places) > 1 for samples in threads.values()
                   for frame in samples[0].stack if samples[0].thread.name.startswith(kind)), kind


def test_blocked_threads_agree_with_jstack(sampler, processes, jvm):
    check_points(sampler, processes, jvm, 1)


@pytest.mark.collectors("perf", "ptrace")
@pytest.mark.jvms(in_ci=[8])
def test_blocked_threads_agree_with_jstack_without_bpf(sampler, processes, jvm):
    check_points(sampler, processes, jvm, 2)


@every_collector
@pytest.mark.full
def test_blocked_threads_agree_with_jstack_under_record(sampler, processes, jvm):
    recording = sampler.launch(*jvm.command("Points", 3), mode="wall", frequency=49)
    pid = ready_pid(recording.process)
    wait_until_blocked(pid)
    truths = jstack(processes, jvm, pid)
    recording.process.signal(signal.SIGINT)
    threads = by_thread(recording.finish(128 + signal.SIGINT))

    assert_agreement(truths, {tid: samples[-1:] for tid, samples in threads.items()})
