"""gil.py CASE: threads whose use of the GIL is known. They run until the process is ended."""

import ctypes
import hashlib
import os
import sys
import threading

SPIN = "def {0}():\n while True: pass\n{0}()"


def start(function, *arguments):
    threading.Thread(target=function, args=arguments).start()


def ready():
    os.write(1, b"ready\n")


def spin():
    while True:
        pass


def idle():
    os.read(0, 1)


def contend():
    for _ in range(3):
        start(spin)
    ready()
    idle()


def hoard():
    """A PyDLL's functions keep the GIL."""
    libc = ctypes.PyDLL(None)
    sys.setswitchinterval(1000)
    cue = os.pipe()
    start(starve, cue[0])
    libc.write(cue[1], b".", 1)
    libc.write(1, b"ready\n", 6)
    libc.pause()


def starve(cue):
    os.read(cue, 1)


def digest():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)


def release():
    start(digest)
    start(spin)
    ready()
    idle()


def isolate():
    """The main thread makes the interpreter, so before 3.13 it has a state there too."""
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13)
                              else "_xxsubinterpreters")
    interpreter = interpreters.create()
    start(interpreters.run_string, interpreter, SPIN.format("spin_apart"))
    start(spin)
    ready()
    spin()


globals()[sys.argv[1]]()
