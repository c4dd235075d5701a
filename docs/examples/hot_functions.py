#!/usr/bin/python3
"""Follows a live profd stream, and prints its hottest functions at each watermark.

    protoc -I /usr/share/profd --python_out=. profd.proto
    profd attach PID -o - | PYTHONPATH=. ./hot_functions.py
    zstd -dc profile.profd | PYTHONPATH=. ./hot_functions.py
"""

import sys
from collections import Counter
from typing import BinaryIO, Iterator

from profd_pb2 import Packet


def read_packets(source: BinaryIO) -> Iterator[Packet]:
    """Each is the byte 0x0a, a varint length and the message. A cut one ends the stream."""
    while tag := source.read(1):
        if tag != b"\x0a":
            sys.exit("This is not a raw profd stream. Pass a .profd file through `zstd -dc`.")
        length = shift = 0
        while (byte := source.read(1)) and byte[0] & 0x80:
            length |= (byte[0] & 0x7f) << shift
            shift += 7
        if not byte:
            return
        length |= byte[0] << shift
        body = source.read(length)
        if len(body) < length:
            return
        yield Packet.FromString(body)


class Segment:
    """What is defined between two resets. Numbers count from 1, so each list starts with a gap."""

    def __init__(self) -> None:
        self.strings = [""]
        self.innermost_frames = [0]
        self.frame_names: dict[int, str] = {}
        # By frame, because a frame's name may come after its samples.
        self.frame_weights: Counter[int] = Counter()

    def add(self, packet: Packet) -> None:
        # The kinds that a packet is not read as empty messages.
        self.strings += packet.definitions.strings
        self.innermost_frames += packet.definitions.stack_frames

        first = 0
        for frame, depth in zip(packet.names.frames, packet.names.depths):
            if depth:
                self.frame_names[frame] = self.strings[packet.names.functions[first]]
            first += depth

        batch = packet.sample_hits
        for stack, weight in zip(batch.stacks or [0] * len(batch.weights), batch.weights):
            self.frame_weights[self.innermost_frames[stack]] += weight

    def function_weights(self) -> Counter[str]:
        weights: Counter[str] = Counter()
        for frame, weight in self.frame_weights.items():
            weights[self.frame_names.get(frame, "?")] += weight
        return weights


def main() -> None:
    samples = 0
    earlier: Counter[str] = Counter()
    segment = Segment()
    for packet in read_packets(sys.stdin.buffer):
        kind = packet.WhichOneof("kind")
        if kind in ("header", "reset"):
            earlier += segment.function_weights()
            segment = Segment()
        segment.add(packet)
        samples += sum(packet.sample_hits.counts)
        if kind in ("watermark", "end"):
            weights = earlier + segment.function_weights()
            # repr() keeps a target's names from acting on the terminal.
            hottest = [f"{name!r} {weight / weights.total():.0%}"
                       for name, weight in weights.most_common(3)]
            print(f"{samples} samples, {weights.total()} ns:", ", ".join(hottest), flush=True)


if __name__ == "__main__":
    main()
