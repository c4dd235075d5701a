"""The CPythons that the tests profile, and the Python frames of a stack."""

import functools
import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Sequence

import pytest

from support import BUILD, WORKLOADS, Argument
from support.processes import Process, Processes
from support.stock import PYTHON
from support.stream import Frame, Place, Sample, WithStack, seconds
from support.threads import wait_until_blocked
from support.workloads import build_workload

# Debian's is 3.11, stripped and static. `dev` installs the others. A "t" means free-threaded.
IN_CI = ("debian", "3.9", "3.14t", "3.15")
ALL = (*IN_CI, "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14")
SCRIPTS = WORKLOADS / "python"
MISSING = "[Python frames missing]"
COLLECTING = "[garbage collection]"
# Of each chain in chains.py.
CHAIN_DEPTH = 30


@dataclass(frozen=True)
class Python:
    executable: Path

    def command(self, script: str, *arguments: Argument) -> list[Argument]:
        """Runs a script of tests/workloads/python, with only the standard library."""
        return [self.executable, "-BES", SCRIPTS / script, *arguments]

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """sysconfig's variables."""
        script = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
        return dict(json.loads(subprocess.check_output([self.executable, "-Ic", script])))

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.config["py_version_short"].split(".")))


@functools.cache
def find_python(name: str) -> Python:
    executable = Path(PYTHON) if name == "debian" else BUILD / f"python-{name}/bin/python3"
    if not executable.exists():
        pytest.skip(f"needs Python {name}, which ./dev test installs if micromamba is there")
    return Python(executable.resolve())


def python_parameters(in_ci: Sequence[str] = IN_CI, only: Sequence[str] = ALL) -> list[Any]:
    """Those that CI leaves out are marked `full`."""
    return [pytest.param(name, marks=[] if name in in_ci else [pytest.mark.full]) for name in only]


def is_python(frame: Frame) -> bool:
    """A function's frame, or a marker."""
    return frame.kind == "interpreted" and frame.path == "[python]"


def python_places(sample: WithStack) -> list[Place]:
    """Outermost first. They include the marker of missing frames, but not the collector's."""
    return [frame.places[0] if frame.places else Place("", "", 0) for frame in sample.stack
            if is_python(frame) and frame.function != COLLECTING]


def python_functions(sample: WithStack) -> list[str]:
    return [place.function for place in python_places(sample)]


def under_python(samples: Iterable[Sample], *chain: str) -> list[Sample]:
    """Those with these Python functions in a row. Native frames may lie between them."""
    def has_chain(functions: list[str]) -> bool:
        return any(tuple(functions[i:i + len(chain)]) == chain for i in range(len(functions)))

    return [sample for sample in samples if has_chain(python_functions(sample))]


def is_complete(sample: WithStack) -> bool:
    """Neither native nor Python frames are marked as missing."""
    return sample.whole and MISSING not in python_functions(sample)


def assert_sampled(samples: Sequence[Sample], cpu_seconds: float, *chain: str) -> None:
    """These Python functions ran for so long. The timer can miss some of that on a busy host."""
    found = under_python(samples, *chain)
    assert seconds(found) > 0.7 * cpu_seconds, f"{chain}, among:\n{describe_python(samples)}"


def describe_python(samples: Iterable[Sample], limit: int = 5) -> str:
    """The commonest Python stacks and what runs inside them, for a failed assertion's message."""
    def text(sample: Sample) -> str:
        names = [f"{place.function}:{place.line}" for place in python_places(sample)]
        shown = names if len(names) < 40 else [*names[:10], "...", *names[-20:]]
        return f"{' '.join(shown)} in {sample.user_frames[-1:]}{' (cut)' * (not sample.whole)}"

    return "\n".join(f"{count} x {stack}"
                     for stack, count in Counter(map(text, samples)).most_common(limit))


def is_part_of(part: Sequence[object], whole: Sequence[object]) -> bool:
    """Whether `part` is `whole` with any of its items left out."""
    rest = iter(whole)
    return all(item in rest for item in part)


def line_of(script: str, text: str) -> int:
    """The number of the script's only line that holds the text."""
    lines = (SCRIPTS / script).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def symbol_address(program: Path, symbol: str) -> int:
    """Of one that the file exports."""
    symbols = subprocess.check_output(["nm", "--dynamic", program], text=True)
    (address,) = (line.split()[0] for line in symbols.splitlines() if line.endswith(f" {symbol}"))
    return int(address, 16)


def build_extension(python: Python) -> Path:
    """The folder that holds the module `extension`."""
    return build_workload("python/extension.c", "-shared", "-fPIC", "-fno-optimize-sibling-calls",
                          f"-I{python.config['INCLUDEPY']}", name="extension.so").parent


def start_held_still(python: Python, processes: Processes, spin_seconds: float = 0) -> Process:
    """held_still.py, once each of its threads is blocked at its point."""
    target = processes.start_ready(*python.command("held_still.py", spin_seconds))
    wait_until_blocked(target.pid)
    return target


def true_stacks(held_still: Process) -> dict[int, tuple[str, list[Place]]]:
    """Lets the threads spin. By tid, the point and the stack that each was blocked at."""
    held_still.send()
    held_still.wait_for("done")
    return {int(tid): (point, [Place(*place) for place in stack])
            for tid, (point, stack) in json.loads(held_still.stdout.splitlines()[1]).items()}


def is_true_chain(places: Sequence[Place]) -> bool:
    """Whether chains.py can have these frames. Only the lines of callers in a chain are checked."""
    chain = places[3:]
    if [place.function for place in places[:3]] != ["<module>", "main", "switch"]:
        return False
    letter = chain[0].function[:1] if chain else ""
    return (len(chain) <= CHAIN_DEPTH
            and all(place[:2] == (f"{letter}{n}", f"<{letter}>") for n, place in enumerate(chain))
            and all(place.line == 2 * n + 2 for n, place in enumerate(chain[:-1])))
