"""Outside programs that Debian does not install ready to run. They are kept in the build folder."""

import os
import subprocess
from pathlib import Path

from support import BUILD
from support.debian import unpack
from support.needs import need_files, need_tools
from support.workloads import CACHE

FOLDER = BUILD / "outside"


def build_go_tests(package: str) -> Path:
    """The test program of a package in Go's own source tree."""
    need_tools("go")
    root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    need_files(f"{root}/{package}")
    program = FOLDER / package / "go-tests"
    subprocess.run(["go", "test", "-c", "-vet=off", "-o", program], check=True,
                   cwd=os.path.realpath(f"{root}/{package}"),
                   env=os.environ | {"GOCACHE": str(CACHE / "go"), "GOPROXY": "off"})
    return program


def unpacked_sshd() -> Path:
    """To install the package would start a server on the developer's machine."""
    program = FOLDER / "sshd"
    if not program.exists():
        need_tools("apt-get")
        FOLDER.mkdir(exist_ok=True)
        unpack("openssh-server", "usr/sbin/sshd", program)
    return program
