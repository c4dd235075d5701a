"""Debian's Prometheus, unpacked and not installed: its package would start a server."""

from pathlib import Path

from support import BUILD
from support.debian import unpack


def prometheus_programs() -> Path:
    """The folder that holds prometheus and promtool."""
    folder = BUILD / "prometheus"
    if not folder.exists():
        unpack("prometheus", "usr/bin", folder)
    return folder
