"""Computes on two lines of one function, with rests between, until it is killed."""

import time


def work():
    sum(range(20000))
    time.sleep(0.002)


def main():
    print("ready", flush=True)
    while True:
        work()


main()
