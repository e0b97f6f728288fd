"""Estimates the sampling error between two runs of one step. docs/compare.md has the method."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from benchtask.metrics.histogram import Histogram
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.metrics.timeline import Timeline
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import LatencyMetric

type FloatArray = NDArray[np.float64]

MIN_BATCH_COUNT = 3
MAX_BATCH_COUNT = 24
MAX_RELATIVE_DRIFT = 0.2
"""The largest change in a mean that is attributed to variation that only the new run has."""
MIN_RELATIVE_VARIANCE = 1e-6  # This is the square of a histogram's resolution.
MAX_AUTOCORRELATION = 0.95
MIN_EFFECTIVE_BATCH_COUNT = 2
MIN_DEGREES_OF_FREEDOM = 5
MIN_LATENCY_MS = 1e-6


class Sample:
    """The pooled steps of one side of a comparison at one load."""

    def __init__(self, steps: Sequence[tuple[StepResult, StepMetrics]]) -> None:
        self.steps = steps
        self.result, self.metrics = steps[0]
        if len(steps) > 1:
            self.metrics = merge_step_metrics(metrics for _, metrics in steps)

    @cached_property
    def runs(self) -> list[Sample]:
        """A sample for each repetition."""
        steps_by_repetition = defaultdict(list)
        for result, metrics in self.steps:
            steps_by_repetition[result.repetition].append((result, metrics))
        return list(map(Sample, steps_by_repetition.values()))

    @property
    def step_results(self) -> list[StepResult]:
        return [result for result, _ in self.steps]

    def get_latency_series(self, metric: LatencyMetric) -> FloatArray:
        """Return the request count and the sum of `metric` for each interval after the ramp."""
        if metric == LatencyMetric.TTFT:
            return self._concatenate_series(
                lambda timeline: [timeline.succeeded_by_send_time, timeline.first_response_sum_ns]
            )
        # The timeline has no time to answer, which varies like E2E: both include decoding.
        if metric in (LatencyMetric.E2E, LatencyMetric.TIME_TO_ANSWER):
            return self._concatenate_series(
                lambda timeline: [timeline.succeeded_by_send_time, timeline.e2e_sum_ns]
            )
        return self._concatenate_series(
            lambda timeline: [timeline.succeeded_by_send_time, timeline.tpot_sum_ns]
        )

    def get_failure_series(self) -> FloatArray:
        """Return the counts of ended and of failed requests for each interval after the ramp."""
        return self._concatenate_series(lambda timeline: [timeline.ended, timeline.failed])

    def _concatenate_series(
        self, select_series: Callable[[Timeline], list[list[int]]]
    ) -> FloatArray:
        arrays = []
        for result, metrics in self.steps:
            ramp_ns = (result.stage.ramp_seconds or 0) * 1e9
            start_index = math.ceil(ramp_ns / metrics.timeline.interval_ns)
            arrays.append(np.array(select_series(metrics.timeline), float)[:, start_index:])
        return np.hstack(arrays)


type SamplePair = tuple[Sample, Sample]
"""The baseline's sample, then the new run's."""


@dataclass(frozen=True, kw_only=True)
class SamplingError:
    """The sampling error of the logarithm of a ratio of two means."""

    variance: float
    """The variance if requests were independent."""
    variance_inflation: float = 1.0
    """The factor by which correlation between requests increases `variance`."""
    degrees_of_freedom: float = math.inf
    baseline_error: SamplingError | None = None
    """The estimate from the baseline alone, if drift within the new run cannot be random."""

    def get_critical_value(self, alpha: float) -> float:
        """Return the multiple of `sqrt(variance)` that is exceeded with probability `alpha`."""
        t_value = get_t_critical_value(alpha, self.degrees_of_freedom)
        critical_value = t_value * math.sqrt(self.variance_inflation)
        if self.baseline_error:
            drift_value = MAX_RELATIVE_DRIFT / math.sqrt(self.variance)
            upper_limit = max(self.baseline_error.get_critical_value(alpha), drift_value)
            critical_value = min(critical_value, upper_limit)
        return max(critical_value, get_t_critical_value(alpha, math.inf))

    def get_margin_of_error(self, alpha: float) -> float:
        return self.get_critical_value(alpha) * math.sqrt(self.variance)


def get_t_critical_value(alpha: float, degrees_of_freedom: float) -> float:
    """Return the value that Student's t exceeds with probability `alpha`, by Wallace's formula."""
    z_score = -NormalDist().inv_cdf(alpha)
    if math.isinf(degrees_of_freedom):
        return z_score
    scaled_score = z_score * (8 * degrees_of_freedom + 3) / (8 * degrees_of_freedom + 1)
    return math.sqrt(degrees_of_freedom * math.expm1(scaled_score**2 / degrees_of_freedom))


def estimate_sampling_error(
    baseline: Sample, candidate: Sample, metric: LatencyMetric
) -> SamplingError:
    """Estimate the error of `metric` that arises within runs, and not between them."""
    baseline_runs, candidate_runs = (
        [run for run in sample.runs if run.metrics.get_histogram(metric).count]
        for sample in (baseline, candidate)
    )
    errors = list(
        map(_estimate_pair_error, baseline_runs, candidate_runs, itertools.repeat(metric))
    )
    if len(errors) == 1:
        return errors[0]
    mean_variance = fmean(error.variance for error in errors)
    inflated_variance = fmean(error.variance * error.variance_inflation for error in errors)
    return SamplingError(
        variance=mean_variance / len(errors),
        variance_inflation=inflated_variance / mean_variance,
        degrees_of_freedom=sum(error.degrees_of_freedom for error in errors),
    )


def _estimate_pair_error(
    baseline: Sample, candidate: Sample, metric: LatencyMetric
) -> SamplingError:
    """Estimate the error of `metric` from the batch means of two runs, paired in time order.

    A pattern that both runs share, such as the initial burst, cancels within a pair.
    """
    if metric == LatencyMetric.ITL and baseline.metrics.tpot.count and candidate.metrics.tpot.count:
        # The gaps of one response are correlated, so they count as one sample and vary like TPOT.
        metric = LatencyMetric.TPOT
    histograms = [sample.metrics.get_histogram(metric) for sample in (baseline, candidate)]
    variance = sum(
        max(_compute_relative_variance(histogram), MIN_RELATIVE_VARIANCE) / histogram.count
        for histogram in histograms
    )
    baseline_series = baseline.get_latency_series(metric)
    candidate_series = candidate.get_latency_series(metric)
    batch_count = min(_count_batches(baseline_series), _count_batches(candidate_series))
    if batch_count < MIN_BATCH_COUNT:
        # The requests were sent together, so each batch counts as one sample.
        request_count = min(histogram.count for histogram in histograms)
        return SamplingError(
            variance=variance, variance_inflation=request_count / max(batch_count, 1)
        )
    baseline_means = _compute_batch_means(baseline_series, batch_count)
    candidate_means = _compute_batch_means(candidate_series, batch_count)
    # Queue time varies widely at random, after a stall or a burst. The other metrics are stable.
    includes_queue_time = metric == LatencyMetric.TTFT or (
        metric in (LatencyMetric.E2E, LatencyMetric.TIME_TO_ANSWER)
        and baseline.result.stage.is_open_loop
    )
    is_newly_overloaded = candidate.result.overloaded and not baseline.result.overloaded
    baseline_error = None
    if not includes_queue_time or is_newly_overloaded:
        baseline_variance, degrees_of_freedom = _estimate_variance_of_mean(baseline_means)
        baseline_error = SamplingError(
            variance=variance,
            variance_inflation=2 * baseline_variance / variance,
            degrees_of_freedom=degrees_of_freedom,
        )
    paired_variance, degrees_of_freedom = _estimate_variance_of_mean(
        candidate_means - baseline_means
    )
    return SamplingError(
        variance=variance,
        variance_inflation=paired_variance / variance,
        degrees_of_freedom=degrees_of_freedom,
        baseline_error=baseline_error,
    )


def _compute_relative_variance(histogram: Histogram) -> float:
    values, counts = histogram.get_distribution()
    mean = np.average(values, weights=counts)
    return float(np.average((values / mean - 1) ** 2, weights=counts)) if mean else 0.0


def _count_batches(series: FloatArray) -> int:
    """Return the effective number of intervals that contain requests, up to `MAX_BATCH_COUNT`."""
    counts, sums = series
    if not counts.any() or sums.sum() <= 0:
        return 0
    return min(round(counts.sum() ** 2 / (counts**2).sum()), MAX_BATCH_COUNT)


def _compute_batch_means(series: FloatArray, batch_count: int) -> FloatArray:
    """Return the means of batches with equal request counts, relative to the overall mean."""
    counts, sums = np.cumsum(np.hstack([np.zeros((2, 1)), series]), axis=1)
    boundary_sums = np.interp(np.linspace(0, counts[-1], batch_count + 1), counts, sums)
    means: FloatArray = np.diff(boundary_sums) * batch_count / sums[-1]
    return means


def _estimate_variance_of_mean(batch_means: FloatArray) -> tuple[float, float]:
    """Return the variance and its degrees of freedom, corrected for lag-1 autocorrelation."""
    batch_count = len(batch_means)
    deviations = batch_means - batch_means.mean()
    squared_sum = float(deviations @ deviations)
    autocorrelation = float(deviations[1:] @ deviations[:-1]) / squared_sum if squared_sum else 0.0
    # The estimate is biased downwards in a short series.
    autocorrelation += (1 + 3 * autocorrelation) / batch_count
    autocorrelation = min(max(autocorrelation, 0), MAX_AUTOCORRELATION)
    effective_count = max(
        batch_count * (1 - autocorrelation) / (1 + autocorrelation), MIN_EFFECTIVE_BATCH_COUNT
    )
    variance = squared_sum / batch_count / (effective_count - 1)
    return variance, max(effective_count - 1, MIN_DEGREES_OF_FREEDOM)


def compute_percentile_ratio_interval(
    baseline: Histogram,
    candidate: Histogram,
    percentile: float,
    request_count: int,
    rank_margin: float,
) -> tuple[float, float]:
    """Return the bounds of the ratio of two percentiles, whose ranks may differ by `rank_margin`.

    Ranks are arcsine-transformed, which gives every percentile the same variance.
    """
    rank = math.asin(math.sqrt(percentile / 100))
    max_rank = math.asin(math.sqrt(request_count / (request_count + 1)))
    # The interval shifts downwards if it would extend above the slowest request.
    high_rank = min(rank + rank_margin / 2, max_rank)
    low_rank = high_rank - rank_margin
    if low_rank <= 0:
        return 0.0, math.inf
    return (
        _get_value_at_rank(candidate, low_rank) / _get_value_at_rank(baseline, high_rank),
        _get_value_at_rank(candidate, high_rank) / _get_value_at_rank(baseline, low_rank),
    )


def _get_value_at_rank(histogram: Histogram, transformed_rank: float) -> float:
    return max(histogram.get_percentile_ms(100 * math.sin(transformed_rank) ** 2), MIN_LATENCY_MS)


def compute_failure_interval(
    sample: Sample, other_sample: Sample, alpha: float
) -> tuple[float, float]:
    """Return Wilson's interval for the failure rate, widened if both runs fail in bursts."""
    ended_count = sample.metrics.ended_count
    failure_rate = sample.metrics.failed_count / ended_count
    burst_size = min(estimate_burst_size(sample), estimate_burst_size(other_sample))
    correction = get_t_critical_value(alpha, math.inf) ** 2 * burst_size / ended_count
    center = failure_rate + correction / 2
    margin = math.sqrt(correction * failure_rate * (1 - failure_rate) + correction**2 / 4)
    return (center - margin) / (1 + correction), (center + margin) / (1 + correction)


def estimate_burst_size(sample: Sample) -> float:
    """Return the approximate number of requests that fail together."""
    series = sample.get_failure_series()
    batch_count = _count_batches(series)
    ended_count, failed_count = series.sum(axis=1)
    if batch_count < MIN_BATCH_COUNT or failed_count == ended_count:
        return 1.0
    variance, _ = _estimate_variance_of_mean(_compute_batch_means(series, batch_count))
    return max(variance / float(1 / failed_count - 1 / ended_count), 1.0)
