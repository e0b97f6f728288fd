"""Renders results as one self-contained HTML page, which needs no network access."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files

import jinja2

from benchtask import __version__
from benchtask.analysis.comparison.comparison import Comparison
from benchtask.analysis.comparison.runs import compare_runs
from benchtask.errors import InvalidInputError
from benchtask.reports.charts.views import ChartView, build_chart_series, build_chart_views
from benchtask.reports.comparison import ComparisonView, build_comparison_view
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.html_context import (
    build_capacity_card,
    build_run_context,
    build_series_context,
)
from benchtask.reports.run_names import COMPARISON_SIDES
from benchtask.reports.runs import ReportRun, build_report_runs, collect_series, collect_targets
from benchtask.reports.side_by_side import build_comparison_tables, build_settings_table
from benchtask.reports.summary import SectionKind
from benchtask.results.run_result import RunResult


def render_html(results: Sequence[RunResult]) -> str:
    """Render the report. That of two comparable results starts with a summary of the changes."""
    comparison = None
    match results:
        case [baseline, candidate]:
            with suppress(InvalidInputError):
                comparison = build_comparison_view(compare_runs(baseline, candidate))
    return _render_page(build_report_runs(results), comparison, is_comparison_page=False)


def render_comparison_html(comparison: Comparison) -> str:
    runs = build_report_runs([comparison.baseline, comparison.candidate], COMPARISON_SIDES)
    return _render_page(runs, build_comparison_view(comparison), is_comparison_page=True)


def _render_page(
    runs: Sequence[ReportRun], comparison: ComparisonView | None, *, is_comparison_page: bool
) -> str:
    all_series = collect_series(runs)
    all_chart_series = build_chart_series(runs)
    return render_page(
        "report.html",
        build_chart_views(all_chart_series),
        comparison=comparison,
        is_comparison_page=is_comparison_page,
        runs=[build_run_context(run) for run in runs],
        all_series=[build_series_context(series) for series in all_series],
        capacity_cards=[card for card in map(build_capacity_card, all_series) if card],
        comparison_tables=build_comparison_tables(all_series),
        settings_table=build_settings_table(collect_targets(runs)),
        all_chart_series=all_chart_series,
        has_repetitions=any(row.repetition for run in runs for row in run.result.status.results),
        SectionKind=SectionKind,
    )


def render_page(
    template_name: str, chart_views: dict[str, list[ChartView]], **context: object
) -> str:
    """Render a template that uses layout.html."""
    plotly_path = files("plotly") / "package_data" / "plotly.min.js"
    template = _create_environment().get_template(template_name)
    return template.render(
        chart_views=chart_views,
        plotly_source=plotly_path.read_text(encoding="utf-8") if chart_views else "",
        version=__version__,
        **context,
    )


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("benchtask.reports", "page"),
        autoescape=True,
        finalize=_sanitize_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _sanitize_value(value: object) -> object:
    # Rendered markup is a subclass of str, and must keep its line breaks.
    return sanitize_text(value) if type(value) is str else value
