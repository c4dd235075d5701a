"""How to run each of the other Python profilers, and how to read its folded stacks."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from support import BUILD, Argument
from support.pythons import find_python
from support.stream import Place

FREQUENCY = 1000
OUTPUT = "peer.folded"
# A frame is "function (file:line)" or "file:function:line".
PY_SPY_FRAME = r"(?P<function>\S+) \((?P<file>[^:]+):(?P<line>\d+)\)"
COLON_FRAME = r"(?P<file>[^:]+):(?P<function>[^:]+):(?P<line>-?\d+)"


@dataclass
class Peer:
    name: str
    # The version of Python that it is run on.
    python: str
    # From the pid and whole seconds.
    command: Callable[[int, int], list[Argument]]
    frame_pattern: str
    # Otherwise each line is one sample, and its number is a time.
    lines_have_counts: bool = True

    def stacks(self, folder: Path) -> Iterator[tuple[list[Place], int]]:
        """The Python frames of each stack, and its number of samples."""
        for line in (folder / OUTPUT).read_text(errors="replace").splitlines():
            if line and not line.startswith("#"):
                stack, _, number = line.rpartition(" ")
                frames = (re.fullmatch(self.frame_pattern, frame) for frame in stack.split(";"))
                yield ([Place(frame["function"], frame["file"], int(frame["line"]))
                        for frame in frames if frame and frame["file"].endswith((".py", ">"))],
                       int(number) if self.lines_have_counts else 1)


def _py_spy(*options: str) -> Peer:
    return Peer(" ".join(["py-spy", *options]), "3.13", lambda pid, seconds: [
        BUILD / "py-spy/bin/py-spy", "record", *options, "--format", "raw", "--output", OUTPUT,
        "--rate", FREQUENCY, "--duration", seconds, "--pid", pid], PY_SPY_FRAME)


def _standard_library(*options: str) -> Peer:
    return Peer(" ".join(["profiling.sampling", *options]), "3.15", lambda pid, seconds: [
        find_python("3.15").executable, "-m", "profiling.sampling", "attach", *options,
        "--collapsed", "-o", OUTPUT, "-r", FREQUENCY, "-d", seconds, pid], COLON_FRAME)


PEERS = [
    _py_spy(), _py_spy("--nonblocking"), _py_spy("--native"),
    Peer("Austin", "3.13", lambda pid, seconds: [
        BUILD / "austin/bin/austin", "--output", OUTPUT, "--interval", 10**6 // FREQUENCY,
        "--exposure", seconds, "--pid", pid], COLON_FRAME, lines_have_counts=False),
    _standard_library(), _standard_library("--blocking"),
]
