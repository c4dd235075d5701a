"""The agent gives each event's stack its Python frames."""

import json
import math
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.agent import PRELOAD
from support.host import ALICE
from support.needs import need_tools
from support.processes import wait_until
from support.pythons import (ALL, MISSING, SCRIPTS, build_extension, is_complete, is_part_of,
                             line_of, python_functions, python_places, under_python)
from support.service import Service
from support.stream import Place
from support.tolerance import STANDARD_ERRORS

MIB = 1 << 20
SCRIPT = "allocations.py"
# A free-threaded build allocates its objects past malloc().
WITH_GIL = [name for name in ALL if not name.endswith("t")]
each_with_gil = pytest.mark.pythons(only=WITH_GIL)
debians = pytest.mark.pythons(only=["debian"])


def record(profd, python, *scene, **options):
    return profd.record(*python.command(SCRIPT, *scene), mode="none", events="alloc",
                        lossless=True, **options)


def blocks(profile):
    """Those of block() and its like, which are never left to chance."""
    return [event for event in profile.named("native_allocation")
            if 2 * MIB <= event["size"] < 3 * MIB]


def place(function, text):
    return Place(function, str(SCRIPTS / SCRIPT), line_of(SCRIPT, text))


def sites(section):
    return {site["function"]: site["total"] for site in section["sites"]}


@each_with_gil
def test_shares_by_function_and_line_and_a_leak(profd, python):
    interval = 128 << 10
    profile = record(profd, python, "shares", alloc_interval=interval)
    events = profile.named("native_allocation")
    assert all(map(is_complete, events))
    by_line = Counter()
    for event in under_python(events, "<module>", "shares"):
        by_line[python_places(event)[-1]] += event["weight"]

    report = profd.report(profile.path)
    for function, size in ("seventy", 7000), ("thirty", 2000), ("thirty", 1000):
        total = 20_000 * size
        assert by_line[place(function, f"bytearray({size})")] == pytest.approx(
            total, abs=STANDARD_ERRORS * math.sqrt(total * interval))
    assert list(sites(report["allocations"]))[:3] == ["seventy", "thirty", "leak"]
    assert sites(report["live"])["leak"] == pytest.approx(10 * MIB, abs=1024)
    assert not {"seventy", "thirty"} & set(sites(report["live"]))


@each_with_gil
def test_leak_of_small_objects_shows_by_its_arenas(profd, python):
    profile = record(profd, python, "small_objects", alloc_interval="64k")
    # With its header, and rounded up. A pool loses a little, and the list takes 8 bytes for each.
    least = 100_000 * 336
    leaked = sites(profd.report(profile.path)["live"])["leak_small_objects"]
    assert least - 2 * MIB < leaked < 1.05 * least + 2 * MIB
    assert any("PYTHONMALLOC=malloc" in note for note in profile.notes)


@each_with_gil
def test_short_script_and_its_forks(profd, python):
    first, *children = blocks(record(profd, python, "forks"))
    assert python_functions(first) == ["<module>", "forks", "block"]
    assert len({event.process.pid for event in [first, *children]}) == 6
    assert [python_functions(event) for event in children] == 5 * [
        ["<module>", "forks", "in_child", "block"]]


@debians
def test_an_ordinary_user_through_the_service(host_apart, python):
    Service(host_apart)
    recording = host_apart.log_in(ALICE).profd.launch(
        python.executable, "-BES", host_apart.install(SCRIPTS / SCRIPT), "forks", events="alloc")
    assert [python_functions(event)[-2:] for event in blocks(recording.finish())] == [
        ["forks", "block"], *5 * [["in_child", "block"]]]
    assert "through the service" in recording.process.stderr


@pytest.mark.pythons(in_ci=["debian"], only=WITH_GIL)
def test_generated_code_is_never_misnamed(profd, python):
    """block() runs so seldom that profd has forgotten it each time, and must be told again."""
    count = 9001
    events = blocks(record(profd, python, "generated", count))
    made = [event for event in events if python_functions(event)[-1] != "block"]
    assert len(events) - len(made) == 3
    assert [python_places(event)[-1] for event in made] == [
        Place(f"made_{number}", f"<{number} {'x' * 900}>", 2 + number % 7)
        for number in range(count)]


