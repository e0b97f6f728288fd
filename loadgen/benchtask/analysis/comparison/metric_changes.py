"""The change in each metric between two runs of one step, with its confidence interval."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from benchtask.analysis.comparison.change import (
    UNBOUNDED_RATIO_INTERVAL,
    MetricChange,
    MetricType,
    build_ratio_interval,
    compute_relative_change,
    include_client_error,
)
from benchtask.analysis.comparison.run_variation import (
    compute_relative_run_margin,
)
from benchtask.analysis.comparison.sampling_error import (
    MIN_LATENCY_MS,
    Sample,
    SamplePair,
    SamplingError,
    compute_percentile_ratio_interval,
    estimate_sampling_error,
)
from benchtask.analysis.comparison.success_changes import (
    compare_answers,
    compare_correctness,
    compare_success,
)
from benchtask.analysis.offered_load import compute_lost_slot_fraction
from benchtask.metrics.histogram import Histogram
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import Rate, select_primary_rate
from benchtask.spec.latency import (
    MEDIAN_PERCENTILE,
    USER_SPEED_KEY,
    LatencyMetric,
    convert_user_speed,
    format_metric,
)
from benchtask.spec.slo import Slo

MIN_REQUEST_COUNT = 5  # Fewer requests give no usable estimate of their variance.
MIN_OFFERED_FRACTION = 0.01
STEADY_WINDOW_VARIANCE_FACTOR = 4

USER_SPEED_UNIT = "tokens/s"

type SloPercentile = tuple[str, float]
"""The JSON key of a metric, and the percentile at which an SLO limits it."""

_STATISTICS: dict[LatencyMetric, tuple[float | None, ...]] = {
    metric: (99,) if metric == LatencyMetric.ITL else (None, 50, 99) for metric in LatencyMetric
}
"""The percentiles that are compared besides those of the SLO. None stands for the mean."""
_DEFAULT_SUMMARY_PERCENTILES = ((LatencyMetric.TTFT, 99), (LatencyMetric.E2E, 99))
_NON_LATENCY_CHANGE_COUNT = 4  # Throughput, success, answers and checks.


def list_slo_percentiles(slos: Iterable[Slo]) -> list[SloPercentile]:
    return [
        (USER_SPEED_KEY if slo.get_speed_limit(metric) else metric, limit.percentile)
        for slo in slos
        for metric, limit in slo.latency_limits.items()
    ]


def list_user_speed_percentiles(slo_percentiles: Collection[SloPercentile]) -> list[float]:
    limited = (percentile for key, percentile in slo_percentiles if key == USER_SPEED_KEY)
    return sorted({MEDIAN_PERCENTILE, *limited})


def format_statistic(key: str, percentile: float | None) -> str:
    """Return a name such as "TTFT p99". `key` is a latency metric or the user speed's key."""
    name = "User speed" if key == USER_SPEED_KEY else format_metric(key)
    return f"{name} p{percentile:g}" if percentile else f"{name} mean"


def _list_statistics(
    metric: LatencyMetric, slo_percentiles: Collection[SloPercentile]
) -> list[float | None]:
    percentiles = {percentile for slo_metric, percentile in slo_percentiles if slo_metric == metric}
    if metric is LatencyMetric.TPOT:
        percentiles.update(list_user_speed_percentiles(slo_percentiles))
    return sorted({*_STATISTICS[metric], *percentiles}, key=lambda percentile: percentile or 0)


def count_step_changes(slo_percentiles: Collection[SloPercentile]) -> int:
    """Return the maximum number of intervals for one step."""
    latency_count = sum(len(_list_statistics(metric, slo_percentiles)) for metric in LatencyMetric)
    return latency_count + _NON_LATENCY_CHANGE_COUNT


def compare_step_metrics(
    baseline: Sample,
    candidate: Sample,
    alpha: float,
    tolerance_percent: float,
    slo_percentiles: Collection[SloPercentile] = (),
) -> Iterator[MetricChange]:
    """Yield each metric's change. `alpha` is the one-sided error probability of an interval."""
    if baseline.metrics.ended_count and candidate.metrics.ended_count:
        yield compare_success(baseline, candidate, alpha, tolerance_percent)
    if baseline.result.stage.concurrency:  # In a rate stage, the arrivals determine the throughput.
        yield from compare_throughput(baseline, candidate, alpha, tolerance_percent)
    yield from compare_answers(baseline, candidate, alpha, tolerance_percent)
    yield from compare_correctness(baseline, candidate, alpha, tolerance_percent)
    slo_metrics = [metric for metric, _ in slo_percentiles]
    for metric in list_compared_metrics(baseline, candidate, slo_metrics):
        yield from _compare_latency(
            (baseline, candidate), metric, slo_percentiles, alpha, tolerance_percent
        )


