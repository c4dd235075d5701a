"""Serves as many requests as each line of input says. Each request leaks a little."""
import sys

sessions = []


def remember_session():
    sessions.append(bytearray(4000))


def parse_request():
    return len([bytearray(3000) for _ in range(8)])


print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        parse_request()
        remember_session()
    print("served", int(line), flush=True)
