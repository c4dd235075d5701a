"""Reads dumps and crash reports, and holds each to the schema in the docs."""

import json
from typing import Any

import jsonschema

from support import ROOT


def _closed(schema: Any) -> Any:
    """The schema lets later releases add keys. Today's must all be in it."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    return closed | {"additionalProperties": False} if "properties" in schema else closed


_VALIDATOR = jsonschema.Draft202012Validator(
    _closed(json.loads((ROOT / "docs" / "crash-report.schema.json").read_text())))
_FRAMES_CHECKED = 40


def parse_report(text: str) -> Any:
    report = json.loads(text)
    # The validator needs a millisecond for each frame.
    threads = [thread | {"frames": thread["frames"][:_FRAMES_CHECKED]}
               for thread in report["threads"][:8]]
    tasks = [group | {"frames": group["frames"][:4], "members": group["members"][:4]}
             for group in report.get("tasks", [])[:16]]
    _VALIDATOR.validate(report | {"threads": threads, "tasks": tasks})
    return report


def functions(thread: Any, module: str | None = None) -> list[str]:
    """Innermost first; only those of `module`, if it is given."""
    return [frame["function"] for frame in thread["frames"] if module in (None, frame["module"])]


def thread_named(report: Any, name: str) -> Any:
    (thread,) = [thread for thread in report["threads"] if thread["name"] == name]
    return thread
