"""The executor of a stage with a fixed concurrency."""

from collections import deque
from time import monotonic_ns
from typing import override

from benchtask.apis.request_context import RequestContext
from benchtask.executors.backoff import compute_backoff_seconds
from benchtask.executors.base import Executor, ExecutorConfig
from benchtask.executors.dispatcher import CompletionCallback
from benchtask.executors.timers import TIMER_SLACK_NS, schedule_callback, to_nanoseconds
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.request_source import BLOCKED


class ClosedLoopExecutor(Executor):
    """Runs a fixed number of slots. Each sends its next request when the previous one completes."""

    def __init__(
        self, config: ExecutorConfig, pool: ConnectionPool, on_complete: CompletionCallback
    ) -> None:
        super().__init__(config, pool, on_complete)
        self._slot_indexes = config.shard.worker.select_indexes(config.load.concurrency)
        self.state.slot_count = len(self._slot_indexes)
        self._completions: deque[RequestContext] = deque()
        self._slot_failure_counts: dict[RequestContext, int] = {}
        """For a request in flight that follows failures of its slot, the number of failures."""

    @override
    def _get_burst_size(self) -> int:
        return self.state.slot_count

    @override
    def _start_sending(self) -> None:
        self._open_slots(0)

    def _open_slots(self, first_index: int) -> None:
        """Open the slots from `first_index` on, evenly spread over the ramp or the think time.

        Slots that open within less than one think time would keep sending in bursts.
        """
        state = self.state
        properties = self._config.measured_queue.source.properties
        ramp_ns = state.ramp_end_ns - state.start_ns
        spread_ns = max(ramp_ns, to_nanoseconds(properties.start_spread_seconds))
        self._time_slicer.start_slice(monotonic_ns())
        for index in range(first_index, state.slot_count):
            offset_ns = spread_ns * self._slot_indexes[index] // self._config.load.concurrency
            scheduled_ns = state.start_ns + offset_ns
            now_ns = monotonic_ns()
            if self._has_sending_ended(now_ns):
                return
            is_early = scheduled_ns > now_ns + TIMER_SLACK_NS
            if is_early or (index > first_index and self._time_slicer.should_yield(now_ns)):
                schedule_callback(self._loop, scheduled_ns - now_ns, self._open_slots, index)
                return
            is_measured = max(scheduled_ns, now_ns) >= state.ramp_end_ns
            if not self._fill_slot(scheduled_ns, now_ns, is_measured):
                state.unfilled_slot_count += 1

    def _fill_slot(
        self, scheduled_ns: int, now_ns: int, is_measured: bool, failure_count: int = 0
    ) -> bool:
        """Send the slot's next request. Return False if the source has none."""
        context = self._take_request(scheduled_ns, is_measured)
        if not isinstance(context, RequestContext):
            if context is BLOCKED:
                self._add_blocked_request()
            return False
        if failure_count:
            self._slot_failure_counts[context] = failure_count
        self._dispatcher.send_request(context, now_ns)
        return True

    @override
    def _handle_completion(self, context: RequestContext) -> None:
        """Defer completion handling to the next event loop iteration.

        Closed-loop responses often complete together, and sending the next request inline would
        delay the receive timestamps of the others.
        """
        self._completions.append(context)
        if len(self._completions) == 1:
            self._loop.call_soon(self._process_completions)

    def _process_completions(self) -> None:
        self._time_slicer.start_slice(monotonic_ns())
        while self._completions:
            self._process_completion(self._completions.popleft())
            if self._completions and self._time_slicer.should_yield(monotonic_ns()):
                self._loop.call_soon(self._process_completions)
                return

    def _process_completion(self, context: RequestContext) -> None:
        self._finish_request(context)
        previous_failure_count = self._slot_failure_counts.pop(context, 0)
        failure_count = 0
        backoff_ns = 0
        if context.response.error_cause and not context.is_disconnected:
            failure_count = previous_failure_count + 1
            max_seconds = self._config.limits.request_seconds
            backoff_seconds = compute_backoff_seconds(context.response, failure_count, max_seconds)
            backoff_ns = to_nanoseconds(backoff_seconds)
        think_ns = to_nanoseconds(context.request.think_seconds)
        has_more_requests = self._blocked_count or not self._has_sending_ended(context.completed_ns)
        if has_more_requests and backoff_ns > think_ns:
            self.state.backoff_starts_ns[context] = context.completed_ns + think_ns
            schedule_callback(self._loop, backoff_ns, self._finish_backoff, context, failure_count)
        elif has_more_requests and think_ns:
            due_ns = context.completed_ns + think_ns
            delay_ns = due_ns - monotonic_ns()
            schedule_callback(
                self._loop, delay_ns, self._release_slot, context, failure_count, due_ns
            )
        else:
            self._release_slot(context, failure_count, scheduled_ns=context.completed_ns)
        self._on_complete(context)

    def _finish_backoff(self, context: RequestContext, failure_count: int) -> None:
        self.state.finish_backoff(context, monotonic_ns())
        self._release_slot(context, failure_count)

    def _release_slot(
        self, context: RequestContext, failure_count: int, scheduled_ns: int | None = None
    ) -> None:
        """Refill the slot of `context`. Its next request is due at `scheduled_ns`, or else now."""
        now_ns = monotonic_ns()
        self._notify_source(context)
        if self._has_sending_ended(now_ns):
            self.stop()
            return
        is_measured = now_ns >= self.state.ramp_end_ns
        self._fill_slot(scheduled_ns or now_ns, now_ns, is_measured, failure_count)
        if self._blocked_count and not self._has_sending_ended(now_ns):
            self._blocked_count -= 1
            self._fill_slot(now_ns, now_ns, is_measured)

    @override
    def _cancel_requests(self) -> None:
        # These requests have completed, so they are measured.
        while self._completions:
            self._process_completion(self._completions.popleft())
        super()._cancel_requests()

    @override
    def _check_timeouts(self, now_ns: int) -> None:
        if now_ns >= self._deadline_ns:
            self.stop()
        super()._check_timeouts(now_ns)
