"""--tasks on Python programs, against asyncio.all_tasks()."""

import json
import re

import pytest

from support.host import ALICE, inner_pid
from support.needs import need_tools
from support.processes import wait_until
from support.pythons import (MISSING, SCRIPTS, describe_python, find_python, line_of,
                             python_places)
from support.service import Service
from support.stream import seconds
from support.tasks import (WORD, assert_counted_once, assert_turns, dump_tasks, elapsed, scribble,
                           stop, task_samples, unread)
from support.threads import wait_until_blocked

CROWD = 500
# gcore writes out all address space that is reserved.
SMALL_CORE = ["prlimit", "--stack=1048576", "env", "MALLOC_ARENA_MAX=1"]
oldest_and_newest_in_ci = pytest.mark.pythons(in_ci=["3.9", "3.15"])


def start_parked(processes, python, count, *wrapper):
    target = processes.start_ready(*wrapper, *python.command("tasks.py", "parked", count))
    wait_until_blocked(target.pid)
    return target


def all_tasks(target):
    """By name, the frames of each task but the one that prints them, outermost first."""
    target.send()
    target.wait_for("done")
    lines = target.stdout.splitlines()
    names = json.loads(lines[2])
    return {names[task]: chain for task, chain in json.loads(lines[0])["chains"].items()}


def dumped(report):
    assert sum(group["count"] for group in report["tasks"]) == len(by_name(report))
    return {name: [[frame["function"], frame["line"]] for frame in reversed(group["frames"])]
            for name, group in by_name(report).items()}


def by_name(report):
    return {member["name"]: group | member
            for group in report["tasks"] for member in group["members"]}


def test_a_dump_agrees_with_all_tasks(profd, processes, python):
    target = start_parked(processes, python, CROWD)
    report = dump_tasks(profd, "--no-inline", target.pid)
    truth = all_tasks(target)
    assert len(truth) == CROWD + 15
    assert dumped(report) == truth
    assert report["tasks"][-1]["count"] == CROWD and not report["notes"]

    tasks = by_name(report)
    assert {name for name, task in tasks.items() if task["state"] == "runnable"} == {"new", "woken"}
    reasons = {"locker": "acquire", "consumer": "get", "nested": "sleep", "gatherer": "gather",
               "parent": "Task", "by hand": "Future", "in Python": "sleep"}
    assert {name: tasks[name]["reason"].split(".")[-1] for name in reasons} == reasons
    assert {name: task["awaits"] for name, task in tasks.items() if "awaits" in task} == {
        "parent": "child ü"}


@pytest.mark.pythons(in_ci=["3.15"], only=["debian", "3.9", "3.12", "3.14", "3.15"])
def test_a_core_agrees_too(profd, processes, python):
    need_tools("gdb")
    target = start_parked(processes, python, CROWD, *SMALL_CORE)
    processes.run("gdb", "-nx", "-batch", "--readnever", "-p", target.pid, "-ex", "gcore saved")
    core = processes.folder / "saved"
    report = dump_tasks(profd, "--no-inline", core)
    text, private = (profd.run("dump", "--tasks", "--no-inline", *options, core).stdout
                     for options in ([], ["--private"]))
    core.unlink()
    assert dumped(report) == all_tasks(target)
    assert 'Task "parent" (awaits "child ü"): sleeping in Task\n' in text
    assert len(re.findall(r" member at ", text)) == 1 and "\n500 asyncio tasks: sleeping" in text
    assert "child" not in private and "\n500 asyncio tasks: sleeping" in private


@pytest.mark.narrow("perf")
@pytest.mark.narrow("ptrace")
@pytest.mark.pythons(in_ci=["3.14t"])
def test_record_finds_those_of_a_program_that_has_yet_to_import_asyncio(profd, python, collector):
    recording = profd.launch(*python.command("tasks.py", "turns", 40), tasks=True, no_inline=True,
                             collector=collector)
    recording.process.wait_for("ready")

    def has_run_for_a_second():
        recording.process.send()
        sums = re.findall(r"^\d+ (\d+) $", recording.process.stdout, re.MULTILINE)
        return sums and int(sums[-1]) > 40 * 1e9

    wait_until(has_run_for_a_second, "the tasks have slept")
    recording.process.popen.stdin.close()
    profile = recording.finish()
    assert max(each.task_count for each in profile.under("take_turns", "long")) > 20
    assert not [note for note in profile.notes if "tasks" in note]
    assert "Where asyncio tasks wait" in recording.process.stderr


def test_a_crowd_takes_few_samples_and_without_the_option_a_hint(profd, processes):
    target = start_parked(processes, find_python("debian"), CROWD)
    profile = profd.attach(target.pid, tasks=True, duration=0.5, no_inline=True).finish()
    crowd = profile.under("member", "Event.wait")
    assert {(each.task_count, each.system_call) for each in crowd} == {(CROWD, "Event.wait")}
    assert seconds(crowd) == pytest.approx(CROWD * elapsed(profile), rel=0.03)
    assert len(crowd) <= len(profile.watermarks) + 1
    # Its thread is running it.
    assert {each.task_count for each in profile.under("park_each_kind")} == {0}

    plain = profd.attach(target.pid, mode="wall", duration=0.1, no_inline=True)
    assert not task_samples(plain.finish())
    assert "asyncio tasks are on no thread" in plain.process.stderr


