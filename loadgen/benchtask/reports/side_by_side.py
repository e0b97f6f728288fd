"""Builds tables that have one column for each target or run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean, mean

from benchtask.analysis.comparison.change import format_relative_change
from benchtask.analysis.comparison.matching import describe_pattern
from benchtask.analysis.comparison.metric_changes import (
    USER_SPEED_UNIT,
    format_statistic,
    get_mean_throughput,
    list_slo_percentiles,
    list_user_speed_percentiles,
)
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.planning.load import describe_load_shape
from benchtask.reports.columns.column import Column
from benchtask.reports.columns.latency import get_step_latency
from benchtask.reports.columns.selection import (
    filter_populated_columns,
    select_optional_columns,
)
from benchtask.reports.columns.step import API_MEAN_COLUMNS, CORRECTNESS_COLUMNS
from benchtask.reports.formatting import format_number
from benchtask.reports.series import ResultSeries, format_capacity_load
from benchtask.reports.step_labels import expand_classes, format_step_load
from benchtask.reports.summary import get_target_settings, list_sizing_figures
from benchtask.results.status import TargetInfo
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import USER_SPEED_KEY, LatencyMetric, convert_user_speed

_DEFAULT_PERCENTILES = (50, 99)


@dataclass(frozen=True, kw_only=True)
class ComparisonTable:
    title: str
    target_names: list[str]
    body: list[list[str]]
    """Each row has a label, and then one value for each of `target_names`."""

    @property
    def header(self) -> list[str]:
        return ["", *self.target_names]


def build_comparison_tables(all_series: Sequence[ResultSeries]) -> list[ComparisonTable]:
    """Return a table for each workload that several series share.

    A table has the capacities, and the metrics at the highest load that all its series ran.
    """
    # Results from release 0.1 have a workload label, but no workload key.
    has_workload_keys = all(series.step_results[0].workload_key for series in all_series)
    series_by_workload = defaultdict(list)
    for series in all_series:
        workload_key = series.step_results[0].workload_key if has_workload_keys else None
        series_by_workload[series.workload, workload_key].append(series)
    tables = []
    for (workload, _), compared_series in series_by_workload.items():
        if len(compared_series) == 1:
            continue
        body = _build_capacity_rows(compared_series) + _build_metric_rows(compared_series)
        if body:
            target_names = [series.target_name for series in compared_series]
            tables.append(ComparisonTable(title=workload, target_names=target_names, body=body))
    return tables


def build_settings_table(targets: Sequence[TargetInfo]) -> ComparisonTable | None:
    """Return the settings that differ between `targets`, or None if all are equal."""
    # A target that was never reached has no settings.
    reached_targets = [target for target in targets if get_target_settings(target)]
    all_settings = [get_target_settings(target) for target in reached_targets]
    body = []
    for name in dict.fromkeys(name for settings in all_settings for name in settings):
        values = [settings.get(name, "unknown") for settings in all_settings]
        if len(set(values)) > 1:
            body.append([name, *values])
    if not body:
        return None
    target_names = [target.name for target in reached_targets]
    return ComparisonTable(title="Settings that differ", target_names=target_names, body=body)


def _build_capacity_rows(compared_series: Sequence[ResultSeries]) -> list[list[str]]:
    if not any(series.capacity_step_result for series in compared_series):
        return []
    capacities = [series.capacity for series in compared_series]
    values_by_label = {
        "  Output tokens/s": [
            capacity.output_tokens_per_second if capacity else None for capacity in capacities
        ],
        "  For each accelerator": [
            capacity.output_tokens_per_second_per_accelerator if capacity else None
            for capacity in capacities
        ],
        "  Input tokens/s": [
            capacity.input_tokens_per_second if capacity and capacity.inputs_per_second else None
            for capacity in capacities
        ],
    }
    rows = [["Capacity", *map(format_capacity_load, compared_series)]]
    for label, values in values_by_label.items():
        if any(values):
            rows.append([label, *_format_relative_values(values)])
    all_figures = [
        list_sizing_figures(capacity.sizing) if capacity and capacity.sizing else {}
        for capacity in capacities
    ]
    for label in dict.fromkeys(label for figures in all_figures for label in figures):
        rows.append([f"  {label}", *(figures.get(label, "-") for figures in all_figures)])
    return rows


def _build_metric_rows(compared_series: Sequence[ResultSeries]) -> list[list[str]]:
    """Return the figures at a common load, computed as `benchtask compare` computes them."""
    groups = _find_highest_common_load(compared_series)
    if groups is None:
        return []
    step_results = [step_result for group in groups for step_result in group]
    failed_counts = (sum(result.requests.failed for result in group) for group in groups)
    rows = [
        [f"At {format_step_load(step_results[0])}", *("" for _ in groups)],
        ["  Requests failed", *map(format_number, failed_counts)],
        *_build_throughput_rows(groups),
        *_build_latency_rows(compared_series, groups),
        *_build_class_rows(compared_series, groups),
        *_build_correctness_rows(groups),
    ]
    for column in select_optional_columns(step_results, API_MEAN_COLUMNS):
        values = [_get_mean_value(column, group) for group in groups]
        rows.append([f"  {column.title}", *_format_relative_values(values)])
    return rows


def _build_throughput_rows(groups: Sequence[Sequence[StepResult]]) -> list[list[str]]:
    use_steady = all(step_result.steady for group in groups for step_result in group)
    rates = [get_mean_throughput(group, use_steady=use_steady) for group in groups]
    return [
        [
            f"  Throughput {unit}",
            *_format_relative_values([rate.value if rate.unit == unit else None for rate in rates]),
        ]
        for unit in dict.fromkeys(rate.unit for rate in rates if rate.value)
    ]


def _build_latency_rows(
    compared_series: Sequence[ResultSeries], groups: Sequence[Sequence[StepResult]]
) -> list[list[str]]:
    """Return the user speed and the latencies, at the SLO's percentiles and the default ones."""
    slo_percentiles = list_slo_percentiles(series.slo for series in compared_series)
    all_metrics = list(map(_merge_metrics, compared_series, groups, strict=True))

    def get_values(metric: LatencyMetric, percentile: float) -> list[float | None]:
        return [
            _get_percentile_ms(group, metrics, metric, percentile)
            for group, metrics in zip(groups, all_metrics, strict=True)
        ]

    values_by_label = {
        f"{format_statistic(USER_SPEED_KEY, percentile)} {USER_SPEED_UNIT}": [
            tpot_ms and convert_user_speed(tpot_ms)
            for tpot_ms in get_values(LatencyMetric.TPOT, percentile)
        ]
        for percentile in list_user_speed_percentiles(slo_percentiles)
    }
    for metric in LatencyMetric:
        percentiles = {percentile for key, percentile in slo_percentiles if key == metric}
        is_distinct = any(row.has_distinct_latency(metric) for row in chain.from_iterable(groups))
        if is_distinct and metric is not LatencyMetric.ITL:
            percentiles.update(_DEFAULT_PERCENTILES)
        for percentile in sorted(percentiles):
            label = f"{format_statistic(metric, percentile)} ms"
            values_by_label[label] = get_values(metric, percentile)
    return [
        [f"  {label}", *_format_relative_values(values)]
        for label, values in values_by_label.items()
        if any(values)
    ]


