"""Findings that prevent a comparison from passing, although they prove no regression."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from benchtask.analysis.comparison.change import MetricChange
from benchtask.analysis.comparison.metric_changes import (
    MIN_REQUEST_COUNT,
    list_compared_metrics,
)
from benchtask.analysis.comparison.sampling_error import (
    Sample,
    SamplePair,
    estimate_burst_size,
    get_t_critical_value,
)
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.spec.latency import format_metric

MIN_METRIC_COVERAGE = 0.5
# If the baseline has no failure, a step that reaches both of these limits does not pass.
MIN_NEW_FAILURES = 3
MIN_NEW_FAILURE_RATE = 0.05


def find_shorter_responses(pair: SamplePair, alpha: float, tolerance_percent: float) -> str | None:
    """Describe a decrease in mean response length beyond noise and `tolerance_percent`."""
    request_count = min(sample.metrics.succeeded_count for sample in pair)
    if not request_count:
        return None
    baseline_length, candidate_length = (
        sample.metrics.output_tokens / sample.metrics.succeeded_count for sample in pair
    )
    if candidate_length >= baseline_length * (1 - tolerance_percent / 100):
        return None
    variance = sum(
        sample.metrics.length_variance / sample.metrics.succeeded_count for sample in pair
    )
    margin = get_t_critical_value(alpha, max(request_count - 1, 1)) * math.sqrt(variance)
    if candidate_length >= baseline_length * math.exp(-margin):
        return None
    return (
        f"responses are shorter, with a mean of {candidate_length:,.1f} tokens "
        f"against {baseline_length:,.1f}"
    )


def find_missing_metrics(pair: SamplePair) -> str | None:
    """Describe the latencies that the baseline measured, and that most new responses lack."""
    baseline, candidate = (sample.metrics for sample in pair)
    missing_metrics = [
        format_metric(metric)
        for metric in list_compared_metrics(*pair)
        if _is_metric_missing(baseline, candidate, metric)
    ]
    return f"the new run's responses lack {', '.join(missing_metrics)}" if missing_metrics else None


def find_undecided_changes(changes: Sequence[MetricChange]) -> str | None:
    """Describe the changes that would be regressions, if the client could not have caused them."""
    names = [change.name for change in changes if change.is_undecided]
    if not names:
        return None
    return f"the load generator's own delays could explain the worse {', '.join(names)}"


def find_masked_changes(changes: Sequence[MetricChange]) -> str | None:
    """Describe the large changes that only the variation between runs keeps from regressing."""
    masked_changes = [change for change in changes if change.is_masked]
    if not masked_changes:
        return None
    change = masked_changes[0]
    return (
        f"{change.name} changed by {change.formatted_difference}, but the runs vary too much "
        "to confirm it. Add repetitions"
    )


def _is_metric_missing(baseline: StepMetrics, candidate: StepMetrics, metric: str) -> bool:
    if not baseline.count_sampled_requests(metric) or not candidate.count_sampled_requests(metric):
        return False
    baseline_coverage, candidate_coverage = (
        min(metrics.get_histogram(metric).count / metrics.count_sampled_requests(metric), 1)
        for metrics in (baseline, candidate)
    )
    if baseline_coverage < MIN_METRIC_COVERAGE:
        # The metric is rare, as TPOT is if most responses have one token.
        return (
            not candidate_coverage
            and baseline_coverage * candidate.count_sampled_requests(metric) >= MIN_REQUEST_COUNT
        )
    return candidate_coverage < baseline_coverage * MIN_METRIC_COVERAGE


def find_success_drops(
    pairs: dict[str, SamplePair], significance: float, tolerance_percent: float
) -> list[str]:
    """Describe each significant decrease in success. The keys of `pairs` are step names.

    `significance` is divided among the steps alone, and not among all metrics as for a regression.
    """
    pairs = {name: pair for name, pair in pairs.items() if all(map(_count_ended_requests, pair))}
    baseline_failed = any(baseline.metrics.failed_count for baseline, _ in pairs.values())
    drop_descriptions = []
    for name, pair in pairs.items():
        _, candidate = pair
        has_new_failures = not baseline_failed and candidate.metrics.failed_count >= max(
            MIN_NEW_FAILURES, MIN_NEW_FAILURE_RATE * _count_ended_requests(candidate)
        )
        if has_new_failures or _has_drop([pair], significance / len(pairs), tolerance_percent):
            drop_descriptions.append(f"{name}: {_describe_drop([pair])}")
    if not drop_descriptions and _has_drop(list(pairs.values()), significance, tolerance_percent):
        drop_descriptions.append(f"All steps together: {_describe_drop(list(pairs.values()))}")
    return drop_descriptions


def _count_ended_requests(sample: Sample) -> int:
    return sample.metrics.ended_count


def _has_drop(pairs: Sequence[SamplePair], significance: float, tolerance_percent: float) -> bool:
    """Apply a one-sided Cochran-Mantel-Haenszel test, with a stratum for each step."""
    excess_failure_count = 0.0
    variance = 0.0
    expected_failure_count = 0.0
    for baseline, candidate in pairs:
        baseline_count = _count_ended_requests(baseline)
        candidate_count = _count_ended_requests(candidate)
        total_count = baseline_count + candidate_count
        failure_rate = (
            baseline.metrics.failed_count + candidate.metrics.failed_count
        ) / total_count
        burst_size = min(estimate_burst_size(baseline), estimate_burst_size(candidate))
        excess_failure_count += candidate.metrics.failed_count - failure_rate * candidate_count
        variance += (
            burst_size
            * failure_rate
            * (1 - failure_rate)
            * baseline_count
            * candidate_count
            / (total_count - 1)
        )
        expected_failure_count += baseline.metrics.failed_count / baseline_count * candidate_count
    failure_count = sum(candidate.metrics.failed_count for _, candidate in pairs)
    if failure_count <= expected_failure_count * (1 + tolerance_percent / 100):
        return False
    continuity_correction = 0.5
    critical_value = -NormalDist().inv_cdf(significance)
    return excess_failure_count - continuity_correction > critical_value * math.sqrt(variance)


def _describe_drop(pairs: Sequence[SamplePair]) -> str:
    baseline_failures = _format_failure_count([baseline for baseline, _ in pairs])
    candidate_failures = _format_failure_count([candidate for _, candidate in pairs])
    return (
        f"{candidate_failures} requests failed against {baseline_failures}, "
        "so a fall in success cannot be ruled out"
    )


def _format_failure_count(samples: Sequence[Sample]) -> str:
    failed_count = sum(sample.metrics.failed_count for sample in samples)
    return f"{failed_count:,} of {sum(map(_count_ended_requests, samples)):,}"
