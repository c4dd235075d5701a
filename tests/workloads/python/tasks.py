"""asyncio tasks that wait in known places.

tasks.py parked N   N tasks in one place, and one in each kind of wait. Prints what all_tasks() has,
                    and then blocks the event loop.
tasks.py crowd N    The N alone, while another task computes.
tasks.py turns N    N tasks that sleep in short() and long() by turns. A line of input prints how
                    long they have spent in each.
tasks.py working N  N tasks that compute by turns.
tasks.py forks N    N tasks in one place. Then two forks print their pids: an idle one, and one
                    with a loop and N tasks of its own.
tasks.py busy N     N tasks that give way as fast as they can, in two chains of awaits, while
                    others come and go.
"""
import asyncio
import gc
import json
import os
import sys
import threading
import time
import types


async def member(event):
    await event.wait()


async def sleeper():
    await asyncio.sleep(3600)


async def nested(depth):
    await (nested(depth - 1) if depth else sleeper())


async def locker(lock):
    async with lock:
        pass


async def parent():
    await asyncio.create_task(sleeper(), name="child ü")


async def gatherer():
    await asyncio.gather(sleeper(), nested(1))


async def numbers(queue):
    yield await queue.get()


async def consumer(queue):
    async for _ in numbers(queue):
        pass


class Delegate:
    def __await__(self):
        yield from sleeper().__await__()


async def delegator():
    await Delegate()


@types.coroutine
def hand_over(future):
    """It has a generator on top of its stack, and does not await that."""
    for _ in (number for number in range(2)):
        future._asyncio_future_blocking = True
        yield future


async def waiter(awaitable):
    await awaitable


class Subclass(asyncio.Task):
    pass


def chain_of(awaitable):
    """Outermost first."""
    for prefix, link in ("cr", "cr_await"), ("gi", "gi_yieldfrom"), ("ag", "ag_await"):
        if frame := getattr(awaitable, f"{prefix}_frame", None):
            name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
            return [[name, frame.f_lineno], *chain_of(getattr(awaitable, link))]
    if type(awaitable).__name__ in ("coroutine_wrapper", "async_generator_asend"):
        return chain_of(gc.get_referents(awaitable)[0])
    return []


async def park_each_kind():
    loop, lock = asyncio.get_running_loop(), asyncio.Lock()
    await lock.acquire()
    woken = loop.create_future()
    kept = [asyncio.create_task(coroutine, name=coroutine.__name__) for coroutine in (
        nested(30), locker(lock), parent(), gatherer(), consumer(asyncio.Queue()), delegator())]
    kept += [asyncio.create_task(waiter(woken), name="woken"),
             asyncio.create_task(waiter(hand_over(loop.create_future())), name="by hand"),
             asyncio.create_task(asyncio.sleep(0), name="done"),
             Subclass(sleeper(), name="subclass"),
             asyncio.tasks._PyTask(sleeper(), name="in Python")]

    other = asyncio.new_event_loop()
    kept.append(other.create_task(sleeper(), name="other loop"))
    has_run = threading.Event()
    other.call_soon(has_run.set)
    threading.Thread(target=other.run_forever, daemon=True).start()
    has_run.wait()
    for _ in range(5):
        await asyncio.sleep(0)
    woken.set_result(0)
    kept.append(asyncio.create_task(sleeper(), name="new"))

    # From 3.14, tasks that are written in Python are in a list of their own.
    in_python = getattr(asyncio.tasks, "_py_all_tasks", set)()
    others = asyncio.all_tasks() - {asyncio.current_task()} | asyncio.all_tasks(other) | in_python
    print(json.dumps({"chains": {id(task): chain_of(task.get_coro()) for task in others},
                      "addresses": [id(each) for task in others for each in (task, task.get_coro())]
                      }))
    print("ready", flush=True)
    sys.stdin.readline()
    # To ask for a name changes how a task keeps it, so that comes last.
    print(json.dumps({id(task): task.get_name() for task in others}), "\ndone", flush=True)
    sys.stdin.readline()


async def short():
    await asyncio.sleep(0.007)


async def long():
    await asyncio.sleep(0.023)


async def take_turns(spent):
    while True:
        start = time.monotonic_ns()
        await short()
        middle = time.monotonic_ns()
        await long()
        spent[0] += middle - start
        spent[1] += time.monotonic_ns() - middle


async def a1():
    await asyncio.sleep(0)


async def a0():
    await a1()


async def b1():
    await asyncio.sleep(0)


async def b0():
    await b1()


async def player():
    while True:
        await a0()  # the first
        await b0()  # the second


async def worker():
    while True:
        sum(range(50000))
        await a0()


async def sleep_in_fork(count):
    kept = [asyncio.create_task(sleeper()) for _ in range(count)]
    await asyncio.sleep(0)
    os.write(1, b"own %d\n" % os.getpid())
    await asyncio.wait(kept)


def fork_twice(count):
    if not os.fork():
        os.write(1, b"idle %d\n" % os.getpid())
        time.sleep(3600)
    if not os.fork():
        asyncio.run(sleep_in_fork(count))


async def main(mode, count):
    event, spent = asyncio.Event(), [0, 0]
    kinds = {"turns": lambda: take_turns(spent), "working": worker, "busy": player}
    work = kinds.get(mode, lambda: member(event))
    kept = [asyncio.create_task(work()) for _ in range(count)]
    await asyncio.sleep(0)
    if mode == "parked":
        return await park_each_kind()
    if mode == "forks":
        fork_twice(count)
    print("ready", flush=True)
    while mode == "crowd":
        sum(range(100000))
    while mode == "busy":
        await asyncio.create_task(b0())
    while await asyncio.to_thread(sys.stdin.readline):
        print(*spent, "\ndone", flush=True)
    return kept


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