def _build_class_rows(
    compared_series: Sequence[ResultSeries], groups: Sequence[Sequence[StepResult]]
) -> list[list[str]]:
    """Return the figures that the SLO of each class limits, which the mix's total would hide."""
    limits = dict.fromkeys(
        (row.name, key, float(statistic.removeprefix("p")))
        for group in groups
        for row in group[0].classes or ()
        for key, values_by_statistic in (row.slo_percentiles or {}).items()
        for statistic in values_by_statistic
    )
    rows = []
    for class_name, key, percentile in limits:
        is_speed = key == USER_SPEED_KEY
        metric = LatencyMetric.TPOT if is_speed else LatencyMetric(key)
        values = []
        for series, group in zip(compared_series, groups, strict=True):
            class_rows = [row for row in expand_classes(group) if row.name == class_name]
            metrics = _merge_metrics(series, class_rows)
            value = _get_percentile_ms(class_rows, metrics, metric, percentile)
            values.append(convert_user_speed(value) if is_speed and value else value)
        label = f"{format_statistic(key, percentile)} {USER_SPEED_UNIT if is_speed else 'ms'}"
        rows.append([f"  {class_name}: {label}", *_format_relative_values(values)])
    return rows


def _build_correctness_rows(groups: Sequence[Sequence[StepResult]]) -> list[list[str]]:
    """Return no relative changes, since a comparison gives that of correctness in points."""
    percent_column, *count_columns = CORRECTNESS_COLUMNS
    values_by_column = {percent_column: list(map(_get_correct_percent, groups))}
    for column in filter_populated_columns(count_columns, list(chain.from_iterable(groups))):
        values_by_column[column] = [
            sum(column.get_value(result) or 0 for result in group) for group in groups
        ]
    return [
        [f"  {column.title}", *map(column.format_value, values)]
        for column, values in values_by_column.items()
        if any(value is not None for value in values)
    ]


