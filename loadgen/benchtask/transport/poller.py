"""Decides when each socket is read. It runs inside the event loop, with two selectors.

An urgent socket wakes the event loop at once. The others are polled on a timer, which saves a
wake-up for each token and does not change their kernel timestamps.
"""

import asyncio
import functools
from collections import OrderedDict, deque
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector, SelectorKey
from time import monotonic_ns
from typing import Protocol

from benchtask.transport.clock import WallClockOffset

POLL_INTERVAL_SECONDS = 0.001
"""Urgent sockets are polled at this interval too, because each poll narrows the error bounds."""
READ_SLICE_NS = 500_000
"""After reading other sockets for this long, the poller yields to urgent sockets and to sends."""
PERIODIC_READ_INTERVAL_NS = 250_000_000
"""The longest time for which data below a socket's low-water mark stays unread."""
MAX_URGENT_STREAMS = 32
"""With no more responses in progress than this, every socket is urgent."""
MAX_WAKING_STREAMS = 128
MAX_WAKING_REQUESTS_PER_SECOND = 500
"""Above both limits, the timer alone services urgent sockets. Their wake-ups would otherwise take
a fifth of the CPU time, and the resulting late reads would widen the error bounds."""
RATE_WINDOW_NS = 100_000_000
MIN_BURST_SOCKETS = 16
"""With at least this many urgent sockets ready, all are received before any is parsed."""
PARSE_TO_RECEIVE_TIME_RATIO = 2


class PolledConnection(Protocol):
    """In each handler, the socket was not ready, or was serviced, after `previous_poll_ns`."""

    def receive_early(self, previous_poll_ns: int) -> bool:
        """Receive data that may hold a first token, for the next `handle_readable` to parse.

        Returns whether there was any.
        """

    def handle_readable(self, previous_poll_ns: int) -> None: ...

    def handle_writable(self, previous_poll_ns: int) -> None: ...

    def read_pending_data(self) -> None:
        """Read the socket, whether or not a poll has reported it."""


class _SocketSet:
    """A selector that is polled again only when all sockets that it reported are serviced."""

    def __init__(self) -> None:
        self.selector = DefaultSelector()
        self._ready_events: deque[tuple[SelectorKey, int]] = deque()
        self._poll_ns = 0
        self._previous_poll_ns = 0

    def service_sockets(self, deadline_ns: int | None = None) -> bool:
        """Service the ready sockets. Return False if some remain at `deadline_ns`."""
        ready_events = self._ready_events
        if not ready_events:
            self._previous_poll_ns = self._poll_ns
            # The time is taken first, so that a pause of the process only widens the bounds.
            self._poll_ns = monotonic_ns()
            ready_events += self.selector.select(0)
        previous_poll_ns = self._previous_poll_ns
        is_burst = not deadline_ns and len(ready_events) >= MIN_BURST_SOCKETS
        next_receive_ns = 0
        if is_burst:
            for key, event_mask in ready_events:
                if event_mask & EVENT_READ:
                    key.data.receive_early(previous_poll_ns)
        while ready_events:
            if is_burst and monotonic_ns() > next_receive_ns:
                next_receive_ns = self._receive_new_first_tokens()
            key, event_mask = ready_events.popleft()
            if event_mask & EVENT_READ:
                key.data.handle_readable(previous_poll_ns)
            if event_mask & EVENT_WRITE:
                key.data.handle_writable(previous_poll_ns)
            if deadline_ns and monotonic_ns() > deadline_ns:
                break
        return not ready_events

    def _receive_new_first_tokens(self) -> int:
        """Queue the first tokens that have arrived since the poll. Return when to do so again.

        Receiving is much faster than parsing. A first token that stayed in its socket while a
        burst is parsed would get the timestamp of the next token.
        """
        start_ns = monotonic_ns()
        # The other ready sockets are not serviced here, so this does not count as a poll.
        self._ready_events += (
            (key, EVENT_READ)
            for key, _ in self.selector.select(0)
            if key.data.receive_early(self._poll_ns)
        )
        end_ns = monotonic_ns()
        parse_ns = PARSE_TO_RECEIVE_TIME_RATIO * (end_ns - start_ns)
        return end_ns + max(parse_ns, int(POLL_INTERVAL_SECONDS * 1e9))


