"""Draws a series as lines with one point for each step."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchtask.analysis.comparison.matching import describe_pattern
from benchtask.reports.charts.figure import TEXT_COLOR, ChartSeries, Trace, escape_label
from benchtask.reports.step_labels import format_step_load
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import select_primary_rate

CAPACITY_SYMBOL = "circle-open"
_MIN_POINTS_FOR_SMALL_MARKERS = 16
_REPETITION_OPACITY = 0.35


class Point(NamedTuple):
    x: float
    y: float


def select_line_steps(chart_series: ChartSeries, points: Mapping[int, Point]) -> list[StepResult]:
    """Return the steps whose numbers are in `points`, with one repetition of each load.

    That is the capacity's step or else the worst repetition, so a fast outlier is never on a line.
    """
    capacity_result = chart_series.series.capacity_step_result

    def rank_repetition(step_result: StepResult) -> tuple[bool, bool, bool, float]:
        return (
            step_result is not capacity_result,
            step_result.slo_met is not False and not step_result.overloaded,
            bool(step_result.partial),
            select_primary_rate(step_result.effective_throughput).value,
        )

    groups = defaultdict(list)
    for step_result in chart_series.series.step_results:
        if step_result.step in points:
            load = format_step_load(step_result), describe_pattern(step_result)
            groups[load if step_result.repetition else step_result.step].append(step_result)
    return [min(group, key=rank_repetition) for group in groups.values()]


def group_lines(chart_series: ChartSeries, points: Mapping[int, Point]) -> list[list[StepResult]]:
    """Return a line for each load type, with its steps sorted by load."""
    lines = defaultdict(list)
    for step_result in select_line_steps(chart_series, points):
        lines[step_result.stage.load_type].append(step_result)
    return [
        sorted(line, key=lambda step_result: step_result.load.offered) for line in lines.values()
    ]


def build_point_trace(
    chart_series: ChartSeries, step_results: Sequence[StepResult], points: Mapping[int, Point]
) -> Trace:
    """Return the coordinates of `step_results`, with the index by which the legend hides them."""
    return {
        "x": [points[step_result.step].x for step_result in step_results],
        "y": [points[step_result.step].y for step_result in step_results],
        "meta": chart_series.index,
    }


def build_line_trace(
    chart_series: ChartSeries,
    step_results: Sequence[StepResult],
    points: Mapping[int, Point],
    *,
    x_unit: str,
    y_unit: str,
) -> Trace:
    target_name = escape_label(chart_series.series.target_name)
    return build_point_trace(chart_series, step_results, points) | {
        "text": [
            f"{target_name}<br>step {step_result.step}, {format_step_load(step_result)}"
            for step_result in step_results
        ],
        "hovertemplate": (
            f"%{{text}}<br>%{{y:,.4~r}} {y_unit}<br>at %{{x:,.4~r}} {x_unit}<extra></extra>"
        ),
        "mode": "lines+markers",
        "line": {"color": chart_series.color, "dash": chart_series.dash_style},
        "marker": {
            "symbol": [_get_marker_symbol(step_result) for step_result in step_results],
            "size": 8 if len(step_results) < _MIN_POINTS_FOR_SMALL_MARKERS else 5,
        },
    }


def build_repetition_traces(
    chart_series: ChartSeries, points: Mapping[int, Point], *, x_unit: str, y_unit: str
) -> list[Trace]:
    """Return translucent markers for the repetitions that are on no line, if there are any."""
    line_steps = {step_result.step for step_result in select_line_steps(chart_series, points)}
    step_results = [
        step_result
        for step_result in chart_series.series.step_results
        if step_result.step in points and step_result.step not in line_steps
    ]
    if not step_results:
        return []
    trace = build_line_trace(chart_series, step_results, points, x_unit=x_unit, y_unit=y_unit)
    return [trace | {"mode": "markers", "opacity": _REPETITION_OPACITY}]


def build_highlight_traces(
    chart_series: ChartSeries,
    step_result: StepResult | None,
    points: Mapping[int, Point],
    symbol: str,
) -> list[Trace]:
    """Return a large marker around the point of `step_result`, if it has one."""
    if step_result is None or step_result.step not in points:
        return []
    marker = {"symbol": symbol, "size": 17, "color": TEXT_COLOR, "line": {"width": 1.4}}
    style = {"mode": "markers", "marker": marker, "hoverinfo": "skip"}
    return [build_point_trace(chart_series, [step_result], points) | style]


def _get_marker_symbol(step_result: StepResult) -> str:
    if not step_result.is_conclusive:
        return "square-open"
    return "x" if step_result.slo_met is False else "circle"
