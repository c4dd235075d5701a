"""The table of programs. To add one, add a row."""

import shutil
import signal
from typing import Callable

from outside.builds import build_go_tests, unpacked_sshd
from outside.program import Program
from outside.python_suite import python_tests, racing_python_tests, repeated_python_tests
from outside.sanitizers import sanitized_programs
from support import BUILD, WORKLOADS, Argument
from support.dotnet import dotnet_command
from support.java import jvm_program
from support.mono import build_csharp
from support.needs import need_files, need_root, need_tools
from support.stock import PYTHON
from support.workloads import CACHE, build_workload

Command = Callable[[], list[Argument]]

SCRIPTS = WORKLOADS / "outside"
JEMALLOC = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
MIMALLOC = "/usr/lib/x86_64-linux-gnu/libmimalloc.so.2"
TCMALLOC = "/usr/lib/x86_64-linux-gnu/libtcmalloc_minimal.so.4"
CONTROL_C, CONTROL_D, CONTROL_Z = "\x03", "\x04", "\x1a"


def tool(name: str, *arguments: Argument, needs: tuple[str, ...] = ()) -> Command:
    def command() -> list[Argument]:
        need_tools(name)
        need_files(*needs)
        return [str(shutil.which(name)), *arguments]
    return command


def script(name: str, *tools: str) -> Command:
    def command() -> list[Argument]:
        need_tools(*tools)
        return ["bash", SCRIPTS / name]
    return command


def built(source: str, *flags: str) -> Command:
    return lambda: [build_workload(f"outside/{source}", *flags)]


def as_root(command: Command) -> Command:
    def checked() -> list[Argument]:
        need_root("to confine a child")
        return command()
    return checked


def java(version: int, full: bool = False) -> Program:
    def command() -> list[Argument]:
        classes = build_workload("outside/Busy.java", "-source", 8, "-target", 8, "-Xlint:-options",
                                 name="Busy.class").parent
        return [jvm_program(version), "-cp", classes, "Busy"]

    return Program(f"java-{version}", command, "java", "finished", full=full)


def chromium(name: str, *flags: str, full: bool = False) -> Program:
    command = tool("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                   "--disable-background-networking", "--disable-component-update",
                   "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--user-data-dir=data", "--log-level=3", *flags, "--dump-dom",
                   SCRIPTS / "page.html", needs=("/usr/lib/chromium/chrome-sandbox",))
    return Program(name, command, "chromium", "9592 primes", as_user=True, full=full)


def foreign_children() -> list[Argument]:
    return [*script("foreign_children.sh", "make", "musl-gcc", "perl")(),
            build_workload("outside/echo.c", "-m32", name="32-bit"),
            build_workload("outside/echo.c", "-static", name="static"),
            build_workload("outside/echo.c", compiler="musl-gcc", name="musl")]


def cgo_tests() -> list[Argument]:
    """All but TestCrossPackageTests, which only runs the compiler in Go's source tree."""
    return [build_go_tests("misc/cgo/test"), "-test.v", "-test.short",
            "-test.run=^Test([^C]|C[^r])"]


def sshd() -> list[Argument]:
    return [*script("sshd.sh", "ssh", "ssh-keygen")(), unpacked_sshd()]


# Ctrl-Z, fg and Ctrl-C; then a background job that stops when it reads the terminal.
JOB_CONTROL = [
    ("prompt 1.", "cat | cat\nfirst\n"),
    ("first", CONTROL_Z),
    ("prompt 2.", "jobs; fg\nsecond\n"),
    ("second", CONTROL_C),
    ("prompt 3.", "cat & until_stopped\n"),
    ("prompt 4.", "fg\nthird\n"),
    ("third", CONTROL_D),
    ("prompt 5.", "exit 7\n"),
]