def _get_correct_percent(group: Sequence[StepResult]) -> float | None:
    percents = [result.correct_percent or 0 for result in group]
    checked_counts = [result.checked or 0 for result in group]
    return fmean(percents, weights=checked_counts) if any(checked_counts) else None


def _merge_metrics(series: ResultSeries, group: Sequence[StepResult]) -> StepMetrics | None:
    if not group or any(row.step not in series.metrics_by_step for row in group):
        return None
    return merge_step_metrics(
        series.metrics_by_step[row.step].get_class_metrics(row.name) for row in group
    )


def _get_percentile_ms(
    group: Sequence[StepResult],
    merged_metrics: StepMetrics | None,
    metric: LatencyMetric,
    percentile: float,
) -> float | None:
    """Return None for several steps without histograms, since percentiles cannot be averaged."""
    if merged_metrics:
        histogram = merged_metrics.get_histogram(metric)
        return histogram.get_percentile_ms(percentile) if histogram.count else None
    if len(group) != 1:
        return None
    return get_step_latency(group[0], metric, f"p{percentile:g}")


def _get_mean_value(column: Column, group: Sequence[StepResult]) -> float | None:
    values = [value for value in map(column.get_value, group) if value is not None]
    return mean(values) if values else None


def _find_highest_common_load(
    compared_series: Sequence[ResultSeries],
) -> list[list[StepResult]] | None:
    """Return the conclusive steps of each series at one load that all series ran."""
    group_maps = list(map(_group_by_load, compared_series))
    candidates = [
        [groups_by_load[load] for groups_by_load in group_maps]
        for load in group_maps[0]
        if all(load in groups_by_load for groups_by_load in group_maps)
    ]
    return max(
        candidates,
        key=lambda groups: rank_common_load(list(chain.from_iterable(groups))),
        default=None,
    )


def _group_by_load(series: ResultSeries) -> dict[tuple[str, ...], list[StepResult]]:
    """Group the conclusive steps that a comparison pools. A load keeps its last pattern."""
    groups = defaultdict(list)
    for step_result in series.step_results:
        if step_result.is_conclusive:
            groups[_get_load_key(step_result), describe_pattern(step_result)].append(step_result)
    return {load_key: group for (load_key, _), group in groups.items()}


def _get_load_key(step_result: StepResult) -> tuple[str, ...]:
    """Return the load and its shape as text, which is rounded to ignore floating-point error."""
    return format_step_load(step_result), *describe_load_shape(step_result.stage)


def rank_common_load(step_results: Sequence[StepResult]) -> tuple[bool, float]:
    """Prefer a load that some target sustains to a higher load that overloads all targets."""
    is_sustained = any(
        step_result.slo_met is not False and not step_result.overloaded
        for step_result in step_results
    )
    return is_sustained, step_results[0].load.offered


def _format_relative_values(values: Sequence[float | None]) -> list[str]:
    """Format each value. Those after the first also get their change relative to the first."""
    reference, *other_values = values
    cells = [format_number(reference)]
    for value in other_values:
        change = f" ({format_relative_change(reference, value)})" if reference and value else ""
        cells.append(format_number(value) + change)
    return cells
