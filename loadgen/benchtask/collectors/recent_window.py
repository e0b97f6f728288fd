"""Derives a worker's recent metrics from its cumulative ones, at no cost for each request."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from benchtask.apis.request_context import RequestContext
from benchtask.metrics.histogram import Histogram
from benchtask.metrics.step_metrics import RecentMetrics, StepMetrics
from benchtask.spec.latency import LatencyMetric

RECENT_WINDOW_NS = 10_000_000_000
RECENT_LATENCIES = (LatencyMetric.TTFT, LatencyMetric.TPOT, LatencyMetric.E2E)


@dataclass(frozen=True, kw_only=True)
class _Totals:
    elapsed_ns: int = 0
    succeeded_count: int = 0
    failed_count: int = 0
    output_tokens: int = 0
    histograms: dict[str, Histogram] = field(default_factory=dict)


class RecentWindow:
    def __init__(self) -> None:
        self._history = deque([_Totals()])

    def advance_window(
        self, metrics: StepMetrics, in_flight: Collection[RequestContext], elapsed_ns: int
    ) -> RecentMetrics:
        """Return how `metrics` has changed since the last call at least RECENT_WINDOW_NS ago."""
        timeline = metrics.timeline  # Unlike the other counters, it includes the ramp.
        # Without the open streams, long responses would make the token rate jump as they end.
        streamed_chunk_count = sum(
            len(context.response.chunk_timestamps_ns)
            for context in in_flight
            if context.response.is_streamed
        )
        end = _Totals(
            elapsed_ns=elapsed_ns,
            succeeded_count=sum(timeline.succeeded_by_send_time),
            failed_count=sum(timeline.failed),
            output_tokens=sum(timeline.tokens) + streamed_chunk_count,
            histograms={metric.value: metrics.get_histogram(metric) for metric in RECENT_LATENCIES},
        )
        self._history.append(end)
        while elapsed_ns - self._history[1].elapsed_ns >= RECENT_WINDOW_NS:
            self._history.popleft()
        start = self._history[0]
        seconds = (elapsed_ns - start.elapsed_ns) / 1e9
        return RecentMetrics(
            window_seconds=seconds,
            requests_per_second=(end.succeeded_count - start.succeeded_count) / seconds,
            errors_per_second=(end.failed_count - start.failed_count) / seconds,
            # The chunks of a stream that fails leave the total.
            output_tokens_per_second=max(end.output_tokens - start.output_tokens, 0) / seconds,
            has_output_tokens=end.output_tokens > 0,
            in_flight_count=len(in_flight),
            latencies={
                metric: histogram - start.histograms.get(metric, Histogram())
                for metric, histogram in end.histograms.items()
            },
        )
