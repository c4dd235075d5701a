"""Finds the Java versions that Debian lacks, where `./dev test` installs them."""

from pathlib import Path

import pytest

from support import BUILD


def jvm_program(version: int, name: str = "java") -> Path:
    """`name` is java, javac, jcmd or another program of that JDK."""
    program = BUILD / f"jvm-{version}" / "bin" / name
    if not program.exists():
        pytest.skip(f"needs Java {version}, which ./dev test installs if micromamba is there")
    return program
