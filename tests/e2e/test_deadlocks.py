"""Who holds the lock that a thread waits for, and deadlocks, in each kind of dump."""

import re
import signal
from pathlib import Path

import pytest

from support.crashes import allow_core_files, need_kernel_cores, only_report
from support.host import ALICE, children
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.reports import parse_report, thread_named
from support.service import Service
from support.threads import thread_ids, wait_until_blocked

CASES = ["ring", "others", "contention"]
RING = ["normal", "recursive", "checking", "adaptive", "robust", "inheriting"]
MAIN = "deadlocks"
# By waiter: the kind of lock, its symbol and its owner.
EXPECTED = {
    **{name: ("mutex", owner, owner) for name, owner in zip(RING, RING[1:] + RING[:1])},
    "bystander": ("mutex", "normal", "normal"),
    "itself": ("mutex", "own", "itself"),
    "heir": ("mutex", "abandoned", "gone"),
    "joiner": ("join", None, "joined"), "joined": ("mutex", "joined", "joiner"),
    "signalled": ("mutex", "relocked", MAIN), "timed": ("mutex", "timed", MAIN),
    "standard": ("mutex", "standard+0x8", MAIN), "heap": ("mutex", None, MAIN),
    "reader": ("rwlock", "written", MAIN), "writer": ("rwlock", "written", MAIN),
}
DEADLOCKS = [("cycle", RING), ("cycle", ["itself"]), ("owner_gone", ["heir"]),
             ("cycle", ["joiner", "joined"])]


def start(processes, *command):
    target = processes.start(*command, preexec_fn=allow_core_files)
    target.wait_for("ready")
    wait_until_blocked(target.pid)
    return target


def dump(profd, *words):
    return parse_report(profd.run("dump", "--json", *words).stdout)


def names_of(pid):
    return {tid: Path(f"/proc/{pid}/task/{tid}/comm").read_text().strip()
            for tid in thread_ids(pid)}


def waits(report, names=None):
    names = names or {thread["tid"]: thread["name"] for thread in report["threads"]}
    return {names[thread["tid"]]: (lock["kind"], lock["symbol"], names[lock["owner_tid"]]
                                   if lock["owner"] == "thread" else lock["owner"])
            for thread in report["threads"] if (lock := thread.get("waits_for"))}


def assert_all_found(report, names, expected=EXPECTED):
    assert waits(report, names) == expected
    found = [(each["cause"], [names[tid] for tid in each["threads"]])
             for each in report["deadlocks"]]
    assert sorted((cause, sorted(members)) for cause, members in found) == sorted(
        (cause, sorted(members)) for cause, members in DEADLOCKS)
    (ring,) = [members for _, members in found if len(members) == len(RING)]
    assert " ".join(ring) in " ".join(RING * 2)


def test_a_live_process_agrees_with_gdb(profd, processes, workload):
    need_tools("gdb")
    target = start(processes, workload("deadlocks.c"), *CASES)
    names, report = names_of(target.pid), dump(profd, target.pid)
    assert_all_found(report, names)

    locks = [lock for thread in report["threads"]
             if (lock := thread.get("waits_for")) and lock["kind"] != "join"]
    members = {"mutex": "__owner", "rwlock": "__cur_writer"}
    questions = [f"-ex=p ((pthread_{lock['kind']}_t *){lock['address']})->__data."
                 + members[lock["kind"]] for lock in locks]
    answers = processes.run("gdb", "-nx", "-batch", "-iex=set debug-file-directory", "-p",
                            target.pid, *questions, "-ex=gcore saved").stdout
    assert re.findall(r"^\$\d+ = (\d+)$", answers, re.M) == [str(x["owner_tid"]) for x in locks]
    assert_all_found(dump(profd, "saved"), names)


def test_the_text(profd, processes, workload):
    target = start(processes, workload("deadlocks.c"), "others", "contention")
    tids = {name: tid for tid, name in names_of(target.pid).items()}
    text = re.sub(r"\b\d{2,}\b", lambda m: {str(t): n.upper() for n, t in tids.items()}.get(
        m[0], "N"), profd.run("dump", target.pid).stdout)

    assert '''
Deadlock:  thread ITSELF "itself" waits for mutex own, which it holds itself
Deadlock:  thread HEIR "heir" waits for mutex abandoned, held by thread N, which is gone
Deadlock:  thread JOINER "joiner" waits for the end of thread JOINED
           thread JOINED "joined" waits for mutex joined, held by thread JOINER
''' in text
    assert '"timed": sleeping in futex, waiting for mutex timed, held by thread DEADLOCKS\n' in text
    assert '"deadlocks": sleeping in read, holding mutex relocked and mutex timed and ' in text


def test_a_kernels_core(profd, processes, workload):
    need_kernel_cores()
    target = start(processes, workload("deadlocks.c"), *CASES)
    names = names_of(target.pid)
    target.send()
    target.wait(-signal.SIGABRT)
    (core,) = processes.folder.glob("core*")
    assert_all_found(dump(profd, core), names)


def test_a_crash_report(profd, processes, workload):
    recording = profd.start("record", "--crash-dir", "crashes", "--", workload("deadlocks.c"),
                            *CASES)
    recording.wait_for("ready")
    (pid,) = [pid for pid in children(recording.pid) if MAIN in names_of(pid).values()]
    wait_until_blocked(pid)
    names = names_of(pid)
    recording.send()
    recording.wait(-signal.SIGABRT)
    assert_all_found(only_report(processes.folder), names)


def test_through_the_service(host, workload):
    Service(host)
    alice = host.log_in(ALICE)
    target = start(alice, host.install(workload("deadlocks.c")), *CASES)
    assert_all_found(dump(alice.profd, "--socket", host.socket, target.pid), names_of(target.pid))


