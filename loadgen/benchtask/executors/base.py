"""The interface of an executor, and the life cycle that all executors share."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from time import monotonic_ns

from benchtask.apis.request_context import RequestContext
from benchtask.executors.batching import BatchingPolicy
from benchtask.executors.circuit_breaker import CircuitBreaker
from benchtask.executors.dispatcher import CompletionCallback, RequestDispatcher
from benchtask.executors.prefetch import PrefetchQueue
from benchtask.executors.state import MAX_TIME_NS, ExecutionState
from benchtask.executors.time_slicer import TimeSlicer
from benchtask.executors.timers import to_nanoseconds
from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from benchtask.spec.load import RequestLimits, Stage
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import EXHAUSTED, ResponseOutput, SourceState

TIMEOUT_CHECK_INTERVAL_SECONDS = 0.2
SINGLE_SHARD = Shard(index=0, count=1)


@dataclass(frozen=True, kw_only=True)
class ExecutorConfig:
    stage: Stage
    load: InstanceLoad
    """The instance's load, of which the executor applies the share of `shard.worker`."""
    limits: RequestLimits
    measured_queue: PrefetchQueue
    ramp_queue: PrefetchQueue | None = None
    """If it is None, the ramp takes its requests from `measured_queue`."""
    shard: Shard = SINGLE_SHARD
    batching_policy: BatchingPolicy | None = None
    """Set if ITL may come from a sample of the streams, so that the others are read in batches."""

    def get_request_limit(self) -> float:
        """Return the maximum number of measured requests of this executor."""
        if self.load.request_count is None:
            return math.inf
        if self.measured_queue.source.properties.divides_request_limit:
            return self.load.request_count
        return self.shard.worker.count_requests(self.load.request_count)


