"""Finds the columns of a trace's row under any spelling, and parses their values."""

import hashlib
import re
from array import array
from functools import lru_cache
from typing import Any

from benchtask.sources.containers.base import RowError, normalize_column
from benchtask.spec.limits import MAX_TOKENS
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.messages import format_value
from benchtask.workloads.dataset.parameters import parse_token_count
from benchtask.workloads.dataset.rows import build_type_error, is_blank

TIMESTAMP_COLUMNS = (
    *("timestamp", "time", "ts", "datetime", "start_time", "request_time"),
    *("arrival_time", "arrived_at", "created_at"),
)
_BLOCK_ID_BYTES = 8
_MAX_BLOCK_ID = 2**63 - 1
_BLOCK_ID_INTEGER = re.compile(r"-?[0-9]{1,19}")


class TraceCells:
    """A row, or an object within a row. Names match in any letter case and word separator."""

    __slots__ = ("_row", "_spellings_by_column", "line_number", "names", "spellings")

    def __init__(self, line_number: int, row: object, description: str = "each row") -> None:
        if not isinstance(row, dict):
            raise build_type_error(line_number, description, "an object", row)
        self.line_number = line_number
        self._row: dict[str, Any] = row
        self.spellings = tuple(row)
        self._spellings_by_column = _index_spellings(self.spellings)
        self.names = self._spellings_by_column.names
        if len(self.names) < len(row):
            raise RowError(
                line_number, "found two columns with equivalent names. Rename or remove one"
            )

    def has_column(self, column: str) -> bool:
        return self._spellings_by_column[column] is not None

    def get_value(self, column: str | None) -> Any:
        """Return None if `column` is None, absent or blank."""
        if not (spelling := self._spellings_by_column[column]):
            return None
        value = self._row[spelling]
        return value if type(value) is int or not is_blank(value) else None

    def get_text(self, column: str | None) -> str | None:
        value = self.get_value(column)
        return None if value is None else format_value(value).strip()

    def get_list(self, column: str) -> list[Any]:
        """Return a list, which a table may store as text. It is empty for a blank cell."""
        value = parse_nested_value(self.get_value(column))
        if not (value is None or isinstance(value, list)):
            raise build_type_error(self.line_number, column, "a list", value)
        return value or []

    def get_object(self, column: str) -> dict[str, Any]:
        value = parse_nested_value(self.get_value(column))
        if not isinstance(value, dict | None):
            raise build_type_error(self.line_number, column, "an object", value)
        return value or {}

    def get_token_count(self, column: str | None) -> int | None:
        value = self.get_value(column)
        if value is None or (type(value) is int and 0 <= value <= MAX_TOKENS):
            return value
        return parse_token_count(self.line_number, str(column), value, minimum=0)

    def get_block_ids(self, column: str) -> list[int]:
        block_ids = self.get_list(column)
        try:
            return array("q", block_ids).tolist()
        except TypeError, OverflowError:
            return [self._convert_block_id(column, block_id) for block_id in block_ids]

    def _convert_block_id(self, column: str, block_id: object) -> int:
        """Map text, or an integer of any size, to a signed 64-bit integer."""
        if type(block_id) not in (int, float, str):
            raise build_type_error(self.line_number, column, "integers or texts", block_id)
        text = format_value(block_id)
        if _BLOCK_ID_INTEGER.fullmatch(text) and abs(int(text)) <= _MAX_BLOCK_ID:
            return int(text)
        digest = hashlib.blake2b(ascii(text).encode(), digest_size=_BLOCK_ID_BYTES).digest()
        return int.from_bytes(digest, signed=True)


class _SpellingIndex(dict[str | None, str | None]):
    """Maps a column to its spelling in a row, or to None. Rows with equal keys share an index."""

    def __init__(self, spellings: tuple[str, ...]) -> None:
        self.names = {normalize_column(spelling): spelling for spelling in spellings}
        """Maps each normalized column name to the file's spelling."""

    def __missing__(self, column: str | None) -> str | None:
        return self.setdefault(column, column and self.names.get(normalize_column(column)))


_index_spellings = lru_cache(maxsize=256)(_SpellingIndex)