def test_in_a_pid_namespace(profd, processes, workload):
    need_root("to make a pid namespace")
    need_tools("gdb")
    outer = processes.start_ready("unshare", "--pid", "--fork", "--mount-proc",
                                  workload("deadlocks.c"), *CASES)
    (pid,) = children(outer.pid)
    wait_until_blocked(pid)
    assert_all_found(dump(profd, pid), names_of(pid))
    processes.run("gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", "gcore saved")
    assert_all_found(dump(profd, "saved"), names_of(pid))


@pytest.fixture
def nameless_glibc(processes):
    """Options for a copy of libc to which no debug file belongs."""
    need_tools("objcopy")
    libc = processes.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    processes.run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "libc.so.6")
    return ["env", f"LD_LIBRARY_PATH={processes.folder}"]


def test_with_no_names_in_glibc(profd, processes, workload, nameless_glibc):
    target = start(processes, *nameless_glibc, workload("deadlocks.c"), *CASES)
    report = dump(profd, target.pid)
    assert "__pthread_mutex_lock_full" not in str(report)
    assert_all_found(report, names_of(target.pid))


def test_a_static_program(profd, processes, workload):
    target = start(processes, workload("deadlocks.c", "-static"), *CASES)
    assert_all_found(dump(profd, target.pid), names_of(target.pid))


@pytest.mark.parametrize("has_names", [True, False])
def test_a_cycle_that_the_kernel_refuses(profd, processes, workload, nameless_glibc, has_names):
    wrapper = [] if has_names else nameless_glibc
    report = dump(profd, start(processes, *wrapper, workload("deadlocks.c"), "refusal").pid)

    (deadlock,) = report["deadlocks"]
    locks = {thread["tid"]: thread.get("waits_for") for thread in report["threads"]}
    waiter, refused = deadlock["threads"]
    assert (deadlock["cause"], locks[waiter]["owner_tid"]) == ("refused", refused)
    assert (locks[refused]["kind"], locks[refused]["owner_tid"]) == ("refused_mutex", None)


def start_forked(processes, workload, case):
    parent = processes.start(workload("deadlocks.c"), case, preexec_fn=allow_core_files)
    parent.wait_for("ready")
    (pid,) = children(parent.pid)
    wait_until_blocked(pid)
    return parent, pid


def test_an_owner_from_before_a_fork(profd, processes, workload):
    """The child's first thread holds the private mutex, and could still unlock it."""
    need_tools("gdb")
    parent, pid = start_forked(processes, workload, "forked")
    report = dump(profd, pid)

    assert waits(report) == {"shared": ("mutex", None, "elsewhere"),
                             "copied": ("mutex", "normal", "gone_or_first")}
    assert thread_named(report, "shared")["waits_for"]["owner_tid"] == parent.pid
    assert report["deadlocks"] == []
    assert (f"held by thread {parent.pid}, which is gone or has become the first thread by a fork"
            in profd.run("dump", pid).stdout)
    processes.run("gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", "gcore saved")
    saved = dump(profd, "saved")
    assert (waits(saved, names_of(pid)), saved["deadlocks"]) == (waits(report), [])


def test_a_kernels_core_tells_of_a_fork(profd, processes, workload):
    need_kernel_cores()
    parent, pid = start_forked(processes, workload, "forked")
    names = names_of(pid)
    parent.send()
    wait_until(lambda: process_state(pid) == "Z" and thread_ids(pid) == [pid], "it has crashed")
    (core,) = processes.folder.glob("core*")
    report = dump(profd, core)
    assert (waits(report, names)["copied"][2], report["deadlocks"]) == ("gone_or_first", [])


@pytest.mark.parametrize("case, cause", [("forked_join", "cycle"), ("forked_lock", "owner_gone")])
def test_a_forks_first_thread_that_is_stuck_too(profd, processes, workload, case, cause):
    _, pid = start_forked(processes, workload, case)
    (deadlock,) = dump(profd, pid)["deadlocks"]
    assert (deadlock["cause"], sorted(deadlock["threads"])) == (cause, sorted(thread_ids(pid)))


def test_cxx_mutexes(profd, processes, workload):
    target = start(processes, workload("transfers.cc"))
    first, second = sorted(thread_ids(target.pid), key=lambda tid: tid != target.pid)
    report = dump(profd, target.pid)

    assert waits(report, {first: "first", second: "second"}) == {
        "first": ("mutex", "bank::savings", "second"),
        "second": ("mutex", "bank::checking", "first")}
    assert report["deadlocks"] == [{"cause": "cycle", "threads": [first, second]}]


def test_locks_that_change_hands_make_no_deadlock(profd, processes, workload):
    target = processes.start_ready(workload("deadlocks.c"), "churn")
    reports = [dump(profd, "--no-inline", target.pid) for _ in range(6)]
    assert [report["deadlocks"] for report in reports] == [[]] * len(reports)


@pytest.mark.parametrize("compiler, source", [("rustc", "stuck_rust.rs"), ("go", "stuck_go.go")])
def test_another_languages_mutex_gets_no_owner(profd, processes, workload, compiler, source):
    need_tools(compiler)
    report = dump(profd, start(processes, workload(source)).pid)
    assert "futex" in [thread["system_call"] for thread in report["threads"]]
    assert (waits(report), report["deadlocks"]) == ({}, [])


def test_musls_mutexes_get_no_owner(profd, processes, workload):
    need_tools("musl-gcc")
    report = dump(profd, start(processes, workload("two_locks.c", compiler="musl-gcc")).pid)
    assert {thread["system_call"] for thread in report["threads"]} == {"futex"}
    assert (waits(report), report["deadlocks"]) == ({}, [])
