"""Finds a .NET SDK, and compiles C# with it. The compiler runs by itself, with no project to
restore, so nothing reaches for the network."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, WORKLOADS, Argument
from support.processes import Process, Processes
from support.stream import WithStack
from support.workloads import CACHE

INSTALLED = BUILD / "dotnet" / "lib" / "dotnet"
# Neither changes what profd sees. The second spares the tests a need for ICU.
SETTINGS = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}


@functools.cache
def dotnet_host() -> Path:
    found = shutil.which("dotnet") or shutil.which("dotnet", path=INSTALLED)
    if found and any(Path(found).resolve().parent.glob("sdk/*/Roslyn")):
        return Path(found).resolve()
    raise pytest.skip.Exception(
        "needs the .NET SDK: put dotnet on the PATH, or micromamba for ./dev test")


def _newest(pattern: str) -> Path:
    return max(dotnet_host().parent.glob(pattern),
               key=lambda path: [int(part) for part in path.name.split("-")[0].split(".")])


def build_dotnet(name: str) -> Path:
    """The assembly built from tests/workloads/dotnet/NAME.cs."""
    source = WORKLOADS / "dotnet" / f"{name}.cs"
    sdk, pack = _newest("sdk/[0-9]*"), _newest("packs/Microsoft.NETCore.App.Ref/*")
    folder = CACHE / hashlib.sha256(source.read_bytes() + bytes(sdk)).hexdigest()[:16]
    assembly = folder / f"{name}.dll"
    settings = assembly.with_suffix(".runtimeconfig.json")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not settings.exists():
            references = [f"-r:{path}" for path in pack.glob("ref/*/*.dll")]
            subprocess.run([dotnet_host(), sdk / "Roslyn" / "bincore" / "csc.dll", "-nologo",
                            "-noconfig", "-optimize", f"-out:{assembly}", source, *references],
                           check=True, env=os.environ | SETTINGS)
            framework = {"name": "Microsoft.NETCore.App",
                         "version": f"{pack.name.split('.')[0]}.0.0"}
            properties = {"System.Globalization.Invariant": True}
            settings.write_text(json.dumps(
                {"runtimeOptions": {"framework": framework, "configProperties": properties}}))
    return assembly


def dotnet_command(name: str, *arguments: Argument) -> list[Argument]:
    return [dotnet_host(), build_dotnet(name), *arguments]


def build_apphost(name: str, folder: Path) -> Path:
    """The program as `dotnet build` leaves it: a launcher of its own beside the assembly. It needs
    DOTNET_ROOT."""
    for path in build_dotnet(name).parent.glob(f"{name}.*"):
        shutil.copy(path, folder)
    template = (_newest("sdk/[0-9]*") / "AppHostTemplate" / "apphost").read_bytes()
    blank = hashlib.sha256(b"foobar").hexdigest().encode()
    launcher = folder / name
    launcher.write_bytes(template.replace(blank, f"{name}.dll".encode().ljust(len(blank), b"\0")))
    launcher.chmod(0o755)
    return launcher


def start_dotnet(processes: Processes, *command: Argument, **variables: str) -> Process:
    """Returns once it has printed "ready". A killed runtime leaves its sockets behind, so they get
    a folder of their own, whose path is short enough for a socket."""
    sockets = processes.enter_context(tempfile.TemporaryDirectory())
    process = processes.start(*command, env=os.environ | {"TMPDIR": sockets} | variables)
    process.wait_for("ready")
    return process


def ask(process: Process, line: str) -> str:
    """Has Events.cs do one thing, and returns its result."""
    start = f"done {process.stdout.count('done ') + 1} "
    process.send(line)
    process.wait_for(start)
    return process.stdout.rpartition(start)[2].strip()


def managed_functions(holder: WithStack) -> list[str]:
    """Outermost first, without the runtime's own dispatch of exceptions."""
    return [frame.function for frame in holder.user_frames
            if frame.kind == "jit" and not frame.function.startswith("System.Runtime.EH.")]


def traces_in(pid: int) -> list[str]:
    """The threads, mappings, sessions, open files and files in /tmp by which profd shows in a
    process. The agent, which is never unloaded, does not count."""
    proc = Path(f"/proc/{pid}")
    own_pid = (proc / "status").read_text().partition("NSpid:")[2].splitlines()[0].split()[-1]
    found = (proc / "maps").read_text().splitlines()
    for path in [*proc.glob("fd/*"), *proc.glob("task/*/comm")]:
        with contextlib.suppress(OSError):
            found.append(os.readlink(path) if path.is_symlink() else path.read_text())
    found += [path.name for path in proc.glob(f"root/tmp/*-{own_pid}.*")]
    marks = ("profd-coreclr", f"jit-{own_pid}.dump", f"perf-{own_pid}.map")
    traces = [text for text in found if any(mark in text for mark in marks)]
    # Beside the one on which the runtime listens, each session has a socket with that path.
    sockets = (proc / "net/unix").read_text().count(f"/dotnet-diagnostic-{own_pid}-")
    return traces + ["a session"] * (sockets - 1)
