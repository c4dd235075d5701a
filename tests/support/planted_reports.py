"""Fills a folder of crash reports without a crash."""

import os
import re
from pathlib import Path

from support import ROOT

STORED = ROOT / "tests" / "fixtures" / "crash-4242-1767225600000.json"


def plant_report(folder: Path, bug: int, milliseconds: int, uid: int = -1) -> Path:
    """A report whose pid and hash are both `bug`."""
    path = folder / f"crash-{bug}-{milliseconds}.json"
    path.write_text(re.sub(r'(?<="offset_free_hash": ")\w+', f"{bug:016x}", STORED.read_text()))
    path.chmod(0o600)
    os.chown(path, uid, uid)
    return path
