"""Python loads its extension modules, and the libraries behind them, with RTLD_DEEPBIND."""

import importlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor

sys.setdlopenflags(os.RTLD_LAZY | os.RTLD_DEEPBIND)
ctypes, lzma, sqlite3 = map(importlib.import_module, ["ctypes", "lzma", "sqlite3"])


def work(count: int) -> int:
    rows = sqlite3.connect(":memory:").execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT ?) SELECT i FROM n",
        [count * 5000]).fetchall()
    return len(lzma.compress(repr(rows).encode(), preset=1))


libc = ctypes.CDLL("libc.so.6")
libc.strdup.restype = ctypes.c_void_p
libc.free(ctypes.c_void_p(libc.strdup(b"text")))
print(*ThreadPoolExecutor(3).map(work, range(6)), libc.system(b"exit 3"), "finished")
