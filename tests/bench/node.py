"""JavaScript's frames on the TypeScript compiler: cost beside perf, slowdown and memory."""

from pathlib import Path
from typing import Iterator, Sequence

from bench.engines import Compiler, measure
from bench.figures import Figure, progress
from bench.runs import Settings
from support import BUILD, ROOT, WORKLOADS, Argument

NODE = BUILD / "node-26/bin/node"
FLAGS_FOR_PERF = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def command(_: Path, flags: Sequence[str]) -> list[Argument]:
    return [NODE, *flags, WORKLOADS / "compilers/tsc.cjs", ROOT / "analysis/viewer/page"]


def run(settings: Settings) -> Iterator[Figure]:
    if not NODE.exists():
        progress("node: SKIPPED. It needs Node.js 26, which ./dev bench installs if micromamba is "
                 "there.")
        return
    yield from measure(Compiler("tsc", command, FLAGS_FOR_PERF, "--cpu-prof"), settings)
