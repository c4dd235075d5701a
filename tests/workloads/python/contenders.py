"""One thread spins and keeps the GIL, one waits for that, and one reads inside an import.

It prints "ready" and their ids, in that order. SIGUSR1 makes faulthandler print their stacks.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
from itertools import chain, repeat

tids = {}
arrival, cue, never = os.pipe(), os.pipe(), os.pipe()


def wait_for(role, pipe):
    tids[role] = threading.get_native_id()
    os.write(arrival[1], b".")
    os.read(pipe[0], 1)


class Finder:
    """Its callers are frozen into the interpreter's file."""

    def find_spec(self, *_):
        wait_for("reader", never)


def read():
    sys.meta_path.insert(0, Finder())
    import no_such_module  # noqa: F401


def contend():
    wait_for("contender", cue)
    os.read(never[0], 1)


def is_reading(role, pipe):
    with open(f"/proc/self/task/{tids[role]}/syscall", "rb") as call:
        return call.read().split()[1:2] == [hex(pipe[0]).encode()]


def spin(write):
    text = f"ready {os.getpid()} {tids['contender']} {tids['reader']}\n".encode()
    # It is all on one line, which every reading therefore shows.
    for _ in chain(map(write, [cue[1], 1], [b".", text], [1, len(text)]), repeat(0)): pass  # noqa


def main():
    faulthandler.register(signal.SIGUSR1)
    for function in contend, read:
        threading.Thread(target=function, daemon=True).start()
        os.read(arrival[0], 1)
    while not (is_reading("contender", cue) and is_reading("reader", never)):
        os.sched_yield()
    sys.setswitchinterval(1000)
    # Its functions keep the GIL.
    spin(ctypes.PyDLL(None).write)


main()
