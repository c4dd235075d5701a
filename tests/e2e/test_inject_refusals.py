"""Where `attach --inject` cannot prove safety, it gives cause and cure, and changes nothing."""

import resource
import shutil
import signal
from pathlib import Path

import pytest

from support import PROFD
from support.injection import blocked_call, footprint, has_library, inject, inject_words
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.profd import Profd
from support.stock import PYTHON

UNSAFE_PLACES = {
    "handler": "1 in a signal handler",
    "loader": "1 in the loader",
    "other-loads": "1 kept out by the loader's lock",
    "callback": "1 in a function of libc",
    "fork": "1 in a function of libc",
    "malloc": "1 in the allocator",
    "coroutine": "1 on a coroutine's stack",
    "deep": "1 with too little stack",
}


def start(processes, *command):
    target = processes.start_ready(*command)
    wait_until(lambda: blocked_call(target.pid), "it waits")
    return target


def assert_refusal(process, cause):
    process.wait(1)
    message = process.stderr[process.stderr.index("profd: cannot "):]
    assert cause in " ".join(message.split())
    assert len(message.splitlines()) > 1, "there is no cure"


def assert_refused(profd, target, cause):
    before = footprint(target.pid)
    assert_refusal(profd.start(*inject_words(target.pid)), cause)
    assert footprint(target.pid) == before


def assert_runs_on(target):
    target.send()
    target.wait_for("safe")


@pytest.fixture
def unsafe(workload):
    return workload("inject/unsafe.c", "-rdynamic")


def test_unsafe_places(profd, processes, workload, unsafe):
    """Side by side, since each search takes seconds."""
    own_malloc = workload("inject/unsafe.c", "-rdynamic", "-DOWN_MALLOC")
    targets = {place: start(processes, "env", "-i", own_malloc if place == "malloc" else unsafe,
                            place) for place in UNSAFE_PLACES}
    before = {place: footprint(target.pid) for place, target in targets.items()}
    tries = {place: profd.start(*inject_words(target.pid)) for place, target in targets.items()}
    for place, target in targets.items():
        assert_refusal(tries[place], UNSAFE_PLACES[place])
        assert footprint(target.pid) == before[place]
        assert_runs_on(target)
        profd.run(*inject_words(target.pid), status=None)
        assert has_library(target.pid), place


def test_a_timeout_does_not_begin_again(profd, processes):
    calls = ["signal.sigtimedwait([signal.SIGUSR1], 1000)",
             "end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack('qq', 1000, 0));"
             "end.recv(1)"]
    prelude = ("import signal, socket, struct; end, other = socket.socketpair();"
               "print('ready', flush=True)")
    targets = [start(processes, PYTHON, "-c", f"{prelude}; {call}") for call in calls]
    tries = [profd.start(*inject_words(target.pid)) for target in targets]
    for target, each in zip(targets, tries):
        assert_refusal(each, "whose timeout a stop would begin again")
        assert not has_library(target.pid)


def test_goroutines(profd, processes, workload):
    target = processes.start_ready(workload("parked.go", "-ldflags=-linkmode=external"))
    assert_refusal(profd.start(*inject_words(target.pid)), "in Go")
    assert not has_library(target.pid)


@pytest.mark.parametrize("place, cause", [("seccomp", "under a seccomp filter"),
                                          ("dlmopen", "two C libraries")])
def test_a_process_in_an_unsafe_state(place, cause, profd, processes, unsafe):
    target = start(processes, unsafe, place)
    assert_refused(profd, target, cause)
    assert_runs_on(target)


@pytest.mark.parametrize("compiler, flag, cause", [
    ("gcc", "-static", "linked statically"), ("gcc", "-m32", "32-bit"), ("musl-gcc", "-O2", "musl"),
    ("gcc", "-fsanitize=address", "sanitizer")])
def test_a_program_of_another_kind(compiler, flag, cause, profd, processes, workload):
    need_tools(compiler)
    assert_refused(profd, start(processes, workload("inject/waiter.c", flag, compiler=compiler)),
                   cause)


def test_a_libc_without_dlopen(profd, processes, workload, tmp_path):
    libc = Path("/lib/x86_64-linux-gnu/libc.so.6")
    (tmp_path / libc.name).write_bytes(libc.read_bytes().replace(b"\0dlopen\0", b"\0dlopem\0"))
    target = start(processes, "env", f"LD_LIBRARY_PATH={tmp_path}", workload("inject/waiter.c"))
    assert_refused(profd, target, "older than 2.34")


def test_a_stopped_process(profd, processes, unsafe):
    target = start(processes, unsafe, "plain")
    target.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(target.pid) == "T", "it has stopped")
    assert_refused(profd, target, "it is stopped")
    assert process_state(target.pid) == "T"


def test_a_traced_process(profd, processes, unsafe):
    need_tools("strace")
    target = start(processes, unsafe, "plain")
    processes.start("strace", "-p", target.pid).wait_for("read(")
    assert_refused(profd, target, "traced by strace")


def test_a_process_of_another_user(processes, user, unsafe):
    need_root("to have two users")
    user.copy_agent()
    assert_refused(user.profd, start(processes, unsafe, "plain"), "belongs to user root")


def test_a_library_that_the_user_cannot_read(processes, user, unsafe):
    need_root("to have two users")
    folder = user.copy_agent().parent
    shutil.chown(folder, "root")
    folder.chmod(0o700)
    assert_refused(Profd(processes, user.profd.program),
                   start(user.processes, user.copy(unsafe), "plain"), "user nobody cannot read")


def test_one_refusal_leaves_all_alone(profd, processes, unsafe):
    fit, unfit = (start(processes, unsafe, place) for place in ("plain", "seccomp"))
    assert_refusal(profd.start(*inject_words(fit.pid, unfit.pid)), f"pid {unfit.pid} ")
    assert not has_library(fit.pid)


def test_a_failed_dlopen_gives_its_text(profd, processes, unsafe):
    target = start(processes, unsafe, "plain")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.prlimit(target.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    assert_refusal(profd.start(*inject_words(target.pid)), "Too many open files")
    resource.prlimit(target.pid, resource.RLIMIT_NOFILE, limits)
    inject(profd, target)
    assert_runs_on(target)


def test_ctrl_c_ends_the_search(profd, processes, unsafe):
    target = start(processes, unsafe, "handler")
    search = profd.start(*inject_words(target.pid))
    wait_until(Path(f"/proc/{search.pid}/task/{search.pid}/children").read_text, "it has begun")
    search.signal(signal.SIGINT)
    assert_refusal(search, "interrupted")


@pytest.mark.parametrize("words, cause", [
    (["-e", "alloc", "--cgroup", "/"], "only processes that you name"),
    (["-e", "alloc", "--socket", "socket", "PID"], "never the service's"),
    (["PID"], "nothing to record")])
def test_wrong_usage(words, cause, profd, processes, unsafe):
    target = start(processes, unsafe, "plain")
    words = [target.pid if word == "PID" else word for word in words]
    assert cause in profd.run("attach", "--inject", *words, status=2).stderr


def test_an_exec_just_before_the_stop(processes, workload, tmp_path):
    """The new program may have more rights, and the old one's memory says nothing about it."""
    target = processes.start_ready("setarch", "-R", workload("inject/successor.c"))
    holder = processes.start(workload("inject/killer.c"), "hold", 1, PROFD,
                             *inject_words(target.pid))
    holder.wait_for("held")
    (tmp_path / "cue").touch()
    target.wait_for("ready for end")
    holder.send()
    holder.wait(None)
    (tmp_path / "end").touch()
    target.wait()
    assert "cannot inject" in holder.stderr
