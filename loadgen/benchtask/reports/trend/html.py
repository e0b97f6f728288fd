"""Renders trends as one self-contained page."""

from collections.abc import Sequence
from typing import Any

from benchtask.analysis.summaries import round_value
from benchtask.analysis.trend.change_points import ChangeKind
from benchtask.analysis.trend.task_trend import MetricTrend, TaskTrend
from benchtask.reports.charts.figure import (
    FAILURE_COLOR,
    SERIES_COLORS,
    TEXT_COLOR,
    Figure,
    build_axis,
    build_figure,
    escape_label,
)
from benchtask.reports.charts.views import ChartView, build_view
from benchtask.reports.html import render_page
from benchtask.reports.trend import summary

_DENSE_RUN_COUNT = 100


def render_trend_html(trends: Sequence[TaskTrend]) -> str:
    chart_views = {
        f"task-{index}": _build_views(trend) for index, trend in enumerate(trends) if trend.series
    }
    return render_page("trend.html", chart_views, trends=trends, summary=summary)


def _build_views(trend: TaskTrend) -> list[ChartView]:
    regressed_keys = {change.key for change in trend.regressions}
    return [
        build_view(
            summary.format_series_title(trend, key),
            [_build_chart(trend, metric_trend) for metric_trend in metric_trends],
            is_default=key in regressed_keys,
        )
        for key, metric_trends in trend.series.items()
    ]


def _build_chart(trend: TaskTrend, metric_trend: MetricTrend) -> Figure:
    runs = [trend.runs[index] for index in metric_trend.values]
    times = [_format_axis_time(trend, index) for index in metric_trend.values]
    traces: list[dict[str, Any]] = [
        {
            "x": times,
            "y": list(map(round_value, metric_trend.values.values())),
            "text": [escape_label(run.name) for run in runs],
            "mode": "markers",
            "marker": {"color": SERIES_COLORS[0], "size": 3 if len(runs) > _DENSE_RUN_COUNT else 6},
            "hovertemplate": "%{y:,.4~r}<br>%{x|%Y-%m-%d %H:%M}<br>run %{text}<extra></extra>",
        }
    ]
    if metric_trend.levels:
        traces.append(
            {
                "x": times,
                "y": list(map(round_value, metric_trend.levels)),
                "mode": "lines",
                "line": {"color": TEXT_COLOR, "width": 1.2, "shape": "hv"},
                "hoverinfo": "skip",
            }
        )
    shapes = []
    for change in metric_trend.changes:
        color = FAILURE_COLOR if change.is_worse else SERIES_COLORS[2]
        end_time = _format_axis_time(trend, change.end_index)
        shape = {"yref": "paper", "y0": 0, "y1": 1, "x0": end_time, "x1": end_time}
        if change.kind is ChangeKind.DRIFT:
            style = {"type": "rect", "fillcolor": color, "opacity": 0.1, "line": {"width": 0}}
            shapes.append(shape | style | {"x0": _format_axis_time(trend, change.start_index)})
        else:
            dash = "dash" if change.kind is ChangeKind.SHIFT else "dot"
            shapes.append(shape | {"type": "line", "line": {"color": color, "dash": dash}})
    metric = metric_trend.metric
    x_axis = build_axis("UTC", type="date", tickformat="", nticks=4)
    return build_figure(metric.name, traces, x_axis, build_axis(metric.unit), shapes=shapes)


def _format_axis_time(trend: TaskTrend, run_index: int) -> str:
    return f"{trend.runs[run_index].time:%Y-%m-%d %H:%M:%S}"
