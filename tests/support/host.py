"""A stand-in for a shared host: a folder that all can enter, users, and maybe a pid namespace."""

import contextlib
import ctypes
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator

from support import PROFD, Argument
from support.agent import LIBRARIES
from support.processes import Process, Processes, wait_until
from support.profd import Profd

# Numbers without accounts.
ALICE, BOB, PROFILERS = 61001, 61002, 61000
CLONE_NEWPID = 0x20000000


def children(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def inner_pid(process: Process) -> int:
    """Its pid as its own namespace has it."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("\nNSpid:")[2].partition("\n")[0].split()[-1])


def _bear_children_in(namespace: str) -> None:
    with open(namespace) as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWPID):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


class Login(Processes):
    """Starts one user's processes on a host. They are our children, so `pid` is as we see it."""

    def __init__(self, host: "Host", uid: int, groups: tuple[int, ...]):
        home = Path(tempfile.mkdtemp(dir=host.folder, prefix="home-"))
        os.chown(home, uid, uid)
        super().__init__(home, env={"HOME": str(home), "PATH": os.defpath + ":/usr/sbin",
                                    "PROFD_SOCKET": str(host.socket)})
        self.host = host
        self.profd = Profd(self, host.program)
        self._identity = ["setpriv", f"--reuid={uid}", f"--regid={uid}",
                          f"--groups={','.join(map(str, (uid, *groups)))}"]

    def start(self, *command: Argument, **options: Any) -> Process:
        if not self.host.namespace:
            return super().start(*self._identity, *command, **options)
        _bear_children_in(self.host.namespace)
        try:
            return super().start("unshare", "--mount-proc", *self.host.mounting, *self._identity,
                                 *command, **options)
        finally:
            _bear_children_in("/proc/self/ns/pid")


class Host(contextlib.ExitStack):
    """Needs root. With `is_apart`, all of the host is only what its logins start."""

    def __init__(self, is_apart: bool = False):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="profd-host-")))
        self.folder.chmod(0o755)
        self.socket = self.folder / "socket"
        # Laid out as the build is, so that profd finds its libraries.
        self.program = self.install(PROFD, "daemon")
        for name in "libprofd-agent.so.1", "libprofd-preload.so":
            self.install(LIBRARIES / name, "agent")
        self.mounting: list[Argument] = []
        self.namespace = self._make_namespace() if is_apart else None
        self.root = self.log_in(0)

    def _make_namespace(self) -> str:
        outside = self.enter_context(Processes(self.folder))
        # The shell is its first process, and buries orphans.
        holder = outside.start("unshare", "--pid", "--fork", "sh", "-c", "sleep inf; :")
        [first] = wait_until(lambda: children(holder.pid), "the namespace has a process")
        return f"/proc/{first}/ns/pid"

    def install(self, file: Path, folder: str = "bin") -> Path:
        """A copy that all can use; the source tree may be closed to them."""
        (self.folder / folder).mkdir(exist_ok=True)
        copy = self.folder / folder / file.name
        return copy if copy.exists() else Path(shutil.copy(file, copy))

    def share(self, folder: Path) -> Path:
        """The same for a folder too large to copy. Only later commands of a host apart see it."""
        place = Path(tempfile.mkdtemp(dir=self.folder, prefix="shared-"))
        self.mounting += ["sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', folder, place]
        return place

    def share_program(self, program: Path) -> Path:
        """One that lies in the bin/ of a prefix, with all of that."""
        return (program if program.is_relative_to("/usr")
                else self.share(program.parents[1]) / "bin" / program.name)

    def log_in(self, uid: int, *groups: int) -> Login:
        return self.enter_context(Login(self, uid, groups))


@contextlib.contextmanager
def acting_as(uid: int) -> Iterator[None]:
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
