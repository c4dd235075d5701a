"""Computes for 30 ms."""

from time import thread_time as clock


def work():
    end = clock() + 0.03
    while clock() < end:
        sum(range(100))


work()