def list_compared_metrics(
    baseline: Sample, candidate: Sample, slo_metrics: Collection[str] = ()
) -> list[LatencyMetric]:
    """Omit a time to answer that only repeats the TTFT in both runs, unless an SLO limits it."""
    return [
        metric
        for metric in LatencyMetric
        if metric in slo_metrics
        or any(
            result.has_distinct_latency(metric) for result, _ in (*baseline.steps, *candidate.steps)
        )
    ]


def _compare_latency(
    pair: SamplePair,
    metric: LatencyMetric,
    slo_percentiles: Collection[SloPercentile],
    alpha: float,
    tolerance_percent: float,
) -> Iterator[MetricChange]:
    baseline, candidate = pair
    baseline_histogram = baseline.metrics.get_histogram(metric)
    candidate_histogram = candidate.metrics.get_histogram(metric)
    if not baseline_histogram.sum_ns or not candidate_histogram.sum_ns:
        return
    error = estimate_sampling_error(baseline, candidate, metric)
    request_counts = [
        sample.metrics.count_sampled_requests(metric) for sample in (baseline, candidate)
    ]
    request_count = min(request_counts)
    # After the arcsine transform, a rank among n requests has a variance of 1 / (4 n).
    rank_variance = sum(1 / count for count in request_counts) / 4
    rank_margin = error.get_critical_value(alpha) * math.sqrt(rank_variance)

    def build_change(
        percentile: float | None, baseline_values: Histogram, candidate_values: Histogram
    ) -> MetricChange:
        baseline_ms = max(baseline_values.get_statistic_ms(percentile), MIN_LATENCY_MS)
        candidate_ms = candidate_values.get_statistic_ms(percentile)
        if request_count < MIN_REQUEST_COUNT:
            interval = UNBOUNDED_RATIO_INTERVAL
        elif percentile:
            interval = compute_percentile_ratio_interval(
                baseline_values, candidate_values, percentile, request_count, rank_margin
            )
        else:
            interval = build_ratio_interval(
                candidate_ms / baseline_ms, error.get_margin_of_error(alpha)
            )
        return compute_relative_change(
            MetricType.LATENCY,
            name=format_statistic(metric, percentile),
            unit="ms",
            baseline=baseline_ms,
            candidate=candidate_ms,
            ratio_interval=interval,
            tolerance_percent=tolerance_percent,
        )

    baseline_lower, baseline_upper = baseline.metrics.build_bound_histograms(metric)
    candidate_lower, candidate_upper = candidate.metrics.build_bound_histograms(metric)
    run_histograms = [[run.metrics.get_histogram(metric) for run in sample.runs] for sample in pair]
    for percentile in _list_statistics(metric, slo_percentiles):
        if not baseline_histogram.get_statistic_ms(percentile):
            continue
        run_values = [
            [histogram.get_statistic_ms(percentile) for histogram in histograms if histogram.count]
            for histograms in run_histograms
        ]
        change = include_client_error(
            build_change(percentile, baseline_histogram, candidate_histogram),
            min_change=build_change(percentile, baseline_upper, candidate_lower),
            max_change=build_change(percentile, baseline_lower, candidate_upper),
            run_margin=compute_relative_run_margin(run_values, alpha),
        )
        yield replace(
            change,
            is_in_slo=(metric, percentile) in slo_percentiles,
            is_default_summary=(metric, percentile) in _DEFAULT_SUMMARY_PERCENTILES,
        )
        has_user_speed = metric is LatencyMetric.TPOT and change.candidate
        if has_user_speed and percentile in list_user_speed_percentiles(slo_percentiles):
            assert percentile is not None
            is_in_slo = (USER_SPEED_KEY, percentile) in slo_percentiles
            yield _convert_to_user_speed(change, percentile, is_in_slo=is_in_slo)