@pytest.mark.pythons(in_ci=["debian", "3.9"], only=WITH_GIL)
def test_last_line_of_a_long_function(profd, python):
    (event,) = blocks(record(profd, python, "long_function"))
    assert python_places(event)[-1] == Place("long", "<string>", 5002)


@debians
def test_deep_stack_is_whole_up_to_max_depth(profd, python):
    (whole,) = blocks(record(profd, python, "deep", 900))
    assert python_functions(whole) == ["<module>", *901 * ["deep"], "block"] and whole.whole
    (cut,) = blocks(record(profd, python, "deep", 900, max_depth=100))
    assert python_functions(cut)[-50:] == [*49 * ["deep"], "block"]
    assert len(cut.user_frames) <= 101 and not cut.whole


@pytest.mark.pythons(in_ci=["debian", "3.14t"])
def test_threads_with_and_without_the_gil_and_past_the_end(profd, python):
    profile = record(profd, python, "threads", alloc_interval="16k")
    by_thread = {}
    for event in under_python(profile.named("native_allocation"), "threads.<locals>.both"
                              if python.version >= (3, 11) else "both"):
        assert is_complete(event), event.stack
        by_thread.setdefault(event.thread.tid, set()).add(
            python_functions(event)[-1].rpartition(".")[2])
    assert len(by_thread) == 100
    is_free_threaded = python.config.get("Py_GIL_DISABLED")
    for functions in by_thread.values():
        assert functions >= ({"without_gil"} if is_free_threaded else {"without_gil", "block"})


@debians
def test_each_later_recording_is_told_the_names(profd, processes, python):
    target = processes.start_ready("env", f"LD_PRELOAD={PRELOAD}",
                                   *python.command(SCRIPT, "on_cue"))

    def allocate(number):
        target.send()
        target.wait_for(f"done {number}")

    first = profd.attach(target.pid, mode="none", events="alloc")
    allocate(0)
    beside = profd.attach(target.pid, mode="none", events="alloc")
    allocate(1)
    profiles = [first.stop(), beside.stop()]
    # It gets the first one's slot.
    last = profd.attach(target.pid, mode="none", events="alloc")
    allocate(2)
    assert [[python_functions(event) for event in blocks(profile)]
            for profile in [*profiles, last.stop()]] == [
        count * [["<module>", "on_cue", "block"]] for count in (2, 1, 1)]


@debians
def test_names_that_found_the_ring_full_come_again(profd, processes, python):
    # The limit leaves the agent a ring of 1 MiB.
    target = processes.start_ready("prlimit", f"--fsize={32 * MIB}", "env", f"LD_PRELOAD={PRELOAD}",
                                   *python.command(SCRIPT, "flood"))
    recording = profd.attach(target.pid, mode="none", events="alloc")
    recording.process.signal(signal.SIGSTOP)
    target.send()
    target.wait_for("flooded")
    recording.process.signal(signal.SIGCONT)
    wait_until(lambda: "after_a_flood" in profd.run("export", "-ffolded", "--metric=alloc-bytes",
                                                    recording.path, status=None).stdout,
               "an event after the flood")
    profile = recording.stop()

    assert profile.lost("events")
    assert {tuple(python_functions(event)) for event in blocks(profile)} == {
        ("<module>", "flood", "block"), ("<module>", "flood", "after_a_flood", "block")}


def test_lock_waits_are_at_the_users_lines_and_nothing_else_is(profd, python):
    recording = profd.launch(*python.command("locks.py"), mode="none", events="locks",
                             lossless=True)
    profile = recording.finish()
    waited = sites(profd.report(profile.path)["locks"])
    lines = {"take": "with lock:  # Waits", "take_reentrant": "lock.acquire()",
             "give_up": "lock.acquire(timeout"}
    for name, most in map(str.split, recording.process.stdout.splitlines()):
        # Python sets a deadline before the wait begins.
        least = 0 if name == "give_up" else 0.0299e9
        assert least < waited[name] <= int(most) * 1.001
        # A free-threaded build may also stop a thread there, for sys._current_frames().
        *stops, event = under_python(profile.named("lock_contention"), name)
        assert not stops or python.config.get("Py_GIL_DISABLED")
        assert is_complete(event)
        assert python_places(event)[-1].line == line_of("locks.py", lines.pop(name))
    assert not lines
    assert not [event for event in profile.named("lock_contention")
                if {"take_gil", "drop_gil"} & set(event.functions)
                or python_functions(event)[-1:] in (["only_sleeps"], ["wait"], ["Condition.wait"])]
    assert not under_python(profile.named("lock_contention"), "naps")
    # The locks inside a queue or a new thread can be contended too, though seldom.
    if not python.config.get("Py_GIL_DISABLED"):
        assert len(profile.named("lock_contention")) < 20


