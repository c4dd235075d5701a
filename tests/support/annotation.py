"""Runs `profd annotate`, and the outside tools that must agree with it."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from support import WORKLOADS, Argument
from support.profd import Profd

SOURCES = WORKLOADS / "annotate"


def annotate(profd: Profd, *arguments: Argument, **popen_options: Any) -> Any:
    return json.loads(profd.run("annotate", "--json", *arguments, **popen_options).stdout)


def row_of(annotation: Any, text: str) -> Any:
    (row,) = [row for row in annotation["lines"] if text in row["text"]]
    return row


def objdump(program: Path, symbol: str) -> dict[int, tuple[str, int]]:
    """Each instruction's text and line, by its address."""
    listing = subprocess.check_output(
        ["objdump", "-l", "--no-show-raw-insn", f"--disassemble={symbol}", program], text=True)
    instructions, line = {}, 0
    for row in listing.splitlines():
        if place := re.match(r"/.*:(\d+)", row):
            line = int(place[1])
        elif instruction := re.match(r" *([0-9a-f]+):\t(.*)", row):
            instructions[int(instruction[1], 16)] = (instruction[2], line)
    return instructions


def perf_annotate(data: Path, symbol: str) -> dict[int, int]:
    """The number of samples by address."""
    listing = subprocess.check_output(
        ["perf", "annotate", "--stdio", "--no-source", "--no-demangle", "-n", "-i", data, symbol],
        text=True)
    return {int(address, 16): int(count)
            for count, address in re.findall(r"^ +(\d+) +: +([0-9a-f]+):", listing, re.MULTILINE)}
