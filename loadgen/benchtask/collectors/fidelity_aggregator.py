"""Aggregates what the workload intended: recorded lengths and times, and ideal cache hits."""

from collections import Counter

from benchtask.apis.request_context import RequestContext
from benchtask.executors.state import ExecutionState
from benchtask.executors.timers import to_nanoseconds
from benchtask.metrics.histogram import BufferedHistogramBuilder
from benchtask.metrics.step_metrics import ReplayMetrics
from benchtask.workloads.request_source import RecordedValues


class FidelityAggregator:
    def __init__(self, state: ExecutionState) -> None:
        self.ideal_cached_tokens = 0
        self.ideal_basis_tokens = 0
        self._state = state
        self._replay_totals: Counter[str] = Counter()
        """The integer fields of `ReplayMetrics`, by name."""
        self._send_errors = BufferedHistogramBuilder()

    def add_request(self, context: RequestContext) -> None:
        """Add a completed, measured request."""
        recorded = context.request.recorded
        if recorded and recorded.planned_seconds is not None and context.sent_ns:
            self._add_times(context, to_nanoseconds(recorded.planned_seconds))
        if context.response.error_cause or context.is_disconnected:
            return
        if recorded:
            self._add_lengths(recorded)
        if context.request.ideal_cached_tokens is not None:
            self._add_ideal_hit(context, context.request.ideal_cached_tokens)

    def _add_ideal_hit(self, context: RequestContext, cached_tokens: int) -> None:
        request = context.request
        input_tokens = context.response.input_tokens or request.input_tokens
        input_tokens = input_tokens or request.min_input_tokens or 0
        self.ideal_cached_tokens += min(cached_tokens, input_tokens)
        self.ideal_basis_tokens += input_tokens

    def _add_lengths(self, recorded: RecordedValues) -> None:
        if recorded.input_tokens:
            self._replay_totals.update(input_tokens=recorded.input_tokens, input_count=1)
        if recorded.output_tokens:
            self._replay_totals.update(output_tokens=recorded.output_tokens, output_count=1)

    def _add_times(self, context: RequestContext, planned_ns: int) -> None:
        totals = self._replay_totals
        sent_ns = context.sent_ns - self._state.start_ns
        totals["planned_time_sum_ns"] += planned_ns
        totals["due_time_sum_ns"] += context.scheduled_ns - self._state.start_ns
        totals["last_planned_ns"] = max(totals["last_planned_ns"], planned_ns)
        totals["last_sent_ns"] = max(totals["last_sent_ns"], sent_ns)
        self._send_errors.append(abs(sent_ns - planned_ns))

    def build_replay_metrics(self) -> ReplayMetrics | None:
        if not self._replay_totals:
            return None
        return ReplayMetrics(send_error=self._send_errors.build(), **self._replay_totals)
