"""Rows that run Python's own tests, from where Debian installs them."""

from pathlib import Path
from typing import Any, Iterable, Sequence
from xml.etree import ElementTree

from outside.program import Program
from support import Argument
from support.needs import need_files
from support.stock import PYTHON

# Each of these needs a thread or a child to get its turn within a second or less, so a busy machine
# can fail it alone too. They run only in the full suite, and there one way at a time.
RACING = {
    "threading": [
        "BarrierTests.test_*timeout",
        "ConditionTests.test_notify",
        "ConditionTests.test_waitfor_timeout",
        "EventTests.test_set_and_clear",
    ],
    "threadsignals": ["test_interrupted_timed_acquire"],
    "signal": ["test_stress_modifying_handlers"],
    "subprocess": [
        "test_communicate_timeout*",
        "test_leak_fast_process_del_killed",
        "test_run_with_shell_timeout_and_capture_output",
        "test_wait_timeout",
        "test_zombie_fast_process_del",
    ],
    "os": ["test_utime_current*"],
}
# Most of this class repeats its base with select() for poll(), which only communicate() calls.
REPEATED = {"subprocess": ["ProcessTestCaseNoPoll.test_[!c]*", "ProcessTestCaseNoPoll.test_c[!o]*"]}
TIMES = [r"^\d+:\d\d:\d\d load avg: [\d.]+ ", r" -- test_\w+ passed.*", r"^test_\w+ passed in .*\n",
         r"^Total duration: .*", r"^Executing <.* took [\d.]+ seconds\n"]


def _outcomes(folder: Path) -> str:
    report = folder / "results.xml"
    lines = []
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        ends = [f"{end.tag} {end.get('type', '')}" for end in case
                if end.tag in ("skipped", "failure", "error")]
        lines.append(f"{case.get('name')}: {', '.join(ends) or 'passed'}")
    return "\n".join(lines)


def _row(name: str, modules: Sequence[str], choice: Sequence[str], **fields: Any) -> Program:
    def command() -> list[Argument]:
        need_files("/usr/lib/python3.11/test/test_os.py")
        return [PYTHON, "-m", "test", "--junit-xml", "results.xml", *choice,
                *(f"test_{module}" for module in modules)]

    return Program(f"python-{name}", command, "python3", r"Tests result: SUCCESS(?s:.*): passed",
                   varying=TIMES, results=_outcomes, patience_seconds=600, **fields)


def _patterns(option: str, table: dict[str, list[str]], modules: Iterable[str]) -> list[str]:
    return [f"{option}=test.test_{module}*.{pattern}"
            for module in modules for pattern in table.get(module, [])]


def python_tests(*modules: str, **fields: Any) -> Program:
    ignored = _patterns("--ignore", RACING, modules) + _patterns("--ignore", REPEATED, modules)
    return _row(modules[0], modules, ignored, **fields)


def racing_python_tests() -> Program:
    return _row("racing", list(RACING), _patterns("--match", RACING, RACING), side_by_side=False,
                full=True)


def repeated_python_tests() -> Program:
    choice = _patterns("--match", REPEATED, REPEATED) + _patterns("--ignore", RACING, REPEATED)
    return _row("repeated", list(REPEATED), choice, full=True)
