"""Makes streams with Python's protobuf, so that a test knows every figure in them beforehand."""

from pathlib import Path
from typing import Any, NamedTuple, Sequence

from support.stream import stream_class

PERIOD = 1_000_000
START = 5_000_000_000
MODES = {"none": 0, "cpu": 1, "wall": 2}
STATES = ["running", "runnable", "sleeping", "uninterruptible", "stopped"]
KINDS = {"native": 0, "kernel": 1, "jit": 2, "interpreted": 3, "truncated": 4}
GIL_STATES = ["unknown", "released", "held", "awaited"]
TRAITS = {"bytecode": 1, "compiled": 2, "stub": 4, "guess": 8}
MADE_UP, DEBUG_INFO, RUNTIME = 0, 3, 4
FIELD_TYPES = {"tag": "NUMBER", "size": "BYTES", "weight": "BYTES", "stack": "STACK",
               "lock": "ADDRESS", "method": "HANDLE", "context": "ADDRESS", "kind": "NUMBER",
               "index": "NUMBER", "name": "STRING", "value": "STRING", "title": "NAME",
               "phase": "NUMBER", "generation": "NUMBER", "depth": "NUMBER",
               "duration": "DURATION", "length": "BYTES", "action": "NUMBER", "detail": "NUMBER"}


class Code(NamedTuple):
    """A frame. Its functions are the one that holds it and then those inlined; none is unnamed."""
    functions: tuple[str, ...]
    path: str = "/bin/app"
    line: int = 1
    kind: str = "native"
    problem: str = ""
    offset: int | None = None
    runtime: str = ""
    # Of an interpreted function.
    file: str = ""
    start_line: int = 0
    traits: tuple[str, ...] = ()


def kernel(function: str) -> Code:
    return Code((function,), "[kernel]", 0, "kernel")


def python(function: str, file: str = "/srv/app.py", line: int = 2, start_line: int = 1) -> Code:
    return Code((function,), "[python]", line, "interpreted", file=file, start_line=start_line)


def java(*methods: str, traits: Sequence[str] = ("compiled",), file: str = "CLASS.java") -> Code:
    return Code(methods, "[java]", 2, "interpreted", file=file, traits=tuple(traits))


def javascript(*functions: str, traits: Sequence[str] = ("compiled",),
               file: str = "/app/main.js") -> Code:
    return Code(functions, "[javascript]", 2, "interpreted", file=file, traits=tuple(traits))


def marker(name: str, path: str) -> Code:
    return Code((name,), path, 0, "interpreted")


def interpreter(*functions: str) -> Code:
    return Code(functions, "/usr/bin/python3.11", 0, runtime="python")


def jit(*functions: str) -> Code:
    return Code(functions, "[jit]", 0, "jit")


FRAMES_MISSING = python("[Python frames missing]", "", 0, 0)
COLLECTION = python("[garbage collection]", "", 0, 0)


def truncated(cause: int) -> Code:
    return Code((), "", 0, "truncated", offset=cause)


