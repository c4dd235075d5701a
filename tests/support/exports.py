"""Decodes each export for sharing, so that a test can search all that it holds."""

import base64
import gzip
import re
from pathlib import Path
from typing import Any

from support.stream import message_classes

# lcov is left out: it needs a recording of Mono.
EXPORT_NAMES = ["x.html", "x.pb.gz", "x.firefox.json", "x.trace.json", "x.folded"]
KERNEL_START = 0xff00 << 48


def decoded(path: Path) -> str:
    """Of a page, its data alone."""
    data = path.read_bytes()
    if path.suffix == ".html":
        parts = re.findall(rb'<script type="text/plain" id="\w+">([^<]*)', data)
        assert parts
        data = b"".join(gzip.decompress(base64.b64decode(part)) for part in parts)
    elif path.suffix == ".gz":
        data = str(parse_pprof(data)).encode()
    return data.decode()


def parse_pprof(data: bytes) -> Any:
    classes = message_classes("analysis/export/pprof.proto")
    return classes["pprof.Profile"].FromString(gzip.decompress(data))


def kernel_addresses(text: str) -> list[str]:
    """In hexadecimal or decimal. The highest number, which ends a mapping, tells nothing."""
    return re.findall(r"(?<![0-9a-f])ff[0-9a-f]{14}(?![0-9a-f])", text) + [
        number for number in re.findall(r"(?<![\d.])-?\d{10,}(?![\d.])", text)
        if KERNEL_START <= int(number) % 2**64 < 2**64 - 1 and int(number) > 0]
