"""Usage: tenant.py NAME. Spins for ever in a function of that name, on line 2 of /srv/NAME.py.

It prints "ready" and the address of that function's code. Two names have a meaning. `long` spins
on line 10,002, at the end of a long line table. `paged_out` spins on line 2,002, and part of its
table is in a page that is not in memory.
"""

import os
import sys
from itertools import chain, repeat

STATEMENTS = {"long": 5000, "paged_out": 1000}
MAP_FIXED = 0x10


def page_out(table):
    """Puts a file's page with the same bytes in the place of one, and leaves it untouched."""
    import ctypes
    import mmap
    page = (id(table) + 256) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
    assert page + mmap.PAGESIZE < id(table) + len(table)
    file = os.memfd_create("page")
    os.write(file, ctypes.string_at(page, mmap.PAGESIZE))
    ctypes.CDLL(None).mmap(ctypes.c_void_p(page), mmap.PAGESIZE, mmap.PROT_READ,
                           mmap.MAP_PRIVATE | MAP_FIXED, file, 0)


def main(name):
    names = {}
    body = "    x = x + 1\n\n" * STATEMENTS.get(name, 0)
    source = f"def {name}(x, turns):\n{body}    for _ in turns: pass"
    exec(compile(source, f"/srv/{name}.py", "exec"), names)
    code = names[name].__code__
    if name == "paged_out":
        page_out(code.co_linetable)
    names[name](0, chain(map(os.write, [1], [f"ready {id(code)}\n".encode()]), repeat(0)))


main(sys.argv[1])
