"""Reads a profd stream with Python's protobuf, from the schema alone: it shares no code with profd.

It is strict. A number used before its definition, or a column of the wrong length, is an error.
"""

import functools
import itertools
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from google.protobuf import descriptor_pb2, message_factory

from support import ROOT

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@functools.cache
def message_classes(schema: str) -> Any:
    descriptors = subprocess.check_output(
        ["protoc", f"-I{ROOT}", "-o/dev/stdout", schema])
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors).file
    return message_factory.GetMessages(files)


def stream_class() -> Any:
    return message_classes("proto/profd.proto")["profd.v1.Stream"]


@functools.cache
def enum_name(enum: str, number: int) -> str:
    """The value's name without its prefix: ("FrameKind", 1) gives "kernel"."""
    values = stream_class().DESCRIPTOR.file.enum_types_by_name[enum].values_by_number
    prefix_words = sum(letter.isupper() for letter in enum)
    name: str = values[number].name
    return name.split("_", prefix_words)[-1].lower()


class Place(NamedTuple):
    function: str
    file: str
    line: int


@dataclass(eq=False)
class Frame:
    kind: str
    mapping: Any
    offset: int
    name_source: str = "none"
    # The function that holds the frame, then those inlined into it.
    places: tuple[Place, ...] = ()

    @property
    def function(self) -> str:
        return self.places[0].function if self.places else ""

    @property
    def path(self) -> str:
        return str(self.mapping.path) if self.mapping else ""

    @property
    def named(self) -> bool:
        return self.name_source not in ("none", "unwind_entry")

    def __repr__(self) -> str:
        if self.kind == "truncated":
            return f"[truncated: {enum_name('Truncation', self.offset)}]"
        return f"{self.function}@{Path(self.path).name}+{self.offset:#x}"


class WithStack:
    stack: tuple[Frame, ...]

    @property
    def whole(self) -> bool:
        return bool(self.stack) and self.stack[0].kind != "truncated"

    @property
    def user_frames(self) -> list[Frame]:
        return [frame for frame in self.stack if frame.kind not in ("kernel", "truncated")]

    @property
    def kernel_frames(self) -> list[Frame]:
        return [frame for frame in self.stack if frame.kind == "kernel"]

    @property
    def functions(self) -> list[str]:
        """The names of the user frames, inlined ones too, outermost first."""
        return [place.function for frame in self.user_frames for place in frame.places]

    def has_chain(self, *names: str) -> bool:
        """Whether the stack holds these functions, each called directly by the one before."""
        functions = tuple(self.functions)
        return any(functions[i:i + len(names)] == names for i in range(len(functions)))


@dataclass
class Sample(WithStack):
    time: int
    process: Any
    thread: Any
    # Outermost first.
    stack: tuple[Frame, ...]
    weight: int
    count: int
    ip: int
    sp: int
    fp: int
    cpu: int | None
    state: str
    system_call: str
    labels: dict[str, str]
    span: str
    registers: dict[str, int]
    gil: str
    # How many goroutines or asyncio tasks it stands for; 0 for a thread's.
    task_count: int = 0
    # A WaitObject, or None.
    wait_object: Any = None

    def __repr__(self) -> str:
        return f"<thread {self.thread.tid} at {self.time}: ...{list(self.stack[-3:])}>"


@dataclass(repr=False)
class Hit(Sample):
    """Of a kernel event. Its weight is how many occurrences it stands for."""
    event: str = ""
    # Of this one system call.
    duration: int = 0
    bytes: int = 0


@dataclass
class Event(WithStack):
    name: str
    time: int
    process: Any
    thread: Any
    # Text is str, and an array is a list.
    fields: dict[str, Any]
    # Empty for an event that carries none.
    stack: tuple[Frame, ...]
    labels: dict[str, str]
    span: str
    # Raised before the recording listened.
    earlier: bool

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def __repr__(self) -> str:
        return f"<{self.name} {self.fields} of thread {self.thread.tid} at {self.time}>"


