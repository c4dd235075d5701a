"""What a row of the table of programs says."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Sequence

from support import Argument


@dataclass(frozen=True)
class Program:
    name: str
    # Builds or finds what is needed, or skips the test. The command runs in an empty folder.
    command: Callable[[], Sequence[Argument]]
    # Matches the name of a process that computes for some 50 ms, and that lives when the first
    # output is written. The proofs that profd was at work are about that process.
    process: str
    # A pattern in the output, and the status, which show that the run alone did its work.
    prints: str
    status: int = 0
    # Patterns of what differs between two runs alone, such as pids and times.
    varying: Sequence[str] = ()
    # Further results to compare, read from the folder after the run.
    results: Callable[[Path], str] = lambda folder: ""
    environment: dict[str, str] = field(default_factory=dict)
    # Gives the command a terminal. The keys of each pair are typed once its text has been printed.
    typing: Sequence[tuple[str, str]] = ()
    # Runs profd too as an ordinary user, who gets a copy of each Path in the command.
    as_user: bool = False
    # Where the agent can have neither all events nor a crash handler: part of the note on why.
    agent_note: str = ""
    # Whether some process crashes. There must be a report then, and only then.
    crashes: bool = False
    # Whether goroutines or asyncio tasks of that process wait for some 50 ms.
    has_tasks: bool = False
    # Whether `--inject` must work on that process, which CI then tries. With any other it is tried
    # only by `--full`, and may be refused.
    takes_injection: bool = False
    # False for a program that races against the clock.
    side_by_side: bool = True
    # A run that takes longer has hung.
    patience_seconds: int = 120
    # Left out of CI.
    full: bool = False
