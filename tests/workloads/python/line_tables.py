"""line_tables.py COUNT: for each code object of so many standard modules, a line of JSON.

It has the line table, the first line, and the line of each instruction as Python gives it."""

import dis
import json
import os
import sys
import types
from pathlib import Path

# Steps that no module has: far forwards, far back, and a long run on one line.
EXTREMES = "for x in y:" + "\n" * 70000 + " f(" + "\n" * 300 + "x, " * 400 + ")\nz"


def lines_of(code):
    lines = [0] * (len(code.co_code) // 2)
    if sys.version_info < (3, 10):
        starts = list(dis.findlinestarts(code))
        ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
        spans = [(start, end, line) for (start, line), end in zip(starts, ends)]
    else:
        spans = code.co_lines()
    for start, end, line in spans:
        lines[start // 2:end // 2] = [line or 0] * ((end - start) // 2)
    return lines


def describe(code):
    table = code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable
    print(json.dumps([code.co_name, table.hex(), code.co_firstlineno, lines_of(code)]))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            describe(constant)


describe(compile(EXTREMES, "", "exec"))
for path in sorted(Path(os.__file__).parent.glob("[a-z]*.py"))[:int(sys.argv[1])]:
    describe(compile(path.read_bytes(), path.name, "exec"))
