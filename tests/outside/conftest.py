"""The option that narrows the suite to some ways of running."""

import pytest

from outside.ways import ALONE, INJECT, WAYS


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--way", action="append",
                     choices=[way.name for way in [ALONE, *WAYS, INJECT]],
                     help="compare only this way with the run alone; may be repeated")
