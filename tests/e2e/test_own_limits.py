"""Under any ulimit, profd works or says which one to raise. A command that has started finishes."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

from support import PROFD
from support.host import children
from support.processes import wait_until
from support.stock import PYTHON
from support.terminal import Terminal

KIB, MIB = 1 << 10, 1 << 20
# From the least with which the dynamic loader gets to main(), to one that is enough.
SWEEPS = {
    "nofile": ("-n", [4, 8, 20, 35, 36, 38, 41, 45, 50, 56, 256 + 8 * os.cpu_count()]),
    "as": ("-v", [size * MIB for size in (32, 64, 72, 76, 80, 84, 92, 100, 128, 4096)]),
    "data": ("-d", [size * MIB for size in (2, 40, 50, 52, 56, 64, 2048)]),
    "fsize": ("-f", [0, 1, 100, KIB, 4 * KIB, 64 * MIB]),
    "nproc": ("-u", [1, 2, 3, 4, 5, 6, 7, 8, 32]),
}
# Needs no process and no file of its own.
SCRIPT = "echo begun; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; echo done; exit 3"
COMMANDS = {
    "record": ["record", "--", "sh", "-c", SCRIPT],
    "ptrace": ["record", "--collector", "ptrace", "-o", "x.html", "--", "sh", "-c", SCRIPT],
    "attach": ["attach", "-d", "0.1"],
    "top": ["top", "-d", "0.1"],
    "dump": ["dump"],
}


def run_within(login, program, limit, value, words):
    """Its outputs are a pipe, which no limit on files concerns. Returns the status and both."""
    reading, writing = os.pipe()
    process = login.start("prlimit", "--core=0", f"--{limit}={value}", program, *words,
                          stdout=writing, stderr=writing)
    os.close(writing)
    with open(reading) as pipe:
        text = pipe.read()
    return process.wait(None), text


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("limit", SWEEPS)
def test_sweep(host, workload, limit, name):
    # Root has no limit on processes, and other tests' processes must not count.
    login = host.log_in(70000 + os.getpid()) if limit == "nproc" else host.root
    words = COMMANDS[name]
    is_record = words[0] == "record"
    if not is_record:
        words = [*words, login.start("nice", host.install(workload("spin.c")), 600).pid]
    option, values = SWEEPS[limit]

    statuses = []
    for value in values:
        status, text = run_within(login, host.program, limit, value, words)
        assert status in (1, 3 if is_record else 0), (value, text)
        assert status != 1 or f"`ulimit {option}`" in text, (value, text)
        lines = text.splitlines()
        assert ("begun" in lines) == ("done" in lines), (value, text)
        statuses.append(status)
    assert statuses[-1] != 1
    assert statuses[0] == 1 or (limit == "fsize" and name in ("top", "dump"))


def test_a_low_soft_limit_on_files_is_only_the_commands(processes):
    run = processes.run("prlimit", "--nofile=4:4096", PROFD, "record", "--",
                        "sh", "-c", "ulimit -n")
    assert run.stdout == "4\n"


FORKER = """import os, sys, time
while sys.argv[1:] and not (os.path.exists(sys.argv[1]) and os.path.getsize(sys.argv[1])):
    time.sleep(0.01)
ends, count = os.pipe(), 0
try:
    while os.fork():
        count += 1
    os.close(ends[1])
    os.read(ends[0], 1)
except BlockingIOError:
    print("forks:", count, flush=True)
    os.close(ends[1])
    for _ in range(count):
        os.wait()"""


def test_command_can_start_as_many_tasks_as_alone(host):
    login = host.log_in(70000 + os.getpid())
    command = [PYTHON, "-Sc", FORKER]
    assert run_within(login, "env", "nproc", "12:64", command) == (0, "forks: 11\n")
    status, text = run_within(login, host.program, "nproc", "12:64",
                              ["record", "--", *command, "profile.profd"])
    assert (status, re.findall(r"forks: \d+", text)) == (0, ["forks: 11"])
    assert "ulimit" not in text


def test_tasks_that_a_hard_limit_takes_from_the_command_are_told_of(host):
    _, text = run_within(host.log_in(70000 + os.getpid()), host.program, "nproc", "12:12",
                         ["record", "--", PYTHON, "-Sc", FORKER, "profile.profd"])
    fewer, forks = re.search(r"(?s)can start (\d+) tasks fewer.*forks: (\d+)", text).groups()
    assert int(fewer) + int(forks) == 11


@pytest.mark.parametrize("spare", [0, 3])
def test_descriptors_that_run_out_later_are_named_in_the_summary(
        sampler, processes, workload, spare):
    target = processes.start_ready("sh", "-c", 'echo ready; read -r x; exec "$0" 600',
                                   workload("spin.c"))
    recording = sampler.attach(target.pid)
    wait_until(lambda: recording.path.exists() and recording.path.stat().st_size, "it writes")
    profd = recording.process.pid
    used = {int(name) for name in os.listdir(f"/proc/{profd}/fd")}
    limit = sorted(set(range(len(used) + spare + 1)) - used)[spare]
    resource.prlimit(profd, resource.RLIMIT_NOFILE, (limit, limit))
    target.send()
    target.wait_for_cpu(0.3)

    assert not recording.stop().under("main", "descend", "work")
    assert recording.process.stderr.count("too many files open, so stacks may be cut") == 1
    assert "`ulimit -n`" in recording.process.stderr


# Without a limit from its start, malloc would reserve room that a later limit cannot take away.
LIMITED_PROFD = ("prlimit", f"--as={4096 * MIB}", PROFD)
# Each round has a long command line of its own, for which profd needs more memory.
GROWING_ROUND = "n=$((n+1)); /usr/bin/python3 -c 'import ssl, sqlite3' $(printf %04000d $n)"


def starve(pid):
    """Leaves enough to load profd anew, and less than it is using."""
    resource.prlimit(pid, resource.RLIMIT_AS, (36 * MIB, 36 * MIB))


@pytest.mark.collectors("perf", "ptrace")
def test_a_record_that_runs_out_of_memory_goes_on_as_a_wrapper(processes, collector):
    script = ("trap 'echo signalled' USR2; echo $((6*7)); "
              f"until [ -e go ]; do {GROWING_ROUND}; done; read -r x; echo got$x")
    terminal = Terminal(processes, *LIMITED_PROFD, "record", "--collector", collector, "-F", 4999,
                        "--", "sh", "-c", script)
    profd = terminal.process.pid
    terminal.wait_for("42\r")
    command = children(profd)[0]
    starve(profd)
    terminal.wait_for("`ulimit -v`")
    wait_until(lambda: b"await-command" in Path(f"/proc/{profd}/cmdline").read_bytes(), "it waits")

    terminal.process.signal(signal.SIGUSR2)
    terminal.wait_for("signalled\r")
    assert command in children(profd)
    (processes.folder / "go").touch()
    terminal.type("it\n")
    terminal.wait_for("gotit")
    terminal.process.wait(1)
    assert terminal.output.count("signalled\r") == 1


def test_top_gives_the_terminal_back_before_its_message(processes):
    target = processes.start("sh", "-c", f"while :; do {GROWING_ROUND}; done")
    terminal = Terminal(processes, *LIMITED_PROFD, "top", target.pid)
    enter_screen, leave_screen = "\x1b[?1049h", "\x1b[?1049l"
    terminal.wait_for(enter_screen)
    terminal.wait_for("Hz")
    starve(terminal.process.pid)
    terminal.wait_for("`ulimit -v`")
    terminal.process.wait(1)
    assert leave_screen in terminal.output.partition("not enough memory")[0]
