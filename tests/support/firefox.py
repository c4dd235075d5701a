"""Drives Debian's headless Firefox on local files, with no network. Debian has no geckodriver, so
Selenium's commands go straight to Marionette, which is Firefox's own end of WebDriver."""

import contextlib
import json
import os
import socket
from pathlib import Path
from typing import Any, Iterator

from selenium import webdriver

from support.needs import need_tools
from support.processes import Process, Processes, wait_until

PREFERENCES = {
    "marionette.port": 0,
    # No name is ever looked up, and the services that would try stay off.
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "browser.region.network.url": "", "browser.newtabpage.enabled": False,
    "app.normandy.enabled": False, "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False, "media.gmp-manager.updateEnabled": False,
    "browser.startup.page": 0, "browser.preonboarding.enabled": False,
    # Each spare process costs CPU time.
    "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False,
}
COMMANDS = {
    "newSession": "NewSession", "get": "Navigate", "goBack": "Back", "goForward": "Forward",
    "getCurrentUrl": "GetCurrentURL", "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript", "actions": "PerformActions",
    "findElement": "FindElement", "findChildElements": "FindElements",
    "clickElement": "ElementClick", "getElementRect": "GetElementRect",
    "getElementTagName": "GetElementTagName", "getElementAttribute": "GetElementAttribute",
    "isElementSelected": "IsElementSelected", "isElementEnabled": "IsElementEnabled",
    "setWindowRect": "SetWindowRect", "screenshot": "TakeScreenshot",
}


class Marionette:
    """What Selenium calls a command executor. A message is its length, a colon and JSON."""

    def __init__(self, firefox: Process, connection: socket.socket):
        self._firefox = firefox
        self._stream = connection.makefile("rwb")
        self._errors_seen = 0
        self._receive()

    def _receive(self) -> Any:
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        assert length, f"Firefox has gone: {self._firefox}"
        return json.loads(self._stream.read(int(length)))

    def _take_errors(self) -> list[str]:
        errors = [line for line in self._firefox.stderr.splitlines()
                  if line.startswith("JavaScript error: file:")]
        seen, self._errors_seen = self._errors_seen, len(errors)
        return errors[seen:]

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if command == "getLog":
            return {"value": self._take_errors()}
        if command == "newSession":
            parameters = {}
        if command == "findChildElements":
            parameters["element"] = parameters.pop("id")
        message = json.dumps([0, 1, f"WebDriver:{COMMANDS[command]}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        is_wrapped = isinstance(result, dict) and list(result) == ["value"]
        return dict(result) if is_wrapped else {"value": result}


@contextlib.contextmanager
def firefox(folder: Path) -> Iterator[Any]:
    """`folder` becomes its home and its profile."""
    need_tools("firefox-esr")
    (folder / "user.js").write_text("".join(
        f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder),
                   "MOZ_CRASHREPORTER_DISABLE": "1"}
    port = folder / "MarionetteActivePort"
    with Processes(folder) as processes:
        process = processes.start("firefox-esr", "--headless", "--marionette", "--no-remote",
                                  "--profile", folder, env=environment)
        wait_until(lambda: not process.running or port.exists() and port.read_text(),
                   "Firefox listens", lambda: process)
        assert process.running, process
        with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
            driver = webdriver.Remote(Marionette(process, connection))
            driver.set_window_rect(width=1280, height=900)
            yield driver
