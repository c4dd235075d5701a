"""Makes a real JVM or Node.js one whose layout profd does not know, or one without symbols."""

import fcntl
import re
import subprocess
from pathlib import Path
from typing import Callable

import pytest

from support import Argument
from support.needs import need_tools
from support.node import find_node
from support.workloads import CACHE

JAVA_VERSION_SYMBOL = "_ZN19Abstract_VM_Version17_vm_major_versionE"


def make_jvm_unknown(pid: int) -> None:
    """Has one that has started say that it is Java 99."""
    need_tools("nm")
    start, path = re.findall(r"^(\w+)-.* (\S+/libjvm\.so)$",
                             Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)[0]
    symbols = subprocess.check_output(["nm", "--no-sort", path], text=True)
    (offset,) = re.findall(rf"^(\w+) \w {JAVA_VERSION_SYMBOL}$", symbols, re.MULTILINE)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(start, 16) + int(offset, 16))
        memory.write((99).to_bytes(4, "little"))


def changed_node(version: int, kind: str, change: Callable[[Path, Path], object]) -> list[Argument]:
    """The start of a command for a Node.js whose library `change` has copied."""
    executable = find_node(version).executable
    libraries = list((executable.parents[1] / "lib").glob("libnode.so.*"))
    if not libraries:
        pytest.skip(f"needs a Node.js {version} that has a libnode.so")
    (library,) = libraries
    copy = CACHE / f"{kind}-node-{library.stat().st_size}" / library.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    with open(copy.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not copy.exists():
            change(library, copy.with_name("partial"))
            copy.with_name("partial").rename(copy)
    # The loader then takes it for the library of that name.
    return ["sh", "-c", f'LD_PRELOAD="{copy}" LD_LIBRARY_PATH="{library.parent}" exec "$@"', "sh",
            executable]


def unknown_node(version: int) -> list[Argument]:
    """Its library lacks the constants of its frames."""
    return changed_node(version, "unknown", lambda library, copy: copy.write_bytes(
        library.read_bytes().replace(b"v8dbg_frametype", b"v8dbg_frametypo")))


def stripped_node(version: int) -> list[Argument]:
    need_tools("strip")
    return changed_node(version, "stripped", lambda library, copy: subprocess.check_call(
        ["strip", "-o", copy, library]))
