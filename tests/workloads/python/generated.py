"""Generates functions, runs each for 80 µs and frees it, so that later ones get its memory.

Usage: generated.py COUNT|endless [fork]

It ends with a line of JSON for each: [pid, start in ns, kind, function, file, [lines]]. Functions
of one kind differ from each other in only one thing. With `fork`, a child does the same at the
same addresses, under other names.
"""

import itertools
import json
import os
import sys
from time import monotonic_ns as clock

BODY = "while clock() < end: pass"
NANOSECONDS = 80_000


def define(source, file):
    names = {}
    exec(compile(source, file, "exec"), globals(), names)
    return names.popitem()[1]


TEMPLATE = define(f"def template(end):\n {BODY}", "<template>")


def by_name(label, number):
    return define(f"def {label}_{number}(end):\n {BODY}", "<generated>"), 1


def by_file(label, number):
    return define(f"def function(end):\n {BODY}", f"<{label} {number}>"), 1


def by_class(label, number):
    owner = define(f"class {label}_{number}:\n def method(end):\n  {BODY}", "<generated>")
    method = owner.method
    # A class is part of a cycle, and would keep its method until a collection.
    del owner.method
    return method, 1


def by_line_table(label, number):
    gap = 1 + 2 * (number % 50) + (label == "child")
    return define("def function(end):" + "\n" * gap + f" {BODY}", "<generated>"), gap


def by_replacing(label, number):
    """Shares its bytecode, file and line table with all others."""
    code = TEMPLATE.__code__.replace(**{
        field: f"{label}_{number}" for field in ("co_name", "co_qualname")
        if hasattr(TEMPLATE.__code__, field)})
    return type(TEMPLATE)(code, globals()), 1


KINDS = [by_name, by_file, by_class, by_line_table, by_replacing]


def call(function):
    function(clock() + NANOSECONDS)


def run_one(kind, label, number):
    function, gap = kind(label, number)
    code = function.__code__
    # As text, because the names themselves must be freed too.
    entry = json.dumps([os.getpid(), clock(), kind.__name__,
                        getattr(code, "co_qualname", code.co_name), code.co_filename,
                        [code.co_firstlineno, code.co_firstlineno + gap]])
    call(function)
    return entry


def main(count, way=""):
    if count == "endless":
        print("ready", flush=True)
        for number, kind in enumerate(itertools.cycle(KINDS)):
            run_one(kind, "endless", number)
    # So that the profiler knows some of the parent's code before the fork.
    log = [run_one(by_name, "early", number) for number in range(100)]
    child = os.fork() if way == "fork" else None
    label = "child" if child == 0 else "first"
    if child == 0:
        log.clear()
    for kind in KINDS:
        log += [run_one(kind, label, number) for number in range(int(count) // len(KINDS))]
    if child:
        os.wait()
    print("\n".join(log))


main(*sys.argv[1:])
