"""Debian's Go, and the newest that conda-forge has."""

from pathlib import Path

from support import BUILD
from support.needs import need_files, need_tools
from support.workloads import build_workload

RELEASES = ["debian", "newest"]
NEWEST = BUILD / "go-newest/bin/go"


def build_go(release: str, source: str, *flags: str) -> Path:
    if release == "debian":
        need_tools("go")
        return build_workload(source, *flags)
    need_files(str(NEWEST))
    return build_workload(source, *flags, compiler=str(NEWEST))
