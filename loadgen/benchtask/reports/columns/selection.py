"""Selects the columns that a table shows for a set of steps."""

from collections.abc import Sequence

from benchtask.reports.columns.column import Column
from benchtask.reports.columns.latency import (
    MAIN_METRICS,
    USER_SPEED_COLUMN,
    create_latency_column,
    create_user_speed_column,
)
from benchtask.reports.columns.step import (
    CORRECTNESS_COLUMNS,
    OPTIONAL_COLUMNS,
    REPETITION_COLUMN,
    THROUGHPUT_COLUMNS,
)
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import USER_SPEED_KEY, LatencyMetric

_MEDIAN = "p50"
_DEFAULT_TAIL = "p99"


def filter_populated_columns(
    columns: Sequence[Column], step_results: Sequence[StepResult]
) -> list[Column]:
    """Return the columns that have a value in at least one of `step_results`."""
    return [
        column
        for column in columns
        if any(column.get_value(result) is not None for result in step_results)
    ]


def list_slo_statistics(step_results: Sequence[StepResult], key: str) -> list[str]:
    """Return the percentiles, such as "p95", at which an SLO of `step_results` limits `key`."""
    statistics = {
        statistic
        for result in step_results
        for statistic in (result.slo_percentiles or {}).get(key, ())
    }
    return sorted(statistics, key=lambda statistic: float(statistic.removeprefix("p")))


def select_latency_columns(step_results: Sequence[StepResult]) -> list[Column]:
    """Return the median of each main latency and of the user speed, and the SLO's percentiles.

    A main latency that no SLO limits gets p99.
    """
    speed_statistics = list_slo_statistics(step_results, USER_SPEED_KEY)
    columns = [USER_SPEED_COLUMN]
    columns += [create_user_speed_column(name) for name in speed_statistics if name != _MEDIAN]
    for metric in LatencyMetric:
        statistics = list_slo_statistics(step_results, metric)
        if metric in MAIN_METRICS:
            has_speed_tail = metric is LatencyMetric.TPOT and bool(speed_statistics)
            default_tail = [] if has_speed_tail else [_DEFAULT_TAIL]
            statistics = list(dict.fromkeys([_MEDIAN, *(statistics or default_tail)]))
        columns += [create_latency_column(metric, statistic) for statistic in statistics]
    return filter_populated_columns(columns, step_results)


def select_tail_columns(step_result: StepResult) -> list[Column]:
    """Return each metric's last column, which has the SLO's percentile if there is a limit."""
    return list({column.name: column for column in select_latency_columns([step_result])}.values())


def select_slo_columns(step_result: StepResult) -> list[Column]:
    """Return a column for each latency or speed limit of the step's SLO."""
    return [
        create_user_speed_column(statistic)
        if key == USER_SPEED_KEY
        else create_latency_column(LatencyMetric(key), statistic)
        for key in (USER_SPEED_KEY, *LatencyMetric)
        for statistic in list_slo_statistics([step_result], key)
    ]


def select_main_columns(step_results: Sequence[StepResult]) -> list[Column]:
    throughput_columns = filter_populated_columns(
        [REPETITION_COLUMN, *THROUGHPUT_COLUMNS], step_results
    )
    correctness_columns = filter_populated_columns(CORRECTNESS_COLUMNS, step_results)
    return throughput_columns + select_latency_columns(step_results) + correctness_columns


def select_optional_columns(
    step_results: Sequence[StepResult], columns: Sequence[Column] = OPTIONAL_COLUMNS
) -> list[Column]:
    """Return the populated, relevant `columns` that are not among the main ones."""
    main_names = {column.csv_name for column in select_latency_columns(step_results)}
    return [
        column
        for column in filter_populated_columns(columns, step_results)
        if column.csv_name not in main_names and any(map(column.is_relevant, step_results))
    ]


def select_compact_columns(step_results: Sequence[StepResult]) -> list[Column]:
    return select_main_columns(step_results) + select_optional_columns(step_results)