class Poller:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.clock = WallClockOffset()
        self._loop = loop
        self._urgent_sockets = _SocketSet()
        self._streaming_sockets = _SocketSet()
        self._registrations: dict[int, tuple[_SocketSet, int]] = {}
        """The socket set and the event mask of each file descriptor."""
        self._read_deadlines_ns: OrderedDict[PolledConnection, int] = OrderedDict()
        self._response_count = 0
        self._is_pass_scheduled = False
        self._window_start_ns = monotonic_ns()
        self._window_request_count = 0
        self._has_wakeups = False
        self._set_wakeups(is_enabled=True)

    def watch_socket(
        self,
        descriptor: int,
        connection: PolledConnection,
        *,
        is_urgent: bool,
        is_writing: bool = False,
    ) -> None:
        """Register a socket, or change its registration."""
        is_urgent = is_urgent or self._response_count <= MAX_URGENT_STREAMS
        socket_set = self._urgent_sockets if is_urgent else self._streaming_sockets
        event_mask = EVENT_READ | EVENT_WRITE if is_writing else EVENT_READ
        if self._registrations.get(descriptor) != (socket_set, event_mask):
            self.remove_socket(descriptor)
            socket_set.selector.register(descriptor, event_mask, connection)
            self._registrations[descriptor] = (socket_set, event_mask)

    def remove_socket(self, descriptor: int) -> None:
        if registration := self._registrations.pop(descriptor, None):
            registration[0].selector.unregister(descriptor)

    def start_periodic_reads(self, connection: PolledConnection) -> None:
        self._read_deadlines_ns.setdefault(connection, monotonic_ns() + PERIODIC_READ_INTERVAL_NS)

    def stop_periodic_reads(self, connection: PolledConnection) -> None:
        self._read_deadlines_ns.pop(connection, None)

    def start_response(self) -> None:
        """Keep the timer running until the matching call of `finish_response`."""
        self._response_count += 1
        self._window_request_count += 1
        self._update_wakeups()
        if not self._is_pass_scheduled:
            self._is_pass_scheduled = True
            self._loop.call_later(POLL_INTERVAL_SECONDS, self._run_pass)

    def finish_response(self) -> None:
        self._response_count -= 1
        self._update_wakeups()

    def _update_wakeups(self) -> None:
        if self._response_count <= MAX_URGENT_STREAMS:
            self._set_wakeups(is_enabled=True)
        now_ns = monotonic_ns()
        elapsed_ns = now_ns - self._window_start_ns
        if elapsed_ns >= RATE_WINDOW_NS:
            request_rate = self._window_request_count * 1e9 / elapsed_ns
            self._set_wakeups(
                is_enabled=self._response_count <= MAX_WAKING_STREAMS
                or request_rate <= MAX_WAKING_REQUESTS_PER_SECOND
            )
            self._window_start_ns = now_ns
            self._window_request_count = 0

    def _set_wakeups(self, *, is_enabled: bool) -> None:
        """Set whether a ready urgent socket wakes the event loop."""
        if is_enabled == self._has_wakeups:
            return
        self._has_wakeups = is_enabled
        descriptor = self._urgent_sockets.selector.fileno()
        if is_enabled:
            self._loop.add_reader(descriptor, self._urgent_sockets.service_sockets)
        else:
            self._loop.remove_reader(descriptor)

    def _run_pass(self) -> None:
        is_complete = True
        try:
            self._urgent_sockets.service_sockets()
            deadline_ns = monotonic_ns() + READ_SLICE_NS
            is_complete = self._streaming_sockets.service_sockets(deadline_ns)
            is_complete &= self._read_overdue_sockets(monotonic_ns() + READ_SLICE_NS)
        finally:
            self._is_pass_scheduled = self._response_count > 0
            if self._is_pass_scheduled:
                self._loop.call_later(POLL_INTERVAL_SECONDS if is_complete else 0, self._run_pass)

    def _read_overdue_sockets(self, deadline_ns: int) -> bool:
        """Make the periodic reads that are due. Return False if some remain at `deadline_ns`."""
        read_deadlines_ns = self._read_deadlines_ns
        while read_deadlines_ns:
            connection = next(iter(read_deadlines_ns))
            now_ns = monotonic_ns()
            if read_deadlines_ns[connection] > now_ns:
                break
            if now_ns > deadline_ns:
                return False
            self.stop_periodic_reads(connection)
            self.start_periodic_reads(connection)
            connection.read_pending_data()
        return True


@functools.lru_cache(maxsize=1)
def get_poller(loop: asyncio.AbstractEventLoop) -> Poller:
    """Return the poller that the connections of `loop` share."""
    return Poller(loop)
