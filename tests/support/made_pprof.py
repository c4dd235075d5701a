"""Makes pprof profiles with Python's protobuf, so that a test knows every figure in them."""

from pathlib import Path
from typing import Any, Sequence

from support.stream import message_classes


class MadePprof:
    def __init__(self, *types: str):
        """Each type reads like "cpu/nanoseconds"."""
        self.message = message_classes("analysis/export/pprof.proto")["pprof.Profile"]()
        self._strings: dict[str, int] = {}
        self._locations: dict[str, int] = {}
        self.string("")
        for name, unit in (each.split("/") for each in types):
            self.message.measures.add(name=self.string(name), unit=self.string(unit))

    def string(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = len(self._strings)
            self.message.strings.append(text)
        return self._strings[text]

    def _location(self, name: str) -> int:
        """Ids are sparse, as the format allows."""
        if name not in self._locations:
            number = self._locations[name] = 2**40 - 7 * len(self._locations)
            self.message.functions.add(id=number, name=self.string(name))
            self.message.locations.add(id=number, lines=[{"function": number}])
        return self._locations[name]

    def sample(self, stack: Sequence[str], *values: int, **labels: Any) -> None:
        self.message.samples.add(
            locations=[self._location(name) for name in reversed(stack)], values=values,
            labels=[{"key": self.string(key), **({"text": self.string(value)}
                                                 if isinstance(value, str) else {"number": value})}
                    for key, value in labels.items()])

    def to_bytes(self) -> bytes:
        return bytes(self.message.SerializeToString())

    def save(self, folder: Path, name: str = "in") -> Path:
        (folder / name).write_bytes(self.to_bytes())
        return folder / name


def folded_as_pprof(text: str) -> MadePprof:
    made = MadePprof("samples/count")
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        made.sample(stack.split(";"), int(count))
    return made
