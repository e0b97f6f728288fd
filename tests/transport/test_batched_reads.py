"""Streams that are read many tokens at a time."""

import asyncio
import itertools
import sys
import time

import pytest

from benchtask.metrics.error_cause import ErrorCause
from benchtask.transport.read_plan import MAX_LOW_WATER_BYTES, compute_low_water_bytes
from tests.support.exchange import open_exchange, run_in_uvloop
from tests.support.scripted_server import (
    DONE_EVENT,
    LAST_CHUNK,
    STREAM_HEADERS,
    encode_chunk,
    encode_event,
    encode_token_event,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs kernel timestamps")

TOKEN_COUNT = 80
TOKEN_INTERVAL_SECONDS = 0.005
LATE_USAGE_SECONDS = 0.05
TOKEN_CHUNK = encode_chunk(encode_token_event())
END_CHUNKS = encode_chunk(DONE_EVENT) + LAST_CHUNK


async def stream_tokens(exchange, token_count, forced_token_count=TOKEN_COUNT):
    """Start a response that may be batched, and return the time of each token's write."""
    exchange.response.forced_token_count = forced_token_count
    exchange.response.batch_selector = lambda _: True
    exchange.send_request()
    exchange.server_socket.recv(4096)
    exchange.write(STREAM_HEADERS)
    writes = []
    for _ in range(token_count):
        await asyncio.sleep(TOKEN_INTERVAL_SECONDS)
        writes.append(exchange.write(TOKEN_CHUNK))
    return writes


@pytest.mark.parametrize(
    ("scheme", "uses_nagle"), [("http", False), ("https", False), ("http", True)]
)
@run_in_uvloop
async def test_batched_stream_has_exact_end_despite_late_usage(scheme, uses_nagle):
    async with open_exchange(scheme, uses_nagle=uses_nagle) as exchange:
        writes = await stream_tokens(exchange, TOKEN_COUNT)
        await asyncio.sleep(LATE_USAGE_SECONDS)
        usage = encode_event(choices=[], usage={"completion_tokens": TOKEN_COUNT})
        exchange.write(encode_chunk(usage) + END_CHUNKS)
        await exchange.wait_for_end()
    response = exchange.response
    timestamps_ns = response.chunk_timestamps_ns
    assert response.is_batched
    assert len(timestamps_ns) == response.output_tokens == TOKEN_COUNT
    assert writes[-1].is_within_bound(timestamps_ns[-1], 0)
    assert response.last_token_error_ns == 0
    assert response.chunk_errors_ns is None
    assert all(previous_ns < next_ns for previous_ns, next_ns in itertools.pairwise(timestamps_ns))


@pytest.mark.parametrize(
    ("final_chunk", "expected_cause"),
    [(END_CHUNKS, None), (encode_chunk(encode_event(error="oom")), ErrorCause.ERROR_EVENT)],
)
@run_in_uvloop
async def test_batched_stream_that_ends_early_is_completed(final_chunk, expected_cause):
    async with open_exchange() as exchange:
        writes = await stream_tokens(exchange, 20, forced_token_count=1000)
        time.sleep(TOKEN_INTERVAL_SECONDS)
        exchange.write(final_chunk)
        await exchange.wait_for_end()
    response = exchange.response
    assert response.is_batched
    assert response.error_cause == expected_cause
    assert len(response.chunk_timestamps_ns) == 20
    assert writes[-1].is_within_bound(
        response.chunk_timestamps_ns[-1], response.last_token_error_ns
    )


@run_in_uvloop
async def test_read_pending_returns_tokens_below_low_water_mark():
    async with open_exchange() as exchange:
        await stream_tokens(exchange, 12, forced_token_count=1000)
        exchange.parser.read_pending_data()
        assert exchange.response.is_batched
        assert len(exchange.response.chunk_timestamps_ns) == 12


@run_in_uvloop
async def test_stream_without_forced_length_is_not_batched():
    async with open_exchange() as exchange:
        await stream_tokens(exchange, 12, forced_token_count=0)
        exchange.write(END_CHUNKS)
        await exchange.wait_for_end()
    assert not exchange.response.is_batched


@pytest.mark.parametrize(
    ("chunk_count", "chunk_interval_ms", "expected_bytes"),
    [(5, 10, MAX_LOW_WATER_BYTES), (226, 10, 3000), (243, 10, 1), (160, 1, 1), (5, 0, 1)],
)
def test_low_water_mark_excludes_tail(chunk_count, chunk_interval_ms, expected_bytes):
    low_water_bytes = compute_low_water_bytes(
        forced_token_count=256,
        chunk_count=chunk_count,
        bytes_per_chunk=200,
        chunk_interval_ns=chunk_interval_ms * 1e6,
    )
    assert low_water_bytes == expected_bytes