def test_an_empty_simple_queue_is_no_lock_wherever_its_code_is(profd, python, tmp_path):
    """Some builds have the module built in, so its path must not matter."""
    [module] = Path(python.config["DESTSHARED"]).glob("_queue.*.so")
    shutil.copy(module, tmp_path / "elsewhere.so")
    profile = profd.record(*python.command("empty_queues.py", "./elsewhere.so"), mode="none",
                           events="locks", lossless=True)
    waits = profile.named("lock_contention")
    assert not under_python(waits, "get_nothing") and not under_python(waits, "get_one")
    assert len(under_python(waits, "give_up_beside")) == 2
    assert len(waits) == len(profile.named("lock_acquired") + profile.named("lock_failed"))


@pytest.mark.pythons(in_ci=["3.15"], only=["3.12", "3.13", "3.14", "3.15"])
def test_a_subinterpreters_own_gil_is_no_lock(profd, python):
    profile = profd.record(*python.command("own_gil.py"), mode="none", events="locks",
                           lossless=True)
    waits = profile.named("lock_contention")
    assert not under_python(waits, "fight")
    assert len(under_python(waits, "give_up")) == 1


# conda-forge's 3.15 has no libpython.
@pytest.mark.pythons(in_ci=["debian"], only=[name for name in WITH_GIL if name != "3.15"])
def test_library_that_is_loaded_unloaded_and_loaded_elsewhere(profd, workload, python):
    library = Path(python.config["LIBDIR"]) / f"libpython{python.config['LDVERSION']}.so.1.0"
    profile = profd.record("env", f"PYTHONHOME={python.config['prefix']}",
                           workload("python/reloader.c"), library, mode="none", events="alloc",
                           lossless=True)
    events = blocks(profile)
    assert [python_functions(event) for event in events] == [
        [], ["<module>", "first"], [], ["<module>", "second"], []]
    assert all(is_part_of(["main", "allocate"], event.functions) for event in events[::2])


@pytest.mark.pythons(in_ci=["debian", "3.15"], only=WITH_GIL)
@pytest.mark.parametrize("way", ["allocates", "allocates-without-gil"])
def test_damaged_interpreter_gives_no_crash_and_no_invented_frame(profd, python, way):
    recording = profd.launch("env", f"WHILE_DAMAGED={way}",
                             *python.command("scribbler.py", build_extension(python), 0),
                             mode="none", events="alloc", lossless=True)
    events = blocks(recording.finish())
    damages = [json.loads(line)[1] for line in recording.process.stdout.splitlines()]
    truth = ["<module>", "main", "outer", "middle", "inner"]
    assert len(events) == len(damages)
    for damage, event in zip(damages, events):
        functions = [name for name in python_functions(event) if name != MISSING]
        assert is_part_of(functions, truth), damage
    assert python_functions(events[-1]) == truth


@debians
@pytest.mark.parametrize("call", [14, 310], ids=["rt_sigprocmask", "process_vm_readv"])
def test_sandbox_that_forbids_reading_gets_the_marker(profd, python, call):
    (event,) = blocks(record(profd, python, "sandboxed", call))
    assert python_functions(event) == [MISSING]


@pytest.mark.full
@debians
def test_valgrind_finds_no_fault(profd, python):
    need_tools("valgrind")
    recording = profd.processes.start(
        "env", "PROFD_TRUSTED_LAUNCHERS=1", "PYTHONMALLOC=malloc", profd.program, "record",
        "--mode=none", "-eall", "--", "valgrind", "-q", "--error-exitcode=9",
        *python.command("locks.py"))
    recording.wait()
    assert "take_reentrant" in sites(json.loads(profd.run("report", "--json").stdout)["locks"])
