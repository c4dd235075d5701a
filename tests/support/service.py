"""Runs the service, and speaks its protocol from the schema alone, as an outside client would."""

import itertools
import json
import signal
import socket
import struct
from pathlib import Path
from typing import Any

from support import Argument
from support.host import Host, Login, acting_as, children
from support.processes import PATIENCE_SECONDS, Process, wait_until
from support.stream import Profile, message_classes, parse_profile, read_profile

SCHEMA = "proto/control.proto"
_numbers = itertools.count()


def framed(**request: Any) -> bytes:
    body: bytes = message_classes(SCHEMA)["profd.v1.Request"](**request).SerializeToString()
    return struct.pack(">I", len(body)) + body


def parse_reply(body: bytes) -> Any:
    return message_classes(SCHEMA)["profd.v1.Reply"].FromString(body)


def reason(reply: Any) -> str | None:
    """Such as "forbidden"; None where it is no refusal."""
    if not reply.HasField("refusal"):
        return None
    name: str = reply.DESCRIPTOR.file.enum_types_by_name["Reason"].values_by_number[
        reply.refusal.reason].name
    return name.removeprefix("REASON_").lower()


class Connection:
    def __init__(self, path: Path, uid: int):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_SECONDS)
        with acting_as(uid):
            self.socket.connect(str(path))
        self._file = self.socket.makefile("rb")
        self.reply: Any = None

    def exchange(self, request: bytes) -> "Connection":
        self.socket.sendall(request)
        size, = struct.unpack(">I", self._file.read(4))
        self.reply = parse_reply(self._file.read(size))
        return self

    @property
    def id(self) -> int:
        assert not reason(self.reply), self.reply
        return int(self.reply.recordings[0].id)

    def read_rest(self) -> bytes:
        return self._file.read()

    def read_profile(self) -> Profile:
        return parse_profile(self.read_rest())

    def close(self) -> None:
        self._file.close()
        self.socket.close()


class Service:
    """`profd daemon` on a host. Keywords are its settings: history_age="1s"."""

    def __init__(self, host: Host, *wrapper: Argument, **settings: Argument):
        self.host = host
        self.config = host.folder / "profd.conf"
        self.state = host.folder / "state"
        self._wrapper = wrapper
        self.configure(**settings)
        self.start()

    def configure(self, **settings: Argument) -> None:
        self.config.write_text("".join(f"{key.replace('_', '-')} = {value}\n"
                                       for key, value in ({"users": "all"} | settings).items()))

    def start(self) -> None:
        self.process: Process = self.host.root.start(
            *self._wrapper, self.host.program, "daemon", "--config", self.config,
            "--state-dir", self.state)
        self.process.wait_for("profd: ready at")

    def reload(self, expected: str = "reloaded") -> None:
        before = self.process.stderr.count(expected)
        self.process.signal(signal.SIGHUP)
        wait_until(lambda: self.process.stderr.count(expected) > before, f"it logs {expected!r}",
                   lambda: self.process)

    def connect(self, uid: int = 0) -> Connection:
        connection = Connection(self.host.socket, uid)
        self.host.callback(connection.close)
        return connection

    def open(self, uid: int = 0, **request: Any) -> Connection:
        """Sends a request, as in open(ALICE, subscribe={"id": 1}), and reads the reply."""
        return self.connect(uid).exchange(framed(**request))

    def ask(self, uid: int = 0, **request: Any) -> Any:
        connection = self.open(uid, **request)
        connection.close()
        return connection.reply

    def status(self) -> Any:
        return self.ask(get_status={}).status

    def recording(self, number: int) -> Any:
        """None once it has ended."""
        return next((each for each in self.ask(list={}).recordings if each.id == number), None)

    def wait_for_samples(self, number: int, more: int) -> None:
        def count() -> int:
            return int(self.recording(number).tally.samples)

        goal = count() + more
        wait_until(lambda: count() >= goal, "samples have come", self.status)

    def workers(self) -> list[int]:
        return children(self.process.pid)

    def query(self, login: Login, *options: Argument) -> Profile:
        path = login.folder / f"query-{next(_numbers)}.profd"
        login.profd.run("query", "-o", path, *options)
        return read_profile(path)


def status_of(login: Login) -> Any:
    return json.loads(login.profd.run("status", "--json").stdout)
