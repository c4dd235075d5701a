"""Drives headless Chromium on local files, with no network."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import urlencode

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.needs import need_tools
from support.processes import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,900"]
ROW_HEIGHT = 18
GRAPH_MARGIN = 6

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"])


@contextlib.contextmanager
def chromium(*flags: str) -> Iterator[Any]:
    need_tools("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = str(shutil.which("chromium"))
    # It does not start as root with its sandbox.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0) + list(flags):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    driver = webdriver.Chrome(service=Service(str(shutil.which("chromedriver"))), options=options)
    try:
        yield driver
    finally:
        driver.quit()


class Page:
    """profd's viewer, used with the mouse and the keyboard."""

    def __init__(self, driver: Any):
        self.driver = driver

    def open(self, address: Path | str) -> None:
        url = address.as_uri() if isinstance(address, Path) else address
        # Otherwise a change of the fragment alone would load nothing.
        if "#" in url:
            self.driver.get("about:blank")
        self.driver.get(url)
        wait_until(self._has_loaded, "the page has loaded")

    def go(self, view: dict[str, Any]) -> None:
        """Shows the view that an address would give, without loading the page again."""
        self.run("history.replaceState(null, '', arguments[0]);"
                 "dispatchEvent(new PopStateEvent('popstate'))", f"#{urlencode(view)}")

    def _has_loaded(self) -> bool:
        self.check_console()
        return bool(self.run("return document.body.ariaBusy === 'false'"))

    def check_console(self) -> None:
        complaints = self.driver.get_log("browser")
        assert not complaints, complaints

    def run(self, script: str, *arguments: Any) -> Any:
        return self.driver.execute_script(script, *arguments)

    def find(self, selector: str) -> Any:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector: str) -> str:
        return str(self.run("return document.querySelector(arguments[0]).textContent", selector))

    def rows(self, table: str = "#functions") -> list[list[str]]:
        return list(self.run(
            "return [...document.querySelectorAll(`${arguments[0]} tbody tr`)]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))", table))

    def options(self, menu: str) -> list[list[str]]:
        """The value and the text of each choice but the first, which takes everything."""
        return list(self.run("return [...document.querySelector(arguments[0]).options].slice(1)"
                             ".map(({value, text}) => [value, text])", menu))

    def is_in_sight(self, selector: str) -> bool:
        """Whether nothing hides or cuts the element at either end."""
        return bool(self.run(
            "const element = document.querySelector(arguments[0]);"
            "const {left, right, top, height} = element.getBoundingClientRect();"
            "return element.scrollWidth <= element.clientWidth && [left + 1, right - 1].every("
            "(x) => element.contains(document.elementFromPoint(x, top + height / 2)))", selector))

    def shows_depth(self, depth: int) -> bool:
        """Whether the graph is scrolled so that this row is in sight."""
        top, height = self.run("const {scrollTop, clientHeight} = document.getElementById('graph');"
                               "return [scrollTop, clientHeight]")
        return bool(top <= GRAPH_MARGIN + depth * ROW_HEIGHT <= top + height - ROW_HEIGHT)

    def select(self, function: str) -> None:
        self.run("document.querySelector(`#functions [title=\"${arguments[0]}\"]`).click()",
                 function)

    def press(self, *keys: str) -> None:
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def choose(self, menu: str, value: str) -> None:
        Select(self.find(menu)).select_by_value(value)

    def _point(self, selector: str, margin: int, fraction: float, y: int) -> tuple[int, int]:
        box = self.find(selector).rect
        x = box["x"] + margin + fraction * (box["width"] - 2 * margin)
        return round(x), round(box["y"] + y)

    def _frame_point(self, depth: int, fraction: float) -> tuple[int, int]:
        y = GRAPH_MARGIN + depth * ROW_HEIGHT + ROW_HEIGHT // 2
        y -= round(self.run("return document.getElementById('graph').scrollTop"))
        return self._point("#flame", GRAPH_MARGIN, fraction, y)

    def _mouse(self, *steps: tuple[int, int] | str) -> None:
        chain = ActionChains(self.driver, duration=0)
        mouse = chain.w3c_actions.pointer_action
        for step in steps:
            getattr(mouse, step)() if isinstance(step, str) else mouse.move_to_location(*step)
        chain.perform()

    def hover(self, depth: int, fraction: float) -> dict[str, str] | None:
        """The tooltip of the frame this far down and this far across the graph, if there is one."""
        x, y = self._frame_point(depth, fraction)
        # Firefox tells of no move to where the pointer is already.
        self._mouse((x, y + 1), (x, y))
        return self._tooltip()

    def hover_strip(self, fraction: float) -> dict[str, str] | None:
        self._mouse(self._point("#strip", 0, fraction, 40))
        return self._tooltip()

    def _tooltip(self) -> dict[str, str] | None:
        texts = self.run("return [...document.querySelectorAll('#tooltip:not([hidden]) "
                         ":is(b, dt, dd)')].map((each) => each.textContent)")
        return {"name": texts[0], **dict(zip(texts[1::2], texts[2::2]))} if texts else None

    def click_frame(self, depth: int, fraction: float) -> None:
        self._mouse(self._frame_point(depth, fraction), "click")

    def drag_strip(self, start: float, end: float) -> None:
        first, last = (self._point("#strip", 0, fraction, 40) for fraction in (start, end))
        self._mouse(first, "pointer_down", last, "pointer_up")

    def colour(self, depth: int, fraction: float) -> tuple[int, ...]:
        """Red, green and blue of a frame, above its label."""
        return tuple(self.run(
            "const canvas = document.getElementById('flame');"
            "const copy = new OffscreenCanvas(1, 1).getContext('2d');"
            "copy.drawImage(canvas, -Math.round(canvas.width * arguments[0]), -arguments[1]);"
            "return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3)",
            fraction, GRAPH_MARGIN + depth * ROW_HEIGHT + 2))
