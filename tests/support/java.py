"""The JVMs that the tests profile, and the Java frames of a stack."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Sequence

import pytest

from support import BUILD, WORKLOADS, Argument
from support.needs import need_tools
from support.processes import Process, wait_for_cpu
from support.profd import Sampler
from support.stream import Frame, Place, Profile, Sample, WithStack
from support.workloads import build_workload

# Debian's is 17. `dev` installs the others.
DEBIAN = 17
IN_CI = (8, 25)
ALL = (8, 11, DEBIAN, 21, 25)
# Its compiled methods have a layout of their own, which it shares only with Java 23.
INTERIM = 24
SOURCES = WORKLOADS / "java"
MISSING = "[Java frames missing]"


def jvm_program(version: int, name: str = "java") -> Path:
    """`name` is java, javac, jstack or another program of that JDK."""
    if version == DEBIAN:
        need_tools(name)
        return Path(shutil.which(name) or name)
    program = BUILD / f"jvm-{version}" / "bin" / name
    if not program.exists():
        pytest.skip(f"needs Java {version}, which ./dev test installs if micromamba is there")
    return program


def java_classes(name: str) -> Path:
    """The class path of a class in tests/workloads/java, compiled once for all versions."""
    need_tools("javac")
    parts = name.split(".")
    main = build_workload(SOURCES / f"{parts[-1]}.java", SOURCES / "Harness.java", "--release", 8,
                          "-encoding", "UTF-8", "-Xlint:-options", "-J-XX:TieredStopAtLevel=1",
                          name=f"{'/'.join(parts)}.class")
    return main.parents[len(parts) - 1]


@dataclass(frozen=True)
class Jvm:
    version: int

    def program(self, name: str = "java") -> Path:
        return jvm_program(self.version, name)

    def command(self, name: str, *arguments: Argument,
                flags: Sequence[str] = (), jars: Sequence[str] = ()) -> list[Argument]:
        """Runs a class in tests/workloads/java."""
        path = ":".join([str(java_classes(name)), *jars])
        return [self.program(), *flags, "-cp", path, name, *arguments]


def jvm_parameters(in_ci: Sequence[int] = IN_CI, only: Sequence[int] = ALL) -> list[Any]:
    """Those that CI leaves out are marked `full`."""
    return [pytest.param(version, id=f"java{version}",
                         marks=[] if version in in_ci else [pytest.mark.full]) for version in only]


def is_java(frame: Frame) -> bool:
    """A method's frame, a stub's, or a marker."""
    return frame.path == "[java]"


def java_places(sample: WithStack) -> list[Place]:
    """The methods, inlined ones too, and the marker of missing frames; outermost first. Stubs,
    whose names have no dot, are left out."""
    return [place for frame in sample.stack if is_java(frame) for place in frame.places
            if "." in place.function or place.function == MISSING]


def java_functions(sample: WithStack) -> list[str]:
    return [place.function for place in java_places(sample)]


def under_java(samples: Iterable[Sample], *chain: str) -> list[Sample]:
    """Those with these methods in a row. Native frames and stubs may lie between them."""
    def has_chain(functions: list[str]) -> bool:
        return any(tuple(functions[i:i + len(chain)]) == chain for i in range(len(functions)))

    return [sample for sample in samples if has_chain(java_functions(sample))]


def is_complete(sample: WithStack) -> bool:
    """Neither native nor Java frames are marked as missing."""
    return sample.whole and MISSING not in java_functions(sample)


def assert_whole_and_named(samples: Sequence[Sample]) -> None:
    """99% of the stacks, and 99% of the frames in code that the JVM has made."""
    cut = [sample for sample in samples if not sample.whole]
    assert len(cut) <= 0.01 * len(samples), f"of {len(samples)}:\n{describe_java(cut, 10)}"

    def is_unnamed(frame: Frame) -> bool:
        return frame.function == MISSING or frame.kind == "jit"

    made = sum(is_java(frame) or is_unnamed(frame) for sample in samples for frame in sample.stack)
    unnamed = [sample for sample in samples for frame in sample.stack if is_unnamed(frame)]
    assert len(unnamed) <= 0.01 * made, f"of {made}:\n{describe_java(unnamed, 10)}"
    assert made


def ready_pid(process: Process) -> int:
    """Waits for Harness.announce(), in this process or one that shares its output."""
    process.wait_for(" is ready")
    return int(process.stdout.split(" is ready")[0].split()[-1])


def sample_java(sampler: Sampler, how: str, command: Sequence[Argument], cpu_seconds: float,
                **options: Argument) -> tuple[Profile, Process]:
    """Samples until a workload has been ready for so much CPU time, and lets it end. `how` is
    "attach" or "record". The process has the workload's output."""
    if how == "record":
        recording = sampler.launch(*command, **options)
        process = recording.process
        pid = ready_pid(process)
    else:
        process = sampler.processes.start(*command)
        pid = ready_pid(process)
        recording = sampler.attach(pid, **options)
    wait_for_cpu(pid, cpu_seconds)
    process.send()
    process.wait()
    return recording.finish(), process


def describe_java(samples: Iterable[Sample], limit: int = 5) -> str:
    """The commonest Java stacks and what runs inside them, for a failed assertion's message."""
    def text(sample: Sample) -> str:
        names = [f"{place.function}:{place.line}" for place in java_places(sample)]
        shown = names if len(names) < 30 else [*names[:10], "...", *names[-15:]]
        return f"{' '.join(shown)} in {sample.user_frames[-2:]}{' (cut)' * (not sample.whole)}"

    return "\n".join(f"{count} x {stack}"
                     for stack, count in Counter(map(text, samples)).most_common(limit))


def line_of(name: str, text: str) -> int:
    """The number of the only line of NAME.java that holds the text."""
    lines = (SOURCES / f"{name}.java").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
