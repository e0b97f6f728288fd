"""Prints the step tables and the verdict of a result."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from benchtask.reports.columns.column import format_cells, format_step_row
from benchtask.reports.columns.selection import select_main_columns, select_optional_columns
from benchtask.reports.columns.server import SERVER_DETAIL_COLUMNS
from benchtask.reports.columns.step import OPTIONAL_COLUMNS
from benchtask.reports.runs import (
    build_report_runs,
    build_run_series,
    collect_series,
    collect_targets,
)
from benchtask.reports.series import ResultSeries
from benchtask.reports.side_by_side import build_comparison_tables, build_settings_table
from benchtask.reports.step_labels import format_step_cell, get_load_heading
from benchtask.reports.summary import (
    SectionKind,
    build_detail_sections,
    build_summary_sections,
    build_verdict,
)
from benchtask.reports.terminal_writer import INDENT, TerminalWriter
from benchtask.results.run_result import RunResult
from benchtask.results.status import TargetInfo
from benchtask.results.step_result import StepResult

MAX_NAME_WIDTH = 40


def print_results(results: Sequence[RunResult]) -> None:
    """Print each result, and then compare them side by side if there are several."""
    if len(results) == 1:
        _print_run(TerminalWriter(), results[0])
        return
    writer = TerminalWriter()
    runs = build_report_runs(results)
    for run in runs:
        writer.print_section(f"=== {run.name} ===")
        _print_run(writer, run.result)
    _print_comparison_tables(writer, collect_series(runs), collect_targets(runs))


def _print_run(writer: TerminalWriter, result: RunResult) -> None:
    status = result.status
    all_series = build_run_series(result)
    for series in all_series:
        has_latencies = any(step_result.e2e_ms for step_result in series.step_results)
        writer.print_blank_line()
        writer.print_paragraph(" (latencies in ms)" if has_latencies else "", prefix=series.title)
        _print_main_table(writer, series.table_rows)
        _print_optional_table(writer, series.table_rows)
    for section in build_detail_sections(status):
        if all_series or section.kind is SectionKind.FAILURES:
            writer.print_section(section.heading, section.lines)
    _print_comparison_tables(writer, all_series, status.targets)
    for section in build_summary_sections(status):
        writer.print_section(section.heading, section.lines)
    writer.print_verdict(build_verdict(status))


def _print_main_table(writer: TerminalWriter, step_results: Sequence[StepResult]) -> None:
    columns = select_main_columns(step_results)
    outcome_heading = (
        "SLO" if any(step_result.slo_met is not None for step_result in step_results) else ""
    )
    names = ["", "", *(column.name for column in columns), ""]
    units = [column.compact_unit or column.unit for column in columns]
    header = ["Step", get_load_heading(step_results), *units, outcome_heading]
    body = [format_step_row(columns, step_result) for step_result in step_results]
    outcome_index = len(header) - 1
    writer.print_table([names, header], body, left_aligned_indexes=[outcome_index])


def _print_optional_table(writer: TerminalWriter, step_results: Sequence[StepResult]) -> None:
    if columns := select_optional_columns(step_results, OPTIONAL_COLUMNS + SERVER_DETAIL_COLUMNS):
        header = ["Step", *(column.title for column in columns)]
        body = [
            [format_step_cell(step_result), *format_cells(columns, step_result)]
            for step_result in step_results
        ]
        writer.print_blank_line()
        writer.print_table([header], body)


def _print_comparison_tables(
    writer: TerminalWriter, all_series: Sequence[ResultSeries], targets: Sequence[TargetInfo]
) -> None:
    for table in build_comparison_tables(all_series):
        writer.print_section(f"Side by side: {table.title}")
        header = [_truncate_name(name) for name in table.header]
        writer.print_table([header], table.body, left_aligned_indexes=[0])
    settings_table = build_settings_table(targets)
    if all_series and settings_table:
        writer.print_section(settings_table.title)
        for setting, *values in settings_table.body:
            named_values = zip(settings_table.target_names, values, strict=True)
            text = ", ".join(f"{value} ({name})" for name, value in named_values)
            writer.print_paragraph(f"{setting}: {text}", indent=INDENT)


def _truncate_name(name: str) -> str:
    """Remove the middle of a long name, because similar names usually differ at one end."""
    if cell_len(name) <= MAX_NAME_WIDTH:
        return name
    prefix = set_cell_size(name, MAX_NAME_WIDTH // 2)
    reversed_suffix = set_cell_size(name[::-1], MAX_NAME_WIDTH // 2)
    return f"{prefix}...{reversed_suffix[::-1]}"
