"""The columns of latency and of user speed."""

from collections.abc import Callable

from benchtask.analysis.summaries import round_value
from benchtask.reports.columns.column import Column
from benchtask.results.step_result import LatencySummary, StepResult
from benchtask.spec.latency import USER_SPEED_KEY, LatencyMetric, convert_user_speed, format_metric

_STATISTIC_GETTERS: dict[str, Callable[[LatencySummary], float]] = {
    "mean": lambda latency: latency.mean,
    "p50": lambda latency: latency.p50,
    "p90": lambda latency: latency.p90,
    "p95": lambda latency: latency.p95,
    "p99": lambda latency: latency.p99,
    "max": lambda latency: latency.max,
}


def get_latency_statistic(latency: LatencySummary | None, statistic: str) -> float | None:
    """Return a statistic such as "mean" or "p99", or None if `latency` does not store it."""
    if latency is None or statistic not in _STATISTIC_GETTERS:
        return None
    return _STATISTIC_GETTERS[statistic](latency)


def get_step_latency(result: StepResult, metric: LatencyMetric, statistic: str) -> float | None:
    """Return a statistic that `result` stores for every latency, or for its SLO."""
    slo_values = (result.slo_percentiles or {}).get(metric, {})
    return slo_values.get(statistic, get_latency_statistic(result.get_latency(metric), statistic))


def get_user_speed(result: StepResult, statistic: str) -> float | None:
    """Return the tokens per second that a share of the requests reached, such as 95% for "p95"."""
    tpot_ms = get_step_latency(result, LatencyMetric.TPOT, statistic)
    slo_values = (result.slo_percentiles or {}).get(USER_SPEED_KEY, {})
    return slo_values.get(statistic, round_value(convert_user_speed(tpot_ms)) if tpot_ms else None)


def create_user_speed_column(statistic: str) -> Column:
    return Column(
        name="Tok/s",
        unit=f"per user {statistic}",
        compact_unit="/user" if statistic == "p50" else f"/user {statistic}",
        csv_name=f"tokens_per_second_per_user_{statistic}",
        get_value=lambda result: get_user_speed(result, statistic),
    )


def create_latency_column(metric: LatencyMetric, statistic: str) -> Column:
    return Column(
        name="Answer" if metric is LatencyMetric.TIME_TO_ANSWER else format_metric(metric),
        unit=f"{statistic} ms",
        compact_unit=statistic,
        csv_name=f"{metric.attribute_name}_ms_{statistic}",
        get_value=lambda result: get_step_latency(result, metric, statistic),
    )


MAIN_METRICS = (LatencyMetric.TTFT, LatencyMetric.TPOT, LatencyMetric.E2E)
USER_SPEED_COLUMN = create_user_speed_column("p50")
USER_SPEED_COLUMNS = [create_user_speed_column(name) for name in ("p50", "p90", "p95", "p99")]
ALL_LATENCY_COLUMNS = [
    create_latency_column(metric, statistic)
    for metric in LatencyMetric
    if metric is not LatencyMetric.TIME_TO_ANSWER
    for statistic in _STATISTIC_GETTERS
]
