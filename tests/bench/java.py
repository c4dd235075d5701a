"""Java's frames on javac: cost beside perf, slowdown beside Flight Recorder, and memory."""

import zipfile
from pathlib import Path
from typing import Iterator, Sequence

from bench.engines import Compiler, measure
from bench.figures import Figure, progress
from bench.runs import Settings
from support import BUILD, WORKLOADS, Argument

JDK = BUILD / "jvm-25/lib/jvm"
PACKAGE = "java.base/java/util/regex/"


def command(folder: Path, flags: Sequence[str]) -> list[Argument]:
    with zipfile.ZipFile(JDK / "lib/src.zip") as sources:
        sources.extractall(folder, [name for name in sources.namelist()
                                    if name.startswith(PACKAGE)])
    return [JDK / "bin/java", *flags, WORKLOADS / "compilers/Javac.java", folder / "java.base"]


def run(settings: Settings) -> Iterator[Figure]:
    if not JDK.exists():
        progress("java: SKIPPED. It needs Java 25, which ./dev bench installs if micromamba is "
                 "there.")
        return
    yield from measure(Compiler("javac", command, ["-XX:+PreserveFramePointer"], "Flight Recorder",
                                lambda pid: [JDK / "bin/jcmd", pid, "Compiler.perfmap"]), settings)
