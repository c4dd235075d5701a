"""compiled.py CASE SECONDS: loops that the JIT compiles. Prints whether it has."""

import functools
import opcode
import sys
import time


def arithmetic(count):
    total = 0
    for i in range(count):
        total = (total + i * i) & 0xffff
    return total


def leaf(number):
    return len(str(number))


def calls(count):
    for i in range(count):
        leaf(i)


def key(number):
    return arithmetic(number)


def through_c(count):
    for _ in range(count // 100):
        max((60, 70), key=key)


def is_compiled(function):
    return opcode.opmap.get("ENTER_EXECUTOR") in list(function.__code__._co_code_adaptive[::2])


def steady(_):
    arithmetic(20000)
    calls(20000)
    through_c(20000)


def churn(turn):
    """New code takes the addresses of that which was freed."""
    steps = ("total = (total + i) & 255", "total += leaf(i)", "total ^= len([i, total])",
             "total += divmod(i, 7)[1]", "total += int(f'{i}') & 1")
    body = "; ".join(steps[(turn * step) % len(steps)] for step in range(1, 2 + turn % 7))
    names = {"leaf": leaf}
    exec(f"def made():\n total = 0\n for i in range(12000):\n  {body}", names)
    names.pop("made")()


@functools.cache
def foreign_function():
    """Code that Python has not made: it counts to 3,000."""
    import ctypes
    import mmap
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE,
                     mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex("b9b80b0000 ffc9 75fc c3"))
    return ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page))), page


def foreign(_):
    function, _ = foreign_function()
    for _ in range(20000):
        function()


def main():
    end = time.process_time() + float(sys.argv[2])
    print("ready", flush=True)
    turn = 0
    while time.process_time() < end:
        globals()[sys.argv[1]](turn := turn + 1)
    arithmetic(20000)
    print("compiled" if is_compiled(arithmetic) else "interpreted")


main()
