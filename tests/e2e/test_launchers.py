"""The preload library, on its way through programs that start others."""

import re
import shutil

import pytest

from support.agent import PRELOAD
from support.go import build_go
from support.needs import need_root, need_tools
from support.stock import PYTHON

ALLOCATIONS = {"mode": "none", "events": "alloc", "alloc_interval": "1K"}
GO_KINDS = {
    "static": [],
    "pie": ["-buildmode=pie"],
    "cgo": ["-ldflags=-linkmode=external -buildid="],
}


@pytest.fixture(params=["busybox", "static", "cgo", pytest.param("pie", marks=pytest.mark.full)])
def launcher(request):
    if request.param == "busybox":
        need_tools("/bin/busybox")
        return ["/bin/busybox", "env"]
    return [build_go("newest", "go_launcher.go", *GO_KINDS[request.param])]


def assert_quiet_and_noted(profd, *command):
    for starter in [], ["env"]:
        recording = profd.launch(*starter, *command, **ALLOCATIONS)
        notes = recording.finish().notes
        assert recording.process.stdout == "done\n" and "ld.so" not in recording.process.stderr
        assert sum("PROFD_TRUSTED_LAUNCHERS=1" in note for note in notes) == 1


def test_32_bit_child_prints_no_loader_error(profd, workload, launcher):
    assert_quiet_and_noted(profd, *launcher, workload("says_done.c", "-m32"))


def test_32_bit_child_of_a_go_library_prints_no_loader_error(profd, workload, monkeypatch):
    monkeypatch.setenv("PROGRAM", str(workload("says_done.c", "-m32")))
    library = build_go("newest", "go_library.go", "-buildmode=c-shared")
    # A new variable moves libc's environment away from the one that Go reads.
    script = f"import ctypes, os; os.putenv('NEW', '1'); ctypes.CDLL('{library}').launch()"
    assert_quiet_and_noted(profd, PYTHON, "-Sc", script)


def test_chrooted_child_prints_no_loader_error(profd, processes, workload, tmp_path):
    need_root("to call chroot")
    need_tools("/bin/busybox")
    program = workload("says_done.c")
    for path in re.findall(r"/\S+", processes.run("ldd", program).stdout):
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path[1:])
    shutil.copy(program, tmp_path)
    assert_quiet_and_noted(profd, "/bin/busybox", "chroot", tmp_path, "/says_done")


def test_trusted_launchers_child_gives_events(profd, workload, launcher, monkeypatch):
    monkeypatch.setenv("PROFD_TRUSTED_LAUNCHERS", "1")
    profile = profd.record(*launcher, workload("malloc_loop.c"), 1000, **ALLOCATIONS)
    assert "malloc_loop" in {event.process.name for event in profile.named("native_allocation")}
    assert not profile.notes


def test_go_program_without_children_has_no_note_of_them(profd):
    program = build_go("newest", "go_launcher.go", *GO_KINDS["cgo"])
    profile = profd.record(program, mode="none", events="thread")
    assert profile.named("thread_started") and not profile.notes


def test_child_keeps_the_users_own_preloads(processes, launcher):
    process = processes.run("env", f"LD_PRELOAD={PRELOAD}:libm.so.6", "env", *launcher,
                            "/usr/bin/printenv", "LD_PRELOAD")
    assert process.stdout == "libm.so.6\n"


def test_loader_run_as_a_program_is_not_static(profd, workload):
    assert profd.record("/lib64/ld-linux-x86-64.so.2", workload("malloc_loop.c"), 1000,
                        **ALLOCATIONS).named("native_allocation")


LOCKER = """import fcntl, os, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
with open(sys.argv[1]) as first:
    held = open(os.dup2(first.fileno(), int(sys.argv[2]), inheritable=False))
fcntl.lockf(held, fcntl.LOCK_SH)
os.waitpid(os.posix_spawn(sys.argv[1], ["child"], os.environ), 0)
if os.fork() == 0:
    try:
        fcntl.lockf(open(sys.argv[1], "r+"), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print("still locked", held.buffer.tell(), flush=True)
    os._exit(0)
os.wait()"""


@pytest.mark.parametrize(("has_procfs", "number"), [(True, 9), (False, 9), (False, 3000)])
def test_lock_on_a_program_outlasts_its_start(processes, workload, tmp_path, has_procfs, number):
    program = shutil.copy(workload("says_done.c", "-m32"), tmp_path)
    hiding = []
    if not has_procfs:
        need_root("to hide procfs")
        hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    process = processes.run(*hiding, "env", f"LD_PRELOAD={PRELOAD}", "PROFD_TRUSTED_FILTERS=0",
                            PYTHON, "-Sc", LOCKER, program, number)
    assert (process.stdout, process.stderr) == ("done\nstill locked 0\n", "")
