"""Real Java programs, with no flag."""

import zipfile
from itertools import pairwise

import pytest

from support.java import (INTERIM, SOURCES, assert_whole_and_named, describe_java, is_complete,
                          java_functions, java_places, sample_java, under_java)
from support.needs import need_files

pytestmark = pytest.mark.collectors("bpf")
H2 = "/usr/share/java/h2.jar"
COMPILER = "com.sun.tools.javac.main.JavaCompiler"
JAVAC_ARGUMENTS = ["-encoding", "UTF-8", "-d", ".",
                   *(SOURCES / f"{name}.java" for name in ("Harness", "Points", "Unload"))]


def assert_compiles(profile, root):
    assert_whole_and_named(profile.samples)
    compiling = [sample for sample in under_java(profile.samples, f"{COMPILER}.compile")
                 if is_complete(sample)]
    assert len(compiling) > 100, describe_java(profile.samples)
    assert {java_functions(sample)[0] for sample in compiling} == {root}
    assert {place.file for sample in compiling for place in java_places(sample)
            if place.function.startswith(f"{COMPILER}.")} == {f"{COMPILER.replace('.', '/')}.java"}
    for phase in "attribute", "generate":
        assert under_java(compiling, f"{COMPILER}.{phase}"), phase


def check_javac(sampler, jvm):
    profile = sampler.record(jvm.program("javac"), *JAVAC_ARGUMENTS, frequency=999)
    assert_compiles(profile, "com.sun.tools.javac.Main.main")


def test_javac_under_record(sampler, jvm):
    check_javac(sampler, jvm)


@pytest.mark.full
@pytest.mark.collectors("perf")
def test_javac_from_copies_of_the_stack(sampler, jvm):
    """Java 25 starts in a frame that has an untouched page, where each copy ends."""
    check_javac(sampler, jvm)


@pytest.mark.jvms(only=[INTERIM])
def test_javac_with_the_interim_layout(sampler, jvm):
    check_javac(sampler, jvm)


@pytest.mark.full
def test_javac_in_each_of_ten_runs(sampler, jvm):
    for _ in range(10):
        check_javac(sampler, jvm)


@pytest.mark.collectors("bpf", "perf", "ptrace")
@pytest.mark.full
def test_attach_to_javac(sampler, jvm):
    command = jvm.command("Compile", *JAVAC_ARGUMENTS)
    assert_compiles(sample_java(sampler, "attach", command, 3, frequency=999)[0], "Compile.main")


def impossible_calls(samples):
    """Among H2's own methods. A class file holds the name of each method that it calls."""
    calls = {(caller, callee) for sample in samples for caller, callee
             in pairwise(java_functions(sample)) if "$$Lambda" not in caller
             and caller.startswith("org.h2.") and callee.startswith("org.h2.")
             and not callee.endswith(".<clinit>")}
    assert len(calls) > 100
    with zipfile.ZipFile(H2) as jar:
        def can_call(caller, callee):
            name = callee.rpartition(".")[2].encode()
            file = caller.rpartition(".")[0].replace(".", "/") + ".class"
            return len(name).to_bytes(2, "big") + name in jar.read(file)

        return [call for call in calls if not can_call(*call)]


# Debian's H2 needs Java 11.
@pytest.mark.jvms(only=[11, 17, 21, 25])
@pytest.mark.parametrize("how", ["attach", pytest.param("record", marks=pytest.mark.full)])
def test_a_database_under_load(sampler, jvm, how):
    need_files(H2)
    profile, _ = sample_java(sampler, how, jvm.command("Database", jars=[H2]), 2, frequency=999)

    assert_whole_and_named(profile.samples)
    for thread, work, other in ("writer", "write", "query"), ("reader", "query", "write"):
        own = [sample for sample in profile.samples if sample.thread.name == f"client-{thread}"]
        assert len(under_java(own, "Database.serve", f"Database.{work}")) > 0.8 * len(own) > 20
        assert not under_java(own, f"Database.{other}")
    assert not impossible_calls(profile.samples)
