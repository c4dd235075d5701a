"""The rules of consumers that cannot run here, each with the place in its source that makes it."""

import gzip
from collections import defaultdict
from typing import Any, NamedTuple

from support.exports import parse_pprof

# Pyroscope's defaults, by their flags in pkg/validation/limits.go.
PYROSCOPE_BYTES = 2 * 2**20  # distributor.ingestion-burst-size-mb
PYROSCOPE_SAMPLES = 16_000  # validation.max-profile-stacktrace-samples
PYROSCOPE_DEPTH = 1000  # validation.max-profile-stacktrace-depth
PYROSCOPE_SERIES = 5000  # ingester.max-global-series-per-tenant
PYROSCOPE_LABELS = 30  # validation.max-label-names-per-series
PYROSCOPE_KEY_BYTES = 1024  # validation.max-length-label-name
PYROSCOPE_VALUE_BYTES = 2048  # validation.max-length-label-value
# About what a scraper adds to each series.
TARGET_LABELS = {"__name__": "process_cpu", "__delta__": "false", "service_name": "host",
                 "instance": "localhost:7070", "job": "pyroscope.scrape.profd"}
# kMaxDepth, for SliceTracker::StartSlice() in src/trace_processor/importers/common.
PERFETTO_DEPTH = 512


def labels_of(profile: Any, sample: Any) -> dict[str, str]:
    return {profile.strings[label.key]: profile.strings[label.text] for label in sample.labels}


def names_of(profile: Any, sample: Any) -> list[str]:
    """Outermost first. It finds entries by their place, as Parca's serializePprofStacktrace()."""
    return [profile.strings[profile.functions[line.function - 1].name]
            for number in sample.locations for line in profile.locations[number - 1].lines][::-1]


def assert_parca_takes(data: bytes) -> Any:
    """By ValidatePprofProfile() in Parca's pkg/normalizer/validate.go. Returns the profile."""
    profile = parse_pprof(data)
    for table in profile.mappings, profile.locations, profile.functions:
        assert [entry.id for entry in table] == list(range(1, len(table) + 1))
    assert profile.strings[0] == "" and profile.measures
    texts = [text for mapping in profile.mappings for text in (mapping.path, mapping.build_id)]
    texts += [text for function in profile.functions for text in (function.name, function.file)]
    texts += [text for measure in (*profile.measures, profile.period_measure)
              for text in (measure.name, measure.unit)]
    for location in profile.locations:
        assert location.mapping <= len(profile.mappings)
        assert all(line.function <= len(profile.functions) for line in location.lines)
    for sample in profile.samples:
        assert len(sample.values) == len(profile.measures)
        assert all(0 < number <= len(profile.locations) for number in sample.locations)
        assert all(label.key for label in sample.labels)
        texts += [text for label in sample.labels for text in (label.key, label.text)]
    assert max(texts) < len(profile.strings)
    return profile


def assert_pyroscope_takes(data: bytes) -> Any:
    """Whole and unchanged, with the default limits. Returns the profile."""
    profile = parse_pprof(data)
    # calculateRequestSize() and rateLimit() in pkg/distributor/distributor.go.
    target_bytes = sum(len(key + value) for key, value in TARGET_LABELS.items())
    assert len(gzip.decompress(data)) + target_bytes <= PYROSCOPE_BYTES
    # ValidateProfile() in pkg/validation/validate.go. It cuts a deep stack's innermost frames off.
    assert len(profile.samples) <= PYROSCOPE_SAMPLES
    assert all(len(sample.locations) <= PYROSCOPE_DEPTH for sample in profile.samples)
    assert not any("-" in profile.strings[measure.name] for measure in profile.measures)
    # VisitSampleSeries() in pkg/model/pprofsplit makes the series; ValidateLabels() checks them.
    series = {frozenset((labels_of(profile, sample) | TARGET_LABELS).items())
              for sample in profile.samples}
    assert len(series) * len(profile.measures) <= PYROSCOPE_SERIES
    for labels in series:
        assert len(labels) <= PYROSCOPE_LABELS
        assert all(0 < len(key.encode()) <= PYROSCOPE_KEY_BYTES
                   and len(value.encode()) <= PYROSCOPE_VALUE_BYTES for key, value in labels)
    return profile


class Slice(NamedTuple):
    """`path` is its name, after those of the slices around it."""
    path: tuple[str, ...]
    start: float
    end: float


def perfetto_slices(events: list[dict[str, Any]]) -> list[Slice]:
    """Those of the B and E events, of which Perfetto must drop none and mismatch none.

    It sorts events by time, and an E ends the innermost slice that has its name and category
    (MatchingIncompleteSliceIndex() in slice_tracker.cc).
    """
    stacks: defaultdict[tuple[int, int], list[dict[str, Any]]] = defaultdict(list)
    slices = []
    for event in sorted(events, key=lambda event: float(event["ts"])):
        stack = stacks[event["pid"], event["tid"]]
        if event["ph"] == "B":
            assert len(stack) < PERFETTO_DEPTH and event["ts"] >= 0
            stack.append(event)
        elif event["ph"] == "E":
            assert (stack[-1]["name"], stack[-1]["cat"]) == (event["name"], event["cat"])
            path = tuple(each["name"] for each in stack)
            slices.append(Slice(path, stack.pop()["ts"], event["ts"]))
    assert not any(stacks.values())
    return slices
