"""An HTTP/1.1 connection: writes a request, and passes timestamped reads to a handler."""

import asyncio
import socket
from contextlib import suppress
from time import monotonic_ns
from typing import Protocol

from benchtask.transport.dns import Address
from benchtask.transport.handler import ResponseHandler, ResponseOutcome
from benchtask.transport.poller import get_poller
from benchtask.transport.timestamped_socket import TimestampedSocket
from benchtask.transport.tls import TlsSession

_NO_BYTES = memoryview(b"")


class ConnectionListener(Protocol):
    """The owner of a connection, which decides about reuse and retries."""

    def on_response_end(
        self, connection: Connection, outcome: ResponseOutcome, received_ns: int
    ) -> None: ...

    def on_connection_close(
        self, connection: Connection, *, has_partial_response: bool, is_request_unread: bool
    ) -> None:
        """Handle a close by either side.

        `is_request_unread` is True only if the server certainly did not receive the request.
        """


class Connection:
    """Carries one request at a time. It is the `ResponseSource` of that request's handler."""

    __slots__ = (
        "_awaits_output",
        "_early_data",
        "_handler",
        "_has_response_data",
        "_is_closed",
        "_last_write_ns",
        "_listener",
        "_loop",
        "_poller",
        "_receiver",
        "_request_size",
        "_socket",
        "_tls",
        "_unsent_data",
        "address",
        "idle_since_ns",
        "send_error_ns",
    )

    def __init__(
        self,
        tcp_socket: socket.socket,
        address: Address,
        tls: TlsSession | None,
        listener: ConnectionListener,
    ) -> None:
        """Take ownership of `tcp_socket`, which is connected and non-blocking."""
        self.address = address
        self.idle_since_ns = 0
        """When the last response was read, or 0 if there was none or the connection is closed."""
        self.send_error_ns = 0
        self._socket = tcp_socket
        self._tls = tls
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._poller = get_poller(self._loop)
        self._receiver = TimestampedSocket(tcp_socket, self._poller.clock)
        self._handler: ResponseHandler | None = None
        self._request_size = 0
        self._unsent_data = _NO_BYTES
        self._last_write_ns = 0
        self._has_response_data = False
        self._awaits_output = False
        self._early_data = b""
        self._is_closed = False
        self._watch_socket()

    @property
    def has_kernel_timestamps(self) -> bool:
        return self._receiver.has_kernel_timestamps

    def send(self, payload: bytes, handler: ResponseHandler) -> int:
        """Write `payload`, and pass the response to `handler`. Return the send time."""
        self._handler = handler
        self._has_response_data = False
        self._awaits_output = True
        self._poller.start_response()
        handler.on_request_start(self)
        self._unsent_data = memoryview(self._tls.encrypt(payload) if self._tls else payload)
        self._request_size = len(self._unsent_data)
        self.send_error_ns = 0
        sent_ns = self._last_write_ns = monotonic_ns()
        self.handle_writable(sent_ns)
        self._receiver.start_response(sent_ns)
        return sent_ns

    def abort(self) -> None:
        """Close the connection. A close by the client is no evidence about server keep-alive."""
        self.idle_since_ns = 0
        if not self._is_closed:
            self._close_socket()
            self._loop.call_soon(self._notify_close, False, False)

    def is_closing(self) -> bool:
        return self._is_closed

    def has_unsent_data(self) -> bool:
        return bool(self._unsent_data)

    def measure_read_error(self) -> int:
        return self._receiver.measure_read_error()

    def set_read_mode(self, *, is_urgent: bool, low_water_bytes: int = 1) -> None:
        self._awaits_output = False  # A handler first sets the mode at its first token.
        if low_water_bytes != self._receiver.low_water_bytes:
            self._receiver.set_low_water_mark(low_water_bytes)
            if low_water_bytes > 1:
                self._poller.start_periodic_reads(self)
            else:
                self._poller.stop_periodic_reads(self)
        self._watch_socket(is_urgent=is_urgent)

    def read_pending_data(self) -> None:
        start_ns = monotonic_ns()
        self.handle_readable(0)
        self._receiver.record_read_attempt(start_ns)

    def receive_early(self, previous_poll_ns: int) -> bool:
        if not self._awaits_output or self._early_data:
            return False
        try:
            self._early_data = self._receiver.receive(previous_poll_ns)
        except OSError as error:
            self._handle_read_error(error)
        return bool(self._early_data)

    def handle_readable(self, previous_poll_ns: int) -> None:
        receiver = self._receiver
        if data := self._early_data:
            self._early_data = b""
        else:
            try:
                data = receiver.receive(previous_poll_ns)
            except OSError as error:
                self._handle_read_error(error)
                return
        if not data:
            self._handle_end_of_stream()
        elif (tls := self._tls) is None:
            self._handle_data(data, receiver.is_end_exact)
        else:
            if plaintext := tls.decrypt(data):
                self._handle_data(plaintext, receiver.is_end_exact and not tls.has_trailing_bytes)
            if tls.is_closed:
                self._handle_end_of_stream()

    def handle_writable(self, previous_poll_ns: int) -> None:
        if self._is_closed or not self._unsent_data:
            return
        # Until the socket became writable, the request waited for the network and not for us.
        writable_ns = max(previous_poll_ns, self._last_write_ns)
        self._last_write_ns = monotonic_ns()
        try:
            written_count = self._socket.send(self._unsent_data)
        except BlockingIOError:
            written_count = 0
        except OSError:
            # The next reads return any early response, and then report the close.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            return
        self.send_error_ns += monotonic_ns() - writable_ns
        self._unsent_data = self._unsent_data[written_count:] or _NO_BYTES
        self._watch_socket()

    def _watch_socket(self, *, is_urgent: bool = True) -> None:
        self._poller.watch_socket(
            self._socket.fileno(), self, is_urgent=is_urgent, is_writing=bool(self._unsent_data)
        )

    def _handle_data(self, data: bytes, is_end_exact: bool) -> None:
        handler = self._handler
        if handler is None:
            self.abort()  # An example is a 408 response on an idle connection.
            return
        self._has_response_data = True
        received_ns = self._receiver.received_ns
        outcome = handler.on_data(data, received_ns, is_end_exact)
        if outcome is None:
            return
        self._detach_handler()
        self.set_read_mode(is_urgent=True)
        # The arrival time would count a delay of this read as time that the connection stayed open.
        self.idle_since_ns = monotonic_ns()
        if self._tls and self._tls.is_closed:
            outcome.is_connection_reusable = False
        self._listener.on_response_end(self, outcome, received_ns)

    def _handle_read_error(self, error: OSError) -> None:
        if not isinstance(error, BlockingIOError):
            # EPIPE means that the server had closed before the write. ECONNRESET does not: the
            # server may have read the request first.
            self._handle_close(is_request_unread=isinstance(error, BrokenPipeError))

    def _handle_end_of_stream(self) -> None:
        # The server's FIN acknowledges all bytes that it had received when it closed.
        self._handle_close(
            is_request_unread=self._handler is not None
            and self._receiver.count_unacknowledged_bytes() + len(self._unsent_data)
            >= self._request_size
        )

    def _handle_close(self, *, is_request_unread: bool) -> None:
        if self._is_closed:  # It was closed between the poll and the read.
            return
        has_partial_response = self._handler is not None and self._has_response_data
        self._close_socket()
        self._notify_close(has_partial_response, is_request_unread and not has_partial_response)

    def _notify_close(self, has_partial_response: bool, is_request_unread: bool) -> None:
        self._listener.on_connection_close(
            self, has_partial_response=has_partial_response, is_request_unread=is_request_unread
        )
        self.idle_since_ns = 0

    def _detach_handler(self) -> None:
        if self._handler is not None:
            self._handler = None
            self._poller.finish_response()

    def _close_socket(self) -> None:
        self._is_closed = True
        self._detach_handler()
        self._poller.stop_periodic_reads(self)
        self._poller.remove_socket(self._socket.fileno())
        self._socket.close()
