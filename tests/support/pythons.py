"""The CPythons that the tests profile, and the Python frames of a stack."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import pytest

from support import BUILD, WORKLOADS, Argument
from support.stock import PYTHON
from support.stream import Frame, Place, WithStack

# Debian's is 3.11, stripped and static. `dev` installs the others. A "t" means free-threaded.
IN_CI = ("debian", "3.9", "3.14t", "3.15")
ALL = (*IN_CI, "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14")
SCRIPTS = WORKLOADS / "python"
MISSING = "[Python frames missing]"
COLLECTING = "[garbage collection]"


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
