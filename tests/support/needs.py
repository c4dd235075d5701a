"""Skips a test that cannot run here, saying why. `./dev test` counts a skip in CI as a failure."""

import os
import shutil

import pytest


def need_root(why: str) -> None:
    if os.geteuid() != 0:
        pytest.skip(f"needs root {why}")


def need_tools(*names: str) -> None:
    missing = [name for name in names if not shutil.which(name)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}, which ./dev test installs")


def need_files(*paths: str) -> None:
    missing = [path for path in paths if not os.path.exists(path)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}, which ./dev test installs")
