"""Runs a command on a terminal of its own, as a person would."""

import contextlib
import fcntl
import os
import struct
import termios

from support import Argument
from support.processes import Processes, wait_until

CONTROL_C = "\x03"


class Terminal:
    def __init__(self, processes: Processes, *command: Argument):
        self._master, slave = os.openpty()
        processes.callback(os.close, self._master)
        os.set_blocking(self._master, False)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        self.process = processes.start(
            "setsid", "--ctty", *command, stdin=slave, stdout=slave, stderr=slave,
            # setsid would fork if it led a group. It makes the group that is killed at the end.
            process_group=None, env={**os.environ, "TERM": "xterm"})
        os.close(slave)
        self._output = b""

    @property
    def output(self) -> str:
        """All that was written so far, escape codes included."""
        with contextlib.suppress(OSError):
            while chunk := os.read(self._master, 1 << 16):
                self._output += chunk
        return self._output.decode(errors="replace")

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def hang_up(self) -> None:
        with open(os.devnull) as null:
            os.dup2(null.fileno(), self._master, inheritable=False)

    def wait_for(self, text: str) -> None:
        wait_until(lambda: text in self.output, f"the terminal shows {text!r}",
                   lambda: repr(self.output))
