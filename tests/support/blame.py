"""Reads the metric blame out of profd's folded export."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from support import Argument
from support.profd import Profd
from support.readers import read_folded

STILL_WAITING = "not known: still waiting"


@dataclass
class Chain:
    count: int
    # The waiter's frames, then a marker and its waker's frames, and so on.
    parts: list[str]

    def has(self, *patterns: str) -> bool:
        """Whether its first parts match these regular expressions."""
        return len(self.parts) >= len(patterns) and all(map(re.search, patterns, self.parts))


@dataclass
class Blame:
    chains: list[Chain]

    def count(self, *patterns: str) -> int:
        return sum(chain.count for chain in self.chains if chain.has(*patterns))

    def assert_share(self, least: float, waiter: str, *patterns: str) -> None:
        """Of the waits whose own stack matches `waiter`, and that ended before the recording."""
        ended = self.count(waiter) - self.count(waiter, STILL_WAITING)
        share = self.count(waiter, *patterns) / (ended or math.inf)
        assert share >= least, f"{share:.1%} of {waiter} go to {patterns}:{self.describe(waiter)}"

    def describe(self, waiter: str) -> str:
        chains = sorted((each for each in self.chains if each.has(waiter)), key=lambda c: -c.count)
        return "".join(f"\n{chain.count} " + re.sub(r";[^; ]*_\[k]", "", " ".join(
            part[-200:] for part in chain.parts[1:])) for chain in chains[:12])


def read_blame(profd: Profd, path: Path, *options: Argument) -> Blame:
    folded = profd.run("export", path, "--metric", "blame", "-f", "folded", *options).stdout
    return Blame([Chain(count, re.split(r";(\[(?:waits for|waker not known)[^;]*);?", stack))
                  for stack, count in read_folded(folded).items()])
