"""Spends 100 ms of CPU time in numpy's sort, and as much in its linear algebra."""

from time import thread_time as clock

import numpy

MATRIX = numpy.random.default_rng(1).random((200, 200))


def sort():
    numpy.sort(MATRIX)


def invert():
    numpy.linalg.inv(MATRIX)


for work in sort, invert:
    end = clock() + 0.1
    while clock() < end:
        work()
