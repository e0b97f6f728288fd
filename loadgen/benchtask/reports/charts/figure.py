"""The colors, axes and figure structure that all charts share."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchtask.analysis.summaries import round_value
from benchtask.reports.columns.latency import get_step_latency
from benchtask.reports.formatting import format_number, sanitize_text
from benchtask.reports.series import ResultSeries
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.slo import LatencyLimit

type Figure = dict[str, Any]
type Trace = dict[str, Any]
type Axis = dict[str, Any]

# These colors are distinguishable with common color vision deficiencies. None is red, which is
# reserved for limits and failures.
SERIES_COLORS = (
    "#0b6bcb",
    "#e08a00",
    "#00916e",
    "#b55fa0",
    "#56b4e9",
    "#7a5c3e",
    "#6b7280",
    "#9aa500",
)
FAILURE_COLOR = "#c62f3b"
TEXT_COLOR = "#1c2430"
_DASH_STYLES = ("solid", "dash", "dot")
# Thresholds on the ratio of the largest latency in a chart to the smallest.
_MIN_LOG_AXIS_RATIO = 30
_MIN_DECADE_TICKS_RATIO = 2000
# Chunks that arrive in one read have an ITL near 0, which would add several empty decades.
_MIN_LOG_AXIS_MS = 0.1
_LOG_AXIS_MARGIN = 0.15  # In decades.


@dataclass(frozen=True, kw_only=True)
class ChartSeries:
    """A result series, with its style in the charts."""

    index: int
    series: ResultSeries
    accelerator_counts: dict[int, int | None]
    """By step number."""

    @property
    def color(self) -> str:
        return SERIES_COLORS[self.index % len(SERIES_COLORS)]

    @property
    def dash_style(self) -> str:
        return _DASH_STYLES[self.index // len(SERIES_COLORS) % len(_DASH_STYLES)]

    def get_percentile_ms(
        self, step_result: StepResult, metric: LatencyMetric, percentile: float
    ) -> float | None:
        """Return a percentile from the step's histogram, or else from its stored statistics."""
        latency = step_result.get_latency(metric)
        if latency and (metrics := self.series.metrics_by_step.get(step_result.step)):
            return round_value(metrics.get_histogram(metric).get_percentile_ms(percentile))
        return get_step_latency(
            step_result, metric, "max" if percentile == 100 else f"p{percentile:g}"
        )


def escape_label(text: str) -> str:
    """Escape `text`, because plotly.js interprets HTML tags in every label."""
    return html.escape(sanitize_text(text), quote=False)


def build_figure(
    title: str, traces: list[Trace], x_axis: Axis, y_axis: Axis, **layout: Any
) -> Figure:
    return {"title": title, "data": traces, "layout": {"xaxis": x_axis, "yaxis": y_axis, **layout}}


def build_axis(title: str, **attributes: Any) -> Axis:
    return {"title": {"text": title}, **attributes}


def build_latency_axis(traces: list[Trace]) -> Axis:
    """Use a logarithmic axis if an overloaded step would flatten the others on a linear one."""
    values = [value for trace in traces for value in trace["y"] if value >= _MIN_LOG_AXIS_MS]
    if not values or max(values) < _MIN_LOG_AXIS_RATIO * min(values):
        return build_axis("ms")
    # For plotly.js, "D2" means ticks at 1, 2 and 5 in each decade, and 1 means one in each decade.
    tick_interval = "D2" if max(values) < _MIN_DECADE_TICKS_RATIO * min(values) else 1
    log_range = [
        math.log10(min(values)) - _LOG_AXIS_MARGIN,
        math.log10(max(values)) + _LOG_AXIS_MARGIN,
    ]
    return build_axis("ms, logarithmic", type="log", dtick=tick_interval, range=log_range)


def build_limit_trace(limit: LatencyLimit, traces: Sequence[Trace]) -> Trace:
    """Return a horizontal line at the SLO limit, which spans the x values of `traces`."""
    return {
        "x": [0, max(x for trace in traces for x in trace["x"])],
        "y": [limit.max_ms, limit.max_ms],
        **build_limit_style(f"  SLO {format_number(limit.max_ms)} ms at p{limit.percentile:g}"),
    }


def build_limit_style(label: str) -> Trace:
    """Return the style of a line of two points, with `label` at the first."""
    return {
        "mode": "lines+markers+text",
        "marker": {"size": 4, "opacity": 0},  # Its size sets the distance of the label.
        "text": [label, ""],
        "textposition": "top right",
        "textfont": {"color": FAILURE_COLOR},
        "line": {"color": FAILURE_COLOR, "dash": "dash", "width": 1.2},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }
