"""A recording with every metric, GC pauses, labels, states and kinds of frame. Its functions are
few, so that most stacks recurse, directly or through others."""

import itertools
import random
from collections import Counter
from pathlib import Path

from support.made_stream import (COLLECTION, FRAMES_MISSING, GIL_STATES, PERIOD, STATES, Code,
                                 MadeStream, interpreter, jit, kernel, python, truncated)

THREADS = [(10, 10, "main"), (10, 11, "worker"), (10, 12, "worker"), (20, 20, "helper")]
LABELS = [None, {"route": "/a"}, {"route": "/b"}, {"route": "/a", "user": "ann"}]
FUNCTIONS = ["accept", "build", "cache", "decode", "emit(int)", "emit(long)"]
VIEWS = ["mixed", "all", "managed", "native"]
RUNTIME_FRAMES = [python("serve"), python("serve", line=3), jit("compiled"), interpreter("eval"),
                  interpreter("eval"), python("loads", "/lib/python3.11/json.py"), COLLECTION,
                  FRAMES_MISSING]
MAPPING_ACTIONS = ["removed", "reserved", "writable", "opened", "closed", "remap_begin",
                   "remap_end"]
MAPPED_PAGES = 48
GC_PHASES = {"stop": 6, "collect": 0, "resume": 9}


class SignedStream(MadeStream):
    """Takes a function's name for its signature, so that "f(int)" is an overload of f."""

    def name(self, frame: int, code: Code) -> None:
        signatures = [self.string(function) for function in reversed(code.functions)]
        bare = tuple(function.partition("(")[0] for function in code.functions)
        super().name(frame, code._replace(functions=bare))
        self.message.packets[-1].names.signatures.extend(signatures)


def _frames(chance: random.Random, runtime_share: float) -> list[Code]:
    return [truncated(1)] * (chance.random() < 0.05) + [
        chance.choice(RUNTIME_FRAMES) if chance.random() < runtime_share else
        Code(tuple(chance.choices(FUNCTIONS, k=chance.choice([1, 1, 2]))),
             line=chance.randint(1, 3)) for _ in range(chance.randint(1, 6))]


def change_mapping(stream: MadeStream, chance: random.Random, frames: list[Code],
                   thread: tuple[int, int, str], labels: dict[str, str] | None,
                   races: bool = False) -> None:
    """Within so few pages that most changes cut others. With `races`, other changes come between
    the two events of an mremap."""
    def fields(action: str) -> dict[str, int]:
        return {"lock": chance.randrange(MAPPED_PAGES) * 4096 + 16,
                "length": chance.randint(1, 8) * 4096, "action": MAPPING_ACTIONS.index(action),
                "detail": chance.randint(1, 4) if races else 1}

    action = chance.choices(MAPPING_ACTIONS, [2, 3, 4, 4, 1, 3 * races, 2])[0]
    if action == "remap_end" and not races:
        stream.event("mapping_change", thread=thread, labels=labels, **fields("remap_begin"))
    change = fields(action)
    if action in ("writable", "opened", "remap_end") and chance.random() < 0.8:
        stream.event("mapping_sample", *frames, thread=thread, labels=labels, **change,
                     weight=chance.choice([change["length"], 65536]))
    else:
        stream.event("mapping_change", thread=thread, labels=labels, **change)


def random_recording(chance: random.Random, folder: Path, name: str = "profile.profd",
                     steps: int = 600) -> Path:
    stream = SignedStream("wall")
    waiting: set[tuple[int, int, str]] = set()
    phases: dict[int, list[int]] = {}
    # Some segments have only native frames.
    runtime_shares = itertools.cycle([0.5, 0.5, 0])
    runtime_share = next(runtime_shares)
    for _ in range(steps):
        thread, labels = chance.choice(THREADS), chance.choice(LABELS)
        frames, address = _frames(chance, runtime_share), chance.randrange(1, 20)
        action = chance.choices(["sample", "allocate", "free", "map", "lock", "throw", "gc",
                                 "reset"], [40, 20, 20, 30, 10, 5, 10, 1])[0]
        if action == "sample":
            stream.sample(*frames, *[kernel("futex")] * chance.choice([0, 0, 1]), thread=thread,
                          count=chance.choice([1, 1, 3, 40]), state=chance.choice(STATES[:3]),
                          labels=labels, gil=chance.choice(GIL_STATES))
        elif action == "allocate":
            stream.event("native_allocation", *frames, thread=thread, labels=labels, lock=address,
                         size=chance.choice([64, 4096]), weight=chance.randrange(4096, 99999))
        elif action == "free":
            stream.event("native_free", thread=thread, lock=address)
        elif action == "map":
            change_mapping(stream, chance, frames, thread, labels)
        elif action == "lock" and thread in waiting:
            waiting.remove(thread)
            stream.event("lock_acquired", thread=thread, lock=8,
                         duration=chance.randrange(1, 5 * PERIOD))
        elif action == "lock":
            waiting.add(thread)
            stream.event("lock_contention", *frames, thread=thread, labels=labels, lock=8)
        elif action == "throw":
            stream.event("exception_throw", *frames, thread=thread, labels=labels, method=1)
        elif action == "gc":
            coming = phases[thread[0]] = phases.get(thread[0]) or list(GC_PHASES.values())
            stream.event("gc_event", thread=thread, phase=coming.pop(0),
                         generation=chance.randrange(2))
        else:
            stream.reset()
            runtime_share = next(runtime_shares)
    return stream.save(folder, name)


def random_kernel_events(chance: random.Random, folder: Path, error: float = 0) -> Path:
    """Faults and system calls. The kernel's counts exceed the weights by the share `error`."""
    stream = SignedStream("none", kernel_events=["page-faults", "syscall:*"])
    counts: Counter[tuple[str, str]] = Counter()
    for step in range(1, 301):
        call = chance.choice(["", "", "read", "write"])
        event, weight = "syscall:*" if call else "page-faults", chance.choice([1, 1, 500])
        stream.hit(event, *_frames(chance, 0.5), *[kernel("entry")] * chance.choice([0, 1]),
                   weight=weight, call=call, duration=chance.randrange(PERIOD) if call else 0,
                   size=chance.choice([0, 4096]) if call else 0, file=call and "/srv/data",
                   thread=chance.choice(THREADS), labels=chance.choice(LABELS))
        counts[event, call] += weight
        if step % 50 == 0:
            stream.reading(*[(*key, {"count": round(number * (1 + error))})
                             for key, number in counts.items()])
            counts.clear()
        if step == 120:
            stream.reset()
    return stream.save(folder)
