"""Finds the columns that hold a table's times, lengths and sessions."""

from functools import lru_cache
from typing import NamedTuple

from benchtask.sources.containers.base import FileError, format_names, normalize_column
from benchtask.spec.trace import TimeUnit, TraceColumns
from benchtask.workloads.trace.cells import TIMESTAMP_COLUMNS

# The suffix `s` is omitted, because `time_s` and the plural `times` have one normalized name.
_UNIT_SUFFIXES: dict[str, TimeUnit] = {"seconds": "s", "ms": "ms", "us": "us", "ns": "ns"}
UNITS_BY_TIMESTAMP_COLUMN: dict[str, TimeUnit] = {
    normalize_column(stem + suffix): unit
    for stem in ("timestamp", "time", "start", "start_time", "arrival", "arrival_time", "offset")
    for suffix, unit in _UNIT_SUFFIXES.items()
}
INPUT_COLUMNS = (
    *("input_length", "input_tokens", "input_len", "prompt_tokens", "prompt_length", "prompt_len"),
    *("context_tokens", "request_tokens", "num_prefill_tokens", "isl"),
)
OUTPUT_COLUMNS = (
    *("output_length", "output_tokens", "output_len", "completion_tokens"),
    *("generated_tokens", "response_tokens", "num_decode_tokens", "osl"),
)
SESSION_COLUMNS = ("session_id", "session", "conversation_id")


class TableColumns(NamedTuple):
    """The file's spelling of each column, or None if the row has no such column."""

    timestamp: str | None
    input_tokens: str | None
    output_tokens: str | None
    session: str | None


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...], overrides: TraceColumns | None) -> TableColumns:
    """Raises FileError if two of `names` may have the same meaning."""
    overrides = overrides or TraceColumns()
    timestamp_columns = (*TIMESTAMP_COLUMNS, *UNITS_BY_TIMESTAMP_COLUMN)
    return TableColumns(
        timestamp=_find_column(names, "timestamp", overrides.timestamp, timestamp_columns),
        input_tokens=_find_column(names, "inputTokens", overrides.input_tokens, INPUT_COLUMNS),
        output_tokens=_find_column(names, "outputTokens", overrides.output_tokens, OUTPUT_COLUMNS),
        session=_find_column(names, "session", overrides.session, SESSION_COLUMNS),
    )


def _find_column(
    names: tuple[str, ...], setting: str, override: str | None, candidates: tuple[str, ...]
) -> str | None:
    keys = set(map(normalize_column, [override] if override else candidates))
    matching_names = [name for name in names if normalize_column(name) in keys]
    if len(matching_names) > 1:
        raise FileError(
            f"found several columns with one meaning: {format_names(matching_names)}. "
            f"Name one in trace.columns.{setting}"
        )
    return next(iter(matching_names), None)
