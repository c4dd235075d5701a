"""Goes from Python to C and back, twice, and then into the kernel.

Usage: callbacks.py FOLDER_OF_THE_EXTENSION CPU_SECONDS
"""

import ctypes
import sys
from time import thread_time as clock

sys.path.append(sys.argv[1])
import extension  # noqa: E402


def read():
    extension.read_zeros()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    read()
    return 0


def sort():
    ctypes.CDLL(None).qsort((ctypes.c_int * 16)(), 16, 4, compare)


def called_back():
    sort()


def main():
    end = clock() + float(sys.argv[2])
    while clock() < end:
        extension.call_back(called_back)


main()
