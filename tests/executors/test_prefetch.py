"""An open loop encodes slow requests only where that delays no send."""

import asyncio
import contextlib
import itertools
from time import thread_time_ns

import pytest

from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.open_loop import SLOW_ENCODE_NS, OpenLoopExecutor
from benchtask.executors.prefetch import PrefetchQueue
from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from benchtask.spec.load import RequestLimits, Stage
from benchtask.transport.config import ClientConfig
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import IteratorSource
from tests.support.executor_harness import make_request

SECONDS_TO_FIRST_SEND = 30


def make_slow_request(index):
    end_ns = thread_time_ns() + SLOW_ENCODE_NS
    while thread_time_ns() < end_ns:
        pass
    return make_request(index)


@pytest.mark.parametrize(("is_send_imminent", "expected_count"), [(False, 11), (True, 1)])
async def test_one_tick_fills_queue_unless_send_is_imminent(is_send_imminent, expected_count):
    client_config = ClientConfig("http://127.0.0.1:1/v1")
    queue = PrefetchQueue(
        IteratorSource(map(make_slow_request, itertools.count())),
        RequestEncoder(client_config, ApiOptions("m", "completions"), "run", False),
    )
    queue.refill(1, deadline_ns=2**63)
    if is_send_imminent:
        queue.encode_duration_ns = 2 * SECONDS_TO_FIRST_SEND * 10**9
    config = ExecutorConfig(
        stage=Stage(rate=100, requests=100),
        load=InstanceLoad(concurrency=0, rate=100, request_count=100),
        limits=RequestLimits(),
        measured_queue=queue,
        shard=Shard(index=0, count=1),
    )
    with contextlib.closing(ConnectionPool(client_config)) as pool:
        executor = OpenLoopExecutor(config, pool, print, iter([SECONDS_TO_FIRST_SEND]))
        task = asyncio.create_task(executor.run())
        await asyncio.sleep(0)
        executor.prefetch_requests(deadline_ns=0)
        for _ in range(50):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    assert queue.request_count == expected_count
