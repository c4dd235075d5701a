"""The versions of Node.js that the tests profile, and the JavaScript frames of a stack."""

import functools
import itertools
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Sequence

import pytest

from support import BUILD, WORKLOADS, Argument
from support.stream import Frame, Place, Sample, WithStack

# `dev` has the same lists.
IN_CI = (18, 26)
ALL = (18, 20, 22, 24, 25, 26)
SCRIPTS = WORKLOADS / "node"
MISSING = "[JavaScript frames missing]"


@dataclass(frozen=True)
class Node:
    version: int
    executable: Path

    def command(self, script: str, *arguments: Argument,
                flags: Sequence[str] = ()) -> list[Argument]:
        """Runs a script of tests/workloads/node."""
        return [self.executable, *flags, SCRIPTS / script, *arguments]

    @property
    def headers(self) -> Path:
        """The folder that holds node_api.h."""
        return self.executable.parents[1] / "include/node"


@functools.cache
def find_node(version: int) -> Node:
    """The machine's own stands in for one that is not installed, if it has that version."""
    executable = BUILD / f"node-{version}/bin/node"
    if executable.exists():
        return Node(version, executable.resolve())
    own = Node(version, Path(shutil.which("node") or "/usr/bin/node").resolve())
    header = own.headers / "node_version.h"
    if not header.exists() or f"#define NODE_MAJOR_VERSION {version}\n" not in header.read_text():
        pytest.skip(f"needs Node.js {version}, which ./dev test installs if micromamba is there")
    return own


def node_parameters(in_ci: Sequence[int] = IN_CI, only: Sequence[int] = ALL) -> list[Any]:
    """Those that CI leaves out are marked `full`."""
    return [pytest.param(version, marks=[] if version in in_ci else [pytest.mark.full])
            for version in only]


def with_collectors(*in_ci: tuple[str, int], collectors: Sequence[str] = ("bpf", "perf")) -> Any:
    """A mark that gives a test `sampler` and `node` in all pairs, but only these in CI."""
    return pytest.mark.parametrize("collector, node", [
        pytest.param(*pair, marks=[] if pair in in_ci else [pytest.mark.full])
        for pair in itertools.product(collectors, ALL)], indirect=True)


def is_javascript(frame: Frame) -> bool:
    """A function's frame, or a marker."""
    return frame.kind == "interpreted" and frame.path == "[javascript]"


def javascript_places(sample: WithStack) -> list[Place]:
    """Outermost first, with inlined functions and the marker of missing frames."""
    return [place for frame in sample.stack if is_javascript(frame)
            for place in frame.places or [Place("", "", 0)]]


def javascript_functions(sample: WithStack) -> list[str]:
    return [place.function for place in javascript_places(sample)]


def under_javascript(samples: Iterable[Sample], *chain: str) -> list[Sample]:
    """Those with these functions in a row. Native frames may lie between them."""
    def has_chain(functions: list[str]) -> bool:
        return any(tuple(functions[i:i + len(chain)]) == chain for i in range(len(functions)))

    return [sample for sample in samples if has_chain(javascript_functions(sample))]


def is_complete(sample: WithStack) -> bool:
    """Neither native nor JavaScript frames are marked as missing."""
    return sample.whole and MISSING not in javascript_functions(sample)


def assert_complete(samples: Sequence[Sample], share: float = 0.99) -> None:
    """So many stacks are whole, and so many of their JavaScript frames have names."""
    cut = [sample for sample in samples if not sample.whole]
    assert len(cut) <= (1 - share) * len(samples), (
        f"{len(cut)} of {len(samples)} are cut:\n{describe_javascript(cut)}")
    names = Counter(name for sample in samples for name in javascript_functions(sample))
    lacking = [sample for sample in samples if MISSING in javascript_functions(sample)]
    assert names and names[MISSING] + names[""] <= (1 - share) * names.total(), (
        f"{names[MISSING]} of {names.total()} are missing:\n{describe_javascript(lacking)}")


def describe_javascript(samples: Iterable[Sample], limit: int = 5) -> str:
    """The commonest stacks and what runs inside them, for a failed assertion's message."""
    def text(sample: Sample) -> str:
        names = [f"{place.function}:{place.line}" for place in javascript_places(sample)]
        shown = names if len(names) < 20 else [*names[:4], "...", *names[-12:]]
        return f"{' '.join(shown)} in {sample.user_frames[-2:]}{' (cut)' * (not sample.whole)}"

    return "\n".join(f"{count} x {stack}"
                     for stack, count in Counter(map(text, samples)).most_common(limit))


def line_of(script: str, text: str) -> int:
    """The number of the script's only line that holds the text."""
    lines = (SCRIPTS / script).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
