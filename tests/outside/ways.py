"""The ways to run a program with profd, each with its proof that profd was at work."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from outside.program import Program
from support.stream import read_profile

RECORDING = "profile.profd"
CRASHES = "crashes"
# Of abi_control.crash.is_armed in the agent's shared memory, whose layout is frozen.
IS_ARMED_OFFSET = (256 << 10) + 8


def _has_preload(pid: int) -> bool:
    return "libprofd-preload.so" in Path(f"/proc/{pid}/maps").read_text()


def _is_armed(pid: int) -> bool:
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for row in re.findall(r"^(\w+)-(\w+) \S+ (\w+) .*memfd:profd-agent", maps, re.MULTILINE):
            start, end, offset = (int(number, 16) for number in row)
            if 0 <= IS_ARMED_OFFSET - offset < end - start:
                return any(os.pread(memory.fileno(), 4, start + IS_ARMED_OFFSET - offset))
    return False


def _assert_samples(program: Program, folder: Path) -> None:
    profile = read_profile(folder / RECORDING)
    assert profile.end_time, "the recording has no end"
    names = {sample.process.name for sample in profile.samples}
    assert any(re.fullmatch(program.process, name) for name in names), (
        f"no samples of {program.process}, only of {names}")


def _assert_events(program: Program, folder: Path) -> None:
    profile = read_profile(folder / RECORDING)
    assert profile.end_time, "the recording has no end"
    names = {event.process.name for event in profile.events}
    assert any(re.fullmatch(program.process, name) for name in names), (
        f"no events of {program.process}, only of {names}; notes: {profile.notes}")


def _assert_reports(program: Program, folder: Path) -> None:
    _assert_samples(program, folder)
    assert not program.crashes or any((folder / CRASHES).glob("crash-*.json")), "no crash report"


@dataclass(frozen=True)
class Way:
    name: str
    # The options of `profd record`, or None for no recording.
    options: Sequence[str] | None = None
    preloads: bool = False
    # Must come true of the program's process, whose first output waits until then.
    while_running: Callable[[int], bool] | None = None
    # Checks what is left in profd's folder.
    afterwards: Callable[[Program, Path], None] = lambda program, folder: None

    def is_at_work(self, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return not self.while_running or self.while_running(pid)
        return False


ALONE = Way("alone")
WAYS = [
    Way("record", [], afterwards=_assert_samples),
    Way("wall", ["--mode", "wall"], afterwards=_assert_samples),
    Way("events", ["-e", "all"], afterwards=_assert_events),
    Way("crash-dir", ["--crash-dir", f"../{CRASHES}"], while_running=_is_armed,
        afterwards=_assert_reports),
    Way("dormant", preloads=True, while_running=_has_preload),
]
