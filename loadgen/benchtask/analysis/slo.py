"""Checks step metrics against an SLO, by counting the certain and the possible violations."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from benchtask.analysis.correctness import describe_incorrect_responses
from benchtask.analysis.offered_load import ClientDelay
from benchtask.metrics.error_cause import REJECTION_STATUSES, parse_http_cause
from benchtask.metrics.histogram import Histogram, to_fraction
from benchtask.metrics.step_metrics import CorrectnessMetrics, StepMetrics
from benchtask.results.findings import Finding, SloViolationCode
from benchtask.spec.latency import LatencyMetric, convert_user_speed, format_metric
from benchtask.spec.slo import Slo

HISTOGRAM_RESOLUTION = 0.001
NOISE_STANDARD_DEVIATIONS = 2


@dataclass(frozen=True, kw_only=True)
class SloCheck:
    """The number of requests that violate one limit, and the fraction that the limit allows."""

    violation_count: Fraction
    """The requests that certainly violate the limit."""
    possible_violation_count: Fraction
    request_count: int
    allowed_fraction: Fraction
    violation: Finding
    """The finding to report if `is_violated` is true."""

    @property
    def is_violated(self) -> bool:
        return self.violation_count > self.allowed_fraction * self.request_count

    @property
    def is_possibly_violated(self) -> bool:
        return self.possible_violation_count > self.allowed_fraction * self.request_count

    @property
    def is_within_noise(self) -> bool:
        """Whether another run of the same load could plausibly give the opposite result."""
        allowed_count = self.allowed_fraction * self.request_count
        standard_deviation = math.sqrt(allowed_count * (1 - self.allowed_fraction))
        distance = abs(self.violation_count - allowed_count)
        return (
            self.violation_count > 0 and distance <= NOISE_STANDARD_DEVIATIONS * standard_deviation
        )


def build_slo_checks(slo: Slo, metrics: StepMetrics) -> list[SloCheck]:
    """Return a check for each limit of `slo` for which `metrics` has samples."""
    checks = []
    if slo.min_success_percent and metrics.ended_count:
        checks.append(_check_success_rate(slo.min_success_percent, metrics))
    # Without a success limit, a failed request counts as exceeding every latency limit.
    failed_count = 0 if slo.min_success_percent else metrics.failed_count
    if slo.min_correct_percent and metrics.correctness:
        checked_failed_count = _count_checked_failures(metrics) if failed_count else 0
        checks.append(
            _check_correct_rate(slo.min_correct_percent, metrics.correctness, checked_failed_count)
        )
    for metric in slo.latency_limits:
        if (
            metrics.get_histogram(metric).count
            or metrics.count_infinite_samples(metric)
            or failed_count
        ):
            checks.append(_check_latency(metric, slo, metrics, failed_count))
    return checks


def _check_success_rate(min_success_percent: float, metrics: StepMetrics) -> SloCheck:
    message = (
        f"{metrics.succeeded_count} of {metrics.ended_count} requests succeeded, "
        f"and {min_success_percent:g}% must"
    )
    return SloCheck(
        violation_count=Fraction(metrics.failed_count),
        possible_violation_count=Fraction(metrics.failed_count),
        request_count=metrics.ended_count,
        allowed_fraction=1 - to_fraction(min_success_percent) / 100,
        violation=Finding(SloViolationCode.SUCCESS_RATE, message),
    )


def _count_checked_failures(metrics: StepMetrics) -> int:
    """Return the failed requests, without those of a mix's classes that have no checks."""
    parts = metrics.classes.values() if metrics.classes else [metrics]
    return sum(part.failed_count for part in parts if part.correctness)


def _check_correct_rate(
    min_correct_percent: float, correctness: CorrectnessMetrics, failed_count: int
) -> SloCheck:
    allowed_fraction = 1 - to_fraction(min_correct_percent) / 100
    requirement = f"{min_correct_percent:g}% must be correct"
    if correctness.incorrect_count > allowed_fraction * correctness.checked_count:
        message = f"{describe_incorrect_responses(correctness)}, and {requirement}"
        violation = Finding(SloViolationCode.CORRECT_RATE, message)
    else:
        message = f"{requirement}, which {failed_count} failed requests count against"
        violation = Finding(SloViolationCode.FAILED_REQUESTS, message)
    violation_count = Fraction(correctness.incorrect_count + failed_count)
    return SloCheck(
        violation_count=violation_count,
        possible_violation_count=violation_count,
        request_count=correctness.checked_count + failed_count,
        allowed_fraction=allowed_fraction,
        violation=violation,
    )


