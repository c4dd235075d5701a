"""Lets programs crash, and reads what that leaves behind."""

import json
import resource
from pathlib import Path
from typing import Any

import pytest

from support import WORKLOADS, Argument
from support.agent import PRELOAD
from support.needs import need_tools
from support.processes import Process, Processes
from support.profd import Profd
from support.reports import parse_report

# Relative to the folder that a test's processes run in.
FOLDER = "crashes"


def with_agent(**variables: Argument) -> list[Argument]:
    """The start of a command that has the agent: with_agent(dir=x) sets PROFD_CRASH_DIR."""
    return ["env", f"LD_PRELOAD={PRELOAD}",
            *(f"PROFD_CRASH_{name.upper()}={value}" for name, value in variables.items())]


def script(path: Path, text: str) -> Path:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def allow_core_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def record(profd: Profd, *command: Argument, status: int, options: Any = ()) -> Process:
    """`status` is as the command's parent would see it: below 0 for a signal."""
    return profd.run("record", "--crash-dir", FOLDER, *options, "--", *command, status=status)


def report_paths(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted((folder / FOLDER).glob("crash-*.json"), key=lambda path: path.stem.split("-")[2])


def only_report(folder: Path) -> Any:
    (path,) = report_paths(folder)
    return parse_report(path.read_text())


def listing(profd: Profd, *options: Argument) -> Any:
    return json.loads(profd.run("crashes", "--json", FOLDER, *options).stdout)


def addresses(thread: Any) -> list[int]:
    return [int(frame["address"], 16) for frame in thread["frames"] if not frame["inlined"]]


def assert_same_places(ours: list[int], gdbs: list[int]) -> None:
    """profd gives a caller's address less one."""
    assert len(ours) == len(gdbs) and all(theirs - own in (0, 1) for own, theirs in zip(ours, gdbs))


def need_kernel_cores() -> None:
    need_tools("gdb")
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
        pytest.skip("needs kernel.core_pattern=core")


def crash_with_core(processes: Processes, *command: Argument) -> tuple[int, Path]:
    need_kernel_cores()
    process = processes.run(*command, status=None, preexec_fn=allow_core_files)
    (core,) = processes.folder.glob("core*")
    return process.popen.returncode, core


def addresses_by_gdb(processes: Processes, program: Path, core: Path) -> dict[int, list[int]]:
    """The innermost frames of each thread, by its id."""
    gdb = processes.run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory",
                        "-x", WORKLOADS / "crasher_gdb.py", program, core)
    return {int(tid): frames for tid, frames in json.loads(gdb.stdout.splitlines()[-1]).items()}
