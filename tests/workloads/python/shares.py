"""Spends the CPU seconds given as 70/20/10: half in three functions, and half on three lines."""

import sys
from time import thread_time as clock

ROUND_SECONDS = 0.01


def seventy(end):
    while clock() < end:
        for _ in range(100):
            pass


def twenty(end):
    while clock() < end:
        sum(range(100))


def ten(end):
    while clock() < end:
        pass


def by_function(start):
    seventy(start + 0.7 * ROUND_SECONDS)
    twenty(start + 0.9 * ROUND_SECONDS)
    ten(start + ROUND_SECONDS)


def by_line(start):
    first, second, third = (start + share * ROUND_SECONDS for share in (0.7, 0.9, 1))
    while clock() < first: start = (start * 3 + 1) % 7 * (start + 2) % 5  # noqa: E701 seventy
    while clock() < second: sum(range(100))  # noqa: E701 twenty
    while clock() < third: pass  # noqa: E701 ten


def main(seconds):
    end = clock() + seconds
    while clock() < end:
        by_function(clock())
        by_line(clock())


main(float(sys.argv[1]))
