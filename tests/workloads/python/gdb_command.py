"""Adds the command `compute` to gdb. It has gdb call a Python function that takes 100 ms."""

from time import thread_time as clock

import gdb


class Slow(gdb.Function):
    def invoke(self):
        end = clock() + 0.1
        while clock() < end:
            sum(range(100))
        return 0


class Compute(gdb.Command):
    def invoke(self, argument, from_terminal):
        gdb.parse_and_eval("$slow()")


Slow("slow")
Compute("compute", gdb.COMMAND_USER)
