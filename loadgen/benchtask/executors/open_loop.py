"""The executor of a stage with a request rate."""

import math
from collections import deque
from collections.abc import Iterator
from time import monotonic_ns
from typing import override

from benchtask.apis.request_context import RequestContext
from benchtask.executors.base import Executor, ExecutorConfig
from benchtask.executors.dispatcher import CompletionCallback
from benchtask.executors.file_limits import get_max_connections
from benchtask.executors.state import MAX_TIME_NS
from benchtask.executors.timers import TIMER_SLACK_NS, schedule_callback, to_nanoseconds
from benchtask.metrics.error_cause import ErrorCause
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import BLOCKED, RequestInput

PREFETCH_WINDOW_SECONDS = 0.1
SLOW_ENCODE_NS = 200_000
"""A request that takes longer to encode, such as one with an image, is encoded between sends."""


class OpenLoopExecutor(Executor):
    """Sends each request at its arrival time, whether or not earlier requests have completed.

    Under the stage's `maxConcurrency`, arrivals wait in a FIFO queue for a free slot.
    """

    def __init__(
        self,
        config: ExecutorConfig,
        pool: ConnectionPool,
        on_complete: CompletionCallback,
        arrival_times: Iterator[float],
    ) -> None:
        """`arrival_times` are in seconds from the end of the ramp, and negative in the ramp."""
        super().__init__(config, pool, on_complete)
        self._arrival_times = arrival_times
        self._in_flight_share = config.shard.worker.count_requests(config.limits.max_in_flight)
        self._max_concurrency = config.stage.max_concurrency or math.inf
        self._max_in_flight = self._in_flight_share
        """The limit on the sum of the requests in flight and in the queue."""
        if self._max_concurrency > get_max_connections():
            self._max_in_flight = min(self._in_flight_share, get_max_connections())
        self._queued_requests: deque[RequestContext] = deque()
        self._max_request_index = -1
        self._next_send_ns = 0
        self._is_next_send_measured = True

    @override
    def _get_burst_size(self) -> int:
        peak_rate = self._config.load.rate * self._config.stage.peak_rate_factor
        arrival_count = math.ceil(peak_rate * PREFETCH_WINDOW_SECONDS) + 1
        worker_arrival_count = math.ceil(arrival_count / self._config.shard.worker.count)
        return int(min(worker_arrival_count, self._max_in_flight, self._max_concurrency))

    @override
    def prefetch_requests(self, deadline_ns: int = MAX_TIME_NS) -> None:
        queue = self._get_queue(self._is_next_send_measured)
        if queue.encode_duration_ns < SLOW_ENCODE_NS:
            super().prefetch_requests(deadline_ns)
        else:
            self._prefetch_slow_requests()

    def _prefetch_slow_requests(self) -> None:
        """Encode one request in each event loop iteration, while that delays no send."""
        queue = self._get_queue(self._is_next_send_measured)
        initial_count = queue.request_count
        delays_send = monotonic_ns() + queue.encode_duration_ns > self._next_send_ns
        if self.state.is_stopped or (delays_send and initial_count):
            return
        queue.refill(min(initial_count + 1, self.get_prefetch_count()), MAX_TIME_NS)
        if queue.request_count > initial_count:
            self._loop.call_soon(self._prefetch_slow_requests)

    @override
    def _start_sending(self) -> None:
        self._dispatch_due_requests(next(self._arrival_times))

    def _dispatch_due_requests(self, arrival_seconds: float) -> None:
        state = self.state
        now_ns = monotonic_ns()
        self._time_slicer.start_slice(now_ns)
        while not state.is_stopped:
            scheduled_ns = state.ramp_end_ns + int(arrival_seconds * 1e9)
            is_measured = arrival_seconds >= 0
            is_limit_reached = state.sent_count + self._blocked_count >= self._request_limit
            if scheduled_ns >= self._deadline_ns or (is_measured and is_limit_reached):
                self._stop_at(max(min(scheduled_ns, self._deadline_ns), now_ns))
                return
            delay_ns = scheduled_ns - now_ns
            if delay_ns > TIMER_SLACK_NS or self._time_slicer.should_yield(now_ns):
                self._next_send_ns = scheduled_ns
                self._is_next_send_measured = is_measured
                schedule_callback(
                    self._loop, delay_ns, self._dispatch_due_requests, arrival_seconds
                )
                return
            context = self._take_request(scheduled_ns, is_measured)
            if isinstance(context, RequestContext):
                self._dispatch_request(context, now_ns)
            elif context is BLOCKED and is_measured:  # A blocked arrival of the ramp is skipped.
                self._add_blocked_request()
            arrival_seconds = next(self._arrival_times)
            now_ns = monotonic_ns()

    def _dispatch_request(self, context: RequestContext, now_ns: int) -> None:
        if context.is_measured and context.request.request_index > self._max_request_index:
            self._max_request_index = context.request.request_index
        in_flight_count = len(self._dispatcher.in_flight)
        if in_flight_count + len(self._queued_requests) < self._max_in_flight:
            if in_flight_count < self._max_concurrency:
                self._dispatcher.send_request(context, now_ns)
            else:
                self._queued_requests.append(context)
            return
        if self._max_in_flight == self._in_flight_share:
            cause = ErrorCause.DROPPED
            limit_name = "limits.maxInFlight"
            if self._config.shard.worker.count > 1:
                limit_name = f"one worker's share of {limit_name}"
        else:
            cause = ErrorCause.CLIENT_RESOURCES
            limit_name = "the open-file limit"
        status = "in flight or queued" if self._queued_requests else "in flight"
        message = f"not sent: {self._max_in_flight} requests were already {status} ({limit_name})"
        self._dispatcher.reject_request(context, cause, message)

    def _send_queued_request(self, slot_free_ns: int) -> None:
        """Fill a slot that became free. Any delay after `slot_free_ns` is the client's own."""
        if self.state.is_circuit_open:
            self._drop_queued_requests("not sent: the server kept failing")
        elif len(self._dispatcher.in_flight) < self._max_concurrency:
            context = self._queued_requests.popleft()
            context.queue_duration_ns = max(slot_free_ns - context.scheduled_ns, 0)
            self._dispatcher.send_request(context, monotonic_ns())

    def _drop_queued_requests(self, message: str) -> None:
        contexts = self._queued_requests
        self._queued_requests = deque()
        for context in contexts:
            self._dispatcher.reject_request(context, ErrorCause.DROPPED, message)

    @override
    def _cancel_requests(self) -> None:
        self._queued_requests.clear()
        super()._cancel_requests()

    @override
    def _handle_completion(self, context: RequestContext) -> None:
        self._finish_request(context)
        if self._queued_requests:
            self._send_queued_request(context.completed_ns)
        think_ns = to_nanoseconds(context.request.think_seconds)
        if think_ns and (self._blocked_count or not self._has_sending_ended(context.completed_ns)):
            schedule_callback(self._loop, think_ns, self._release_session, context)
        else:
            self._release_session(context)
        self._on_complete(context)

    def _release_session(self, context: RequestContext) -> None:
        self._notify_source(context)
        if self._blocked_count:
            self._retry_blocked_arrival(monotonic_ns())
        if self.state.is_stopped:
            self._stop_at(self.state.stop_ns)

    def _retry_blocked_arrival(self, now_ns: int) -> None:
        context = self._take_request(now_ns, is_measured=True)
        if isinstance(context, RequestContext):
            self._blocked_count -= 1
            self._dispatch_request(context, now_ns)

    @override
    def _handle_drain_timeout(self, now_ns: int) -> None:
        """Drop the queued requests, and each blocked arrival with its own request index."""
        blocked_count = self._blocked_count
        self._blocked_count = 0
        self._drop_queued_requests(
            "not sent: no slot of maxConcurrency became free within limits.drainSeconds"
        )
        encoder = self._config.measured_queue.encoder
        message = "not sent: no session became idle within limits.drainSeconds"
        unused_indexes = self._config.shard.iter_global_indexes(self._max_request_index + 1)
        for _ in range(blocked_count):
            self._max_request_index = next(unused_indexes)
            context = encoder.encode_request(
                RequestInput(request_index=self._max_request_index, prompt="")
            )
            context.scheduled_ns = context.completed_ns = now_ns
            context.response.record_error(ErrorCause.DROPPED, message)
            self.state.sent_count += 1
            self._on_complete(context)
        super()._handle_drain_timeout(now_ns)
