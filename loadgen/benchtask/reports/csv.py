"""Renders results as CSV, with one row for each step and for each class of a mix."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence

from benchtask.analysis.outcome import get_outcome
from benchtask.metrics.histogram import to_fraction
from benchtask.reports.columns.column import Column
from benchtask.reports.columns.fidelity import FIDELITY_COLUMNS
from benchtask.reports.columns.latency import USER_SPEED_COLUMNS
from benchtask.reports.columns.server import SERVER_DETAIL_COLUMNS
from benchtask.reports.columns.step import (
    APPENDED_COLUMNS,
    CORRECTNESS_COLUMNS,
    CSV_COLUMNS,
    OVER_TIME_COLUMNS,
    REPETITION_COLUMN,
    THINK_TIME_COLUMN,
)
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.over_time import format_outages
from benchtask.reports.runs import ReportRun, build_report_runs
from benchtask.reports.step_labels import expand_classes, get_total_max_concurrency
from benchtask.results.run_result import RunResult
from benchtask.results.step_result import StepResult

type Cell = str | float | None
type CellGetter = Callable[[ReportRun, StepResult], Cell]

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def _create_cell_getter(column: Column) -> CellGetter:
    return lambda run, step_result: column.get_value(step_result)


def _format_errors(step_result: StepResult) -> str:
    return "; ".join(
        f"{error.count} x {error.cause}: {error.message}" for error in step_result.errors
    )


def _scale_rate(step_result: StepResult, stage_rate: float | None) -> float | None:
    """Convert a rate of the step's stage to the rate over all instances."""
    if stage_rate is None:
        return None
    scale = to_fraction(step_result.load.offered) / to_fraction(step_result.stage.load)
    return float(to_fraction(stage_rate) * scale)


# Users depend on these headers and on their order, so new columns go at the end.
_CELL_GETTERS: dict[str, CellGetter] = {
    "run": lambda run, step_result: run.name,
    "phase": lambda run, step_result: run.result.status.phase,
    "step": lambda run, step_result: step_result.step,
    "target": lambda run, step_result: step_result.target,
    "workload": lambda run, step_result: step_result.workload,
    "concurrency": lambda run, step_result: (
        int(step_result.load.offered) if step_result.stage.concurrency else None
    ),
    "rate": lambda run, step_result: _scale_rate(step_result, step_result.stage.rate),
    "instances": lambda run, step_result: step_result.instances,
    **{column.csv_name: _create_cell_getter(column) for column in CSV_COLUMNS},
    "slo_met": lambda run, step_result: None if step_result.partial else step_result.slo_met,
    "overloaded": lambda run, step_result: step_result.overloaded,
    "no_verdict": lambda run, step_result: step_result.no_verdict,
    "slo_misses": lambda run, step_result: "; ".join(step_result.slo_misses),
    "errors": lambda run, step_result: _format_errors(step_result),
    "diagnosis": lambda run, step_result: step_result.diagnosis,
    "warnings": lambda run, step_result: " ".join(step_result.warnings),
    "outcome": lambda run, step_result: get_outcome(run.result.status).reason,
    "partial": lambda run, step_result: step_result.partial,
    "workload_key": lambda run, step_result: step_result.workload_key,
    **{column.csv_name: _create_cell_getter(column) for column in APPENDED_COLUMNS},
    **{column.csv_name: _create_cell_getter(column) for column in SERVER_DETAIL_COLUMNS},
    "end_rate": lambda run, step_result: _scale_rate(step_result, step_result.stage.end_rate),
    "burstiness": lambda run, step_result: step_result.stage.burstiness,
    "max_concurrency": lambda run, step_result: get_total_max_concurrency(step_result),
    "speedup": lambda run, step_result: step_result.stage.speedup,
    **{column.csv_name: _create_cell_getter(column) for column in FIDELITY_COLUMNS},
    "class": lambda run, step_result: step_result.name,
    **{
        column.csv_name: _create_cell_getter(column)
        for column in (REPETITION_COLUMN, *USER_SPEED_COLUMNS, THINK_TIME_COLUMN)
    },
    **{column.csv_name: _create_cell_getter(column) for column in OVER_TIME_COLUMNS},
    "outages": lambda run, step_result: format_outages(step_result),
    **{column.csv_name: _create_cell_getter(column) for column in CORRECTNESS_COLUMNS},
}


def render_csv(results: Sequence[RunResult]) -> str:
    """Return the steps of `results`. The header is the same for every result."""
    return format_csv(list(_CELL_GETTERS), (list(row.values()) for row in build_rows(results)))


def build_rows(results: Sequence[RunResult]) -> list[dict[str, Cell]]:
    return [
        {name: get_cell(run, step_result) for name, get_cell in _CELL_GETTERS.items()}
        for run in build_report_runs(results)
        for step_result in expand_classes(run.result.status.results)
    ]


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return output.getvalue()


def _escape_formula(cell: Cell) -> Cell:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if not isinstance(cell, str):
        return cell
    text = sanitize_text(cell).strip()
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text
