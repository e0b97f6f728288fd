"""Bounds the distance between a step's reported latency statistics and the true ones."""

from dataclasses import dataclass

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.spec.latency import LatencyMetric

MAX_PERCENTILE = 100
BOUNDED_PERCENTILES = (50, 90, 95, 99, MAX_PERCENTILE)


@dataclass(frozen=True, kw_only=True)
class StatisticError:
    metric: LatencyMetric
    percentile: int | None
    """None for the mean."""
    value_ms: float
    error_ms: float


def compute_statistic_errors(metrics: StepMetrics) -> list[StatisticError]:
    """Return a bound for each reported statistic of each latency that has inexact samples."""
    errors = []
    for metric in LatencyMetric:
        histogram = metrics.get_histogram(metric)
        bounds = metrics.get_bounds(metric)
        if not histogram.count or not bounds.lower.count:
            continue
        histograms = (histogram, *metrics.build_bound_histograms(metric))
        for percentile in (None, *BOUNDED_PERCENTILES):
            value_ms, lower_ms, upper_ms = (
                values.get_statistic_ms(percentile) for values in histograms
            )
            error_ms = max(value_ms - lower_ms, upper_ms - value_ms, 0)
            if not bounds.unreported_count:
                # A small error that crosses a bucket boundary would otherwise count as a bucket.
                error_ms = min(error_ms, bounds.max_error_ns / 1e6)
            errors.append(
                StatisticError(
                    metric=metric, percentile=percentile, value_ms=value_ms, error_ms=error_ms
                )
            )
    return errors