@dataclass
class Profile:
    path: Path | None = None
    header: Any = None
    samples: list[Sample] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    # By event and system call: the sums of the other fields of KernelCount.
    kernel_counts: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)
    # By unit and cause.
    losses: Counter[tuple[str, str]] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    watermarks: list[int] = field(default_factory=list)
    end_time: int = 0

    def under(self, *chain: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.has_chain(*chain)]

    def named(self, *names: str) -> list[Event]:
        return [event for event in self.events if event.name in names]

    def hits_of(self, event: str, *chain: str) -> list[Hit]:
        return [hit for hit in self.hits
                if hit.event == event and (not chain or hit.has_chain(*chain))]

    def occurrences(self, event: str, *chain: str) -> int:
        """By the weights of the hits under that chain of calls."""
        return sum(hit.weight for hit in self.hits_of(event, *chain))

    def kernel_total(self, event: str, what: str = "count", call: str | None = None) -> int:
        """By the kernel's own counts; `what` is a field of KernelCount."""
        return sum(sums[what] for (name, counted), sums in self.kernel_counts.items()
                   if name == event and call in (None, counted))

    def share(self, *chain: str) -> float:
        return seconds(self.under(*chain)) / seconds(self.samples)

    def lost(self, unit: str = "samples") -> int:
        return sum(count for (lost_unit, _), count in self.losses.items() if lost_unit == unit)

    def __repr__(self) -> str:
        return f"<{self.path}: {len(self.samples)} samples, lost {dict(self.losses)}>"


def seconds(samples: Iterable[Sample]) -> float:
    return sum(sample.weight for sample in samples) / 1e9


def describe(samples: Iterable[Sample], limit: int = 5) -> str:
    """The commonest stacks, for the message of a failed assertion."""
    stacks = Counter(sample.stack for sample in samples).most_common(limit)
    return "\n".join(f"{count} x {list(stack if len(stack) < 40 else stack[:10] + stack[-20:])}"
                     for stack, count in stacks)


