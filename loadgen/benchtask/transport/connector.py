"""Opens connections: TCP, then a proxy's tunnel and TLS where the target needs them."""

import asyncio
import os
import socket
import ssl

import httpx

from benchtask.transport.config import ClientConfig
from benchtask.transport.connection import Connection, ConnectionListener
from benchtask.transport.dns import Address, RoundRobinResolver
from benchtask.transport.timestamped_socket import enable_kernel_timestamps
from benchtask.transport.tls import TlsSession

CONNECT_TIMEOUT_SECONDS = 30
MAX_TUNNEL_RESPONSE_BYTES = 65536


class Connector:
    """Opens connections to one target, with its proxy and TLS settings."""

    def __init__(self, config: ClientConfig, start_index: int) -> None:
        url = httpx.URL(config.api_url)
        self._config = config
        self._hostname = url.raw_host.decode()
        self._ssl_context = config.create_ssl_context() if url.scheme == "https" else None
        self._resolver = RoundRobinResolver(httpx.URL(config.proxy or config.api_url), start_index)

    async def open_connection(
        self, listener: ConnectionListener, address: Address | None = None
    ) -> Connection:
        """Return a connection that is ready for a request. Raise OSError on failure.

        Without `address`, it connects to the next of the target's addresses that is reachable.
        """
        async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
            if address:
                tcp_socket = await _connect_socket(address)
            else:
                tcp_socket, address = await self._connect_to_next_address()
            try:
                return Connection(tcp_socket, address, await self._start_tls(tcp_socket), listener)
            except BaseException:
                tcp_socket.close()
                raise

    async def _connect_to_next_address(self) -> tuple[socket.socket, Address]:
        if not self._resolver.is_resolved:
            await self._resolver.resolve_host()
        while True:
            address = self._resolver.get_next_address()
            try:
                return await _connect_socket(address), address
            except OSError:
                if not self._resolver.remove_address(address):
                    raise

    async def _start_tls(self, tcp_socket: socket.socket) -> TlsSession | None:
        """Return the established session, or None if the target uses plain HTTP."""
        if self._ssl_context is None:
            return None
        if self._config.proxy:
            await _open_tunnel(tcp_socket, self._config.build_tunnel_request())
        tls = TlsSession(self._ssl_context, self._hostname)
        await tls.perform_handshake(tcp_socket)
        return tls


async def _connect_socket(address: Address) -> socket.socket:
    ip_address, _ = address
    tcp_socket = socket.socket(socket.AF_INET6 if ":" in ip_address else socket.AF_INET)
    try:
        tcp_socket.setblocking(False)
        tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        enable_kernel_timestamps(tcp_socket)
        await asyncio.get_running_loop().sock_connect(tcp_socket, address)
    except BaseException:
        tcp_socket.close()
        raise
    return tcp_socket


async def _open_tunnel(tcp_socket: socket.socket, tunnel_request: bytes) -> None:
    """Send a CONNECT request to a proxy. Raise ConnectionError if the proxy rejects it."""
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(tcp_socket, tunnel_request)
    response = b""
    while b"\r\n\r\n" not in response and len(response) <= MAX_TUNNEL_RESPONSE_BYTES:
        data = await loop.sock_recv(tcp_socket, MAX_TUNNEL_RESPONSE_BYTES)
        if not data:
            break
        response += data
    status_line = response.partition(b"\r\n")[0].decode(errors="replace")
    if " 200" not in status_line:
        raise ConnectionError(f"the proxy rejected CONNECT: {status_line or 'no response'}")


def format_connect_error(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return f"the connection attempt timed out after {CONNECT_TIMEOUT_SECONDS} s"
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message
    if error.errno and not isinstance(error, ssl.SSLError | socket.gaierror):
        return os.strerror(error.errno)  # The event loop's own text omits the cause.
    return error.strerror or str(error) or "the connection was closed"
