"""How often `diff --fail-above 5` errs on five runs a side of gzip, beside a CPU hog."""

import itertools
import random
from pathlib import Path
from typing import Iterator

from bench.figures import Figure, progress
from bench.runs import Settings, scratch
from support.profd import Profd
from support.workloads import build_workload

RUNS = 5
LETTERS = 1_000_000
COMPARISONS_FOR_A_SECOND = 2
WORK = {"old": 1, "same": 1, "more": 1.3}


def run(settings: Settings) -> Iterator[Figure]:
    count = max(round(COMPARISONS_FOR_A_SECOND * settings.seconds), 1)
    failures = {"same": 0, "more": 0}
    with scratch() as processes:
        profd = Profd(processes)
        text = bytes(random.Random(1).choices(b"etaoin shrdlu", k=2 * LETTERS))
        for side, factor in WORK.items():
            (processes.folder / side).write_bytes(text[:round(factor * LETTERS)])
        processes.start(build_workload("spin.c"), 1_000_000)
        for _ in range(count):
            paths: dict[str, list[Path]] = {side: [] for side in WORK}
            for _, side in itertools.product(range(RUNS), WORK):
                recording = profd.launch("gzip", "--keep", "--force", side, frequency=4999)
                recording.process.wait()
                paths[side].append(recording.path)
            for side in failures:
                gate = profd.run("diff", "--fail-above=5", *paths["old"], "vs", *paths[side],
                                 status=None)
                failures[side] += bool(gate.popen.returncode)
                progress(f"{side}: {gate.stderr.splitlines()[:1]}")
    yield Figure("The gate: identical comparisons that fail", "%", 100 * failures["same"] / count,
                 target=5)
    yield Figure("The gate: comparisons with 30% more work that pass", "%",
                 100 * (count - failures["more"]) / count, target=5)
