"""Runs one program in one way, and keeps what the program printed apart from what profd did."""

import contextlib
import fcntl
import os
import re
import selectors
import signal
import socket
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from outside.program import Program
from outside.ways import RECORDING, Way
from support import Argument
from support.processes import PATIENCE_SECONDS, Process, Processes, process_state
from support.profd import SAMPLING_LINE

CREDENTIALS = struct.Struct("iII")


@dataclass(frozen=True)
class Login:
    """Who runs the command, and the profd that they can reach."""
    processes: Processes
    profd: Path
    preload: Path


def _family(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{task}/children").read_text().split():
                yield from _family(int(child))


def _name(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().rstrip("\n")
    return ""


class Run(contextlib.ExitStack):
    """Standard output is a pipe that starts full, so the program cannot end before we have looked
    at it. Standard error is a socket, because that tells which process wrote each byte."""

    def __init__(self, program: Program, way: Way, login: Login, folder: Path):
        super().__init__()
        self.program, self.way, self._login = program, way, login
        self.folder = folder
        self.home = self.folder / "home"
        self.stdout = self.stderr = self.messages = b""
        self.status: int | None = None
        self.was_at_work = not way.while_running
        self._typing = list(program.typing)
        self._injection: Process | None = None

    def _start(self, command: Sequence[Argument], stdout: int, stderr: int) -> None:
        owner = self._login.processes.folder.stat()
        for folder in self.folder, self.home:
            folder.mkdir()
            os.chown(folder, owner.st_uid, owner.st_gid)
        environment = {"PATH": "/usr/bin:/bin:/usr/sbin", "LANG": "C.UTF-8", "PROFD_SOCKET": "",
                       "HOME": str(self.home), **self.program.environment}
        if self.way.preloads:
            present = environment.get("LD_PRELOAD", "")
            environment["LD_PRELOAD"] = f"{self._login.preload} {present}".strip()
        if self.way.options is not None:
            command = [self._login.profd, "record", "-o", self.folder / RECORDING,
                       *self.way.options, "--", *command]
        options: dict[str, Any] = {"stdin": self.enter_context(open(os.devnull, "rb"))}
        session = ["setsid"]
        if self._typing:
            self._terminal, options["stdin"] = os.openpty()
            self.callback(os.close, self._terminal)
            self.callback(os.close, options["stdin"])
            session.append("--ctty")
        # setsid would fork if it led a group.
        self._popen = self._login.processes.start(
            *session, "env", "--default-signal", *command, cwd=self.home, env=environment,
            stdout=stdout, stderr=stderr, process_group=None, **options).popen

    def _read_stdout(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 16)
        filling = min(self._filling, len(data))
        self._filling -= filling
        self.stdout += data[filling:]
        return bool(data)

    def _read_stderr(self, ours: socket.socket) -> bool:
        data, ancillary, _, _ = ours.recvmsg(1 << 16, socket.CMSG_SPACE(CREDENTIALS.size))
        if data:
            writer, _, _ = CREDENTIALS.unpack(ancillary[0][2])
            # The crash reporter is a process of its own.
            if self.way.options is not None and (writer == self._popen.pid or
                                                 re.match(rb"profd: pid \d+ .* crashed ", data)):
                self.messages += data
            else:
                self.stderr += data
        return bool(data)

    def _type(self) -> None:
        while self._typing and self._typing[0][0].encode() in self.stdout + self.stderr:
            os.write(self._terminal, self._typing.pop(0)[1].encode())

    def _inject(self, pid: int) -> bool:
        """Whether the recording has begun, or has been refused where it may be."""
        if self._injection:
            is_over = not self._injection.running
            if SAMPLING_LINE in self._injection.stderr:
                return True
            if not is_over or not self.program.takes_injection:
                return is_over
            # The process may not have been through its start.
            self.messages += self._injection.stderr.encode()
        self._injection = self._login.processes.start(
            self._login.profd, "attach", "--inject", "-e", "all", "--alloc-interval", "16K",
            "--mode", "none", "--runtime", "none", "-o", self.folder / RECORDING, pid)
        return False

    def _end_injection(self) -> None:
        if self._injection:
            # It ends with its target, and a signal could then cut its output short.
            with contextlib.suppress(OSError):
                if process_state(int(self._injection.command[-1])) != "Z":
                    self._injection.signal(signal.SIGINT)
            self._injection.wait(None)
            # Its process may have ended before the refusal.
            self.was_at_work |= not self.program.takes_injection
            self.messages += self._injection.stderr.encode()

    def _look(self) -> bool:
        return any(re.fullmatch(self.program.process, _name(pid)) and
                   (not self.way.injects or self._inject(pid)) and
                   self.way.is_at_work(self.program, pid) for pid in _family(self._popen.pid))

    def _follow(self, pipe: int, errors: socket.socket) -> None:
        """Until the command has ended and both outputs are closed."""
        selector = self.enter_context(selectors.DefaultSelector())
        selector.register(errors, selectors.EVENT_READ, self._read_stderr)
        start = time.monotonic()
        is_held = True
        while self._popen.poll() is None or is_held or selector.get_map():
            waited = time.monotonic() - start
            if waited > self.program.patience_seconds:
                self._kill()
                return
            self._type()
            if is_held:
                self.was_at_work = self.was_at_work or self._look()
                is_over = self._popen.returncode is not None or waited > PATIENCE_SECONDS / 2
                if self.was_at_work or is_over:
                    selector.register(pipe, selectors.EVENT_READ, self._read_stdout)
                    is_held = False
            for key, _ in selector.select(0.02):
                if not key.data(key.fileobj):
                    selector.unregister(key.fileobj)
        self.status = self._popen.returncode

    def _kill(self) -> None:
        if self._popen.returncode is None:
            for pid in list(_family(self._popen.pid)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def perform(self, command: Sequence[Argument]) -> None:
        """Leaves `status` as None if the command or one of its children hangs."""
        with self:
            errors, their_errors = socket.socketpair()
            self.enter_context(errors).setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            pipe, their_pipe = os.pipe()
            self.callback(os.close, pipe)
            with their_errors, open(their_pipe, "wb", buffering=0):
                self._filling = os.write(their_pipe, bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
                self._start(command, their_pipe, their_errors.fileno())
            self._follow(pipe, errors)
            self._end_injection()

    def behaviour(self) -> str:
        """All that must be the same in every way."""
        text = "\n".join([
            "== standard output", self.stdout.decode(errors="backslashreplace"),
            "== standard error", self.stderr.decode(errors="backslashreplace"),
            "== results", self.program.results(self.home)]).replace(str(self.home), "HOME")
        for pattern in self.program.varying:
            text = re.sub(pattern, "", text, flags=re.MULTILINE)
        return f"{text}\n== status {'unknown: it hung' if self.status is None else self.status}\n"
