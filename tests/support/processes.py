"""Starts processes, waits on conditions, and ends every process that it started."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar

from support import Argument

T = TypeVar("T")

# Only a failing test waits this long.
PATIENCE_SECONDS = 60


def wait_until(condition: Callable[[], T], what: str,
               seen: Callable[[], object] | None = None) -> T:
    """A failure shows what `seen` returns then, or else the condition's last result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}. Last seen:\n"
                               f"{seen() if seen else repr(result)}")
        time.sleep(0.005)
    return result


def cpu_seconds(pid: int) -> float:
    """The kernel's own count of the CPU time of all of a process's threads, past and present."""
    scheduler_clock = 2
    return time.clock_gettime(~pid << 3 | scheduler_clock)


def stolen_seconds() -> float:
    """What a hypervisor has taken from all CPUs. Timers and CPU clocks can differ by that much."""
    steal_column = 8
    ticks = Path("/proc/stat").read_text().split(maxsplit=steal_column + 1)[steal_column]
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def queued_seconds(tid: int) -> float:
    """How long the thread has waited for a CPU."""
    return int(Path(f"/proc/{tid}/schedstat").read_text().split()[1]) / 1e9


def wait_for_cpu(pid: int, seconds: float) -> None:
    """Waits until the process has used this much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, f"pid {pid} has computed",
               lambda: f"state {process_state(pid)}, {goal - cpu_seconds(pid):.3f} s to go")


def process_state(pid: int) -> str:
    """The letter that ps shows: R, S, D, T, t or Z."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()


class Process:
    """A child in a process group of its own. Its input is a pipe and its output is kept."""

    def __init__(self, command: Sequence[Argument], **options: Any):
        self.command = [str(word) for word in command]
        self._files = {name: tempfile.TemporaryFile("ab+") for name in ("stdout", "stderr")}
        group = {} if options.get("start_new_session") else {"process_group": 0}
        settings: dict[str, Any] = {"stdin": subprocess.PIPE, **self._files, **group, **options}
        self.popen: "subprocess.Popen[bytes]" = subprocess.Popen(self.command, **settings)
        self.pid = self.popen.pid

    def __repr__(self) -> str:
        return f"<{' '.join(self.command)}: status {self.popen.poll()}, stderr {self.stderr!r}>"

    def _read(self, name: str) -> bytes:
        descriptor = self._files[name].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    @property
    def stdout_bytes(self) -> bytes:
        return self._read("stdout")

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return self._read("stderr").decode(errors="backslashreplace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def send(self, line: str = "") -> None:
        assert self.popen.stdin
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait_for(self, text: str) -> None:
        """Waits until the process has printed `text`, on either output."""
        def printed() -> bool:
            return text in self.stdout or text in self.stderr

        wait_until(lambda: printed() or not self.running, f"{self.command} prints {text!r}",
                   lambda: {"stdout": self.stdout[-2000:], "stderr": self.stderr[-2000:]})
        assert printed(), f"{self} ended without printing {text!r}"

    def wait_for_cpu(self, seconds: float) -> None:
        wait_for_cpu(self.pid, seconds)

    def wait(self, status: int | None = 0) -> int:
        """Waits for the exit and checks its status, unless `status` is None."""
        actual = self.popen.wait(PATIENCE_SECONDS)
        assert status is None or actual == status, f"expected status {status} of {self}"
        return actual

    def end(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with self.popen:
            for file in self._files.values():
                file.close()


class Processes(contextlib.ExitStack):
    """On leaving its scope, kills what it started and all that they started."""

    def __init__(self, folder: Path, **defaults: Any):
        super().__init__()
        self.folder = folder
        self._defaults = {"cwd": folder, **defaults}

    def start(self, *command: Argument, **options: Any) -> Process:
        """`options` are subprocess.Popen's."""
        process = Process(command, **{**self._defaults, **options})
        self.callback(process.end)
        return process

    def start_ready(self, *command: Argument) -> Process:
        """Returns once the workload has printed "ready"."""
        process = self.start(*command)
        process.wait_for("ready")
        return process

    def run(self, *command: Argument, status: int | None = 0, **options: Any) -> Process:
        process = self.start(*command, **{"stdin": subprocess.DEVNULL, **options})
        process.wait(status)
        return process
