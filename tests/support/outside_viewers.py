"""Runs speedscope and the Firefox Profiler's command line, as npm installs them."""

import base64
import contextlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

from support import ROOT
from support.browser import Page
from support.needs import need_tools
from support.processes import Processes, wait_until

SPEEDSCOPE = ROOT / "tests/node_modules/speedscope/dist/release/index.html"
FIREFOX_CLI = ROOT / "tests/node_modules/.bin/profiler-cli"
OLDEST_NODE = 20
# Speedscope draws with WebGL, which needs this where there is no graphics card.
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]


def _need(path: Path) -> Path:
    if not path.exists():
        pytest.skip(f"needs {path.relative_to(ROOT)}, which ./dev test installs")
    return path


def speedscope_address(profile: Path) -> str:
    """What speedscope's own command would open: its page, with the profile in a script."""
    script = profile.with_name(profile.name + ".js")
    content = base64.b64encode(profile.read_bytes()).decode()
    script.write_text(f"speedscope.loadFileFromBase64({json.dumps(profile.name)}, '{content}')")
    return f"{_need(SPEEDSCOPE).as_uri()}#localProfilePath={script}"


def speedscope_totals(page: Page, profile: Path) -> dict[str, float]:
    """Each function's total share, from the table of its sandwich view."""
    page.driver.get("about:blank")
    page.driver.get(speedscope_address(profile) + "&view=sandwich")

    def read_table() -> dict[str, float]:
        rows = re.findall(r"([\d.]+)%\)\n\t\S+ \(\S+%\)\n\t(.+)",
                          page.run("return document.body.innerText"))
        return {name: float(share) / 100 for share, name in rows}
    return wait_until(read_table, "speedscope shows a table",
                      lambda: page.run("return document.body.innerText"))


@contextlib.contextmanager
def firefox_profiler(processes: Processes, profile: Path) -> Iterator[Callable[..., Any]]:
    """Gives a function that asks about the profile and returns the answer's JSON."""
    need_tools("node")
    if int(processes.run("node", "-p", "parseInt(process.versions.node)").stdout) < OLDEST_NODE:
        pytest.skip(f"needs Node.js {OLDEST_NODE} or later, for the Firefox Profiler")
    # A short path, since a socket goes there.
    with tempfile.TemporaryDirectory() as sessions, Processes(processes.folder, env={
            **os.environ, "PROFILER_CLI_NO_SYMBOLICATE": "1",
            "PROFILER_CLI_SESSION_DIR": sessions}) as viewer:
        tool, session = _need(FIREFOX_CLI), ("--session", "test")
        # Its `load` command gives the daemon half a second to start, too little on a busy machine.
        daemon = viewer.start(tool, "--daemon", profile, *session)
        # A client that finds no metadata deletes the socket, which the daemon makes first. The
        # daemon writes this file after both.
        wait_until(lambda: Path(sessions, "current.txt").exists() or not daemon.running,
                   "the Firefox Profiler's daemon has its session", lambda: daemon)

        def loaded() -> bool:
            status = viewer.run(tool, "status", *session, status=None)
            assert daemon.running and "load failed" not in status.stderr, (daemon, status)
            return status.popen.returncode == 0
        wait_until(loaded, "the Firefox Profiler has loaded the profile",
                   Path(sessions, "test.log").read_text)
        yield lambda *words: json.loads(viewer.run(tool, *words, *session, "--json").stdout)
