"""The types and limits that all file readers share.

No message quotes the file's text, because messages are stored in a task's status.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, TextIO

from benchtask.spec.key_patterns import is_readable

MAX_ROW_CHARACTERS = 32_000_000
MAX_LISTED_NAMES = 12
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.-]{0,31}", re.ASCII)
_SHORT_NAME = re.compile(r"\w[\w ./()-]{0,31}")

type TextFormat = Literal["json", "csv", "text"]
type NumberedRows = Iterator[tuple[int, Any]]
"""Each row with its 1-based line number or, in a binary format, its row number."""
type CellPredicate = Callable[[int, list[str]], bool]
"""Takes a line number and the cells of a CSV row."""


class FileError(Exception):
    """A file is unreadable. The caller adds the file's name to the message."""


class RowError(FileError):
    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(message)
        self.line_number = line_number


class MissingHeaderError(RowError):
    """No row of a table has one of `ReadOptions.key_columns`."""

    def __init__(self, line_number: int, found_columns: list[str]) -> None:
        super().__init__(line_number, "found no header row")
        self.found_columns = found_columns


@dataclass(frozen=True)
class ReadOptions:
    key_columns: Collection[str]
    """A table's header and a JSON row have one of these. A title or a wrapping object has none."""
    warn: Callable[[str], None]
    """Called with a description of each part of the file that is not read."""
    encoding: str = "utf-8-sig"
    text_format: TextFormat | None = None
    """Overrides format detection."""
    allows_plain_text: bool = True
    starts_array_row: Callable[[Any], bool] = lambda _item: False
    """Whether a top-level JSON array with this first item is one row, and not a list of rows."""
    create_skip_predicate: Callable[[list[str]], CellPredicate | None] = lambda _names: None
    """Called with the column names after the first row of a CSV file has been consumed.

    A later row is not yielded if it has every column and the predicate is true for it.
    """

    @cached_property
    def _normalized_key_columns(self) -> frozenset[str]:
        return frozenset(map(normalize_column, self.key_columns))

    def is_key_column(self, name: str) -> bool:
        # Not through the cache: `name` may be a whole line of data.
        return normalize_column.__wrapped__(name) in self._normalized_key_columns


@lru_cache(maxsize=1024)
def normalize_column(name: str) -> str:
    """Map `Output Tokens`, `outputTokens` and `output_tokens` to one key."""
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def format_names(names: Collection[str]) -> str:
    """List column, sheet or file names. A name that may be data or a key is only counted."""
    safe_names = (name for name in names if _SHORT_NAME.fullmatch(name) and is_readable(name))
    listed_names = list(itertools.islice(safe_names, MAX_LISTED_NAMES))
    if omitted_count := len(names) - len(listed_names):
        listed_names.append(f"{omitted_count} not shown")
    return ", ".join(listed_names)


def check_row_size(line_number: int, character_count: int) -> None:
    if character_count > MAX_ROW_CHARACTERS:
        raise RowError(
            line_number,
            f"found a row that is too long or not terminated, "
            f"expected {MAX_ROW_CHARACTERS:,} characters at most",
        )


def read_lines(text: TextIO) -> Iterator[str]:
    """Yield lines with their terminators, and without a leading BOM."""
    for line_number in itertools.count(1):
        if not (line := text.readline(MAX_ROW_CHARACTERS + 1)):
            return
        check_row_size(line_number, len(line))
        yield line.removeprefix("\ufeff") if line_number == 1 else line
