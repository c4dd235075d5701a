"""The Python frames of dumps and crash reports, and the workloads that they are tested on."""

import re
from pathlib import Path
from typing import Any

from support import Argument
from support.processes import Process, Processes, process_state, wait_until
from support.pythons import Python
from support.stream import Place
from support.workloads import build_workload


def places(thread: Any) -> list[Place]:
    """Outermost first, with the markers."""
    return [Place(frame["function"], frame["file"], frame["line"])
            for frame in reversed(thread["frames"]) if frame["kind"] == "interpreted"]


def names(thread: Any) -> list[str]:
    return [place.function for place in places(thread)]


def plain(thread: Any) -> list[Place]:
    """As faulthandler has them, with no class or outer function in a name."""
    return [place._replace(function=place.function.rpartition(".")[2]) for place in places(thread)]


def stacks_by_faulthandler(text: str) -> list[list[Place]]:
    """One for each thread that it lists, outermost first."""
    threads = re.split(r"^.*\(most recent call first\):$", text, flags=re.M)[1:]
    return [[Place(function, file, int(line)) for file, line, function
             in reversed(re.findall(r'^  File "(.*)", line (\d+) in (.*)$', thread, re.M))]
            for thread in threads]


def build_faults(python: Python) -> Path:
    """The module that crasher.py needs."""
    return build_workload("python/faults.c", "-shared", "-fPIC", "-fno-optimize-sibling-calls",
                          f"-I{python.config['INCLUDEPY']}", name="faults.so")


def start_contenders(processes: Processes, *command: Argument) -> tuple[Process, list[int]]:
    """Returns contenders.py once its threads are in place, and their ids."""
    target = processes.start_ready(*command)
    tids = [int(word) for word in target.stdout.split()[1:]]

    def waits_for_the_gil() -> bool:
        wait = Path(f"/proc/{target.pid}/task/{tids[1]}/wchan").read_text()
        return "futex" in wait and process_state(tids[1]) == "S"

    wait_until(waits_for_the_gil, "the contender has woken, and waits again")
    return target, tids
