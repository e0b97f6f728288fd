"""Evaluates the checked responses of a step: leaks, and the evidence for `minCorrectPercent`."""

import math

from benchtask.metrics.step_metrics import CorrectnessMetrics, StepMetrics
from benchtask.results.findings import Finding, NoVerdictCode, SloViolationCode
from benchtask.spec.slo import Slo

PASS_STANDARD_ERRORS = 2
MAX_UNDETECTED_FRACTION = 0.01
"""No sample proves 100%, so that limit needs enough checks to detect this fraction of errors."""
MAX_CHECK_COUNT_GROWTH = 4


def find_leak_violation(metrics: StepMetrics) -> Finding | None:
    if not metrics.leak_count:
        return None
    return Finding(
        SloViolationCode.LEAK,
        f"a leak: another request's canary code was in {metrics.leak_count} of the responses",
    )


def describe_incorrect_responses(correctness: CorrectnessMetrics) -> str:
    counts = correctness.incorrect_counts
    reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items())
    return (
        f"{correctness.incorrect_count} of {correctness.checked_count} checked responses were "
        f"incorrect ({reasons})"
    )


def compute_required_check_count(
    min_correct_percent: float, correctness: CorrectnessMetrics
) -> int:
    """Return the checks with which the observed error rate is significantly under the limit.

    For a rate near or over the limit, it is a bounded multiple of the checks so far.
    """
    allowed_fraction = (1 - min_correct_percent / 100) or MAX_UNDETECTED_FRACTION
    variance = PASS_STANDARD_ERRORS**2 * allowed_fraction * (1 - allowed_fraction)
    max_count = MAX_CHECK_COUNT_GROWTH * max(
        correctness.checked_count, variance / allowed_fraction**2
    )
    margin = allowed_fraction - correctness.incorrect_count / max(correctness.checked_count, 1)
    return round(min(variance / margin**2 if margin > 0 else math.inf, max_count))


def check_correctness_evidence(slo: Slo, metrics: StepMetrics) -> Finding | None:
    """Return why the checked responses cannot show that `slo.minCorrectPercent` is met."""
    if not slo.min_correct_percent:
        return None
    correctness = metrics.correctness
    if not (correctness and correctness.checked_count):
        return Finding(
            NoVerdictCode.METRIC_MISSING,
            "the SLO sets minCorrectPercent, and no response was checked",
        )
    required_count = compute_required_check_count(slo.min_correct_percent, correctness)
    is_violated = correctness.correct_percent < slo.min_correct_percent
    if is_violated or correctness.checked_count >= required_count:
        return None
    return Finding(
        NoVerdictCode.TOO_FEW_CHECKS,
        f"{correctness.checked_count} checked responses, with {correctness.incorrect_count} "
        f"incorrect, are too few to show that {slo.min_correct_percent:g}% are correct. "
        f"Make the step long enough for {required_count}",
    )
