"""Groups the charts into views. Each section of the page draws one selected view at a time."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from benchtask.reports.charts.figure import ChartSeries, Figure
from benchtask.reports.charts.frontier import build_frontier_charts
from benchtask.reports.charts.latency_throughput import build_latency_throughput_charts
from benchtask.reports.charts.percentiles import build_percentile_charts
from benchtask.reports.charts.timeline import build_timeline_charts
from benchtask.reports.deployment import get_deployment_size
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.runs import ReportRun
from benchtask.reports.step_labels import format_step_load


class ChartView(TypedDict):
    """One option of a section's menu, as report.js reads it."""

    label: str
    figures: list[Figure]
    isDefault: bool


def build_chart_series(runs: Sequence[ReportRun]) -> list[ChartSeries]:
    all_series: list[ChartSeries] = []
    for run in runs:
        for series in run.series:
            chart_series = ChartSeries(
                index=len(all_series),
                series=series,
                accelerator_counts={
                    step_result.step: get_deployment_size(run.result, step_result).accelerator_count
                    for step_result in series.step_results
                },
            )
            all_series.append(chart_series)
    return all_series


def build_chart_views(all_series: Sequence[ChartSeries]) -> dict[str, list[ChartView]]:
    """Return the non-empty views by the `data-views` attribute of their section."""
    views_by_section = {
        "percentiles": [
            build_view(chart_series.series.title, build_percentile_charts(chart_series))
            for chart_series in all_series
        ],
        "timeline": list(_build_timeline_views(all_series)),
    }
    # These charts have a point for each step, and a single point shows no relation.
    if sum(len(chart_series.series.step_results) for chart_series in all_series) > 1:
        views_by_section |= {
            "frontier": [build_view("", build_frontier_charts(all_series))],
            "latency-throughput": [build_view("", build_latency_throughput_charts(all_series))],
        }
    return {
        section: non_empty_views
        for section, views in views_by_section.items()
        if (non_empty_views := [view for view in views if view["figures"]])
    }


def _build_timeline_views(all_series: Sequence[ChartSeries]) -> Iterator[ChartView]:
    for chart_series in all_series:
        series = chart_series.series
        series_prefix = f"{series.title}, " if len(all_series) > 1 else ""
        for step_result in series.step_results:
            if metrics := series.metrics_by_step.get(step_result.step):
                label = f"Step {step_result.step}: {series_prefix}{format_step_load(step_result)}"
                if step_result.partial:
                    label += " (partial)"
                figures = build_timeline_charts(step_result, metrics.timeline)
                yield build_view(
                    label, figures, is_default=step_result is series.capacity_step_result
                )


def build_view(label: str, figures: list[Figure], *, is_default: bool = False) -> ChartView:
    return ChartView(label=sanitize_text(label), figures=figures, isDefault=is_default)