class MadeStream:
    def __init__(self, mode: str = "cpu", start_unix_time: int = 1_700_000_000 * 10**9,
                 target: str = "app --serve", kernel_events: Sequence[str] = ()):
        self.kernel_events = list(kernel_events)
        self._reading_time = START
        self.message = stream_class()()
        self.time = START
        self.arguments: dict[int, list[str]] = {}
        self._numbers: dict[str, dict[Any, int]] = {}
        self._to_name: list[tuple[int, Code]] = []
        self.add(header={
            "magic": "profd", "version": 1, "host": "box", "start_time": START,
            "start_unix_time": start_unix_time,
            "settings": {"collector": "bpf", "mode": MODES[mode], "frequency": 1000,
                         "period": PERIOD, "target": target, "kernel_events": [
                             {"name": name, "kind": 2 * name.startswith("syscall:"),
                              "unit": int(name.endswith("-clock"))} for name in kernel_events]}})

    def add(self, **packet: Any) -> None:
        self.message.packets.add(**packet)

    def _number(self, kind: str, key: Any) -> tuple[int, bool]:
        known = self._numbers.setdefault(kind, {})
        is_new = key not in known
        return known.setdefault(key, len(known) + 1), is_new

    def _define(self, kind: str, key: Any, **definitions: Any) -> int:
        number, is_new = self._number(kind, key)
        if is_new:
            self.add(definitions=definitions)
        return number

    def string(self, text: str) -> int:
        return self._define("string", text, strings=[text]) if text else 0

    def frame(self, code: Code) -> int:
        mapping = 0
        if code.path:
            mapping = self._define("mapping", code.path, mappings=[{
                "path": code.path, "build_id": b"\xab\xcd" * (code.kind != "interpreted"),
                "code_start": 0x1000, "code_end": 0x9000, "problem": code.problem,
                "runtime": code.runtime}])
        number, is_new = self._number("frame", code)
        if is_new:
            offset = 0x1000 + number if code.offset is None else code.offset
            self.add(definitions={"frame_kinds": [KINDS[code.kind]], "frame_mappings": [mapping],
                                  "frame_offsets": [offset]})
            self._to_name.append((number, code))
        return number

    def stack(self, frames: list[str | Code]) -> int:
        stack = 0
        for code in frames:
            frame = self.frame(Code((code,)) if isinstance(code, str) else code)
            parent = stack
            stack, is_new = self._number("stack", (parent, frame))
            if is_new:
                self.add(definitions={"stack_frames": [frame],
                                      "stack_parent_distances": [stack - parent]})
        return stack

    def thread(self, pid: int, tid: int, name: str) -> int:
        """Defines or renames the thread. Pid 10 is "app"; others go by their thread's name."""
        process, _ = self._number("process", pid)
        thread, _ = self._number("thread", tid)
        self.add(definitions={
            "processes": [{"id": process, "pid": pid, "name": "app" if pid == 10 else name,
                           "arguments": self.arguments.get(pid, [])}],
            "threads": [{"id": thread, "process": process, "tid": tid, "name": name}]})
        return thread

    def label_set(self, labels: dict[str, str] | None) -> int:
        return self._define("labels", tuple(labels.items()), label_sets=[{
            "keys": [self.string(key) for key in labels],
            "values": [self.string(value) for value in labels.values()]}]) if labels else 0

    def sample(self, *frames: str | Code, count: int = 1, weight: int | None = None,
               thread: tuple[int, int, str] = (10, 10, "main"), state: str = "running",
               call: str = "", labels: dict[str, str] | None = None, gil: str = "unknown",
               wait_object: int = 0) -> None:
        """Adds a sample of `frames`, outermost first, which ends `count` periods after the last."""
        label_set = self.label_set(labels)
        self.time += count * PERIOD
        self.add(sample_hits={
            "time_deltas": [self.time], "threads": [self.thread(*thread)],
            "stacks": [self.stack(list(frames))], "counts": [count],
            "weights": [count * PERIOD if weight is None else weight],
            "states": [STATES.index(state)], "system_calls": [self.string(call)],
            "label_sets": [label_set], "gil_states": [GIL_STATES.index(gil)],
            "wait_objects": [wait_object] if wait_object else []})

    def event(self, name: str, /, *frames: str | Code,
              thread: tuple[int, int, str] = (10, 10, "main"),
              labels: dict[str, str] | None = None, **fields: int) -> None:
        """Adds an event one period after the last. With `frames`, its last field is that stack."""
        if frames:
            fields["stack"] = self.stack(list(frames))
        event_type = self._define("event type", name, event_types=[{"name": name, "fields": [
            {"name": key, "type": f"FIELD_TYPE_{FIELD_TYPES[key]}"} for key in fields]}])
        self.time += PERIOD
        self.add(events={
            "time_deltas": [self.time], "run_lengths": [1],
            "run_label_sets": [self.label_set(labels)],
            "run_threads": [self.thread(*thread)], "tables": [{"type": event_type, "columns": [
                {"deltas" if FIELD_TYPES[key] in ("ADDRESS", "HANDLE") else "values": [value]}
                for key, value in fields.items()]}]})

    def hit(self, event: str, *frames: str | Code, weight: int = 1, call: str = "",
            duration: int = 0, size: int = 0, file: str = "",
            thread: tuple[int, int, str] = (10, 10, "main"),
            labels: dict[str, str] | None = None) -> None:
        """Adds a hit of a kernel event, one period after the last."""
        wait_object = 0
        if file:
            wait_object, _ = self._number("file", file)
            self.add(definitions={"wait_objects": [{"id": wait_object, "kind": 2, "text": file}]})
        self.time += PERIOD
        self.add(kernel_hits={"hits": {
            "time_deltas": [self.time], "kernel_events": [self.kernel_events.index(event) + 1],
            "threads": [self.thread(*thread)], "stacks": [self.stack(list(frames))], "counts": [1],
            "weights": [weight], "system_calls": [self.string(call)], "durations": [duration],
            "bytes": [size], "wait_objects": [wait_object],
            "label_sets": [self.label_set(labels)]}})

    def reading(self, *counts: tuple[str, str, dict[str, int]]) -> None:
        """What the kernel has counted since the last one: an event, a call, and the figures."""
        self.time += PERIOD // 2
        self.add(kernel_hits={"start_time": self._reading_time, "end_time": self.time, "counts": [
            {"kernel_event": self.kernel_events.index(event) + 1, "system_call": self.string(call),
             **figures} for event, call, figures in counts]})
        self._reading_time = self.time

    def name(self, frame: int, code: Code) -> None:
        depth = len(code.functions)
        self.add(names={
            "frames": [frame], "sources": [DEBUG_INFO], "depths": [depth],
            "functions": [self.string(function) for function in reversed(code.functions)],
            "files": [self.string("/src/app.c" if code.line else "")] * depth,
            "lines": [code.line] * depth})

    def _name_interpreted(self, frame: int, code: Code) -> None:
        functions = code.functions[::-1]
        depth, traits = len(functions), sum(TRAITS[name] for name in code.traits)
        files = [self.string(code.file.replace("CLASS", name.rpartition(".")[0].split(".")[-1]))
                 for name in functions]
        self.add(names={
            "frames": [frame], "depths": [depth],
            "sources": [MADE_UP if functions[0].endswith(" frames missing]") else RUNTIME],
            "functions": [self.string(name) for name in functions], "files": files,
            "lines": [code.line] * depth, "start_lines": [code.start_line] * depth,
            "local_files": files, "traits": [traits] + [traits & ~TRAITS["guess"]] * (depth - 1),
            "signatures": [self.string(f"{name} #{code.start_line}" if code.file else "")
                           for name in functions]})

    def _write_names(self) -> None:
        for frame, code in self._to_name:
            if code.kind == "interpreted":
                self._name_interpreted(frame, code)
            elif code.functions:
                self.name(frame, code)
        self._to_name = []

    def reset(self) -> None:
        self._write_names()
        self.add(reset={})
        self._numbers = {}

    def end(self) -> None:
        self._write_names()
        self.add(end={"time": self.time})

    def to_bytes(self) -> bytes:
        return bytes(self.message.SerializeToString())

    def save(self, folder: Path, name: str = "profile.profd") -> Path:
        """Ends the recording and writes it."""
        self.end()
        (folder / name).write_bytes(self.to_bytes())
        return folder / name


HOSTILE_NAMES = ["semi;colon", "new\nline 7", "\x1b]0;title\x07\x1b[2J", "\u009b31m", "\u202egpj",
                 "quote\"\\", "%s%n", "<script>", "日本語"]


def hostile_stream() -> MadeStream:
    """One sample for each of HOSTILE_NAMES, which it has in every place that takes text."""
    stream = MadeStream("wall")
    for number, name in enumerate(HOSTILE_NAMES):
        stream.sample("main", Code((), f"/{name}", problem=name), Code((name,), f"/{name}"),
                      thread=(10, 10 + number, name), state="sleeping", call=name,
                      labels={name: name})
        stream.add(note={"text": name})
        stream.add(loss={"cause": name, "count": 1})
    return stream


def is_safe_for_a_terminal(output: bytes) -> bool:
    return all(character.isprintable() or character == "\n" for character in output.decode())
