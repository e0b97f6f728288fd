"""The chart of throughput per accelerator against user speed, with its Pareto frontier."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from benchtask.analysis.mix import MIN_SUCCESS_PERCENT
from benchtask.analysis.summaries import round_value
from benchtask.reports.charts.figure import (
    ChartSeries,
    Figure,
    Trace,
    build_axis,
    build_figure,
    build_limit_style,
)
from benchtask.reports.charts.step_lines import (
    CAPACITY_SYMBOL,
    Point,
    build_highlight_traces,
    build_line_trace,
    build_point_trace,
    build_repetition_traces,
    group_lines,
    select_line_steps,
)
from benchtask.reports.step_labels import format_load_cell
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import MEDIAN_PERCENTILE, LatencyMetric, convert_user_speed

_FRONTIER_COLOR = "rgba(100, 116, 139, 0.22)"
_FRONTIER_WIDTH = 14
_AXIS_MARGIN_FACTOR = 1.12  # Leaves room for the labels of the outermost points.


def build_frontier_charts(all_series: Sequence[ChartSeries]) -> list[Figure]:
    """Return the chart, or none if no step has a TPOT.

    The speed is at the percentile of a speed or TPOT limit that all series share, or the median.
    """
    limits = {item.series.slo.latency_limits.get(LatencyMetric.TPOT) for item in all_series}
    limit = limits.pop() if len(limits) == 1 else None
    if limit and (figure := _build_chart(all_series, limit.percentile)):
        speed = convert_user_speed(limit.max_ms)
        _add_limit_line(figure, speed, f"SLO {speed:,.4g} ")
        return [figure]
    figure = _build_chart(all_series, MEDIAN_PERCENTILE)
    return [figure] if figure else []


def find_frontier(points: Sequence[Point]) -> list[Point]:
    """Return the points that no other point exceeds on one axis and matches on the other."""
    frontier: list[Point] = []
    for point in sorted(points, reverse=True):
        if not frontier or point.y > frontier[-1].y:
            frontier.append(point)
    return frontier


def _build_chart(all_series: Sequence[ChartSeries], percentile: float) -> Figure | None:
    all_points = [_measure_points(series, percentile) for series in all_series]
    if not any(all_points):
        return None
    title = "Output tokens/s of the whole deployment, since an accelerator count is unknown"
    y_unit = "output tokens/s"
    # One axis cannot have two units, so a single unknown count selects the totals.
    if all(
        series.accelerator_counts[step]
        for series, points in zip(all_series, all_points, strict=True)
        for step in points
    ):
        title = "Output tokens/s per accelerator"
        y_unit = "tokens/s per accelerator"
        all_points = list(map(_divide_by_accelerators, all_series, all_points, strict=True))
    x_unit = f"tokens/s per user, p{percentile:g}"
    traces = _build_frontier_traces(all_series, all_points)
    for series, points in zip(all_series, all_points, strict=True):
        for line in group_lines(series, points):
            traces.append(build_line_trace(series, line, points, x_unit=x_unit, y_unit=y_unit))
        traces += build_repetition_traces(series, points, x_unit=x_unit, y_unit=y_unit)
        capacity_result = series.series.capacity_step_result
        traces += build_highlight_traces(series, capacity_result, points, CAPACITY_SYMBOL)
    traces += map(_build_label_trace, all_series, all_points, strict=True)
    max_x, max_y = (max(value for trace in traces for value in trace[key]) for key in "xy")
    return build_figure(
        title,
        traces,
        build_axis(x_unit, range=[0, _AXIS_MARGIN_FACTOR * max_x]),
        build_axis(y_unit, range=[0, _AXIS_MARGIN_FACTOR * max_y]),
    )


def _measure_points(chart_series: ChartSeries, percentile: float) -> dict[int, Point]:
    """Return the user speed and the total output rate, by step number."""
    points = {}
    for step_result in chart_series.series.step_results:
        tpot_ms = chart_series.get_percentile_ms(step_result, LatencyMetric.TPOT, percentile)
        throughput = step_result.effective_throughput
        if tpot_ms and throughput and throughput.output_tokens_per_second:
            points[step_result.step] = Point(
                x=round_value(convert_user_speed(tpot_ms)), y=throughput.output_tokens_per_second
            )
    return points


def _divide_by_accelerators(
    chart_series: ChartSeries, points: Mapping[int, Point]
) -> dict[int, Point]:
    return {
        step: Point(x=point.x, y=round_value(point.y / accelerator_count))
        for step, point in points.items()
        if (accelerator_count := chart_series.accelerator_counts[step])
    }


def _is_sustained(step_result: StepResult) -> bool:
    """A server that queues or rejects requests streams the others fast, so its speed misleads."""
    if step_result.slo_met is not None:
        return step_result.slo_met
    requests = step_result.requests
    ended_count = requests.succeeded + requests.failed
    has_failures = 100 * requests.succeeded < MIN_SUCCESS_PERCENT * ended_count
    return step_result.is_conclusive and not (step_result.overloaded or has_failures)


def _build_frontier_traces(
    all_series: Sequence[ChartSeries], all_points: Sequence[Mapping[int, Point]]
) -> list[Trace]:
    """Return a frontier for each workload, because a shorter prompt is not a better deployment."""
    points_by_workload = defaultdict(list)
    for chart_series, points in zip(all_series, all_points, strict=True):
        for step_result in select_line_steps(chart_series, points):
            if _is_sustained(step_result):
                workload = step_result.workload, step_result.workload_key
                points_by_workload[workload].append(points[step_result.step])
    return [
        {
            "x": [point.x for point in frontier],
            "y": [point.y for point in frontier],
            "mode": "lines+markers",
            "line": {"color": _FRONTIER_COLOR, "width": _FRONTIER_WIDTH},
            "marker": {"color": _FRONTIER_COLOR, "size": 1.5 * _FRONTIER_WIDTH},
            "hoverinfo": "skip",
        }
        for frontier in map(find_frontier, points_by_workload.values())
    ]


def _build_label_trace(chart_series: ChartSeries, points: Mapping[int, Point]) -> Trace:
    """Label each point with its load. Of labels that overlap, report.js prefers the last."""
    series = chart_series.series
    step_results = sorted(
        select_line_steps(chart_series, points),
        key=lambda step_result: step_result is series.capacity_step_result,
    )
    return build_point_trace(chart_series, step_results, points) | {
        "mode": "markers+text",
        "marker": {"size": 12, "opacity": 0},  # Its size sets the distance of the label.
        "text": [format_load_cell(step_result) for step_result in step_results],
        "textposition": "top right",
        "textfont": {"color": chart_series.color},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _add_limit_line(figure: Figure, speed: float, label: str) -> None:
    x_range, y_range = (figure["layout"][key]["range"] for key in ("xaxis", "yaxis"))
    x_range[1] = max(x_range[1], _AXIS_MARGIN_FACTOR * speed)
    coordinates = {"x": [speed, speed], "y": y_range}
    figure["data"].append(coordinates | build_limit_style(label) | {"textposition": "top left"})
