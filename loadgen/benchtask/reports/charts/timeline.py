"""Charts of one step over time."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchtask.analysis.summaries import round_value
from benchtask.metrics.timeline import Timeline
from benchtask.reports.charts.figure import (
    FAILURE_COLOR,
    SERIES_COLORS,
    Axis,
    Figure,
    Trace,
    build_axis,
    build_figure,
)
from benchtask.results.step_result import StepResult

_MIN_INTERVAL_COUNT = 2
# With fewer requests in an interval, a rate shows only whether a request happened to end in it.
_MIN_REQUESTS_PER_INTERVAL = 10
_MIN_MERGED_INTERVAL_COUNT = 8
_MIN_AUTO_TICK_COUNT = 8  # Below this, plotly.js may choose fractional ticks.
_NS_PER_SECOND = 1e9
_NS_PER_MS = 1e6
_RAMP_COLOR = "#8892a0"


def build_timeline_charts(step_result: StepResult, timeline: Timeline) -> list[Figure]:
    """Return the charts of in-flight requests, throughput, latency, completions and replicas."""
    interval_count = len(timeline.sent)
    if interval_count < _MIN_INTERVAL_COUNT:
        return []
    edges_seconds = np.arange(interval_count + 1) * timeline.interval_ns / _NS_PER_SECOND
    in_flight_trace = _build_trace(edges_seconds[1:], timeline.get_in_flight_counts())

    group_starts = _get_group_starts(timeline)
    group_edges_seconds = edges_seconds[[*group_starts, interval_count]]
    widths_seconds = np.diff(group_edges_seconds)
    midpoints_seconds = group_edges_seconds[:-1] + widths_seconds / 2

    def sum_groups(values: list[int]) -> Any:
        return np.add.reduceat(values, group_starts)

    output_trace = _build_trace(midpoints_seconds, sum_groups(timeline.tokens) / widths_seconds)

    sample_counts = sum_groups(timeline.succeeded_by_send_time)
    latency_sums_ms = sum_groups(timeline.first_response_sum_ns) / _NS_PER_MS
    latency_title = f"Mean {'TTFT' if step_result.ttft_ms else 'E2E'}, by time sent"
    latency_trace = _build_trace(
        midpoints_seconds,
        latency_sums_ms / np.where(sample_counts, sample_counts, np.nan),
        mode="lines+markers",
        marker={"size": 4},
    )

    failure_rates = sum_groups(timeline.failed) / widths_seconds
    success_rates = sum_groups(timeline.ended) / widths_seconds - failure_rates
    completion_title = "Succeeded"
    completion_traces = [_build_trace(midpoints_seconds, success_rates)]
    if failure_rates.any():
        completion_title = "Succeeded, and failed in red"
        completion_traces.append(_build_trace(midpoints_seconds, failure_rates, FAILURE_COLOR))

    step_seconds = float(edges_seconds[-1])
    shapes = list(_iter_period_shapes(step_result))
    x_axis = build_axis("seconds", range=[0, step_seconds])
    replica_traces = list(_iter_replica_traces(step_result, step_seconds))
    charts = [
        ("In flight", _build_count_axis("requests", [in_flight_trace]), [in_flight_trace]),
        ("Output", build_axis("tokens/s"), [output_trace]),
        (latency_title, build_axis("ms"), [latency_trace]),
        (completion_title, build_axis("requests/s"), completion_traces),
        ("Ready replicas", _build_count_axis("replicas", replica_traces), replica_traces),
    ]
    return [
        build_figure(title, traces, x_axis, y_axis, shapes=shapes)
        for title, y_axis, traces in charts
        if any(any(trace["y"]) for trace in traces)
    ]


def _build_count_axis(title: str, traces: list[Trace]) -> Axis:
    """Return an axis whose ticks are integers."""
    max_count = max((value for trace in traces for value in trace["y"]), default=0)
    return build_axis(title, dtick=1) if max_count < _MIN_AUTO_TICK_COUNT else build_axis(title)


def _get_group_starts(timeline: Timeline) -> list[int]:
    """Return the first interval of each group of intervals that is drawn as one point."""
    interval_count = len(timeline.sent)
    group_count = max(sum(timeline.ended) // _MIN_REQUESTS_PER_INTERVAL, _MIN_MERGED_INTERVAL_COUNT)
    return list(range(0, interval_count, math.ceil(interval_count / group_count)))


def _iter_replica_traces(step_result: StepResult, step_seconds: float) -> Iterator[Trace]:
    if (usage := step_result.replica_usage) and (changes := usage.changes):
        yield _build_trace(
            [*(change.seconds for change in changes), step_seconds],
            [*(change.ready for change in changes), changes[-1].ready],
            line={"color": SERIES_COLORS[0], "width": 1.6, "shape": "hv"},
        )


def _build_trace(
    times_seconds: Iterable[float],
    values: Iterable[float],
    color: str = SERIES_COLORS[0],
    **overrides: Any,
) -> Trace:
    return {
        "x": list(map(round_value, times_seconds)),
        "y": [None if math.isnan(value) else round_value(value) for value in values],
        "name": "",
        "mode": "lines",
        "line": {"color": color, "width": 1.6},
        "connectgaps": True,
        "hovertemplate": "%{y:,.4~r} at %{x:.1f} s<extra></extra>",
        **overrides,
    }


def _iter_period_shapes(step_result: StepResult) -> Iterator[dict[str, Any]]:
    if ramp_seconds := step_result.stage.ramp_seconds:
        yield _build_period_shape(0, ramp_seconds, _RAMP_COLOR)
    if step_result.slo_over_time:
        for outage in step_result.slo_over_time.outages or ():
            yield _build_period_shape(outage.start_seconds, outage.duration_seconds, FAILURE_COLOR)


def _build_period_shape(
    start_seconds: float, duration_seconds: float, color: str
) -> dict[str, Any]:
    return {
        "type": "rect",
        "yref": "paper",
        "x0": start_seconds,
        "x1": start_seconds + duration_seconds,
        "y0": 0,
        "y1": 1,
        "fillcolor": color,
        "opacity": 0.2,
        # The border keeps a short outage of a long step visible.
        "line": {"width": 2, "color": color},
        "layer": "below",
    }
