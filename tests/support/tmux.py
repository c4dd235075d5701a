"""A shell in a tmux server of the test's own, to see a screen as a person would."""

import os
import shlex
from pathlib import Path
from typing import Callable, TypeVar

from support import Argument
from support.needs import need_tools
from support.processes import Processes, wait_until

T = TypeVar("T")


class Tmux:
    def __init__(self, processes: Processes, columns: int = 100, lines: int = 24,
                 shell: str = "bash --norc +o history", folder: Path | None = None):
        need_tools("tmux")
        self._processes = processes
        socket = processes.folder / "tmux"
        self._command: list[Argument] = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        processes.start(*self._command, "-D", env={**os.environ, "LC_ALL": "C.UTF-8"})
        # The socket is there before it listens, and `new-session` would then start another server.
        wait_until(lambda: processes.run(*self._command, "list-sessions", status=None)
                   .popen.returncode == 0, "tmux listens")
        self.run("new-session", "-d", "-x", columns, "-y", lines,
                 "-c", folder or processes.folder, shell)

    def run(self, *words: Argument) -> str:
        return self._processes.run(*self._command, *words).stdout

    def press(self, *keys: str) -> None:
        self.run("send-keys", *keys)

    def screen(self) -> str:
        return self.run("capture-pane", "-p")

    def state(self, variable: str) -> str:
        """One of tmux's own, such as cursor_flag."""
        return self.run("display-message", "-p", f"#{{{variable}}}").strip()

    def wait_until(self, condition: Callable[[str], T], what: str) -> T:
        return wait_until(lambda: condition(self.screen()), what, self.screen)

    def wait_for(self, text: str) -> str:
        return self.wait_until(lambda screen: screen * (text in screen), f"tmux shows {text!r}")


def run_in_tmux(tmux: Tmux, columns: int, *command: Argument) -> list[str]:
    """What `command` prints in a new window. Lines that the terminal had to wrap are joined."""
    words = shlex.join(map(str, command))
    window = tmux.run("new-session", "-d", "-P", "-x", columns, "-y", 1000,
                      f"{words}; echo; echo THE END; read line").strip()

    def read() -> list[str]:
        text = tmux.run("capture-pane", "-p", "-J", "-S", "-", "-t", window)
        return [line.rstrip() for line in text.split("\n")] if "THE END" in text else []

    lines = wait_until(read, f"{words} ends")
    tmux.run("kill-session", "-t", window)
    return lines[:lines.index("THE END")]
