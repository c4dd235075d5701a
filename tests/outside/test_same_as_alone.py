"""Each program prints the same and ends the same in every way of running as it does alone."""

import collections
import contextlib
import difflib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from outside.programs import PROGRAMS
from outside.run import Login, Run
from outside.ways import ALONE, INJECT, WAYS
from support import PROFD
from support.agent import PRELOAD
from support.processes import Processes
from support.user import ordinary_user

LINES_SHOWN = 60
MESSAGE = re.compile(r"^profd: (?!sampling ).*(?:\n {7}.*)*", re.MULTILINE)


@contextlib.contextmanager
def logged_in(program, folder):
    """Gives the login, and the command as that can run it."""
    command = program.command()
    if not program.as_user:
        with Processes(folder) as processes:
            yield Login(processes, PROFD, PRELOAD), command
        return
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid=2, for an ordinary user to record")
    with ordinary_user() as user:
        preload = user.copy_agent()
        yield (Login(user.processes, user.profd.program, preload),
               [user.copy(word) if isinstance(word, Path) else word for word in command])


def faults_of(run, expected):
    difference = list(difflib.unified_diff(expected.splitlines(), run.behaviour().splitlines(),
                                           "alone", "with profd", lineterm="", n=2))
    if difference:
        yield "\n".join(difference[:LINES_SHOWN])
    if not run.was_at_work:
        yield f"{run.way.while_running.__name__} was never true of {run.program.process}"
    try:
        run.way.afterwards(run.program, run.folder)
    except (AssertionError, FileNotFoundError) as error:
        yield str(error)


@pytest.mark.timeout(0)
@pytest.mark.parametrize("program", [
    pytest.param(program, id=program.name, marks=[pytest.mark.full] * program.full)
    for program in PROGRAMS])
def test_program(program, tmp_path_factory, pytestconfig):
    by_name = {way.name: way for way in [ALONE, *WAYS, INJECT]}
    chosen = [by_name[name] for name in pytestconfig.getoption("way") or []]
    compare(program, chosen or WAYS + [INJECT] * program.takes_injection, tmp_path_factory)


@pytest.mark.full
@pytest.mark.timeout(0)
@pytest.mark.parametrize("program", [pytest.param(program, id=program.name) for program in PROGRAMS
                                     if not program.takes_injection])
def test_injected_or_refused(program, tmp_path_factory):
    compare(program, [INJECT], tmp_path_factory)


def compare(program, ways, tmp_path_factory):
    with (ThreadPoolExecutor(1 + len(ways) if program.side_by_side else 1) as pool,
          logged_in(program, tmp_path_factory.mktemp("run")) as (login, command)):
        alone, *others = runs = [
            Run(program, way, login, login.processes.folder / f"{number:02}")
            for number, way in enumerate([ALONE, *ways])]
        list(pool.map(lambda run: run.perform(command), runs))

        expected = alone.behaviour()
        if alone.status != program.status or not re.search(program.prints, expected):
            pytest.fail(f"it did not do its work even alone:\n{expected[-6000:]}", pytrace=False)
        ways_by_fault = collections.defaultdict(list)
        for run in others:
            for fault in faults_of(run, expected):
                ways_by_fault[fault].append(run.way.name)
        if ways_by_fault:
            said = {line for run in others for line in MESSAGE.findall(run.messages.decode())}
            report = [f"#### {', '.join(names)}\n{fault}" for fault, names in ways_by_fault.items()]
            pytest.fail("\n".join([*report, *sorted(said)[:10]]), pytrace=False)