def _convert_to_user_speed(
    tpot_change: MetricChange, percentile: float, *, is_in_slo: bool
) -> MetricChange:
    """Express a change in TPOT as a rate. It is the same test, so it has the same outcome."""
    speed_change = compute_relative_change(
        MetricType.USER_SPEED,
        name=format_statistic(USER_SPEED_KEY, percentile),
        unit=USER_SPEED_UNIT,
        baseline=convert_user_speed(tpot_change.baseline),
        candidate=convert_user_speed(tpot_change.candidate),
        ratio_interval=tpot_change.inverse_ratio_interval,
        tolerance_percent=0,
    )
    return replace(
        speed_change, exceeds_tolerance=tpot_change.exceeds_tolerance, is_in_slo=is_in_slo
    )


def get_mean_throughput(step_results: Sequence[StepResult], *, use_steady: bool) -> Rate:
    """Return the mean throughput. `use_steady` requires that every compared step has one."""
    rates = [
        select_primary_rate(result.steady if use_steady else result) for result in step_results
    ]
    unit = rates[0].unit.removeprefix("output ")
    return Rate(fmean(rate.value for rate in rates), f"steady {unit}" if use_steady else unit)


def compare_throughput(
    baseline: Sample, candidate: Sample, alpha: float, tolerance_percent: float
) -> Iterator[MetricChange]:
    """Yield the change in a closed loop's throughput, if the samples are comparable.

    The throughput is the concurrency times a response's length divided by its duration, so its
    error follows from the errors of those two.
    """
    use_steady = all(result.steady for result, _ in (*baseline.steps, *candidate.steps))
    has_same_size = (
        baseline.metrics.sent_count == candidate.metrics.sent_count
        or baseline.result.stage == candidate.result.stage
    )
    if not use_steady and not has_same_size:
        return  # The drain is a larger fraction of the shorter step.
    (baseline_throughput, unit), (candidate_throughput, candidate_unit) = (
        get_mean_throughput(sample.step_results, use_steady=use_steady)
        for sample in (baseline, candidate)
    )
    if not baseline_throughput or not candidate_throughput or unit != candidate_unit:
        return
    if not baseline.metrics.e2e.count or not candidate.metrics.e2e.count:
        return
    duration_error = estimate_sampling_error(baseline, candidate, LatencyMetric.E2E)
    length_error = SamplingError(
        variance=sum(
            sample.metrics.length_variance / sample.metrics.succeeded_count
            for sample in (baseline, candidate)
        )
    )
    margin = max(duration_error.get_margin_of_error(alpha), length_error.get_margin_of_error(alpha))
    # A steady window omits the first and last batches. Without it, one response sets the end time.
    concurrency = baseline.result.load.offered
    variance_factor = STEADY_WINDOW_VARIANCE_FACTOR if use_steady else concurrency
    margin *= math.sqrt(1 + concurrency * variance_factor / baseline.metrics.succeeded_count)
    if min(baseline.metrics.succeeded_count, candidate.metrics.succeeded_count) < MIN_REQUEST_COUNT:
        margin = math.inf

    def build_change(baseline_value: float, candidate_value: float) -> MetricChange:
        return compute_relative_change(
            MetricType.THROUGHPUT,
            name="Throughput",
            unit=unit,
            baseline=baseline_value,
            candidate=candidate_value,
            ratio_interval=build_ratio_interval(candidate_value / baseline_value, margin),
            tolerance_percent=tolerance_percent,
        )

    run_values = [
        [get_mean_throughput(run.step_results, use_steady=use_steady).value for run in sample.runs]
        for sample in (baseline, candidate)
    ]
    yield include_client_error(
        build_change(baseline_throughput, candidate_throughput),
        min_change=build_change(
            baseline_throughput / _get_offered_fraction(baseline), candidate_throughput
        ),
        max_change=build_change(
            baseline_throughput, candidate_throughput / _get_offered_fraction(candidate)
        ),
        run_margin=compute_relative_run_margin(run_values, alpha),
    )


def _get_offered_fraction(sample: Sample) -> float:
    """Return the share of the slot time that the client did not lose. Throughput scales with it."""
    lost_fraction = fmean(
        compute_lost_slot_fraction(result.stage, result.load.offered, metrics)
        for result, metrics in sample.steps
    )
    return max(1 - lost_fraction, MIN_OFFERED_FRACTION)
