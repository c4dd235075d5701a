"""Debian's Go, the newest that conda-forge has, and one for each older layout of its table."""

from pathlib import Path

import pytest

from support import BUILD, WORKLOADS
from support.needs import need_files, need_tools
from support.workloads import build_workload

RELEASES = ["debian", "newest"]
OLD_RELEASES = [pytest.param(release, marks=pytest.mark.full)
                for release in ("1.12", "1.13", "1.16", "1.17")]
# Further files of a workload's package.
SHARED_FILES = {"go_profiled.go": ["go_deep.go"], "go_switches.go": ["go_deep.go"]}


def build_go(release: str, source: str, *flags: str) -> Path:
    flags += tuple(str(WORKLOADS / name) for name in SHARED_FILES.get(source, []))
    if release == "debian":
        need_tools("go")
        return build_workload(source, *flags)
    go = str(BUILD / f"go-{release}/bin/go")
    need_files(go)
    return build_workload(source, *flags, compiler=go)
