"""Spends three quarters of its time in one line, and a quarter in another. Takes the seconds."""
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def split(seconds):
    burn(seconds * 0.75)  # three quarters

    burn(seconds * 0.25)  # a quarter


split(float(sys.argv[1]))
