"""One request on a real connection, with the test as the server.

The client reads only while the test awaits, so `time.sleep` is a pause of the client.
"""

import asyncio
import contextlib
import functools
import socket
import ssl
import time
from dataclasses import dataclass

import trustme
import uvloop

from benchtask.transport.config import ClientConfig
from benchtask.transport.connector import Connector
from tests.support.responses import create_parser

REQUEST = b"POST / HTTP/1.1\r\n\r\n"
TIMEOUT_SECONDS = 10
# Linux turns timestamps on in a worker thread, some time after the first socket requests them.
TIMESTAMP_STARTUP_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class WriteTime:
    """On loopback, the bytes of a write arrive between the start and the end of the call."""

    start_ns: int
    end_ns: int

    def is_within_bound(self, timestamp_ns, error_ns):
        return timestamp_ns - error_ns <= self.end_ns and self.start_ns <= timestamp_ns


class Exchange:
    def __init__(self):
        self.response, self.parser = create_parser()
        self.connection = None
        self.server_socket = None
        self.sent_ns = 0
        self.is_ended = False
        self.is_request_unread = None

    def send_request(self, payload=REQUEST):
        self.sent_ns = self.connection.send(payload, self.parser)

    def write(self, data):
        start_ns = time.monotonic_ns()
        self.server_socket.sendall(data)
        return WriteTime(start_ns=start_ns, end_ns=time.monotonic_ns())

    async def wait_for_chunks(self, chunk_count):
        await wait_until(lambda: len(self.response.chunk_timestamps_ns) >= chunk_count)

    async def wait_for_end(self):
        await wait_until(lambda: self.is_ended)

    def on_response_end(self, connection, outcome, received_ns):
        self.is_ended = True

    def on_connection_close(self, connection, *, has_partial_response, is_request_unread):
        if not self.is_ended:
            self.is_ended = True
            self.is_request_unread = is_request_unread
            self.parser.on_close(None)


async def wait_until(predicate):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not predicate():
            await asyncio.sleep(0.001)


@functools.cache
def _create_tls_settings():
    """Return the server's context, and the certificate of its authority."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, authority.cert_pem.bytes().decode()


def _accept_connection(listener, scheme, uses_nagle, uses_proxy):
    server_socket, _ = listener.accept()
    server_socket.settimeout(TIMEOUT_SECONDS)
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not uses_nagle)
    if uses_proxy:
        assert server_socket.recv(4096).startswith(b"CONNECT 127.0.0.1:")
        server_socket.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    if scheme == "https":
        return _create_tls_settings()[0].wrap_socket(server_socket, server_side=True)
    return server_socket


@contextlib.asynccontextmanager
async def open_exchange(scheme="http", *, uses_nagle=False, uses_proxy=False):
    exchange = Exchange()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT_SECONDS)
        authority = f"127.0.0.1:{listener.getsockname()[1]}"
        config = ClientConfig(
            f"{scheme}://{authority}/v1",
            ca_certificates=_create_tls_settings()[1],
            proxy=f"http://{authority}" if uses_proxy else None,
        )
        exchange.connection, exchange.server_socket = await asyncio.gather(
            Connector(config, 0).open_connection(exchange),
            asyncio.to_thread(_accept_connection, listener, scheme, uses_nagle, uses_proxy),
        )
    await asyncio.sleep(TIMESTAMP_STARTUP_SECONDS)
    with exchange.server_socket:
        try:
            yield exchange
        finally:
            exchange.connection.abort()


def run_in_uvloop(test):
    """Turn a coroutine function into a test that runs on the event loop of the workers."""

    @functools.wraps(test)
    def run_test(*arguments, **keyword_arguments):
        uvloop.run(test(*arguments, **keyword_arguments))

    return run_test
