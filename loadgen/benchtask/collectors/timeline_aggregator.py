"""Aggregates completed requests into the time series of a step."""

from typing import Any, NamedTuple

import numpy as np

from benchtask.collectors.request_batch import RequestColumns, ResponseTimings
from benchtask.executors.state import ExecutionState
from benchtask.metrics.histogram import Int64Array
from benchtask.metrics.timeline import (
    INITIAL_INTERVAL_NS,
    MAX_INTERVAL_COUNT,
    Timeline,
    downsample_series,
)


class _Series(NamedTuple):
    """Named views of the rows of the aggregator's table."""

    sent: Int64Array
    completed: Int64Array
    failed: Int64Array
    tokens: Int64Array
    succeeded_by_send_time: Int64Array
    first_response_sum_ns: Int64Array
    e2e_sum_ns: Int64Array
    tpot_sum_ns: Int64Array


class TimelineAggregator:
    def __init__(self, state: ExecutionState) -> None:
        self._state = state
        self._table = np.zeros((len(_Series._fields), MAX_INTERVAL_COUNT), np.int64)
        self._interval_ns = INITIAL_INTERVAL_NS

    def add_batch(
        self, requests: RequestColumns, responses: RequestColumns, timings: ResponseTimings
    ) -> None:
        """Add `requests`, of which `responses` are the successful ones."""
        while (
            requests.completed_ns.max() - self._state.start_ns
            >= self._interval_ns * MAX_INTERVAL_COUNT
        ):
            self._table = downsample_series(self._table)
            self._interval_ns *= 2
        series = _Series(*self._table)
        chunk_count = responses.chunk_count
        tokens_per_chunk = np.repeat(responses.output_tokens / chunk_count, chunk_count)
        self._add_events(series.sent, requests.started_ns)
        self._add_events(series.completed, requests.completed_ns)
        is_failed = (requests.chunk_count == 0) & (requests.is_disconnected == 0)
        self._add_events(series.failed, requests.completed_ns[is_failed])
        self._add_events(series.tokens, timings.token_times_ns, tokens_per_chunk)
        self._add_events(series.succeeded_by_send_time, responses.sent_ns)
        self._add_events(series.first_response_sum_ns, responses.sent_ns, timings.ttft_ns)
        self._add_events(series.e2e_sum_ns, responses.sent_ns, timings.e2e_ns)
        self._add_events(series.tpot_sum_ns, responses.sent_ns, timings.tpot_ns)

    def _add_events(self, totals: Int64Array, times_ns: Int64Array, weights: Any = None) -> None:
        """Add each event's weight (default 1) to its interval in `totals`, in place."""
        indexes = np.minimum(
            (times_ns - self._state.start_ns) // self._interval_ns, MAX_INTERVAL_COUNT - 1
        )
        sums: Any = np.bincount(indexes, weights, MAX_INTERVAL_COUNT)
        totals += np.rint(sums).astype(np.int64)

    def build_timeline(self) -> Timeline:
        series = _Series(*self._table)
        padded_timeline = Timeline(
            interval_ns=self._interval_ns,
            sent=series.sent.tolist(),
            ended=series.completed.tolist(),
            failed=series.failed.tolist(),
            tokens=series.tokens.tolist(),
            succeeded_by_send_time=series.succeeded_by_send_time.tolist(),
            first_response_sum_ns=series.first_response_sum_ns.tolist(),
            e2e_sum_ns=series.e2e_sum_ns.tolist(),
            tpot_sum_ns=series.tpot_sum_ns.tolist(),
        )
        # The conversion from an array drops the empty intervals at the end.
        return Timeline.from_array(padded_timeline.to_array(self._interval_ns), self._interval_ns)
