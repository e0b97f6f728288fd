"""Starts and stops the simulator's HTTP server."""

import asyncio
import resource
import signal
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import uvloop
from aiohttp import web

from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.simulator.routes import build_app
from benchtask.simulator.settings import Settings

_BACKLOG = 65_535  # The kernel reduces this to its limit.
_KEEP_ALIVE_TIMEOUT_SECONDS = 5  # This is vLLM's value.


def serve_forever(settings: Settings, host: str, port: int) -> None:
    """Print the URL once listening, then serve until SIGTERM or Ctrl-C."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS reports a hard limit that it then rejects.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    uvloop.run(_serve_until_signalled(settings, host, port))


async def _serve_until_signalled(settings: Settings, host: str, port: int) -> None:
    stop_requested = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_requested.set)
    async with run_server(build_app(settings), settings, host, port) as url:
        print(url, flush=True)
        await stop_requested.wait()


@asynccontextmanager
async def run_server(
    app: web.Application, settings: Settings, host: str, port: int
) -> AsyncIterator[str]:
    """Serve `app` and yield its URL. On exit, responses in progress are aborted."""
    tls_context = _create_tls_context(settings)
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,  # A closed connection releases its slot.
        keepalive_timeout=_KEEP_ALIVE_TIMEOUT_SECONDS,
        shutdown_timeout=0.01,  # 0 would disable the timeout.
    )
    site_socket = _create_socket(host, port)
    await runner.setup()
    try:
        site = web.SockSite(runner, site_socket, ssl_context=tls_context, backlog=_BACKLOG)
        await site.start()
        yield site.name
    finally:
        await runner.cleanup()


def _create_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise RunError(
            Reason.CANNOT_LISTEN,
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Check --host, or choose another --port (0 selects a free port).",
        ) from error


def _create_tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise InvalidInputError(
            f"Cannot load the certificate {settings.tls_cert} with its key: {error}. "
            "Set --tls-cert to a PEM certificate, and --tls-key to its unencrypted PEM key."
        ) from error
    return context
