"""Builds the recent figures of a running step, and the headline that `kubectl get` shows."""

import functools
import operator
from collections.abc import Sequence

from benchtask.analysis.summaries import round_value, summarize_latency
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.status import RecentSummary, Status
from benchtask.results.throughput import REQUEST_UNIT, Rate, select_primary_rate
from benchtask.spec.latency import LatencyMetric

_MIN_WHOLE_NUMBER_RATE = 100


def summarize_recent_metrics(instance_metrics: Sequence[StepMetrics]) -> RecentSummary | None:
    """Return the sum over the instances that are running, or None if there is none."""
    parts = [metrics.recent for metrics in instance_metrics if metrics.recent]
    if not parts:
        return None
    recent = functools.reduce(operator.add, parts)
    latencies = {name: summarize_latency(value) for name, value in recent.latencies.items()}
    token_rate = round_value(recent.output_tokens_per_second)
    return RecentSummary(
        window_seconds=round(recent.window_seconds, 1),
        requests_per_second=round_value(recent.requests_per_second),
        output_tokens_per_second=token_rate if recent.has_output_tokens else None,
        errors_per_second=round_value(recent.errors_per_second),
        in_flight=recent.in_flight_count,
        ttft_ms=latencies.get(LatencyMetric.TTFT),
        tpot_ms=latencies.get(LatencyMetric.TPOT),
        e2e_ms=latencies.get(LatencyMetric.E2E),
    )


def format_headline(status: Status) -> str | None:
    """Return the recent throughput during a step, or else the capacity or the last throughput."""
    if status.progress and (recent := status.progress.recent):
        rate = Rate(recent.requests_per_second, REQUEST_UNIT)
        if recent.output_tokens_per_second is not None:
            rate = Rate(recent.output_tokens_per_second, "tokens/s")
        return f"now {_format_rate(rate)}"
    if status.capacity and not status.progress:
        capacity, *others = status.capacity
        text = _format_rate(select_primary_rate(capacity)) if capacity.load else "none"
        return f"capacity {text}" + (f" (+{len(others)} more)" if others else "")
    if status.results and (rate := select_primary_rate(status.results[-1])).value:
        return f"last {_format_rate(rate)}"
    return None


def _format_rate(rate: Rate) -> str:
    number_format = ",.0f" if rate.value >= _MIN_WHOLE_NUMBER_RATE else ".3g"
    return f"{rate.value:{number_format}} {rate.unit.removeprefix('output ')}"
