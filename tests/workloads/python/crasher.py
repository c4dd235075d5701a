"""Crashes in the function that is named, while another thread waits in stand_by().

Usage: crasher.py FOLDER_OF_FAULTS_SO FUNCTION [cue]
With "cue" it prints "ready", and waits for a line first.
"""

import ctypes
import os
import sys
import threading

sys.path.append(sys.argv[1])
import faults  # noqa: E402


def cold_call():
    faults.write_if(True)


def warm_call():
    for turn in range(5000):
        faults.write_if(turn == 4999)


def by_ctypes():
    ctypes.CDLL(faults.__file__).write_null()


def bad_pointer():
    ctypes.string_at(8)


def another_bad_pointer():
    ctypes.string_at(16)


def aborts():
    os.abort()


def in_the_interpreter():
    ctypes.pythonapi.PyObject_Repr(ctypes.c_void_p(8))


def without_gil():
    thread = threading.Thread(target=lambda: faults.read_without_gil())
    thread.start()
    thread.join()


def calls_overflow():
    faults.overflow()


def overflow_in_c(depth=400):
    return overflow_in_c(depth - 1) if depth else calls_overflow()


def ping():
    return list(map(pong, "x"))


def pong(_):
    return ping()


def overflow_through_c():
    """From 3.12, Python raises an exception in time."""
    sys.setrecursionlimit(10**8)
    ping()


def scribbled():
    faults.scribble(main.__code__)


def word_at(address):
    return ctypes.c_size_t.from_address(address).value


def looped():
    """From 3.11 a frame object's second field points to the interpreter's own frame."""
    own, caller = (word_at(id(frame) + object.__basicsize__ + 8) if sys.version_info >= (3, 11)
                   else id(frame) for frame in (sys._getframe(), sys._getframe(1)))
    faults.link_to_itself(own, next(at for at in range(0, 256, 8) if word_at(own + at) == caller))


def stand_by(arrived):
    os.write(arrived, b".")
    os.read(os.pipe()[0], 1)


def main():
    reader, writer = os.pipe()
    threading.Thread(target=stand_by, args=[writer], daemon=True).start()
    os.read(reader, 1)
    if sys.argv[3:]:
        print("ready", flush=True)
        input()
    globals()[sys.argv[2]]()


main()
