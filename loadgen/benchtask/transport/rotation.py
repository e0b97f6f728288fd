"""Replaces connections during a step, so that the step samples a load balancer many times.

A ClusterIP Service selects a replica for each connection. With a few persistent connections, one
random assignment would determine the result of the whole step.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic_ns

from benchtask.transport.connection import Connection, ConnectionListener
from benchtask.transport.connector import Connector
from benchtask.transport.dns import Address

CONNECT_INTERVAL_SECONDS = 0.05
"""Limits an instance to 20 spare connections per second, and so to 1,200 ports in TIME_WAIT."""
MAX_SPARE_COUNT = 8
MAX_SPARE_AGE_NS = 1_500_000_000
MIN_SPARE_AGE_NS = 100_000_000
"""If a server's idle timeout requires a lower maximum age, no spare connection is opened."""


class SpareConnections:
    """Unused connections, opened in the background, each of which replaces a used one.

    A replacement has the address of the connection that it replaces, which keeps the round-robin
    over a headless Service even. Spares are opened one at a time and used oldest first, so a
    server with a thread for each connection never serves a spare ahead of a request.
    """

    def __init__(
        self,
        connector: Connector,
        listener: ConnectionListener,
        iter_candidates: Callable[[], Iterable[Connection]],
        worker_count: int,
    ) -> None:
        """`iter_candidates` yields the connections to replace, in the likely order of next use."""
        self._connector = connector
        self._listener = listener
        self._iter_candidates = iter_candidates
        self._connect_interval_seconds = CONNECT_INTERVAL_SECONDS * worker_count
        self._open_times_ns: dict[Connection, int] = {}
        """The spare connections, oldest first."""
        self._max_age_ns = MAX_SPARE_AGE_NS
        self._refill_task: asyncio.Task[None] | None = None

    def start_refill(self) -> None:
        """Open spare connections until `stop_refill` is called. This method is idempotent."""
        if self._refill_task is None:
            self._refill_task = asyncio.create_task(self._refill_spares())

    def take_connection(self, address: Address, now_ns: int) -> Connection | None:
        """Remove and return the oldest spare connection to `address`, if there is one."""
        self._close_expired_connections(now_ns)
        for connection in self._open_times_ns:
            if connection.address == address and not connection.is_closing():
                del self._open_times_ns[connection]
                return connection
        return None

    def handle_close(self, connection: Connection) -> None:
        """If the server closed a spare, keep later ones for half as long, to avoid a race."""
        if open_time_ns := self._open_times_ns.pop(connection, None):
            self._max_age_ns = min(self._max_age_ns, (monotonic_ns() - open_time_ns) // 2)

    def stop_refill(self) -> None:
        if self._refill_task:
            self._refill_task.cancel()
            self._refill_task = None
        self.close_connections()

    def close_connections(self) -> None:
        for connection in list(self._open_times_ns):
            self._close_connection(connection)

    async def _refill_spares(self) -> None:
        while self._max_age_ns >= MIN_SPARE_AGE_NS:
            await asyncio.sleep(self._connect_interval_seconds)
            self._close_expired_connections(monotonic_ns())
            if address := self._find_missing_address():
                # Without a spare, the next request reuses its connection.
                with contextlib.suppress(OSError):
                    connection = await self._connector.open_connection(self._listener, address)
                    self._open_times_ns[connection] = monotonic_ns()
                    if connection.is_closing():
                        self.handle_close(connection)

    def _find_missing_address(self) -> Address | None:
        if len(self._open_times_ns) >= MAX_SPARE_COUNT:
            return None
        candidates = islice(self._iter_candidates(), MAX_SPARE_COUNT)
        required_counts = Counter(connection.address for connection in candidates)
        spare_counts = Counter(connection.address for connection in self._open_times_ns)
        return next(iter(required_counts - spare_counts), None)

    def _close_expired_connections(self, now_ns: int) -> None:
        for connection, open_time_ns in list(self._open_times_ns.items()):
            if now_ns - open_time_ns > self._max_age_ns:
                self._close_connection(connection)

    def _close_connection(self, connection: Connection) -> None:
        del self._open_times_ns[connection]
        connection.abort()
