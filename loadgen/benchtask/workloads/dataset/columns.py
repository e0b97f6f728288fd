"""Tracks the columns of a dataset: which are not sent, and which are copied to the records."""

from collections.abc import Collection
from typing import Any

from benchtask.errors import InvalidInputError
from benchtask.results.findings import Finding, WarningCode
from benchtask.sources.containers.base import format_names, normalize_column
from benchtask.spec.credentials import sanitize_message
from benchtask.workloads.dataset.parameters import SYSTEM_COLUMNS
from benchtask.workloads.dataset.rows import RowCells
from benchtask.workloads.trace.cells import TIMESTAMP_COLUMNS

MIN_SUBSTANTIAL_CHARACTERS = 20
MAX_TRACKED_COLUMNS = 1000
# These belong to the request, so they are reported regardless of their length.
_TEXT_INPUT_COLUMNS = (*SYSTEM_COLUMNS, "context", "input", "choices", "options", "history")
_INPUT_KEYS = frozenset(map(normalize_column, (*_TEXT_INPUT_COLUMNS, "image", "images", "audio")))
_TIMESTAMP_KEYS = frozenset(map(normalize_column, TIMESTAMP_COLUMNS))


class ColumnUsage:
    def __init__(
        self,
        record_columns: Collection[str],
        template_columns: Collection[str],
        image_columns: Collection[str],
    ) -> None:
        self._record_keys = {name: normalize_column(name) for name in record_columns}
        self._required_columns = {
            "recordColumns": record_columns,
            "template": template_columns,
            "imageColumns": image_columns,
        }
        self._missing_keys = set(
            map(normalize_column, (*record_columns, *template_columns, *image_columns))
        )
        self._first_row_names: list[str] = []
        self._unsent_names: dict[str, str] = {}
        self._timestamp_name: str | None = None

    def add_row(self, cells: RowCells) -> None:
        """Call this after the row is parsed, when `cells.unused_values` is final."""
        if self._missing_keys:
            self._missing_keys -= cells.names.keys()
            self._first_row_names = self._first_row_names or list(cells.names.values())
        for key, value in cells.unused_values.items():
            if key in _TIMESTAMP_KEYS:
                self._timestamp_name = cells.names[key].strip()
                continue
            if key in self._unsent_names or len(self._unsent_names) >= MAX_TRACKED_COLUMNS:
                continue
            if (key in _INPUT_KEYS and value != []) or _has_substantial_text(value):
                self._unsent_names[key] = cells.names[key].strip()

    def select_record_columns(self, cells: RowCells) -> dict[str, Any] | None:
        if not self._record_keys:
            return None
        values = cells.values
        return {name: values[key] for name, key in self._record_keys.items() if key in values}

    def check_required_columns(self, dataset_name: str) -> None:
        for setting, names in self._required_columns.items():
            missing_names = [name for name in names if normalize_column(name) in self._missing_keys]
            if missing_names:
                raise InvalidInputError(
                    f"spec.workload.dataset.{setting}: no row of {dataset_name} has a column "
                    f"named {sanitize_message(format_names(missing_names))}. "
                    f"Its first row has {format_names(self._first_row_names)}"
                )

    def build_warnings(self, dataset_name: str) -> list[Finding]:
        warnings = []
        if self._unsent_names:
            names = format_names(sorted(self._unsent_names.values()))
            message = (
                f"{dataset_name}: columns that are not sent: {names}. "
                "If one is part of the prompt, list all parts in dataset.template."
            )
            warnings.append(Finding(WarningCode.DATASET_COLUMNS_IGNORED, message))
        if self._timestamp_name:
            message = (
                f"{dataset_name}: the times in column {format_names([self._timestamp_name])} are "
                "not replayed. To follow them, use workload.trace with a speedup stage."
            )
            warnings.append(Finding(WarningCode.TIMESTAMPS_IGNORED, message))
        return warnings


def _has_substantial_text(value: object) -> bool:
    if isinstance(value, list | dict):
        value = str(value)
    return isinstance(value, str | bytes) and len(value) >= MIN_SUBSTANTIAL_CHARACTERS
