"""profd's decoder of lines and its built-in layouts agree with each real interpreter."""

import ctypes
import json
import re
import runpy
import subprocess

import pytest

from support import BUILD, ROOT
from support.workloads import build_workload

SOURCES = ROOT / "stacks/runtimes/python"


class GArray(ctypes.Structure):
    _fields_ = [("data", ctypes.POINTER(ctypes.c_uint32)), ("len", ctypes.c_uint)]


@pytest.fixture(scope="module")
def decode():
    """Gives the line of each of the first instructions."""
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    library = ctypes.CDLL(build_workload(str(SOURCES / "lines.c"), "-shared", "-fPIC", f"-I{ROOT}",
                                         f"-I{BUILD}/stacks", *glib.split(), name="lines.so"))
    library.g_array_new.restype = ctypes.POINTER(GArray)

    def lines_of(minor, table, first_line, count):
        spans = library.g_array_new(0, 0, 8)
        library.python_decode_lines(minor, table, ctypes.c_size_t(len(table)), 1, first_line, spans)
        numbers = spans.contents.data[:2 * spans.contents.len]
        library.g_array_unref(spans)
        lines = []
        for end, line in zip(numbers[::2], numbers[1::2]):
            lines += [line] * (min(end // 2, count) - len(lines))
        return lines + [0] * (count - len(lines))

    return lines_of


@pytest.mark.parametrize("modules", [25, pytest.param(1000, marks=pytest.mark.full)])
@pytest.mark.pythons(in_ci=["debian", "3.9", "3.15"])
def test_lines_of_the_standard_library(processes, python, decode, modules):
    codes = processes.run(*python.command("line_tables.py", modules)).stdout.splitlines()

    assert len(codes) > 500
    for name, table, first_line, lines in map(json.loads, codes):
        decoded = decode(python.version[1], bytes.fromhex(table), first_line, len(lines))
        assert decoded == lines, name


def parse_rows(text):
    """By version, the offsets that count. Those that a process describes may change in any release.
    """
    rows = {}
    for version, *layouts in re.findall(r"{ (\d[^,{}]*),\s*{(.*?)},\s*{(.*?)} }", text, re.DOTALL):
        built_in, described = (dict(re.findall(r"\.(\w+) = (\d+)", each)) for each in layouts)
        rows[version] = {name: built_in[name] for name in built_in.keys() - described}, described
    return rows


@pytest.mark.parametrize("table", ["layouts.c", "task_layouts.c"])
def test_layouts_are_those_of_the_headers(python, table):
    row = runpy.run_path(str(SOURCES / "write_layouts.py"))["row"]
    ((version, layouts),) = parse_rows(row(
        python.version[1], python.config["INCLUDEPY"], bool(python.config.get("Py_GIL_DISABLED")),
        for_tasks=table.startswith("task"))).items()

    assert layouts[0]
    assert parse_rows((SOURCES / table).read_text())[version] == layouts
