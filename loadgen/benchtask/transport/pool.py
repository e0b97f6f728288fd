"""The HTTP/1.1 connection pool through which all measured requests are sent."""

import asyncio
import errno
from collections.abc import Callable, Iterator
from time import monotonic_ns
from typing import Any, Protocol

from benchtask.metrics.error_cause import ErrorCause
from benchtask.transport.config import ClientConfig
from benchtask.transport.connection import Connection
from benchtask.transport.connector import Connector, format_connect_error
from benchtask.transport.handler import ResponseError, ResponseHandler, ResponseOutcome
from benchtask.transport.keep_alive import CLOSE_WINDOW_NS, INITIAL_REUSE_DELAY_NS
from benchtask.transport.rotation import SpareConnections

IDLE_TIMEOUT_NS = 2_000_000_000
"""vLLM and llama.cpp close an idle connection after 5 s, and do not announce that timeout."""
MAX_UNCONFIRMED_CONNECTIONS = 64
MAX_CONCURRENT_CONNECTS = 64
TIMER_RESOLUTION_NS = 1_000_000
_RESOURCE_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS, errno.ENOMEM}


class PooledRequest(Protocol):
    """A request as the pool sees it. The pool sets the times, in monotonic nanoseconds."""

    payload: bytes
    sent_ns: int
    completed_ns: int
    connect_duration_ns: int

    def get_handler(self) -> ResponseHandler: ...


