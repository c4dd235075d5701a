"""Debian packages that are unpacked and not installed, since that would start a server."""

import subprocess
import tempfile
from pathlib import Path


def unpack(package: str, member: str, destination: Path) -> None:
    """Puts one file or folder of the package at the destination, whole or not at all."""
    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary:
        work = Path(temporary)
        subprocess.run(["apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", package],
                       cwd=work, check=True)
        subprocess.run(["dpkg-deb", "--extract", *work.glob("*.deb"), work], check=True)
        (work / member).rename(destination)