@pytest.mark.pythons(in_ci=["debian"])
def test_one_that_awaits_something_else_at_the_same_address_is_seen_to_move(profd, processes,
                                                                            python):
    target = processes.start_ready(*python.command("tasks.py", "turns", 20))
    assert_counted_once(assert_turns(target, profd, "short", "long"), "take_turns", 20)


@pytest.mark.pythons(in_ci=["3.14t"])
def test_one_that_runs_is_counted_once(profd, processes, python):
    target = processes.start_ready(*python.command("tasks.py", "working", 3))
    profile = profd.attach(target.pid, tasks=True, frequency=499, duration=1,
                           no_inline=True).finish()
    assert_counted_once(profile, "worker", 3)
    assert seconds(unread(profile)) < seconds(task_samples(profile)) / 10
    assert {each.state for each in profile.under("worker") if each.task_count} == {"runnable"}


@oldest_and_newest_in_ci
def test_busy_ones_have_only_true_chains(profd, processes, python):
    target = processes.start_ready(*python.command("tasks.py", "busy", 5))
    profile = profd.attach(target.pid, tasks=True, frequency=499, duration=1,
                           no_inline=True).finish()
    lines = {"a0": line_of("tasks.py", "# the first"), "b0": line_of("tasks.py", "# the second")}
    inner = {"a0": ["a0", "a1", "sleep", "__sleep0"], "b0": ["b0", "b1", "sleep", "__sleep0"]}

    def is_true(sample):
        first, *_ = places = python_places(sample)
        names = [place.function for place in places]
        if first.function != "player":
            return names in ([MISSING], ["main"], ["b0"], inner["b0"])
        return names[1:] in inner.values() and first.line == lines[names[1]]

    wrong = [each for each in task_samples(profile) if not is_true(each)]
    assert not wrong, describe_python(wrong)
    assert [each for each in profile.under("player") if each.task_count]


@oldest_and_newest_in_ci
def test_scribbled_memory_invents_no_frame(profd, processes, python):
    target = start_parked(processes, python, 200)
    stop(target)

    def stacks():
        groups = dump_tasks(profd, "--no-inline", target.pid)["tasks"]
        return {tuple(frame["function"] for frame in group["frames"]) for group in groups}

    true_stacks = stacks()
    objects = sorted(json.loads(target.stdout.splitlines()[0])["addresses"])
    words = [address + WORD * i for address in objects for i in range(24)]
    # A pointer to another coroutine would make a chain that is true of the memory.
    pointers = [address + WORD for address in objects]
    seen = set()
    for seed in range(3):
        scribble(target.pid, words, pointers, len(words) // 30, seed)
        seen |= stacks()
    assert (MISSING,) in seen, "no task was hit"
    # A coroutine whose state was hit can seem to await nothing, which ends its chain.
    outer_parts = {stack[cut:] for stack in true_stacks for cut in range(len(stack))}
    assert seen - {(MISSING,)} <= outer_parts


@oldest_and_newest_in_ci
def test_a_fork_has_only_the_tasks_of_its_own_loop(profd, processes, python):
    target = processes.start_ready(*python.command("tasks.py", "forks", 10))
    for word in "idle ", "own ":
        target.wait_for(word)
    pids = {name: int(pid) for name, pid in re.findall(r"(idle|own) (\d+)", target.stdout)}

    def roots(pid):
        wait_until_blocked(pid)
        return {group["frames"][-1]["function"]: group["count"]
                for group in dump_tasks(profd, "--no-inline", pid)["tasks"]}

    assert roots(target.pid) == {"member": 10, "main": 1}
    assert roots(pids["idle"]) == {}
    assert roots(pids["own"]) == {"sleeper": 10, "sleep_in_fork": 1}


@pytest.mark.full
def test_more_than_one_round_can_read_all_count_from_the_start(profd, processes):
    target = start_parked(processes, find_python("debian"), 60000)
    profile = profd.attach(target.pid, tasks=True, duration=3, no_inline=True).finish()
    assert seconds(task_samples(profile)) / elapsed(profile) == pytest.approx(60015, rel=0.01)
    assert unread(profile) and profile.under("member")


def test_an_unknown_layout_gives_a_note(profd, processes):
    target = processes.start_ready(
        find_python("debian").executable, "-c",
        "import asyncio; del asyncio.tasks._all_tasks; print('ready', flush=True); input()")
    report = dump_tasks(profd, "--no-inline", target.pid)
    assert not report["tasks"] and "keeps them in an unknown layout" in "".join(report["notes"])


@pytest.mark.full
def test_the_service_reads_them_as_their_user(host_apart):
    Service(host_apart)
    alice = host_apart.log_in(ALICE)
    target = alice.start_ready(find_python("debian").executable, "-BES",
                               host_apart.install(SCRIPTS / "tasks.py"), "parked", 50)
    wait_until_blocked(target.pid)
    report = dump_tasks(alice.profd, "--no-inline", "--socket", host_apart.socket,
                        inner_pid(target))
    recording = alice.profd.attach(inner_pid(target), tasks=True, duration=0.3, no_inline=True)
    assert {each.task_count for each in recording.finish().under("member")} == {50}
    assert "through the service" in recording.process.stderr
    assert dumped(report) == all_tasks(target)
