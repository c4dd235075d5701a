"""Holds a thread still at each of many points, and says where sys._current_frames() sees it.

Once it has printed "ready", every thread blocks. A line of input makes it print the stacks as
JSON: {tid: [point, [[function, file, line], ...]]}, outermost first. Then the threads take turns
to spin in hold() for the CPU seconds given, and it prints "done" and blocks again.
"""

import _thread
import contextlib
import json
import os
import sys
import threading
from time import thread_time as clock

POINTS = []
held = {}
arrived_reader, arrived_writer = os.pipe()
turn, never = threading.Lock(), threading.Lock()


def hold(*_):
    held[threading.get_ident()] = threading.get_native_id()
    os.write(arrived_writer, b".")
    with turn:
        end = clock() + float(sys.argv[1])
        while clock() < end:
            pass
    os.write(arrived_writer, b".")
    never.acquire()


def point(function):
    POINTS.append(function)
    return function


@point
def generators():
    def inner():
        yield 1
        yield hold()

    def outer():
        yield from inner()

    for _ in outer():
        pass


@point
def generator_thrown_into():
    def inner():
        try:
            yield
        except KeyError:
            hold()

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(KeyError())


class Pause:
    def __await__(self):
        yield


@point
def coroutines():
    async def produce():
        await Pause()
        yield hold()

    async def consume():
        async for _ in produce():
            pass

    async def task():
        await consume()

    coroutine = task()
    coroutine.send(None)
    coroutine.send(None)


@point
def comprehensions():
    return [{key: sum(hold()
                      for _ in "x")
             for key in "x"}
            for _ in "x"]


@point
def exception_handler():
    try:
        raise KeyError
    except KeyError:
        try:
            raise ValueError
        finally:
            hold()


@point
def context_manager():
    @contextlib.contextmanager
    def guard():
        try:
            yield
        finally:
            hold()

    with guard():
        raise KeyError


class Outer:
    class Inner:
        def __init__(self):
            self.value

        @property
        def value(self):
            return self[0]

        def __getitem__(self, index):
            return self + 1

        def __add__(self, other):
            sorted("ab", key=lambda _: hold())


@point
def special_methods():
    Outer.Inner()


class Warm:
    def __init__(self, is_last):
        if is_last:
            hold()


@point
def specialised_constructor():
    """From 3.13, a warm call of a class puts a frame of the interpreter's own below __init__."""
    for number in range(200):
        Warm(number == 199)


@point
def finaliser():
    class Doomed:
        def __del__(self):
            hold()

    Doomed()


@point
def class_body():
    class Unfinished:
        hold()


@point
def trace_function():
    def traced():
        pass

    sys.settrace(hold)
    traced()


@point
def call_over_many_lines():
    (Outer
     .__name__
     .join(map(
         hold,
         "x")))


def descend(depth):
    return descend(depth - 1) if depth else hold()


@point
def deep():
    descend(900)


def run(source, file):
    exec(compile(source, file, "exec"), {"hold": hold})


@point
def long_line_table():
    """Lines that jump far, forth and back, after thousands of instructions."""
    run("def long(x):\n" + "    x = x + 1\n\n" * 1500 + "    hold(" + "\n" * 700 + "x)\nlong(0)",
        "long.py")


@point
def non_ascii_names():
    """Python stores these with 1, 2 and 4 bytes a character."""
    def call(name, file, callee):
        names = {"callee": callee}
        exec(compile(f"def {name}(): callee()", file, "exec"), names)
        return names[name]

    call("größe", "/srv/café.py", call("计算", "/srv/данные.py", call("𠮷野", "/srv/🐍.py", hold)))()


@point
def long_names():
    name = "a_long_name_" * 15
    run(f"def {name}(): hold()\n{name}()", "/srv" + "/a_long_folder" * 15 + "/file.py")


def stack_of(frame):
    stack = []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return stack[::-1]


def wait_for_all(points):
    for _ in points:
        os.read(arrived_reader, 1)


def conduct(points):
    wait_for_all(points)
    print("ready", flush=True)
    input()
    frames = sys._current_frames()
    print(json.dumps({held[ident]: [name, stack_of(frames[ident])]
                      for ident, name in points.items()}))
    turn.release()
    wait_for_all(points)
    print("done", flush=True)
    never.acquire()


def main():
    turn.acquire()
    never.acquire()
    points = {threading.get_ident(): "main", _thread.start_new_thread(hold, ()): "bare_thread"}
    for function in POINTS:
        thread = threading.Thread(target=function)
        thread.start()
        points[thread.ident] = function.__name__
    threading.Thread(target=conduct, args=[points]).start()
    hold()


main()
