"""Charts of latency against throughput, with one point for each step."""

from collections.abc import Sequence

from benchtask.reports.charts.figure import (
    ChartSeries,
    Figure,
    Trace,
    build_axis,
    build_figure,
    build_latency_axis,
    build_limit_trace,
)
from benchtask.reports.charts.step_lines import (
    CAPACITY_SYMBOL,
    Point,
    build_highlight_traces,
    build_line_trace,
    build_repetition_traces,
    group_lines,
)
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import select_primary_rate
from benchtask.spec.latency import LatencyMetric, format_metric

_DEFAULT_PERCENTILE = 99.0


def build_latency_throughput_charts(all_series: Sequence[ChartSeries]) -> list[Figure]:
    figures = (_build_metric_chart(all_series, metric) for metric in LatencyMetric)
    return [figure for figure in figures if figure]


def find_knee(step_results: Sequence[StepResult]) -> StepResult | None:
    """Return the step after which more load adds more latency than throughput.

    `step_results` must be sorted by load. The first and the last conclusive step are never a knee.
    """
    candidates = [
        step_result
        for step_result in step_results
        if _get_mean_e2e_ms(step_result) and step_result.is_conclusive
    ]
    peak = max(
        candidates,
        key=lambda step_result: _get_throughput(step_result) / _get_mean_e2e_ms(step_result),
        default=None,
    )
    return peak if peak in candidates[1:-1] else None


def _build_metric_chart(all_series: Sequence[ChartSeries], metric: LatencyMetric) -> Figure | None:
    """Plot the first percentile that has data, out of those in the SLO and then p99."""
    series_limits = (item.series.slo.latency_limits.get(metric) for item in all_series)
    limits = dict.fromkeys(filter(None, series_limits))
    if metric is LatencyMetric.ITL and not limits:
        return None
    step_results = [result for series in all_series for result in series.series.step_results]
    if not limits and not any(result.has_distinct_latency(metric) for result in step_results):
        return None
    rates = (select_primary_rate(result.effective_throughput) for result in step_results)
    x_title = " or ".join(dict.fromkeys(rate.unit for rate in rates if rate.value))
    for percentile in [*(limit.percentile for limit in limits), _DEFAULT_PERCENTILE]:
        traces = [
            trace for series in all_series for trace in _build_traces(series, metric, percentile)
        ]
        if traces:
            traces += [
                build_limit_trace(limit, traces)
                for limit in limits
                if limit.percentile == percentile
            ]
            title = f"{format_metric(metric)} p{percentile:g}"
            x_axis = build_axis(x_title)
            return build_figure(title, traces, x_axis, build_latency_axis(traces))
    return None


def _build_traces(
    chart_series: ChartSeries, metric: LatencyMetric, percentile: float
) -> list[Trace]:
    """Return the lines of a series, and the markers of their knees and of its capacity."""
    series = chart_series.series
    points = {}
    for step_result in series.step_results:
        latency_ms = chart_series.get_percentile_ms(step_result, metric, percentile)
        if latency_ms is not None and (throughput := _get_throughput(step_result)):
            points[step_result.step] = Point(x=throughput, y=latency_ms)
    lines = group_lines(chart_series, points)
    if not lines:
        return []
    x_unit = select_primary_rate(lines[0][0].effective_throughput).unit
    traces = build_repetition_traces(chart_series, points, x_unit=x_unit, y_unit="ms")
    for line in lines:
        traces.append(build_line_trace(chart_series, line, points, x_unit=x_unit, y_unit="ms"))
        traces += build_highlight_traces(chart_series, find_knee(line), points, "diamond-open")
    return traces + build_highlight_traces(
        chart_series, series.capacity_step_result, points, CAPACITY_SYMBOL
    )


def _get_throughput(step_result: StepResult) -> float:
    return select_primary_rate(step_result.effective_throughput).value


def _get_mean_e2e_ms(step_result: StepResult) -> float:
    return step_result.e2e_ms.mean if step_result.e2e_ms else 0.0
