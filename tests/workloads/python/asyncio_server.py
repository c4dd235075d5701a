"""An asyncio server on the socket given. It computes for 20 ms for each line, and echoes it."""

import asyncio
import sys
from time import thread_time as clock


def compute():
    end = clock() + 0.02
    while clock() < end:
        sum(range(100))


async def answer(line):
    await asyncio.sleep(0)
    compute()
    return line


async def serve_client(reader, writer):
    while line := await reader.readline():
        writer.write(await answer(line))


async def main():
    server = await asyncio.start_unix_server(serve_client, sys.argv[1])
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
