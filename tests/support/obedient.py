"""Gives orders to tests/workloads/obedient.c."""

from typing import NamedTuple

from support.processes import Process, wait_until

# Of each `work`.
FAULTS, CALLS, MARKS = 200, 50, 20
UPROBE, USDT = "uprobe:libc:getppid", "usdt:obedient:mark"


class State(NamedTuple):
    pid: int
    euid: int
    # The start of getppid(), which a breakpoint changes.
    code: int
    semaphore: int
    signals: int


class Obedient:
    def __init__(self, process: Process):
        self.process = process
        self.pid = process.pid
        self._answers = 0
        self.first = self.answer()

    def answer(self) -> State:
        def lines() -> list[str]:
            return [line for line in self.process.stdout.splitlines() if line.startswith("state")]

        wait_until(lambda: len(lines()) > self._answers, "it answers", lambda: self.process)
        _, pid, euid, code, semaphore, signals = lines()[self._answers].split()
        self._answers += 1
        return State(int(pid), int(euid), int(code, 16), int(semaphore), int(signals))

    def ask(self, line: str = "look") -> State:
        self.process.send(line)
        return self.answer()