# The longest come first, so that the short ones fill the gaps. One worker is given the first eighth
# of the rows at once, so only the first four may be long.
PROGRAMS = [
    python_tests("signal"),
    python_tests("subprocess", crashes=True),
    python_tests("faulthandler", crashes=True),
    python_tests("threading", "thread", "threadsignals", "threading_local", crashes=True),
    racing_python_tests(),
    repeated_python_tests(),
    python_tests("posix", "fork1", "wait4", "fcntl", "resource", "mmap", "pty", full=True),
    python_tests("ctypes", full=True),

    # With tasks that are read while they change.
    Program("asyncio", lambda: [PYTHON, "-m", "unittest", "-v", "test.test_asyncio.test_queues",
                                "test.test_asyncio.test_server"], "python3", "(?m)^OK",
            varying=[r" in [\d.]+s$", r"^Executing <.* took [\d.]+ seconds\n"], has_tasks=True),
    Program("go-list", tool("go", "list", "std", "cmd"), "go", "(?m)^net/http$",
            environment={"GOCACHE": str(CACHE / "go")}, has_tasks=True),

    # Under seccomp filters.
    Program("sshd", sshd, "ssh|sshd", r"Permission denied \(publickey", status=255,
            as_user=True),
    Program("man", tool("man", "--local-file", BUILD / "packaging" / "profd.1"), "man|troff",
            "Output files"),
    Program("qemu", tool("qemu-system-x86_64", "-sandbox", "on,obsolete=deny,spawn=deny,"
                         "elevateprivileges=deny,resourcecontrol=deny", "-nodefaults", "-nographic",
                         # The firmware's serial port would drop its last bytes now and then.
                         "-debugcon", "stdio", "-global", "isa-debugcon.iobase=0x402",
                         "-no-reboot", "-boot", "reboot-timeout=0"),
            "qemu-system-x86", "No bootable device"),
    chromium("chromium"),
    chromium("chromium-setuid-sandbox", "--disable-namespace-sandbox", full=True),

    # Runtimes with signal handlers of their own.
    Program("cgo", built("cgo.go"), "cgo", "finished"),
    Program("cgo-abort", built("cgo.go"), "cgo", "SIGABRT: abort", status=2, crashes=True,
            environment={"ABORT": "1", "GOTRACEBACK": "none"}, varying=[r"(?s)PC=.*"]),
    Program("cgo-own-tests", cgo_tests, "go-tests", "(?m)^PASS",
            varying=[r" \([\d.]+s\)$"], full=True),
    java(8),
    java(11, full=True),
    java(21, full=True),
    java(25),
    Program("node", tool("node", SCRIPTS / "workers.js"), "node", "finished",
            takes_injection=True),
    Program("mono", lambda: ["mono", build_csharp("Busy"), 0.1], "mono.*", "correct"),
    Program("dotnet", lambda: dotnet_command("Crashing", "unhandled"), "dotnet", "out of balance",
            status=-signal.SIGABRT, crashes=True),
    Program("rust-overflow", built("overflow.rs"), "overflow", "'deep'.* has overflowed its stack",
            status=-signal.SIGABRT, varying=[r"(?<='deep' )\(\d+\)"], crashes=True),

    # Other allocators.
    Program("jemalloc-git", tool("bash", SCRIPTS / "git.sh", needs=(JEMALLOC,)), "git", "finished",
            environment={"LD_PRELOAD": JEMALLOC}),
    *(Program(f"{name}-git", tool("bash", SCRIPTS / "git.sh", needs=(library,)), "git", "finished",
              environment={"LD_PRELOAD": library}, full=name == "tcmalloc")
      for name, library in [("mimalloc", MIMALLOC), ("tcmalloc", TCMALLOC)]),
    Program("deep-binding", tool(PYTHON, SCRIPTS / "deep_binding.py"), "python.*", "finished"),
    Program("jemalloc-redis", script("redis.sh", "redis-cli"), "redis-server", "finished",
            takes_injection=True),
    *sanitized_programs(),

    # What a process inherits, and its children that the preload library cannot enter.
    python_tests("os"),
    Program("git", script("git.sh", "git"), "git", "finished"),
    Program("bash-job-control", tool("bash", "--rcfile", SCRIPTS / "job_control.sh", "--noediting",
                                     "-i"),
            "bash", r"status 148(?s:.*)status 130", status=7, typing=JOB_CONTROL,
            varying=[r"(?<=\[1\] )\d+$"]),
    Program("bash-descriptors", script("descriptors.sh"), "bash", "finished"),
    Program("inheritance", script("inheritance.sh"), "bash", "SigIgn"),
    Program("chroot", as_root(script("chroot.sh", "/bin/busybox")), "bash", "finished with 0"),
    Program("confined-children", as_root(script("confined.sh", "bwrap")), "bash",
            r"(status 3\n(?s:.*)){9}finished"),
    Program("foreign-children", foreign_children, "bash", r"(python\n(?s:.*)){3}finished"),
    Program("limits", script("limits.sh"), "bash", r"(status 0\n(?s:.*)){8}finished"),
    Program("mlockall", built("lock_memory.c"), "lock_memory", "finished", as_user=True),
    Program("long-reads", tool("dd", "if=/dev/urandom", "of=/dev/null", "bs=16M", "count=8"), "dd",
            r"8\+0 records in", varying=[r" copied, .*"]),
    Program("other-tools", script("other_tools.sh", "fakeroot", "strace", "valgrind"), "bash",
            "finished with 0"),
    Program("gdb", script("gdb.sh", "gdb"), "gdb", r"Breakpoint 1,(?s:.*) = 5",
            varying=[r"0x[0-9a-f]+", r"(?<=process )\d+"]),
]
