"""Charts of latency by percentile, with one line for each step."""

import math

from benchtask.reports.charts.figure import (
    ChartSeries,
    Figure,
    Trace,
    build_axis,
    build_figure,
    build_latency_axis,
    build_limit_trace,
)
from benchtask.reports.step_labels import format_step_load
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import MEDIAN_PERCENTILE, LatencyMetric, format_metric

_PERCENTILES = (1, 10, 25, 40, 50, 60, 70, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.8, 99.9)
_TICK_PERCENTILES = (50, 90, 99, 99.9)
_MIN_TAIL_SAMPLES = 0.999  # One sample, less a margin for floating-point error.
_SINGLE_STEP_SCALE_FRACTION = 0.7
_LIMIT_LABEL_STYLE = {"text": ["", "SLO"], "textposition": "bottom left"}


def build_percentile_charts(chart_series: ChartSeries) -> list[Figure]:
    """Return a chart for each latency metric. A step with a higher load has a darker line."""
    step_results = sorted(
        chart_series.series.step_results,
        key=lambda step_result: (step_result.stage.load_type, step_result.load.offered),
    )
    x_axis = build_axis(
        "percentile",
        tickvals=[_to_log_percentile(percentile) for percentile in _TICK_PERCENTILES],
        ticktext=[f"p{percentile}" for percentile in _TICK_PERCENTILES],
    )
    figures = []
    for metric in LatencyMetric:
        traces = []
        for rank, step_result in enumerate(step_results):
            if latencies := _get_latencies_by_percentile(chart_series, step_result, metric):
                traces.append(
                    _build_trace(step_result, latencies, _get_line_color(rank, len(step_results)))
                )
        if not traces:
            continue
        if limit := chart_series.series.slo.latency_limits.get(metric):
            traces.append(build_limit_trace(limit, traces) | _LIMIT_LABEL_STYLE)
        figures.append(
            build_figure(format_metric(metric), traces, x_axis, build_latency_axis(traces))
        )
    return figures


def _get_latencies_by_percentile(
    chart_series: ChartSeries, step_result: StepResult, metric: LatencyMetric
) -> dict[float, float]:
    """Return the known percentiles, except tail percentiles with no sample above them."""
    latency = step_result.get_latency(metric)
    if latency is None or not step_result.has_distinct_latency(metric):
        return {}
    latencies = {}
    for percentile in _PERCENTILES:
        tail_sample_count = latency.count * (100 - percentile) / 100
        if percentile <= MEDIAN_PERCENTILE or tail_sample_count > _MIN_TAIL_SAMPLES:
            latency_ms = chart_series.get_percentile_ms(step_result, metric, percentile)
            if latency_ms is not None:
                latencies[percentile] = latency_ms
    return latencies


def _build_trace(
    step_result: StepResult, latencies_by_percentile: dict[float, float], color: str
) -> Trace:
    partial_suffix = ", partial" if step_result.partial else ""
    return {
        "x": [_to_log_percentile(percentile) for percentile in latencies_by_percentile],
        "y": list(latencies_by_percentile.values()),
        "customdata": list(latencies_by_percentile),
        "name": f"{format_step_load(step_result)} (step {step_result.step}{partial_suffix})",
        "hovertemplate": "%{fullData.name}<br>p%{customdata}: %{y:,} ms<extra></extra>",
        "mode": "lines" if len(latencies_by_percentile) > 1 else "markers",
        "line": {"color": color},
    }


def _get_line_color(load_rank: int, step_count: int) -> str:
    """Interpolate from light green for the lowest load to dark violet for the highest."""
    color_scale_fraction = (
        load_rank / (step_count - 1) if step_count > 1 else _SINGLE_STEP_SCALE_FRACTION
    )
    hue = 165 + 95 * color_scale_fraction
    lightness = 58 - 28 * color_scale_fraction
    return f"hsl({hue:.0f},65%,{lightness:.0f}%)"


def _to_log_percentile(percentile: float) -> float:
    """Map p90 to 1, p99 to 2 and so on, which expands the tail on the x axis."""
    return round(-math.log10(1 - percentile / 100), 4)
