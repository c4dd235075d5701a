"""hooked.py CASE [FOLDER]: runs known chains in ways that change how the interpreter calls."""

import sys
import time


def spin():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        sum(range(300))


def inner():
    spin()


def outer():
    inner()


def hook(*_):
    """It spins only as inner() starts."""
    caller = sys._getframe(1)
    if caller.f_code is inner.__code__ and not hasattr(hook, "has_spun"):
        hook.has_spun = True
        spin()
    return hook


def trace():
    sys.settrace(hook)
    outer()


def profile():
    sys.setprofile(hook)
    outer()


def monitor():
    events = sys.monitoring.events
    sys.monitoring.use_tool_id(0, "test")
    for event in events.PY_START, events.LINE, events.CALL:
        sys.monitoring.register_callback(0, event, hook)
    sys.monitoring.set_events(0, events.PY_START | events.LINE | events.CALL)
    outer()


def switch():
    """A greenlet shares the native stack, where other frames take the place of its starter's."""
    from greenlet import getcurrent, greenlet
    home = getcurrent()

    def first():
        home.switch()
        outer()
        greenlet(second).switch()

    def second():
        outer()
        home.switch()

    def descend(depth, function):
        return list(map(descend, [depth - 1], [function])) if depth else function()

    other = greenlet(first)
    descend(3, other.switch)
    sorted([other], key=lambda each: descend(6, each.switch))
    outer()
    greenlet(sum).switch(range(5_000_000))


def cython():
    sys.path.insert(0, sys.argv[2])
    import relay
    relay.call(outer)


globals()[sys.argv[1]]()
