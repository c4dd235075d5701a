"""An ordinary user, with a home of their own: `nobody` under root, and otherwise the caller."""

import contextlib
import os
import pwd
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator

from support import PROFD
from support.agent import LIBRARIES, PRELOAD
from support.processes import Processes
from support.profd import Profd


class User:
    def __init__(self, processes: Processes):
        self.processes = processes
        self.home = processes.folder
        self.profd = Profd(processes, self.copy(PROFD))

    def copy(self, program: Path) -> Path:
        """A copy that the user can run; the source tree may be closed to them."""
        return Path(shutil.copy(program, self.home))

    def copy_agent(self) -> Path:
        """Lays out profd and its libraries as they are built, and returns the preload library."""
        for folder in "agent", "daemon":
            (self.home / folder).mkdir()
        for library in LIBRARIES.glob("libprofd-*.so*"):
            if library.is_file():
                shutil.copy(library, self.home / "agent")
        self.profd.program = self.profd.program.rename(self.home / "daemon" / "profd")
        return self.home / "agent" / PRELOAD.name


@contextlib.contextmanager
def ordinary_user() -> Iterator[User]:
    with tempfile.TemporaryDirectory(prefix="profd-user-") as home:
        identity: dict[str, Any] = {}
        if os.geteuid() == 0:
            account = pwd.getpwnam("nobody")
            os.chown(home, account.pw_uid, account.pw_gid)
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        environment = {"HOME": home, "PATH": os.defpath, "PROFD_SOCKET": ""}
        with Processes(Path(home), env=environment, **identity) as processes:
            yield User(processes)
