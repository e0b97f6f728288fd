"""A TCP proxy for the API server that runs in a pod and injects network faults.

While /tmp/down exists, connections are closed. Touching /tmp/stall makes the connections that are
already open discard their data.
"""

import asyncio
import contextlib
import os
import time
from pathlib import Path

OUTAGE_FLAG_PATH = Path("/tmp/down")
STALL_FLAG_PATH = Path("/tmp/stall")
API_SERVER_HOST = os.environ["API_SERVER"]


async def copy_stream(reader, writer, connect_time):
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            if not (STALL_FLAG_PATH.exists() and STALL_FLAG_PATH.stat().st_mtime > connect_time):
                writer.write(data)


async def wait_for_outage():
    while not OUTAGE_FLAG_PATH.exists():
        await asyncio.sleep(0.2)


async def proxy_connection(reader, writer):
    with contextlib.closing(writer):
        if OUTAGE_FLAG_PATH.exists():
            return
        upstream_reader, upstream_writer = await asyncio.open_connection(API_SERVER_HOST, 443)
        connect_time = time.time()
        coroutines = (
            copy_stream(reader, upstream_writer, connect_time),
            copy_stream(upstream_reader, writer, connect_time),
            wait_for_outage(),
        )
        tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for pending_task in tasks:
            pending_task.cancel()
        upstream_writer.close()


async def main():
    await (await asyncio.start_server(proxy_connection, port=8000)).serve_forever()


asyncio.run(main())
