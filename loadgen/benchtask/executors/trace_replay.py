"""The executor of a stage with a speedup."""

import heapq
import itertools
import math
from time import monotonic_ns
from typing import override

from benchtask.apis.request_context import RequestContext
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.dispatcher import CompletionCallback
from benchtask.executors.open_loop import OpenLoopExecutor
from benchtask.executors.prefetch import MAX_PREFETCH_BYTES
from benchtask.executors.state import MAX_TIME_NS
from benchtask.executors.timers import TIMER_SLACK_NS, schedule_callback, to_nanoseconds
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import EXHAUSTED, RequestSchedule

PREFETCH_WINDOW_SECONDS = 1.0
MAX_PREFETCH_COUNT = 1024
PREFETCH_SLICE_NS = 400_000
PREFETCH_PAUSE_NS = 1_000_000
"""The time between two slices of encoding, in which responses are read."""


class TraceReplayExecutor(OpenLoopExecutor):
    """An open loop that takes each request's time from the source's schedule.

    A response can make a turn due before requests that are already encoded, so those are in a heap.
    """

    def __init__(
        self,
        config: ExecutorConfig,
        pool: ConnectionPool,
        on_complete: CompletionCallback,
        schedule: RequestSchedule,
    ) -> None:
        super().__init__(config, pool, on_complete, arrival_times=iter(()))
        self._schedule = schedule
        self._prefetched: list[tuple[float, int, RequestContext]] = []
        """A heap of (due seconds, sequence number, request)."""
        self._prefetched_bytes = 0
        self._sequence_numbers = itertools.count()
        self._wakeup_ns = MAX_TIME_NS
        """The time of the timer that is current. Any other timer does nothing when it fires."""

    @override
    def _get_burst_size(self) -> int:
        return max(min(len(self._prefetched), self._max_in_flight), 1)

    @override
    def prefetch_requests(self, deadline_ns: int = MAX_TIME_NS) -> None:
        """Encode the first requests. Later ones are encoded on the executor's own timer."""
        if not self.state.start_ns:
            self._prefetch_until(PREFETCH_WINDOW_SECONDS, deadline_ns)

    @override
    def _start_sending(self) -> None:
        self._process_schedule()

    @override
    def _release_session(self, context: RequestContext) -> None:
        self._schedule.set_elapsed_seconds(self._to_elapsed_seconds(context.completed_ns))
        super()._release_session(context)
        if context.request.session:
            self._schedule_wakeup()

    def _handle_wakeup(self, wakeup_ns: int) -> None:
        if wakeup_ns == self._wakeup_ns:
            self._wakeup_ns = MAX_TIME_NS
            self._process_schedule()

    def _process_schedule(self) -> None:
        if self._send_due_requests():
            now_ns = monotonic_ns()
            if now_ns >= self._deadline_ns or self._is_schedule_complete(now_ns):
                self.stop()
                return
            horizon_seconds = self._to_elapsed_seconds(now_ns) + PREFETCH_WINDOW_SECONDS
            self._prefetch_until(horizon_seconds, now_ns + PREFETCH_SLICE_NS)
        self._schedule_wakeup()

    def _send_due_requests(self) -> bool:
        """Return False if the time slice ended, or the executor stopped, before all were sent."""
        self._time_slicer.start_slice(monotonic_ns())
        while not self.state.is_stopped:
            due_seconds = self._get_next_due_seconds()
            due_ns = self._to_timestamp_ns(due_seconds)
            now_ns = monotonic_ns()
            if due_ns > now_ns + TIMER_SLACK_NS or due_ns >= self._deadline_ns:
                return True
            if self._time_slicer.should_yield(now_ns):
                return False
            if not self._prefetched or self._prefetched[0][0] > due_seconds:
                self._encode_next_request()
            self._send_first_request()
        return False

    def _send_first_request(self) -> None:
        due_seconds, _, context = heapq.heappop(self._prefetched)
        self._prefetched_bytes -= len(context.payload)
        context.scheduled_ns = self._to_timestamp_ns(due_seconds)
        recorded = context.request.recorded
        assert recorded is not None
        assert recorded.planned_seconds is not None
        # The recorded time decides, so that the server's speed does not change what is measured.
        context.is_measured = recorded.planned_seconds >= (self._config.stage.ramp_seconds or 0)
        if context.is_measured:
            self.state.sent_count += 1
        self._dispatch_request(context, monotonic_ns())

    def _prefetch_until(self, horizon_seconds: float, deadline_ns: int) -> None:
        while (
            self._has_prefetch_capacity()
            and self._schedule.get_next_due_seconds() <= horizon_seconds
            and monotonic_ns() < deadline_ns
        ):
            self._encode_next_request()

    def _has_prefetch_capacity(self) -> bool:
        return (
            len(self._prefetched) < MAX_PREFETCH_COUNT
            and self._prefetched_bytes < MAX_PREFETCH_BYTES
        )

    def _encode_next_request(self) -> None:
        due_seconds = self._schedule.get_next_due_seconds()
        context = self._config.measured_queue.pop_request()
        assert isinstance(context, RequestContext)
        if context.request.input_tokens:
            context.request.prompt = ""  # The payload has the text, and its length is known.
        heapq.heappush(self._prefetched, (due_seconds, next(self._sequence_numbers), context))
        self._prefetched_bytes += len(context.payload)

    def _is_schedule_complete(self, now_ns: int) -> bool:
        return (
            self._get_next_due_seconds() == math.inf
            and now_ns >= self._to_timestamp_ns(self._schedule.min_end_seconds)
            and self._config.measured_queue.pop_request() is EXHAUSTED
        )

    def _schedule_wakeup(self) -> None:
        """Set the timer for the next send, prefetch or stop, unless an earlier one is set."""
        if self.state.is_stopped:
            return
        now_ns = monotonic_ns()
        due_ns = self._to_timestamp_ns(self._get_next_due_seconds())
        wakeup_times_ns = [due_ns, self._deadline_ns]
        if self._has_prefetch_capacity():
            prefetch_seconds = self._schedule.get_next_due_seconds() - PREFETCH_WINDOW_SECONDS
            prefetch_ns = self._to_timestamp_ns(prefetch_seconds)
            wakeup_times_ns.append(max(prefetch_ns, now_ns + PREFETCH_PAUSE_NS))
        if (end_ns := self._to_timestamp_ns(self._schedule.min_end_seconds)) > now_ns:
            wakeup_times_ns.append(end_ns)
        elif self._is_schedule_complete(now_ns):
            wakeup_times_ns.append(now_ns)
        wakeup_ns = min(wakeup_times_ns)
        if wakeup_ns < self._wakeup_ns:
            self._wakeup_ns = wakeup_ns
            schedule_callback(self._loop, wakeup_ns - now_ns, self._handle_wakeup, wakeup_ns)

    def _get_next_due_seconds(self) -> float:
        prefetched_seconds = self._prefetched[0][0] if self._prefetched else math.inf
        return min(prefetched_seconds, self._schedule.get_next_due_seconds())

    def _to_timestamp_ns(self, elapsed_seconds: float) -> int:
        if elapsed_seconds == math.inf:
            return MAX_TIME_NS
        return self.state.start_ns + to_nanoseconds(elapsed_seconds)

    def _to_elapsed_seconds(self, timestamp_ns: int) -> float:
        return (timestamp_ns - self.state.start_ns) / 1e9