def _check_latency(metric: str, slo: Slo, metrics: StepMetrics, failed_count: int) -> SloCheck:
    limit = slo.latency_limits[metric]
    speed_limit = slo.get_speed_limit(metric)
    name = "Tokens/s per user" if speed_limit else format_metric(metric)
    sample_weight = _get_sample_weight(metric, metrics)
    slow_count = sample_weight * metrics.over_limit_counts.get(metric, 0)
    uncertain_count = sample_weight * metrics.uncertain_counts.get(metric, 0)
    sample_count = int(sample_weight * _count_samples(metric, metrics))
    allowed_fraction = 1 - to_fraction(limit.percentile) / 100
    unanswered_count = metrics.count_infinite_samples(metric)
    if slow_count > allowed_fraction * sample_count:
        code, description = _describe_slow_requests(metric, slo, metrics.get_histogram(metric))
    elif unanswered_count and unanswered_count >= failed_count:
        code = SloViolationCode.NO_ANSWER
        description = (
            f"is over its limit, because {unanswered_count} responses ended during their reasoning"
        )
    else:
        code = SloViolationCode.FAILED_REQUESTS
        side = "under" if speed_limit else "over"
        description = f"is {side} its limit, which {failed_count} failed requests count against"
    unsampled_count = failed_count + unanswered_count
    return SloCheck(
        violation_count=slow_count + unsampled_count,
        possible_violation_count=slow_count + uncertain_count + unsampled_count,
        request_count=sample_count + unsampled_count,
        allowed_fraction=allowed_fraction,
        violation=Finding(code, f"{name} p{limit.percentile:g} {description}", metric),
    )


def _count_samples(metric: str, metrics: StepMetrics) -> int:
    return metrics.get_histogram(metric).count + metrics.get_bounds(metric).unreported_count


def _get_sample_weight(metric: str, metrics: StepMetrics) -> Fraction:
    """Return the number of requests for which one sample of `metric` stands."""
    sample_count = _count_samples(metric, metrics)
    if metric == LatencyMetric.ITL and sample_count:
        # Scale gaps to requests. Otherwise, the many short gaps would outweigh a failed request.
        return Fraction(metrics.succeeded_count, sample_count)
    return Fraction(1)


def _describe_slow_requests(
    metric: str, slo: Slo, histogram: Histogram
) -> tuple[SloViolationCode, str]:
    limit = slo.latency_limits[metric]
    speed_limit = slo.get_speed_limit(metric)
    comparison = f"over the limit of {limit.max_ms:g} ms"
    if speed_limit:
        comparison = f"under the limit of {speed_limit.min:g}"
    if not histogram.buckets:  # `to_counts` removes the buckets.
        return SloViolationCode.LATENCY, f"is {comparison}"
    value_ms = histogram.get_percentile_ms(limit.percentile)
    if speed_limit:
        return SloViolationCode.LATENCY, f"is {convert_user_speed(value_ms):.4g}, {comparison}"
    if value_ms < limit.max_ms * (1 - HISTOGRAM_RESOLUTION):
        return (
            SloViolationCode.CONNECTION_WAIT,
            f"is {comparison} once the wait for a connection is added to its {value_ms:.1f} ms",
        )
    return SloViolationCode.LATENCY, f"is {value_ms:.1f} ms, {comparison}"


def discount_client_delay(
    check: SloCheck, slo: Slo, metrics: StepMetrics, client_delay: ClientDelay
) -> SloCheck:
    """Return `check` with only the violations that `client_delay` cannot have caused as certain."""
    if not client_delay.affected_count or check.violation.code == SloViolationCode.CORRECT_RATE:
        return check
    metric = check.violation.metric
    server_count = Fraction(0)
    if not (metric and slo.min_success_percent):
        server_count += _count_server_errors(metrics)
    if metric:
        delay_ns: float = client_delay.max_delay_ns
        if metric == LatencyMetric.TPOT:  # The delay is divided among a response's tokens.
            delay_ns *= metrics.succeeded_count / max(
                metrics.output_tokens - metrics.succeeded_count, 1
            )
        lower, _ = metrics.build_bound_histograms(metric)
        slow_count = lower.count_above(slo.latency_limits[metric].max_ms * 1e6 + delay_ns)
        server_count += _get_sample_weight(metric, metrics) * slow_count
        server_count += metrics.count_infinite_samples(metric)
    unaffected_count = check.violation_count - client_delay.affected_count
    violation_count = min(max(server_count, unaffected_count), check.violation_count)
    return replace(check, violation_count=violation_count)


def _count_server_errors(metrics: StepMetrics) -> int:
    """Return the number of HTTP errors, without the rejections that a burst can cause."""
    return sum(
        error.count
        for cause, error in metrics.errors.items()
        if parse_http_cause(cause) not in (None, *REJECTION_STATUSES)
    )
