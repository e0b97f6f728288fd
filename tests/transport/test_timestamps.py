"""Arrival times and their error bounds, compared with the times of the server's writes."""

import asyncio
import contextlib
import os
import select
import sys
import time

import pytest

from benchtask.transport import clock, connector
from benchtask.transport.http_parser import ResponseParser
from benchtask.transport.poller import MIN_BURST_SOCKETS
from tests.support.exchange import REQUEST, TIMEOUT_SECONDS, open_exchange, run_in_uvloop
from tests.support.scripted_server import (
    DONE_EVENT,
    LAST_CHUNK,
    STREAM_HEADERS,
    encode_chunk,
    encode_event,
    encode_token_event,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs kernel timestamps")
for_each_scheme = pytest.mark.parametrize("scheme", ["http", "https"])

PAUSE_SECONDS = 0.03
PAUSE_NS = 30_000_000
TOKEN = encode_chunk(encode_token_event())
LAST_TOKEN = encode_chunk(encode_token_event(finish_reason="length"))
USAGE = encode_chunk(encode_event(choices=[], usage={"completion_tokens": 2}))
END = USAGE + encode_chunk(DONE_EVENT) + LAST_CHUNK


def pause_client():
    time.sleep(PAUSE_SECONDS)


@pytest.mark.parametrize(
    ("scheme", "uses_proxy"), [("http", False), ("https", False), ("https", True)]
)
@run_in_uvloop
async def test_late_read_of_one_token_has_exact_time(scheme, uses_proxy):
    async with open_exchange(scheme, uses_proxy=uses_proxy) as exchange:
        exchange.send_request()
        exchange.write(STREAM_HEADERS)
        first_write = exchange.write(TOKEN)
        pause_client()
        await exchange.wait_for_chunks(1)
        last_write = exchange.write(LAST_TOKEN)
        pause_client()
        await exchange.wait_for_chunks(2)
        exchange.write(END)
        await exchange.wait_for_end()
    response = exchange.response
    assert first_write.is_within_bound(response.chunk_timestamps_ns[0], 0)
    assert last_write.is_within_bound(response.chunk_timestamps_ns[1], 0)
    assert (response.first_token_error_ns, response.last_token_error_ns) == (0, 0)
    assert response.chunk_errors_ns is None
    assert response.has_kernel_timestamps


@run_in_uvloop
async def test_first_tokens_of_a_burst_are_exact_despite_slow_parsing(monkeypatch):
    async with contextlib.AsyncExitStack() as stack:
        exchanges = [
            await stack.enter_async_context(open_exchange()) for _ in range(MIN_BURST_SOCKETS + 1)
        ]
        *burst_exchanges, late_exchange = exchanges
        for exchange in exchanges:
            exchange.send_request()
        writes = [exchange.write(STREAM_HEADERS + TOKEN) for exchange in burst_exchanges]

        def write_late_first_token():
            writes.append(late_exchange.write(STREAM_HEADERS + TOKEN))

        def write_second_tokens():
            for exchange in exchanges:
                exchange.write(LAST_TOKEN)

        server_actions = [write_late_first_token, write_second_tokens]
        parse_data = ResponseParser.on_data

        def parse_slowly(*arguments):
            if server_actions:
                server_actions.pop(0)()
                pause_client()
            return parse_data(*arguments)

        monkeypatch.setattr(ResponseParser, "on_data", parse_slowly)
        for exchange in exchanges:
            await exchange.wait_for_chunks(2)
    for exchange, write in zip(exchanges, writes, strict=True):
        assert write.is_within_bound(exchange.response.chunk_timestamps_ns[0], 0)


@for_each_scheme
@run_in_uvloop
async def test_tokens_read_with_later_data_are_within_their_bounds(scheme):
    async with open_exchange(scheme) as exchange:
        exchange.send_request()
        await asyncio.sleep(PAUSE_SECONDS)
        first_write = exchange.write(STREAM_HEADERS + TOKEN)
        pause_client()
        last_write = exchange.write(LAST_TOKEN)
        pause_client()
        exchange.write(END)
        await exchange.wait_for_end()
    response = exchange.response
    first_ns, last_ns = response.chunk_timestamps_ns
    assert first_write.is_within_bound(first_ns, response.first_token_error_ns)
    assert last_write.is_within_bound(last_ns, response.last_token_error_ns)
    assert first_ns - response.first_token_error_ns > exchange.sent_ns, "polls narrow the bound"
    assert response.chunk_errors_ns == dict.fromkeys((0, 1), response.first_token_error_ns)


@for_each_scheme
@run_in_uvloop
async def test_token_that_ends_a_shared_read_is_exact(scheme):
    async with open_exchange(scheme) as exchange:
        exchange.send_request()
        exchange.write(STREAM_HEADERS + TOKEN)
        pause_client()
        exchange.write(LAST_TOKEN)
        await exchange.wait_for_chunks(2)
        exchange.write(END)
        await exchange.wait_for_end()
    assert list(exchange.response.chunk_errors_ns) == [0]
    assert exchange.response.first_token_error_ns >= PAUSE_NS
    assert exchange.response.last_token_error_ns == 0


@pytest.mark.parametrize("later_data", [USAGE, encode_chunk(b": ping\n\n"), b"5\r\nda", b"5"])
@run_in_uvloop
async def test_token_followed_by_other_data_is_not_exact(later_data):
    async with open_exchange() as exchange:
        exchange.send_request()
        write = exchange.write(STREAM_HEADERS + LAST_TOKEN)
        pause_client()
        exchange.write(later_data)
        await exchange.wait_for_chunks(1)
        exchange.server_socket.close()
        await exchange.wait_for_end()
    response = exchange.response
    assert write.is_within_bound(response.chunk_timestamps_ns[0], response.first_token_error_ns)


@run_in_uvloop
async def test_token_followed_by_partial_tls_record_is_not_exact():
    async with open_exchange("https") as exchange:
        exchange.send_request()
        write = exchange.write(STREAM_HEADERS + TOKEN)
        pause_client()
        os.write(exchange.server_socket.fileno(), b"\x17\x03")
        await exchange.wait_for_chunks(1)
        exchange.parser.on_close(None)
    assert exchange.response.first_token_error_ns >= PAUSE_NS
    assert write.is_within_bound(
        exchange.response.chunk_timestamps_ns[0], exchange.response.first_token_error_ns
    )


@for_each_scheme
@run_in_uvloop
async def test_buffered_response_has_no_error_and_no_tpot(scheme):
    async with open_exchange(scheme) as exchange:
        exchange.send_request()
        exchange.write(STREAM_HEADERS + TOKEN + LAST_TOKEN + END)
        pause_client()
        await exchange.wait_for_end()
    response = exchange.response
    assert response.count_decode_tokens(2) == 0
    if scheme == "http":  # Session tickets add segments that the first response cannot exclude.
        assert (response.first_token_error_ns, response.last_token_error_ns) == (0, 0)


@run_in_uvloop
async def test_read_time_is_used_without_kernel_timestamps(monkeypatch):
    monkeypatch.setattr(connector, "enable_kernel_timestamps", lambda _: None)
    async with open_exchange() as exchange:
        exchange.send_request()
        write = exchange.write(STREAM_HEADERS + TOKEN)
        pause_client()
        await exchange.wait_for_chunks(1)
        exchange.write(LAST_TOKEN + END)
        await exchange.wait_for_end()
    response = exchange.response
    assert not response.has_kernel_timestamps
    assert response.first_token_error_ns >= PAUSE_NS
    assert write.is_within_bound(response.chunk_timestamps_ns[0], response.first_token_error_ns)


@pytest.mark.parametrize("step_ns", [-(10**10), -5_000_000, 5_000_000, 10**10])
@run_in_uvloop
async def test_wall_clock_step_before_read_keeps_token_within_bound(monkeypatch, step_ns):
    async with open_exchange() as exchange:
        exchange.send_request()
        await asyncio.sleep(PAUSE_SECONDS)
        write = exchange.write(STREAM_HEADERS + LAST_TOKEN + END)
        pause_client()
        monkeypatch.setattr(clock, "time_ns", lambda: time.time_ns() + step_ns)
        await exchange.wait_for_end()
    response = exchange.response
    assert write.is_within_bound(response.chunk_timestamps_ns[0], response.first_token_error_ns)


@for_each_scheme
@run_in_uvloop
async def test_send_error_includes_pause_between_partial_writes(scheme):
    payload = REQUEST + bytes(2**24)

    def read_request(server_socket):
        with server_socket.makefile("rb") as reader:
            return reader.read(len(payload))

    async with open_exchange(scheme) as exchange:
        exchange.send_request(payload)
        assert exchange.connection.has_unsent_data()
        loop = asyncio.get_running_loop()
        request_future = loop.run_in_executor(None, read_request, exchange.server_socket)
        # The wait is the client's only after the socket has become writable.
        select.select([], [exchange.connection._socket], [], TIMEOUT_SECONDS)
        pause_client()
        assert await request_future == payload
        exchange.write(STREAM_HEADERS + LAST_TOKEN + END)
        await exchange.wait_for_end()
    assert exchange.response.error_cause is None
    assert exchange.response.send_error_ns >= PAUSE_NS


@for_each_scheme
@run_in_uvloop
async def test_request_written_after_server_close_is_unread(scheme):
    async with open_exchange(scheme) as exchange:
        exchange.server_socket.close()
        exchange.send_request()
        await exchange.wait_for_end()
    assert exchange.is_request_unread


@for_each_scheme
@run_in_uvloop
async def test_request_that_server_read_before_close_is_not_unread(scheme):
    async with open_exchange(scheme) as exchange:
        exchange.send_request()
        assert exchange.server_socket.recv(4096) == REQUEST
        exchange.server_socket.close()
        await exchange.wait_for_end()
    assert exchange.is_request_unread is False