class Executor(ABC):
    """Sends one stream of requests for one stage, and passes each completed one to `on_complete`.

    A subclass decides when requests start. It runs on callbacks, so no task wakes for a token.
    """

    def __init__(
        self, config: ExecutorConfig, pool: ConnectionPool, on_complete: CompletionCallback
    ) -> None:
        self.state = ExecutionState(worker_count=config.shard.worker.count)
        self._config = config
        self._on_complete = on_complete
        self._loop = asyncio.get_running_loop()
        self._completion_future: asyncio.Future[None] = self._loop.create_future()
        self._dispatcher = RequestDispatcher(
            pool,
            config.limits,
            self._handle_completion,
            is_streaming=config.measured_queue.encoder.is_streaming,
            batching_policy=config.batching_policy,
            disconnect=config.stage.disconnect,
        )
        self._circuit_breaker = CircuitBreaker(
            config.limits, has_other_workers=config.shard.count > 1 or config.shard.worker.count > 1
        )
        self._time_slicer = TimeSlicer()
        self._request_limit = config.get_request_limit()
        self._deadline_ns = MAX_TIME_NS
        self._blocked_count = 0
        """The number of arrivals or slots that wait for an idle session."""

    @abstractmethod
    def _get_burst_size(self) -> int:
        """Return the number of requests that can become due between two prefetches."""

    @abstractmethod
    def _start_sending(self) -> None:
        """Send or schedule the first requests."""

    @abstractmethod
    def _handle_completion(self, context: RequestContext) -> None:
        """Call `_finish_request`, then `_notify_source` after the think time, and report it."""

    @property
    def in_flight(self) -> Collection[RequestContext]:
        return self._dispatcher.in_flight

    def get_prefetch_count(self) -> int:
        """Return the number of requests to encode, and of connections to open, in advance."""
        if self._config.stage.ramp_seconds:
            return self._get_burst_size()
        return int(min(self._get_burst_size(), self._request_limit))

    def prefetch_requests(self, deadline_ns: int = MAX_TIME_NS) -> None:
        prefetch_count = self.get_prefetch_count()
        if self._config.ramp_queue:
            self._config.ramp_queue.refill(prefetch_count, deadline_ns)
        self._config.measured_queue.refill(prefetch_count, deadline_ns)

    async def run(self) -> None:
        """Send the load, and return when no request is in flight."""
        stage = self._config.stage
        self.state.start_ns = monotonic_ns()
        self.state.ramp_end_ns = self.state.start_ns + to_nanoseconds(stage.ramp_seconds or 0)
        if stage.duration_seconds:
            self._deadline_ns = self.state.ramp_end_ns + to_nanoseconds(stage.duration_seconds)
        try:
            if self._get_burst_size() and self._request_limit:
                self._start_sending()
            else:  # The stage has no load for this executor.
                self.stop()
            while not self._completion_future.done():
                await asyncio.wait(
                    [self._completion_future], timeout=TIMEOUT_CHECK_INTERVAL_SECONDS
                )
                self._check_timeouts(monotonic_ns())
        except BaseException:
            self.abort()
            raise

    def stop(self) -> None:
        """Stop sending. The requests in flight complete and are measured."""
        self._blocked_count = 0
        self._stop_at(min(monotonic_ns(), self._deadline_ns))

    def abort(self) -> None:
        """Stop sending, and cancel the requests in flight. They count only as sent."""
        if self._completion_future.done():
            return
        self.state.is_aborted = True
        self.state.stop_ns = min(self.state.stop_ns, monotonic_ns(), self._deadline_ns)
        self.state.cancelled_wait_starts_ns += [
            (context.response.chunk_timestamps_ns or [context.scheduled_ns])[-1]
            for context in self.in_flight
        ]
        self._cancel_requests()
        self.stop()

    def _cancel_requests(self) -> None:
        self._dispatcher.cancel_requests()

    def _stop_at(self, stop_ns: int) -> None:
        """Set the stop time unless it is set, and end `run` if no request remains."""
        if not self.state.is_stopped:
            self.state.stop_ns = stop_ns
        if not (
            self._dispatcher.in_flight or self._blocked_count or self._completion_future.done()
        ):
            self._completion_future.set_result(None)

    def _has_sending_ended(self, now_ns: int) -> bool:
        state = self.state
        return (
            state.stop_ns != MAX_TIME_NS
            or state.sent_count >= self._request_limit
            or now_ns >= self._deadline_ns
        )

    def _get_queue(self, is_measured: bool) -> PrefetchQueue:
        config = self._config
        return config.measured_queue if is_measured else config.ramp_queue or config.measured_queue

    def _take_request(self, scheduled_ns: int, is_measured: bool) -> RequestContext | SourceState:
        """Return the next request and count it as sent. Stops if the source is exhausted."""
        context = self._get_queue(is_measured).pop_request()
        if isinstance(context, RequestContext):
            context.scheduled_ns = scheduled_ns
            context.is_measured = is_measured
            if is_measured:
                self.state.sent_count += 1
        elif context is EXHAUSTED:
            self.stop()
        return context

    def _add_blocked_request(self) -> None:
        self._blocked_count += 1
        if self._config.measured_queue.source.properties.has_fixed_user_count:
            self.state.delayed_request_count += 1

    def _finish_request(self, context: RequestContext) -> None:
        """Stop tracking a completed request, and stop sending if the circuit breaker opens."""
        self._dispatcher.remove_request(context)
        if context.is_disconnected:
            return
        if not context.response.error_cause:
            self._circuit_breaker.record_success()
            return
        self._circuit_breaker.record_failure(context.completed_ns)
        if self._has_sending_ended(context.completed_ns):
            return
        if self._circuit_breaker.should_open(context, self._dispatcher.in_flight):
            if not self.state.sent_count:
                # Measure this request of the ramp, so that the step's result has the error cause.
                context.is_measured = True
                self.state.sent_count = 1
            self.state.is_circuit_open = True
            self.stop()

    def _notify_source(self, context: RequestContext) -> None:
        """Pass the response to the request's session, if it has one, which becomes idle."""
        if context.request.session is None:
            return
        response = context.response
        output = None
        if not response.error_cause:
            output = ResponseOutput(
                text="".join(response.text_chunks or ()),
                reasoning="".join(response.reasoning_chunks),
                token_count=response.output_tokens or len(response.chunk_timestamps_ns),
                input_tokens=response.input_tokens,
            )
        self._get_queue(context.is_measured).source.on_response(context.request, output)

    def _check_timeouts(self, now_ns: int) -> None:
        is_drain_expired = self._dispatcher.is_drain_expired(now_ns, self.state.stop_ns)
        if is_drain_expired:
            self._handle_drain_timeout(now_ns)
        self._dispatcher.fail_expired_requests(now_ns, is_drain_expired=is_drain_expired)

    def _handle_drain_timeout(self, now_ns: int) -> None:
        self.stop()
