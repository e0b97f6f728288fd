"""Renders the summary of a records file as a terminal table, Markdown or CSV."""

from collections.abc import Sequence

from benchtask.reports.columns.column import Column, format_cells
from benchtask.reports.columns.latency import ALL_LATENCY_COLUMNS
from benchtask.reports.columns.selection import select_main_columns, select_optional_columns
from benchtask.reports.columns.step import (
    API_COLUMNS,
    CSV_COLUMNS,
    DURATION_COLUMN,
    LENGTH_COLUMNS,
    THROUGHPUT_COLUMNS,
)
from benchtask.reports.csv import Cell, format_csv
from benchtask.reports.markdown import join_blocks, render_list, render_table
from benchtask.reports.step_labels import format_step_cell
from benchtask.reports.terminal_writer import TerminalWriter
from benchtask.results.step_result import StepResult

NO_VERDICT_NOTE = "Records contain no SLO, load or client health, so this summary has no verdict."
_TARGET_COLUMN_INDEX = 1
# Only these columns can be computed from records.
_RECORD_COLUMNS = (
    *THROUGHPUT_COLUMNS,
    *ALL_LATENCY_COLUMNS,
    *LENGTH_COLUMNS,
    DURATION_COLUMN,
)


def print_records_summary(step_results: Sequence[StepResult]) -> None:
    writer = TerminalWriter()
    main_columns = _select_columns(step_results)
    names = ["", "", *(column.name for column in main_columns)]
    units = ["Step", "Target", *(column.unit for column in main_columns)]
    body = _format_body(main_columns, step_results)
    writer.print_table([names, units], body, left_aligned_indexes=[_TARGET_COLUMN_INDEX])
    if failures := _describe_failures(step_results):
        writer.print_section("Failures", failures)
    writer.print_blank_line()
    writer.print_paragraph(NO_VERDICT_NOTE)


def render_records_markdown(step_results: Sequence[StepResult]) -> str:
    main_columns = _select_columns(step_results)
    header = ["Step", "Target", *(column.title for column in main_columns)]
    body = _format_body(main_columns, step_results)
    blocks = [render_table(header, body, left_aligned_indexes=[_TARGET_COLUMN_INDEX])]
    if failures := _describe_failures(step_results):
        blocks += ["### Failures", render_list(failures)]
    return join_blocks([*blocks, NO_VERDICT_NOTE])


def render_records_csv(step_results: Sequence[StepResult]) -> str:
    """Return the numeric columns of a result's CSV. Those that records lack are empty."""
    header = ["step", "target", *(column.csv_name for column in CSV_COLUMNS), "class"]
    return format_csv(header, map(_build_csv_row, step_results))


def _build_csv_row(step_result: StepResult) -> list[Cell]:
    values = [
        column.get_value(step_result) if column in _RECORD_COLUMNS else None
        for column in CSV_COLUMNS
    ]
    return [step_result.step, step_result.target, *values, step_result.name]


def _select_columns(step_results: Sequence[StepResult]) -> list[Column]:
    return select_main_columns(step_results) + select_optional_columns(step_results, API_COLUMNS)


def _format_body(
    table_columns: Sequence[Column], step_results: Sequence[StepResult]
) -> list[list[str]]:
    return [
        [
            format_step_cell(step_result),
            step_result.target,
            *format_cells(table_columns, step_result),
        ]
        for step_result in step_results
    ]


def _describe_failures(step_results: Sequence[StepResult]) -> list[str]:
    return [
        f"Step {step_result.step}: {error.count:,} x {error.cause}: {error.message}"
        for step_result in step_results
        if not step_result.name
        for error in step_result.errors
    ]