class ConnectionPool[Request: PooledRequest = Any]:
    """Connections to one target."""

    def __init__(
        self, client_config: ClientConfig, start_index: int = 0, worker_count: int = 1
    ) -> None:
        """`start_index` selects the first of the target's addresses to connect to.

        The `worker_count` workers of an instance share its ports, and so its rate of rotation.
        """
        self._connector = Connector(client_config, start_index)
        self._keep_alive = client_config.keep_alive
        self._idle_connections: dict[Connection, None] = {}
        self._unconfirmed_connections: dict[Connection, bool] = {}
        """Connections within the reuse delay, oldest first, and whether their request succeeded."""
        self._requests_by_connection: dict[Connection, Request] = {}
        self._connections_by_request: dict[Request, Connection] = {}
        self._connect_tasks: dict[Request, asyncio.Task[None]] = {}
        self._completion_callbacks: dict[Request, Callable[[Request], None]] = {}
        self._rotates_connections = client_config.rotates_connections
        self._spares = SpareConnections(
            self._connector, self, self._iter_replaceable_connections, worker_count
        )
        self._used_connection_count = 0
        self._sequence_numbers: dict[Connection, int] = {}
        """For each used connection, `_used_connection_count` after its first request."""

    async def open_connections(self, count: int) -> list[int]:
        """Open `count` idle connections, and return each connect duration in nanoseconds.

        Raises OSError if a connection fails.
        """
        durations_ns = [await self._open_idle_connection()]
        while len(durations_ns) < count:
            batch_size = min(MAX_CONCURRENT_CONNECTS, count - len(durations_ns))
            batch = [self._open_idle_connection() for _ in range(batch_size)]
            for result in await asyncio.gather(*batch, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
                durations_ns.append(result)
        return durations_ns

    async def detect_keep_alive(self) -> None:
        """Wait until the connections used so far show whether the server keeps them open."""
        self._confirm_connections(monotonic_ns())
        is_undetermined = self._keep_alive.reuse_delay_ns == INITIAL_REUSE_DELAY_NS
        if self._unconfirmed_connections and is_undetermined:
            await asyncio.sleep(INITIAL_REUSE_DELAY_NS / 1e9)
            self._confirm_connections(monotonic_ns() + TIMER_RESOLUTION_NS)

    def send(self, request: Request, now_ns: int, on_complete: Callable[[Request], None]) -> None:
        """Send `request` on the most recently used idle connection, or else on a new one.

        Calls `on_complete` once, on success or failure, unless the request is cancelled.
        """
        self._completion_callbacks[request] = on_complete
        if self._unconfirmed_connections:
            self._confirm_connections(now_ns)
        while self._idle_connections:
            connection, _ = self._idle_connections.popitem()
            if self._is_usable(connection, now_ns):
                self._write_on_idle_connection(request, connection, now_ns)
                return
            self._abort_connection(connection)
        self._send_on_new_connection(request)

    def fail_request(self, request: Request, cause: str, message: str) -> None:
        """Fail a sent request and close its connection, which makes the server stop its work."""
        request.get_handler().on_close(ResponseError(cause, message))
        self._abort_request(request)
        self._complete_request(request, monotonic_ns())

    def cancel_request(self, request: Request) -> None:
        """Cancel `request` without calling the completion callback."""
        self._abort_request(request)
        self._completion_callbacks.pop(request, None)

    def close(self) -> None:
        """Close the connections that have no request in flight."""
        self._spares.stop_refill()
        for connection in [*self._idle_connections, *self._unconfirmed_connections]:
            self._abort_connection(connection)

    def on_response_end(
        self, connection: Connection, outcome: ResponseOutcome, received_ns: int
    ) -> None:
        request = self._detach_request(connection)
        # A server may respond early, while part of the request is still unsent.
        if not outcome.is_connection_reusable or connection.has_unsent_data():
            self._abort_connection(connection)
        elif not self._keep_alive.reuse_delay_ns:
            self._idle_connections[connection] = None
        elif len(self._unconfirmed_connections) < MAX_UNCONFIRMED_CONNECTIONS:
            self._unconfirmed_connections[connection] = outcome.is_success
        else:
            self._abort_connection(connection)
        self._complete_request(request, received_ns)

    def on_connection_close(
        self, connection: Connection, *, has_partial_response: bool, is_request_unread: bool
    ) -> None:
        is_after_response = connection.idle_since_ns > 0 and not has_partial_response
        if is_after_response and monotonic_ns() - connection.idle_since_ns < CLOSE_WINDOW_NS:
            self._keep_alive.record_close()
        self._spares.handle_close(connection)
        self._remove_connection(connection)
        if connection not in self._requests_by_connection:
            return
        request = self._detach_request(connection)
        if is_request_unread and not request.connect_duration_ns:
            # The server closed the connection while it was idle, so a retry sends no duplicate.
            self._send_on_new_connection(request)
            return
        request.get_handler().on_close(None)
        self._abort_connection(connection)
        self._complete_request(request, monotonic_ns())

    async def _open_idle_connection(self) -> int:
        start_ns = monotonic_ns()
        connection = await self._connector.open_connection(self)
        self._idle_connections[connection] = None
        return monotonic_ns() - start_ns

    def _confirm_connections(self, now_ns: int) -> None:
        """Make the connections that stayed open for the reuse delay available."""
        for connection, is_success in list(self._unconfirmed_connections.items()):
            if now_ns - connection.idle_since_ns < self._keep_alive.reuse_delay_ns:
                return
            del self._unconfirmed_connections[connection]
            self._idle_connections[connection] = None
            # llama.cpp keeps a connection open after an error, but not after a stream.
            if is_success and not connection.is_closing():
                self._keep_alive.record_kept_open()

    def _is_usable(self, connection: Connection, now_ns: int) -> bool:
        if connection.is_closing():
            return False
        if not connection.idle_since_ns:
            return True
        # The caller's `now_ns` can precede the end of the connection's last response.
        idle_ns = max(now_ns - connection.idle_since_ns, 0)
        return self._keep_alive.reuse_delay_ns <= idle_ns <= IDLE_TIMEOUT_NS

    def _remove_connection(self, connection: Connection) -> None:
        self._idle_connections.pop(connection, None)
        self._unconfirmed_connections.pop(connection, None)
        self._sequence_numbers.pop(connection, None)

    def _abort_connection(self, connection: Connection) -> None:
        self._remove_connection(connection)
        connection.abort()

    def _iter_replaceable_connections(self) -> Iterator[Connection]:
        # A server that closes its connections, as llama.cpp does, already gets new ones.
        if self._keep_alive.reuse_delay_ns:
            return
        now_ns = monotonic_ns()
        for connection in reversed(self._idle_connections):
            if now_ns - connection.idle_since_ns > IDLE_TIMEOUT_NS:
                break
            yield connection
        yield from self._requests_by_connection

    def _is_due_for_replacement(self, connection: Connection) -> bool:
        """Return whether `connection` is older than about half of the connections in use.

        Saturated replicas complete requests at equal rates. If any connection could be replaced,
        their connection counts would drift apart in a random walk.
        """
        if connection not in self._sequence_numbers:
            return False
        newer_count = self._used_connection_count - self._sequence_numbers[connection]
        return newer_count >= len(self._requests_by_connection) // 2

    def _write_on_idle_connection(
        self, request: Request, connection: Connection, now_ns: int
    ) -> None:
        """Write `request` on `connection`, or on a spare connection that replaces it."""
        spare = None
        if self._is_due_for_replacement(connection):
            spare = self._spares.take_connection(connection.address, now_ns)
        self._write_request(request, spare or connection)
        if spare:
            self._abort_connection(connection)

    def _write_request(self, request: Request, connection: Connection) -> None:
        self._requests_by_connection[connection] = request
        self._connections_by_request[request] = connection
        if self._rotates_connections and connection not in self._sequence_numbers:
            self._used_connection_count += 1
            self._sequence_numbers[connection] = self._used_connection_count
            self._spares.start_refill()
        request.sent_ns = connection.send(request.payload, request.get_handler())

    def _detach_request(self, connection: Connection) -> Request:
        request = self._requests_by_connection.pop(connection)
        del self._connections_by_request[request]
        return request

    def _abort_request(self, request: Request) -> None:
        if connection := self._connections_by_request.get(request):
            self._detach_request(connection)
            self._abort_connection(connection)
        elif connect_task := self._connect_tasks.pop(request, None):
            connect_task.cancel()

    def _complete_request(self, request: Request, completed_ns: int) -> None:
        request.completed_ns = completed_ns
        self._completion_callbacks.pop(request)(request)

    def _send_on_new_connection(self, request: Request) -> None:
        """Start a connection for `request`. Time spent on a stale one counts as connect time."""
        wait_start_ns = request.sent_ns or monotonic_ns()
        request.sent_ns = 0
        # A server with a thread for each connection would serve the spares ahead of the new one.
        self._spares.close_connections()
        coroutine = self._connect_and_write(request, wait_start_ns)
        self._connect_tasks[request] = asyncio.create_task(coroutine)

    async def _connect_and_write(self, request: Request, wait_start_ns: int) -> None:
        connect_error = None
        try:
            connection = await self._connector.open_connection(self)
        except OSError as error:
            connect_error = _classify_connect_error(error)
        self._connect_tasks.pop(request, None)
        request.connect_duration_ns = monotonic_ns() - wait_start_ns
        if connect_error or connection.is_closing():
            request.get_handler().on_close(connect_error)
            self._complete_request(request, monotonic_ns())
        else:
            self._write_request(request, connection)


def _classify_connect_error(error: OSError) -> ResponseError:
    is_client_fault = error.errno in _RESOURCE_ERRNOS
    cause = ErrorCause.CLIENT_RESOURCES if is_client_fault else ErrorCause.CONNECT_FAILED
    return ResponseError(cause, format_connect_error(error))
