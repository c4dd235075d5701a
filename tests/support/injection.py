"""What the tests of `attach --inject` share."""

from pathlib import Path

from support import Argument
from support.processes import Process
from support.profd import Profd

ROUTING_LIBRARY = "libprofd-inject.so"


def inject_words(*pids: int) -> list[Argument]:
    """profd's arguments for the shortest recording that injects."""
    return ["attach", "--inject", "-e", "alloc,locks", "--mode", "none", "-d", "1ms", "-o",
            f"{pids[0]}.profd", *pids]


def has_library(pid: int) -> bool:
    return ROUTING_LIBRARY in Path(f"/proc/{pid}/maps").read_text()


def inject(profd: Profd, target: Process) -> None:
    profd.run(*inject_words(target.pid))
    assert has_library(target.pid)


def footprint(pid: int) -> tuple[str, list[str]]:
    """The mappings and the descriptors, which a refusal must leave as they are."""
    return (Path(f"/proc/{pid}/maps").read_text(),
            sorted(each.name for each in Path(f"/proc/{pid}/fd").iterdir()))


def blocked_call(pid: int) -> list[int]:
    """The number and the arguments of the call that the main thread sleeps in; else empty."""
    words = Path(f"/proc/{pid}/syscall").read_text().split()
    return [int(word, 0) for word in words] if len(words) > 3 else []
