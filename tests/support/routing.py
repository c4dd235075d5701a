"""Drives tests/workloads/routed/target.c, and sees from outside where its calls are routed."""

import functools
import os
import re
import subprocess
from pathlib import Path
from typing import Iterator

from support.agent import INJECTED
from support.processes import Process

MAPPING = re.compile(r"^(\w+)-(\w+) (\S+) \S+ \S+ \S+ *(.*)$", re.MULTILINE)


@functools.cache
def _hook_offset() -> int:
    symbols = subprocess.check_output(["nm", "-D", INJECTED], text=True)
    return int(re.findall(r"(\w+) T __gmon_start__", symbols)[0], 16)


class Target:
    def __init__(self, process: Process):
        self.process = process
        self.pid = process.pid
        self._count = 0

    def do(self, *commands: str) -> None:
        for command in commands:
            self._count += 1
            self.process.send(command)
            self.process.wait_for(f"done {self._count}.")

    def hand_to_child(self) -> None:
        self.do("hand_to_child")
        self.pid = int(re.findall(r"child (\d+)", self.process.stdout)[-1])

    def mappings(self) -> Iterator[tuple[int, int, str, str]]:
        for start, end, rights, name in MAPPING.findall(Path(f"/proc/{self.pid}/maps").read_text()):
            yield int(start, 16), int(end, 16), rights, name

    def _own_files(self) -> list[tuple[int, int, str, str]]:
        return [mapping for mapping in self.mappings()
                if mapping[3].startswith("/") and not re.search("libprofd-|memfd:", mapping[3])]

    def protections(self) -> dict[int, str]:
        """Of each page of the program's own files."""
        return {page: rights for start, end, rights, _ in self._own_files()
                for page in range(start, end, 4096)}

    def words(self) -> dict[int, int]:
        """The words of each file's offset table and variables, which lie in its last mappings."""
        files = self._own_files()
        found: dict[int, int] = {}
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            for mapping, following in zip(files, files[1:] + files[-1:]):
                if "r" in mapping[2] and "w" in mapping[2] + following[2]:
                    memory.seek(mapping[0])
                    values = memoryview(memory.read(mapping[1] - mapping[0])).cast("Q")
                    found.update(zip(range(mapping[0], mapping[1], 8), values))
        return found

    def code(self) -> bytes:
        """The executable's."""
        program = self._own_files()[0][3]
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            return b"".join(os.pread(memory.fileno(), end - start, start)
                            for start, end, rights, name in self.mappings()
                            if name == program and "x" in rights)

    def routed_slots(self) -> set[int]:
        """A library that came meanwhile keeps the address of the hook that its start has called."""
        own = [mapping for mapping in self.mappings() if Path(mapping[3]).name == INJECTED.name]
        start, end = next((start, end) for start, end, rights, _ in own if "x" in rights)
        return {address for address, value in self.words().items()
                if start <= value < end and value != own[0][0] + _hook_offset()}

    def caught_signals(self) -> str:
        return Path(f"/proc/{self.pid}/status").read_text().partition("SigCgt:")[2].split()[0]
