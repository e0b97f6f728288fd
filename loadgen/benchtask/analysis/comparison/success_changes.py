"""The changes in the shares of requests that succeeded, reached an answer and were correct."""

import math
from collections.abc import Iterator
from dataclasses import replace

from benchtask.analysis.comparison.change import MetricChange, MetricType, include_run_variation
from benchtask.analysis.comparison.run_variation import compute_run_margin
from benchtask.analysis.comparison.sampling_error import Sample, compute_failure_interval
from benchtask.metrics.step_metrics import StepMetrics


def compare_success(
    baseline: Sample, candidate: Sample, alpha: float, tolerance_percent: float
) -> MetricChange:
    """Return the change in the success rate, with Newcombe's interval.

    `tolerance_percent` is relative to the failure rate, so a baseline without failures allows none.
    """
    baseline_failure_rate = baseline.metrics.failed_count / baseline.metrics.ended_count
    candidate_failure_rate = candidate.metrics.failed_count / candidate.metrics.ended_count
    baseline_low, baseline_high = compute_failure_interval(baseline, candidate, alpha)
    candidate_low, candidate_high = compute_failure_interval(candidate, baseline, alpha)
    success_increase = baseline_failure_rate - candidate_failure_rate
    lower_margin = math.hypot(
        baseline_failure_rate - baseline_low, candidate_high - candidate_failure_rate
    )
    upper_margin = math.hypot(
        baseline_high - baseline_failure_rate, candidate_failure_rate - candidate_low
    )
    change = MetricChange(
        metric_type=MetricType.SUCCESS,
        name="Success",
        unit="%",
        baseline=100 * (1 - baseline_failure_rate),
        candidate=100 * (1 - candidate_failure_rate),
        difference=100 * success_increase,
        lower_bound=100 * (success_increase - lower_margin),
        upper_bound=100 * (success_increase + upper_margin),
        exceeds_tolerance=100 * abs(success_increase) > tolerance_percent * baseline_failure_rate,
    )
    run_failure_percents = [
        [
            100 * run.metrics.failed_count / run.metrics.ended_count
            for run in sample.runs
            if run.metrics.ended_count
        ]
        for sample in (baseline, candidate)
    ]
    return include_run_variation(change, compute_run_margin(run_failure_percents, alpha))


def compare_answers(
    baseline: Sample, candidate: Sample, alpha: float, tolerance_percent: float
) -> Iterator[MetricChange]:
    """Yield the change in the share of responses that reached an answer.

    The time to answer covers only those, so it improves if the slowest ones are cut off.
    """
    samples = (baseline, candidate)
    if not any(sample.metrics.unanswered_count for sample in samples):
        return
    if not all(
        sample.metrics.has_reasoning or sample.metrics.time_to_answer.count for sample in samples
    ):
        return  # One run has no successful response, or predates this metric.
    baseline_answers, candidate_answers = (
        _count_unanswered_as_failed(sample) for sample in samples
    )
    change = compare_success(baseline_answers, candidate_answers, alpha, tolerance_percent)
    yield replace(change, name="Answered")


def _count_unanswered_as_failed(sample: Sample) -> Sample:
    """Return a sample of the successful responses, in which those with no answer are failures."""
    steps = []
    for run in sample.runs:
        answer_metrics = StepMetrics(
            succeeded_count=run.metrics.succeeded_count - run.metrics.unanswered_count,
            failed_count=run.metrics.unanswered_count,
        )
        steps.append((run.result, answer_metrics))
    return Sample(steps)


def compare_correctness(
    baseline: Sample, candidate: Sample, alpha: float, tolerance_percent: float
) -> Iterator[MetricChange]:
    """Yield the change in the share of checked responses that were correct."""
    checked_samples = []
    for sample in (baseline, candidate):
        steps = []
        for run in sample.runs:
            if (correctness := run.metrics.correctness) and correctness.checked_count:
                metrics = StepMetrics(
                    succeeded_count=correctness.checked_count - correctness.incorrect_count,
                    failed_count=correctness.incorrect_count,
                )
                steps.append((run.result, metrics))
        if not steps:
            return
        checked_samples.append(Sample(steps))
    baseline_checks, candidate_checks = checked_samples
    change = compare_success(baseline_checks, candidate_checks, alpha, tolerance_percent)
    yield replace(change, name="Correct")
