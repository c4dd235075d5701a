"""A measured figure beside its peer's and its target, and the table of them."""

import sys
from dataclasses import dataclass
from typing import Sequence


@dataclass
class Figure:
    name: str
    unit: str
    value: float
    peer: float | None = None
    # The most that is allowed: a ratio to the peer where there is one, otherwise a value.
    target: float | None = None
    # The peer was stopped before it had finished, so its true figure is higher.
    peer_cut_short: bool = False

    def _amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

    def cells(self) -> list[str]:
        peer = ratio = target = verdict = ""
        judged = self.value
        if self.peer is not None:
            peer = "> " * self.peer_cut_short + self._amount(self.peer)
        if self.peer:
            judged = self.value / self.peer
            ratio = "< " * self.peer_cut_short + f"{judged:.3f}"
        if self.target is not None:
            target = "≤ " + (f"{self.target:.3g}" if peer else self._amount(self.target))
            verdict = "met" if judged <= self.target else "MISSED"
            if judged > self.target and self.peer_cut_short:
                verdict = "unknown"
        return [self.name, self._amount(self.value), peer, ratio, target, verdict]


def print_table(figures: Sequence[Figure]) -> None:
    """In Markdown, as docs/performance.md holds it."""
    rows = [["Figure", "profd", "Peer", "Ratio", "Target", ""], *(f.cells() for f in figures)]
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
