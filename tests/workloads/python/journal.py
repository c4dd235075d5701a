"""Adds a row to a database and a line to a log, so many times at an even pace. Each turn also
touches a fresh page."""

import json
import mmap
import os
import sqlite3
import sys
import time

TURNS_A_SECOND = 1000


def keep(database, row):
    database.execute("insert into rows values (?)", (json.dumps(row),))
    with mmap.mmap(-1, mmap.PAGESIZE) as page:
        page[0] = 1


def log(file, row):
    os.write(file, json.dumps(row).encode())


def main(turns):
    database = sqlite3.connect(":memory:")
    database.execute("create table rows (text)")
    file = os.open(os.devnull, os.O_WRONLY)
    print("ready", flush=True)
    sys.stdin.readline()
    start = time.monotonic()
    for turn in range(turns):
        keep(database, {"turn": turn})
        log(file, {"turn": turn})
        if turn % 10 == 0:
            time.sleep(max(0, start + turn / TURNS_A_SECOND - time.monotonic()))


main(int(sys.argv[1]))
