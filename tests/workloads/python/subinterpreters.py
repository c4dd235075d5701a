"""Two threads each enter an interpreter of their own, compute there, block, and come back.

Each prints "ready" before it blocks, and goes on when it has read a byte of input.
"""

import sys
import threading
from time import thread_time as clock

if sys.version_info >= (3, 13):
    import _interpreters as interpreters
else:
    import _xxsubinterpreters as interpreters

SOURCE = """
import posix, time
def {name}_spins():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass
def {name}_waits():
    posix.write(1, b"{name} is ready\\n")
    posix.read(0, 1)
{name}_spins()
{name}_waits()
"""
both_are_back = threading.Barrier(2)


def back_home():
    end = clock() + 0.05
    while clock() < end:
        pass


def visit(interpreter, name):
    interpreters.run_string(interpreter, SOURCE.format(name=name))
    both_are_back.wait()
    back_home()


def main():
    first, second = interpreters.create(), interpreters.create()
    thread = threading.Thread(target=visit, args=[second, "second"])
    thread.start()
    visit(first, "first")
    thread.join()


main()
