"""The ways to run a program with profd, each with its proof that profd was at work."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from outside.program import Program
from support.injection import has_library
from support.stream import Event, Profile, Sample, read_profile

RECORDING = "profile.profd"
CRASHES = "crashes"
# Of abi_control.crash.is_armed in the agent's shared memory, whose layout is frozen.
IS_ARMED_OFFSET = (256 << 10) + 8


def _has_preload(program: Program, pid: int) -> bool:
    return "libprofd-preload.so" in Path(f"/proc/{pid}/maps").read_text()


def _is_armed(program: Program, pid: int) -> bool:
    if program.agent_note:
        return True
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for row in re.findall(r"^(\w+)-(\w+) \S+ (\w+) .*memfd:profd-agent", maps, re.MULTILINE):
            start, end, offset = (int(number, 16) for number in row)
            if 0 <= IS_ARMED_OFFSET - offset < end - start:
                return any(os.pread(memory.fileno(), 4, start + IS_ARMED_OFFSET - offset))
    return False


def _assert_some(what: str, records: Sequence[Sample | Event], program: Program) -> None:
    names = {record.process.name for record in records}
    assert any(re.fullmatch(program.process, name) for name in names), (
        f"no {what} of {program.process}, only of {names}")


def _assert_reason(profile: Profile, program: Program) -> None:
    assert any(program.agent_note in note for note in profile.notes), (
        f"no note says {program.agent_note!r}: {profile.notes}")


def _assert_samples(program: Program, folder: Path) -> None:
    _assert_some("samples", read_profile(folder / RECORDING).samples, program)


def _assert_samples_and_tasks(program: Program, folder: Path) -> None:
    samples = read_profile(folder / RECORDING).samples
    _assert_some("samples", [each for each in samples if not each.task_count], program)
    if program.has_tasks:
        _assert_some("tasks", [each for each in samples if each.task_count], program)


def _assert_events(program: Program, folder: Path) -> None:
    profile = read_profile(folder / RECORDING)
    if program.agent_note:
        _assert_reason(profile, program)
    _assert_some("events", profile.events, program)


def _assert_reports(program: Program, folder: Path) -> None:
    if program.agent_note:
        _assert_reason(read_profile(folder / RECORDING), program)
    reports = list((folder / CRASHES).glob("crash-*.json"))
    assert bool(reports) == program.crashes, f"{len(reports)} crash reports"


def _has_routing(program: Program, pid: int) -> bool:
    return not program.takes_injection or has_library(pid)


def _assert_injected_events(program: Program, folder: Path) -> None:
    if program.takes_injection:
        _assert_some("events", read_profile(folder / RECORDING).events, program)


@dataclass(frozen=True)
class Way:
    name: str
    # The options of `profd record`, or None for no recording.
    options: Sequence[str] | None = None
    preloads: bool = False
    # Runs `profd attach --inject` on the program's process, whose first output waits for that.
    injects: bool = False
    # Must come true of the program's process, whose first output waits until then.
    while_running: Callable[[Program, int], bool] | None = None
    # Checks what is left in profd's folder.
    afterwards: Callable[[Program, Path], None] = lambda program, folder: None

    def is_at_work(self, program: Program, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return not self.while_running or self.while_running(program, pid)
        return False


ALONE = Way("alone")
WAYS = [
    Way("record", [], afterwards=_assert_samples),
    Way("wall", ["--mode", "wall", "--tasks"], afterwards=_assert_samples_and_tasks),
    Way("events", ["-e", "all"], afterwards=_assert_events),
    Way("crash-dir", ["--crash-dir", f"../{CRASHES}"], while_running=_is_armed,
        afterwards=_assert_reports),
    Way("dormant", preloads=True, while_running=_has_preload),
]
INJECT = Way("inject", injects=True, while_running=_has_routing, afterwards=_assert_injected_events)
