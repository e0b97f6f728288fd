"""Tests of when the poller services an urgent socket."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
import uvloop

from benchtask.transport import poller


async def is_read_without_timer(started_count, finished_count):
    """Return whether an urgent socket is read after the given numbers of responses."""
    socket_poller = poller.Poller(asyncio.get_running_loop())
    for _ in range(started_count):
        socket_poller.start_response()
    for _ in range(finished_count):
        socket_poller.finish_response()
    reads = []
    client_socket, server_socket = socket.socketpair()
    with client_socket, server_socket:
        connection = SimpleNamespace(handle_readable=lambda _: reads.append(client_socket.recv(1)))
        socket_poller.watch_socket(client_socket.fileno(), connection, is_urgent=True)
        server_socket.send(b"x")
        await asyncio.sleep(0.01)
        socket_poller.remove_socket(client_socket.fileno())
    return bool(reads)


@pytest.mark.parametrize(
    ("request_rate", "started_count", "finished_count", "expects_wakeup"),
    [(1000, 400, 0, False), (100, 400, 0, True), (1000, 120, 0, True), (1000, 400, 390, True)],
)
def test_wakeups_stop_only_at_a_high_rate_with_many_streams(
    monkeypatch, request_rate, started_count, finished_count, expects_wakeup
):
    times_ns = iter(range(0, 10**15, 10**9 // request_rate))
    monkeypatch.setattr(poller, "monotonic_ns", lambda: next(times_ns))
    monkeypatch.setattr(poller, "POLL_INTERVAL_SECONDS", 60)
    assert uvloop.run(is_read_without_timer(started_count, finished_count)) == expects_wakeup
