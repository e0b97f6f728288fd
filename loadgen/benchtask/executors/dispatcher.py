"""Sends requests through a connection pool, and enforces their timeouts."""

from collections.abc import Callable, Iterable
from time import monotonic_ns

from benchtask.apis.request_context import RequestContext
from benchtask.executors.batching import BatchingPolicy
from benchtask.executors.disconnects import DisconnectScheduler
from benchtask.executors.timers import to_nanoseconds
from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.load import Disconnect, RequestLimits
from benchtask.transport.handler import ResponseError
from benchtask.transport.pool import ConnectionPool

# After a stream's final event, the end of the HTTP body is awaited for this long.
BODY_END_TIMEOUT_NS = 1_000_000_000

type CompletionCallback = Callable[[RequestContext], None]


class RequestDispatcher:
    """Tracks requests from `send_request` or `reject_request` until `remove_request`.

    It calls `on_complete` once for each request, unless the request is cancelled.
    """

    def __init__(
        self,
        pool: ConnectionPool,
        limits: RequestLimits,
        on_complete: CompletionCallback,
        *,
        is_streaming: bool,
        batching_policy: BatchingPolicy | None,
        disconnect: Disconnect | None = None,
    ) -> None:
        self.in_flight: dict[RequestContext, None] = {}
        """The tracked requests, as a set in the order of sending."""
        self._batching = batching_policy
        if batching_policy:
            batching_policy.watch_requests(self.in_flight)
        self._disconnects = DisconnectScheduler(disconnect, pool) if disconnect else None
        self._pool = pool
        self._limits = limits
        self._is_streaming = is_streaming
        self._drain_seconds = limits.drain_seconds or limits.request_seconds
        self._on_complete = on_complete

    def send_request(self, context: RequestContext, now_ns: int) -> None:
        self.in_flight[context] = None
        if self._batching:
            context.response.batch_selector = self._batching.select_for_batching
        if self._disconnects:
            self._disconnects.add_request(context)
        self._pool.send(context, now_ns, self._on_complete)

    def reject_request(self, context: RequestContext, cause: ErrorCause, message: str) -> None:
        """Complete a request as failed, without sending it."""
        self.in_flight[context] = None
        context.get_handler().on_close(ResponseError(cause, message))
        context.completed_ns = monotonic_ns()
        self._on_complete(context)

    def remove_request(self, context: RequestContext) -> None:
        del self.in_flight[context]
        if self._disconnects:
            self._disconnects.remove_request(context)
        if self._batching:
            self._batching.record_completion(context.response, context.is_disconnected)

    def cancel_requests(self) -> None:
        for context in self.in_flight:
            self._pool.cancel_request(context)
            if self._disconnects:
                self._disconnects.remove_request(context)
        self.in_flight.clear()

    def is_drain_expired(self, now_ns: int, stop_ns: int) -> bool:
        return now_ns - stop_ns > to_nanoseconds(self._drain_seconds)

    def fail_expired_requests(self, now_ns: int, *, is_drain_expired: bool) -> None:
        """Fail each request that has exceeded the request, stall or drain timeout."""
        # Unread data may show progress: the stream may be batched, or the process was paused.
        for context, _, _ in self._find_expired_requests(self.in_flight, now_ns, is_drain_expired):
            context.get_handler().read_pending_data()
            for expired in self._find_expired_requests([context], now_ns, is_drain_expired):
                self._pool.fail_request(*expired)

    def _find_expired_requests(
        self, contexts: Iterable[RequestContext], now_ns: int, is_drain_expired: bool
    ) -> list[tuple[RequestContext, ErrorCause, str]]:
        """Return each expired request with its error cause and message."""
        limits = self._limits
        request_cutoff_ns = now_ns - to_nanoseconds(limits.request_seconds)
        stall_cutoff_ns = now_ns - to_nanoseconds(limits.stall_seconds) if self._is_streaming else 0
        body_end_cutoff_ns = now_ns - BODY_END_TIMEOUT_NS
        expired_requests = []
        for context in contexts:
            if context.completed_ns:
                continue
            response = context.response
            is_body_end_overdue = (
                response.is_stream_complete and response.last_received_ns < body_end_cutoff_ns
            )
            last_progress_ns = (
                response.chunk_timestamps_ns[-1]
                if response.chunk_timestamps_ns
                else context.sent_ns
            )
            if context.sent_ns and (context.sent_ns < request_cutoff_ns or is_body_end_overdue):
                cause = ErrorCause.TIMEOUT
                message = (
                    f"no complete response within {limits.request_seconds:g} s "
                    "(limits.requestSeconds)"
                )
            elif context.sent_ns and last_progress_ns < stall_cutoff_ns:
                cause = ErrorCause.STALLED
                message = f"no token for {limits.stall_seconds:g} s (limits.stallSeconds)"
            elif is_drain_expired:
                cause = ErrorCause.DRAIN_LIMIT
                message = (
                    f"no complete response within {self._drain_seconds:g} s of the stage's end "
                    "(limits.drainSeconds)"
                )
            else:
                continue
            expired_requests.append((context, cause, message))
        return expired_requests
