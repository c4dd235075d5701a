"""Goes from Python to C and back, twice, and then into the kernel.

Usage: callbacks.py FOLDER_OF_THE_EXTENSION ROUNDS

It reads no CPU clock. A busy machine would preempt it there, and ptrace would see little else.
"""

import ctypes
import sys

sys.path.append(sys.argv[1])
import extension  # noqa: E402

LIBC = ctypes.CDLL(None)


def read():
    extension.read_zeros()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    read()
    return 0


def sort():
    LIBC.qsort((ctypes.c_int * 16)(), 16, 4, compare)


def called_back():
    sort()


def main():
    for _ in range(int(sys.argv[2])):
        extension.call_back(called_back)


main()
