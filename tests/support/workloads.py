"""Compiles the programs in tests/workloads, each variant once."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

from support import BUILD, ROOT, WORKLOADS, Argument

CACHE = BUILD / "workloads"
COMPILERS = {".c": "gcc", ".cc": "g++", ".cs": "mcs", ".go": "go", ".java": "javac",
             ".rs": "rustc", ".S": "gcc"}
# As distributions build: optimised, with no frame pointers. Later flags override these.
C_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}",
           f"-I{BUILD}"]
# conda-forge's Go comes with cgo turned off.
GO_SETTINGS = {"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "1", "CC": "gcc"}


def _command(compiler: str, source: Path, flags: list[str]) -> list[str]:
    if Path(compiler).name == "go":
        return [compiler, "build", "-o", "{output}", *flags, str(source)]
    if compiler == "javac":
        return ["javac", "-d", ".", *flags, str(source)]
    if compiler == "mcs":
        return ["mcs", "-debug", "-warn:0", *flags, str(source)]
    defaults = [] if compiler == "rustc" else C_FLAGS
    return [compiler, *defaults, str(source), *flags, "-o", "{output}"]


def _fingerprint(command: list[str]) -> str:
    """Changes with the command, the files that it names and the headers that it may include."""
    inputs = [Path(word) for word in command if os.path.isfile(word)]
    inputs += sorted([*WORKLOADS.rglob("*.h"), *(ROOT / "agent").rglob("*.h")])
    state = (command, [int(path.stat().st_mtime) for path in inputs])
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def build_workload(source: str | Path, *flags: Argument, compiler: str | None = None,
                   name: str | None = None) -> Path:
    """The program built from `source` in tests/workloads. It is shared: copy it to change it."""
    path = WORKLOADS / source
    command = _command(compiler or COMPILERS[path.suffix], path, [str(flag) for flag in flags])
    folder = CACHE / _fingerprint(command)
    program = folder / (name or path.stem)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run([str(program) if word == "{output}" else word for word in command],
                           check=True, cwd=folder, env=os.environ | GO_SETTINGS)
    return program
