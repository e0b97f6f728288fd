"""Formats a comparison of two runs, and renders it for a terminal or as Markdown."""

from collections.abc import Callable
from dataclasses import dataclass

from benchtask.analysis.comparison.change import ChangeOutcome, MetricChange, MetricType
from benchtask.analysis.comparison.comparison import Comparison
from benchtask.analysis.comparison.runs import CONFIDENCE
from benchtask.analysis.comparison.single_run import describe_single_runs
from benchtask.reports.comparison_summary import format_interval, summarize_comparison
from benchtask.reports.formatting import format_cost, format_number, format_percent
from benchtask.reports.markdown import (
    escape_markdown,
    join_blocks,
    render_list,
    render_table,
    render_verdict,
)
from benchtask.reports.summary import Severity, Verdict
from benchtask.reports.terminal_writer import TerminalWriter

_HEADER = ["", "Base", "New", "Change", "Interval", ""]
_METRIC_INDEX = 0
_OUTCOME_INDEX = len(_HEADER) - 1
_TEXT_INDEXES = (_METRIC_INDEX, _OUTCOME_INDEX)
_OUTCOME_LABELS = {
    ChangeOutcome.WORSE: "WORSE",
    ChangeOutcome.BETTER: "better",
    ChangeOutcome.WITHIN_TOLERANCE: "too small to count",
    ChangeOutcome.WITHIN_NOISE: "",
}
# A higher cost is not a regression, so it does not get that label.
_COST_LABELS = _OUTCOME_LABELS | {ChangeOutcome.WORSE: "higher", ChangeOutcome.BETTER: "lower"}
_VALUE_FORMATTERS: dict[MetricType, Callable[[float], str]] = {
    MetricType.SUCCESS: format_percent,
    MetricType.COST: format_cost,
}
_SIGNIFICANT_SEVERITIES = {
    ChangeOutcome.WORSE: Severity.FAILURE,
    ChangeOutcome.BETTER: Severity.SUCCESS,
}


@dataclass(frozen=True, kw_only=True)
class ChangeRow:
    cells: list[str]
    severity: Severity | None
    """None unless the change is significant."""


@dataclass(frozen=True, kw_only=True)
class ChangeTable:
    title: str
    rows: list[ChangeRow]

    @property
    def body(self) -> list[list[str]]:
        return [row.cells for row in self.rows]


@dataclass(frozen=True, kw_only=True)
class ComparisonView:
    """The text of a comparison, which the terminal, Markdown and the HTML page share."""

    summary: str
    verdict: Verdict
    coverage: str
    """States which noise the intervals include."""
    criteria: str
    header: list[str]
    tables: list[ChangeTable]
    notes: list[tuple[str, list[str]]]
    """The heading and the lines of each non-empty list that follows the tables."""


def build_comparison_view(comparison: Comparison) -> ComparisonView:
    return ComparisonView(
        summary=summarize_comparison(comparison),
        verdict=_build_verdict(comparison),
        coverage=_describe_coverage(comparison),
        criteria=(
            "An unmarked change is within noise. "
            f"The tolerance is {comparison.tolerance_percent:g}%."
        ),
        header=_HEADER,
        tables=[
            ChangeTable(
                title=step.label, rows=[_build_row(comparison, change) for change in step.changes]
            )
            for step in comparison.step_comparisons
        ],
        notes=_build_notes(comparison),
    )


def print_comparison(comparison: Comparison) -> None:
    view = build_comparison_view(comparison)
    writer = TerminalWriter()
    for table in view.tables:
        writer.print_section(table.title)
        writer.print_table([view.header], table.body, left_aligned_indexes=_TEXT_INDEXES)
    for heading, lines in view.notes:
        writer.print_section(heading, lines)
    for paragraph in (f"{view.coverage} {view.criteria}", view.summary) if view.tables else ():
        writer.print_blank_line()
        writer.print_paragraph(paragraph)
    writer.print_verdict(view.verdict)


def render_comparison_markdown(comparison: Comparison) -> str:
    view = build_comparison_view(comparison)
    blocks = [render_verdict(view.verdict), escape_markdown(view.summary)]
    significant_changes = [
        [table.title, *row.cells] for table in view.tables for row in table.rows if row.severity
    ]
    if significant_changes:
        text_indexes = [0, *(index + 1 for index in _TEXT_INDEXES)]
        blocks.append(render_table(["Step", *view.header], significant_changes, text_indexes))
    for heading, lines in view.notes:
        blocks += [f"{heading}:", render_list(lines)]
    if view.tables:
        blocks += [view.coverage, "<details><summary>Every change</summary>", view.criteria]
        for table in view.tables:
            blocks.append(f"#### {escape_markdown(table.title)}")
            blocks.append(render_table(view.header, table.body, left_aligned_indexes=_TEXT_INDEXES))
        blocks.append("</details>")
    return join_blocks(blocks)


def _build_verdict(comparison: Comparison) -> Verdict:
    if comparison.regressed is None:
        return Verdict("No verdict", Severity.WARNING, comparison.message)
    if comparison.regressed:
        return Verdict("Regressed", Severity.FAILURE, comparison.message)
    return Verdict("No regression", Severity.SUCCESS, comparison.message)


def _describe_coverage(comparison: Comparison) -> str:
    if comparison.includes_run_variation:
        baseline_count, candidate_count = comparison.run_counts
        return (
            f"The intervals include the noise between runs ({baseline_count} base, "
            f"{candidate_count} new), and hold together with {CONFIDENCE:.0%} confidence."
        )
    return f"{describe_single_runs(comparison)}."


def _build_row(comparison: Comparison, change: MetricChange) -> ChangeRow:
    format_value = _VALUE_FORMATTERS.get(change.metric_type, format_number)
    severity = _SIGNIFICANT_SEVERITIES.get(change.outcome)
    labels = _COST_LABELS if change.metric_type is MetricType.COST else _OUTCOME_LABELS
    label = labels[change.outcome]
    if severity and not comparison.includes_run_variation:
        label += " in this run"
    slo_suffix = " (SLO)" if change.is_in_slo else ""
    cells = [
        f"{change.name} {change.unit}{slo_suffix}",
        format_value(change.baseline),
        format_value(change.candidate),
        change.formatted_difference,
        format_interval(change),
        label,
    ]
    return ChangeRow(cells=cells, severity=severity)


def _build_notes(comparison: Comparison) -> list[tuple[str, list[str]]]:
    # A single blocker is already the verdict's message.
    blockers = comparison.blockers if len(comparison.blockers) > 1 else []
    notes = [
        ("Differences between the runs", list(map(str, comparison.differences))),
        ("Not compared", comparison.skipped_steps),
        ("Reasons for no verdict", blockers),
    ]
    return [(heading, lines) for heading, lines in notes if lines]
