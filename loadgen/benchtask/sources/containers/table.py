"""Turns the header and cells of a CSV file or a worksheet into rows."""

import itertools
import re

from benchtask.sources.containers.base import RowError

MAX_HEADER_LINE = 50
MIN_HEADER_WIDTH = 2
_COLUMN_NAME = re.compile(r"[^\W\d][\w ./()#-]{0,31}")


def is_name_list(cells: list[str]) -> bool:
    """Return whether the non-empty cells could all be column names."""
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells if cell.strip())


def is_data_row(cells: list[str], preceding_rows: list[list[str]]) -> bool:
    """Return whether `cells`, which contain a key column's name, are data under another header.

    For example, a `type` column may have the value `question`. A title is narrower than a header.
    """
    width = max(len(list(filter(None, cells))), MIN_HEADER_WIDTH)
    return any(
        len(list(filter(None, row))) >= width and is_name_list(row) for row in preceding_rows
    )


class TableHeader:
    def __init__(self, line_number: int, cells: list[str], overflow_hint: str) -> None:
        self.names = [cell.strip() for cell in cells]
        self._overflow_hint = overflow_hint
        while not self.names[-1]:
            self.names.pop()
        self.column_count = len(self.names)
        non_empty_names = [name for name in self.names if name]
        if len(set(non_empty_names)) < len(non_empty_names):
            raise RowError(
                line_number, "found two columns with the same name. Rename or remove one"
            )

    def build_row(self, line_number: int, cells: list[str]) -> dict[str, str] | None:
        """Return None for a blank row, and for the header that concatenated files repeat."""
        column_count = self.column_count
        if any(cell.strip() for cell in cells[column_count:]):
            raise RowError(
                line_number,
                f"found {len(cells)} cells, expected {column_count}. {self._overflow_hint}",
            )
        cells = cells[:column_count]
        stripped_cells = [cell.strip().lstrip("\ufeff") for cell in cells]
        if not any(stripped_cells) or stripped_cells == self.names:
            return None
        return dict(itertools.zip_longest(self.names, cells, fillvalue=""))
