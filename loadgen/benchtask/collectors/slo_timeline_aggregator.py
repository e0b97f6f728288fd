"""Counts requests against the SLO's limits in each time window, in constant memory."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from benchtask.apis.request_context import RequestContext
from benchtask.collectors.latency_samples import LatencySamples
from benchtask.collectors.request_batch import RequestColumns, ResponseTimings
from benchtask.executors.state import ExecutionState
from benchtask.metrics.histogram import Int64Array
from benchtask.metrics.slo_timeline import (
    INITIAL_WINDOW_NS,
    MAX_WINDOW_COUNT,
    SeriesName,
    SloTimeline,
    format_violation_series,
    merge_windows,
)
from benchtask.spec.slo import Slo


class SloTimelineAggregator:
    def __init__(self, state: ExecutionState, slos: Iterable[Slo]) -> None:
        """In a mix, `slos` has the class's SLO and the task's."""
        self._state = state
        self._window_ns = INITIAL_WINDOW_NS
        self._series: dict[str, Int64Array] = defaultdict(
            lambda: np.zeros(MAX_WINDOW_COUNT, np.int64)
        )
        self._limits_ms: dict[str, set[float]] = defaultdict(set)
        for slo in slos:
            for metric, limit in slo.latency_limits.items():
                self._limits_ms[metric].add(limit.max_ms)

    def add_batch(
        self, requests: RequestColumns, responses: RequestColumns, timings: ResponseTimings
    ) -> None:
        """Add `requests`, of which `responses` are the successful ones."""
        is_counted = requests.is_disconnected == 0
        started_ns = requests.started_ns
        self._add_events(SeriesName.STARTED, started_ns[is_counted])
        self._add_events(SeriesName.ENDED, requests.completed_ns[is_counted])
        self._add_events(SeriesName.CHUNKS, timings.token_times_ns)
        is_failed = is_counted & (requests.is_measured > 0) & (requests.chunk_count == 0)
        self._add_events(SeriesName.FAILED, started_ns[is_failed])
        is_measured = responses.is_measured > 0
        self._add_events(SeriesName.SUCCEEDED, responses.sent_ns[is_measured])
        self._add_events(
            SeriesName.UNANSWERED, responses.sent_ns[is_measured & responses.is_unanswered]
        )

    def add_samples(self, metric: str, samples: LatencySamples, wait_ns: Int64Array | int) -> None:
        """Count the samples that certainly exceed a limit once `wait_ns` is added."""
        if metric not in self._limits_ms:
            return
        self._add_events(str(metric), samples.sent_ns, samples.weights)
        for max_ms in self._limits_ms[metric]:
            is_over = samples.lower_ns + wait_ns > max_ms * 1e6
            name = format_violation_series(metric, max_ms)
            self._add_events(name, samples.sent_ns[is_over], samples.weights[is_over])

    def add_checked_request(self, context: RequestContext, *, is_correct: bool) -> None:
        if not (context.has_checks and context.is_measured) or context.is_disconnected:
            return
        name = SeriesName.CORRECT if is_correct else SeriesName.INCORRECT
        if context.response.error_cause:
            name = SeriesName.FAILED_BEFORE_CHECK
        self._add_events(name, np.array([context.latency_start_ns or context.scheduled_ns]))

    def _add_events(self, name: str, times_ns: Int64Array, weights: Int64Array | int = 1) -> None:
        offsets_ns = np.maximum(times_ns - self._state.start_ns, 0)
        while offsets_ns.max(initial=0) >= self._window_ns * MAX_WINDOW_COUNT:
            for counts in self._series.values():
                counts[:] = merge_windows(counts, 2)
            self._window_ns *= 2
        np.add.at(self._series[str(name)], offsets_ns // self._window_ns, weights)

    def build_timeline(self) -> SloTimeline:
        """Return the counts of a step that has ended. A cancelled request never ends."""
        self._add_events(
            SeriesName.STARTED, np.array(self._state.cancelled_wait_starts_ns, np.int64)
        )
        self._state.cancelled_wait_starts_ns.clear()
        return SloTimeline.from_arrays(self._series, self._window_ns)