class _Reader:
    def __init__(self, profile: Profile):
        self.profile = profile
        self.on_reset(None)

    def on_reset(self, reset: Any) -> None:
        self.strings = [""]
        self.mappings: list[Any] = [None]
        self.frames: list[Any] = [None]
        self.stacks: list[tuple[Frame, ...]] = [()]
        self.label_sets: list[dict[str, str]] = [{}]
        self.spans = [""]
        self.event_types: list[Any] = [None]
        self.processes: dict[int, Any] = {}
        self.threads: dict[int, Any] = {}
        self.wait_objects: dict[int, Any] = {0: None}

    def on_header(self, header: Any) -> None:
        assert (header.magic, header.version) == ("profd", 1)
        self.profile.header = header
        self.on_reset(None)

    def on_definitions(self, new: Any) -> None:
        self.strings += new.strings
        self.mappings += new.mappings
        for kind, mapping, offset in zip(new.frame_kinds, new.frame_mappings, new.frame_offsets,
                                         strict=True):
            self.frames.append(Frame(enum_name("FrameKind", kind), self.mappings[mapping], offset))
        for frame, distance in zip(new.stack_frames, new.stack_parent_distances, strict=True):
            assert frame and 0 < distance <= len(self.stacks)
            self.stacks.append(self.stacks[-distance] + (self.frames[frame],))
        for labels in new.label_sets:
            self.label_sets.append({self.strings[key]: self.strings[value] for key, value
                                    in zip(labels.keys, labels.values, strict=True)})
            self.spans.append(self.strings[labels.span])
        self.event_types += new.event_types
        for known, messages in ((self.processes, new.processes), (self.threads, new.threads),
                                (self.wait_objects, new.wait_objects)):
            for message in messages:
                # In place, so that earlier samples see a later name.
                known.setdefault(message.id, type(message)()).CopyFrom(message)

    def on_names(self, names: Any) -> None:
        places = iter([Place(self.strings[function], self.strings[file], line)
                       for function, file, line
                       in zip(names.functions, names.files, names.lines, strict=True)])
        for number, source, depth in zip(names.frames, names.sources, names.depths, strict=True):
            self.frames[number].name_source = enum_name("NameSource", source)
            self.frames[number].places = tuple(reversed([next(places) for _ in range(depth)]))
        assert next(places, None) is None

    def _samples(self, batch: Any) -> list[Sample]:
        size = len(batch.threads)
        samples = []

        def column(values: Any) -> list[int]:
            assert len(values) in (0, size)
            return list(values) or [0] * size

        def sums(deltas: Any) -> list[int]:
            return [total % 2**64 for total in itertools.accumulate(column(deltas))]

        names = list(self.profile.header.settings.register_names)
        values = iter(batch.registers)
        task_counts = iter(column(batch.task_counts))
        for time, thread, stack, weight, count, ip, sp, fp, cpu, state, call, labels, gil in zip(
                sums(batch.time_deltas), batch.threads, column(batch.stacks),
                column(batch.weights), column(batch.counts), sums(batch.ip_deltas),
                sums(batch.sp_deltas), sums(batch.fp_deltas), column(batch.cpus),
                column(batch.states), column(batch.system_calls), column(batch.label_sets),
                column(batch.gil_states)):
            samples.append(Sample(
                time, self.processes[self.threads[thread].process], self.threads[thread],
                self.stacks[stack], weight, count, ip, sp, fp, cpu - 1 if cpu else None,
                enum_name("ThreadState", state), self.strings[call], self.label_sets[labels],
                self.spans[labels], {name: next(values, 0) for name in names},
                enum_name("GilState", gil), task_count=next(task_counts)))
        for sample, number in zip(samples, column(batch.wait_objects)):
            sample.wait_object = self.wait_objects[number]
        return samples

    def on_sample_hits(self, batch: Any) -> None:
        self.profile.samples += self._samples(batch)

    def _kernel_event(self, number: int) -> str:
        assert number > 0
        return str(self.profile.header.settings.kernel_events[number - 1].name)

    def on_kernel_hits(self, batch: Any) -> None:
        zeros = [0] * len(batch.hits.threads)
        for sample, event, duration, size in zip(
                self._samples(batch.hits), batch.hits.kernel_events, batch.hits.durations or zeros,
                batch.hits.bytes or zeros, strict=True):
            self.profile.hits.append(Hit(**vars(sample), event=self._kernel_event(event),
                                         duration=duration, bytes=size))
        for count in batch.counts:
            key = self._kernel_event(count.kernel_event), self.strings[count.system_call]
            self.profile.kernel_counts.setdefault(key, Counter()).update(
                {name: getattr(count, name) for name
                 in ("count", "duration", "bytes", "time_enabled", "time_running", "cost")})

    def _column(self, kind: str, column: Any) -> list[Any]:
        sums = [total % 2**64 for total in itertools.accumulate(column.deltas)]
        if kind in ("address", "handle"):
            return sums
        if kind == "integer":
            return [(total + 2**63) % 2**64 - 2**63 for total in sums]
        if kind == "array":
            ends = itertools.accumulate(column.values)
            return [sums[end - length:end] for length, end in zip(column.values, ends)]
        if kind in ("string", "name"):
            return [self.strings[number] for number in column.values]
        if kind == "stack":
            return [self.stacks[number] for number in column.values]
        return list(column.reals if kind == "real" else column.values)

    def _rows(self, table: Any, length: int) -> Iterator[tuple[str, dict[str, Any]]]:
        schema = self.event_types[table.type]
        names = [each.name for each in schema.fields]
        columns = [self._column(enum_name("FieldType", each.type), column)
                   for each, column in zip(schema.fields, table.columns, strict=True)]
        for _, *values in zip(range(length), *columns, strict=True):
            yield schema.name, dict(zip(names, values))

    def on_events(self, batch: Any) -> None:
        indexes = list(batch.table_indexes) or [0] * len(batch.time_deltas)
        tables = [iter(list(self._rows(table, indexes.count(index))))
                  for index, table in enumerate(batch.tables)]
        contexts = [(self.threads[thread], labels) for length, thread, labels
                    in zip(batch.run_lengths, batch.run_threads, batch.run_label_sets, strict=True)
                    for _ in range(length)]
        for time, index, (thread, labels) in zip(itertools.accumulate(batch.time_deltas), indexes,
                                                 contexts, strict=True):
            name, fields = next(tables[index])
            stack = fields.pop("stack", ())
            self.profile.events.append(Event(
                name, time, self.processes[thread.process], thread, fields, stack,
                self.label_sets[labels], self.spans[labels], batch.earlier))

    def on_wakes(self, batch: Any) -> None:
        """They carry no weight. support/blame.py reads what profd makes of them."""

    def on_watermark(self, watermark: Any) -> None:
        self.profile.watermarks.append(watermark.time)

    def on_loss(self, loss: Any) -> None:
        self.profile.losses[enum_name("LossUnit", loss.unit), loss.cause] += loss.count

    def on_note(self, note: Any) -> None:
        self.profile.notes.append(note.text)

    def on_end(self, end: Any) -> None:
        self.profile.end_time = end.time


def uncompressed(data: bytes) -> bytes:
    return subprocess.check_output(["zstd", "-dc"], input=data) if data[:4] == ZSTD_MAGIC else data


def parse_profile(data: bytes) -> Profile:
    reader = _Reader(Profile())
    for packet in stream_class().FromString(uncompressed(data)).packets:
        kind = packet.WhichOneof("kind")
        handle: Callable[[Any], None] = getattr(reader, f"on_{kind}")
        handle(getattr(packet, kind))
    return reader.profile


def read_profile(path: Path) -> Profile:
    profile = parse_profile(path.read_bytes())
    profile.path = path
    return profile
