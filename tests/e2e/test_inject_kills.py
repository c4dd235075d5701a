"""However profd dies while it injects, a busy program runs on, and passes all its own checks."""

import contextlib
import itertools
import os
import random
import select
import signal
import time
from pathlib import Path

import pytest

from support import PROFD
from support.injection import has_library, inject, inject_words
from support.processes import Processes, wait_until

BUSY = ["registers", "rseq", "allocate", "dlopen", "fork"]
SLEEPING = ["signals", "nanosleep", "poll", "select", "semaphore", "read"]
# A stop gives this call an EINTR, which only a living tracer can take back.
NEEDS_TRACER = ["epoll"]
NO_SUCH_STEP = 3


@pytest.fixture
def checker(workload, tmp_path):
    program = workload("inject/checker.c", "-rdynamic", "-mno-red-zone")

    @contextlib.contextmanager
    def checked(*works):
        with Processes(tmp_path) as processes:
            target = processes.start_ready(program, *works)
            yield processes, target
            with contextlib.suppress(BrokenPipeError):
                target.send()
            assert (target.wait(None), target.stdout) == (0, "ready\ncorrect\n"), works
    return checked


@pytest.fixture
def kill_at(workload):
    killer = workload("inject/killer.c")

    def kill(processes, whom, step, target):
        """Whether profd had that many steps."""
        run = processes.run(killer, whom, step, PROFD, *inject_words(target.pid), status=None)
        assert run.popen.returncode in (0, NO_SUCH_STEP), run
        return run.popen.returncode == 0
    return kill


@pytest.mark.parametrize("work", BUSY + SLEEPING + NEEDS_TRACER)
def test_each_work_is_borrowed_from(work, checker, profd):
    with checker(work) as (_, target):
        inject(profd, target)


def test_killed_with_its_helpers_at_each_step(checker, kill_at):
    loaded = []
    for step in itertools.count(1):
        with checker(SLEEPING[step % len(SLEEPING)], "nanosleep") as (processes, target):
            if not kill_at(processes, "all", step, target):
                break
            loaded.append(has_library(target.pid))
    assert loaded.count(False) > 8 and loaded.count(True) > 8


def family(pid):
    yield pid
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from family(int(child))


def kill_after(processes, whom, seconds, target):
    profd = processes.start(PROFD, *inject_words(target.pid))
    time.sleep(seconds)
    helpers = []
    for pid in family(profd.pid):
        with contextlib.suppress(ProcessLookupError):
            helpers.append(os.pidfd_open(pid))
    for each in helpers if whom == "all" else helpers[:1]:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(each, signal.SIGKILL)
    for each in helpers:
        wait_until(lambda: select.select([each], [], [], 0)[0], "profd's processes have ended")
        os.close(each)


@pytest.mark.timeout(0)
@pytest.mark.parametrize("count", [12, pytest.param(1000, marks=pytest.mark.full)])
def test_killed_at_random(count, checker, kill_at, profd):
    loaded = 0
    for seed in range(count):
        dice = random.Random(seed)
        whom = dice.choice(["all", "first"])
        # A thread that sleeps is preferred, so half of the programs have none.
        sleeping = SLEEPING + NEEDS_TRACER * (whom == "first")
        works = dice.choices(BUSY, k=3) + dice.choices(sleeping, k=dice.choice([0, 5]))
        with checker(*dice.sample(works, len(works))) as (processes, target):
            if seed % 2:
                kill_at(processes, whom, dice.randint(1, 50), target)
            else:
                kill_after(processes, whom, dice.expovariate(1 / 0.08), target)
            loaded += has_library(target.pid)
            # What a killed profd has left is no obstacle to the next.
            if seed % 4 == 0:
                inject(profd, target)
    print(f"{loaded} of {count} were killed after the load")
    assert loaded
