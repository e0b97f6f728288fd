"""A numeric column of the step tables and of the CSV file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchtask.reports.formatting import format_number
from benchtask.reports.step_labels import format_load_cell, format_step_cell, get_step_outcome
from benchtask.results.step_result import StepResult


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str = ""
    unit: str
    csv_name: str
    """The CSV header. Users depend on it, so it must not change."""
    get_value: Callable[[StepResult], float | None]
    format_value: Callable[[float | None], str] = format_number
    is_relevant: Callable[[StepResult], bool] = lambda result: True
    """Whether a step's result requires a compact table to include this column."""
    compact_unit: str | None = None
    """Replaces `unit` in the terminal table, whose title already gives the latency unit."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.unit}".strip()

    def format_cell(self, result: StepResult) -> str:
        return self.format_value(self.get_value(result))


def format_cells(columns: Sequence[Column], result: StepResult) -> list[str]:
    return [column.format_cell(result) for column in columns]


def format_step_row(columns: Sequence[Column], result: StepResult) -> list[str]:
    """Return the cells of the step's number, its load, each of `columns`, and its outcome."""
    outcome = get_step_outcome(result)
    return [
        format_step_cell(result),
        format_load_cell(result),
        *format_cells(columns, result),
        outcome.value,
    ]
