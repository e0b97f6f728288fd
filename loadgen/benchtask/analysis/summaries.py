"""Converts step metrics to the rounded values that results store."""

from benchtask.analysis.offered_load import detect_start_skew
from benchtask.metrics.histogram import Histogram
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.step_result import LatencySummary, Throughput
from benchtask.spec.load import Stage


def round_value(value: float) -> float:
    return round(float(f"{value:.6g}"), 5)


def round_ratio(numerator: float, denominator: float | None) -> float | None:
    return round_value(numerator / denominator) if denominator else None


def summarize_latency(histogram: Histogram) -> LatencySummary | None:
    if not histogram.count:
        return None
    return LatencySummary(
        count=histogram.count,
        mean=round_value(histogram.mean_ms),
        p50=round_value(histogram.get_percentile_ms(50)),
        p90=round_value(histogram.get_percentile_ms(90)),
        p95=round_value(histogram.get_percentile_ms(95)),
        p99=round_value(histogram.get_percentile_ms(99)),
        max=round_value(histogram.max_ns / 1e6),
    )


def compute_duration_seconds(stage: Stage, metrics: StepMetrics) -> float | None:
    """Return the divisor of the step's rates, which includes idle and failed time."""
    if metrics.last_token_ns is None or detect_start_skew(metrics):
        return None
    # Each instance counts time from its own start.
    return metrics.end_ns / 1e9 - (stage.ramp_seconds or 0) + metrics.start_spread_seconds


def estimate_input_tokens(metrics: StepMetrics) -> float:
    """Return the total input tokens. A request with no count is taken to have the mean."""
    return metrics.input_tokens * metrics.succeeded_count / max(metrics.counted_input_count, 1)


def compute_mean_throughput(
    metrics: StepMetrics, duration_seconds: float | None
) -> Throughput | None:
    if not duration_seconds:
        return None
    return Throughput(
        requests_per_second=round_value(metrics.succeeded_count / duration_seconds),
        output_tokens_per_second=round_ratio(metrics.output_tokens, duration_seconds) or None,
        input_tokens_per_second=round_ratio(estimate_input_tokens(metrics), duration_seconds)
        or None,
        inputs_per_second=round_ratio(metrics.input_count, duration_seconds) or None,
    )
