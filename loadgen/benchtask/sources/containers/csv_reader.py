"""Streams the rows of delimited text, after detecting its header and delimiter."""

import csv
import itertools
from collections.abc import Iterable
from typing import NamedTuple, TextIO

from benchtask.sources.containers.base import (
    MAX_ROW_CHARACTERS,
    CellPredicate,
    MissingHeaderError,
    NumberedRows,
    ReadOptions,
    RowError,
    is_identifier,
    read_lines,
)
from benchtask.sources.containers.table import (
    MAX_HEADER_LINE,
    TableHeader,
    is_data_row,
    is_name_list,
)

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


class _HeaderLine(NamedTuple):
    line_number: int
    text: str
    delimiter: str


def read_csv_rows(text: TextIO, options: ReadOptions) -> NumberedRows:
    lines, lookahead = itertools.tee(read_lines(text))
    header_line = _find_header(itertools.islice(lookahead, MAX_HEADER_LINE), options)
    del lookahead  # Otherwise tee keeps every line in memory.
    if not header_line:
        return
    delimiter = header_line.delimiter
    header = TableHeader(
        header_line.line_number,
        _split_line(header_line.text, delimiter),
        overflow_hint=f"Put a cell that holds {delimiter!r} in double quotes",
    )
    reader = csv.reader(
        itertools.islice(lines, header_line.line_number, None),
        delimiter=delimiter,
        skipinitialspace=f"{delimiter} " in header_line.text,
        strict=True,
    )
    line_number = header_line.line_number + 1
    column_count = header.column_count
    short_row_count = 0
    is_short_row = False
    is_first_row = True
    should_skip: CellPredicate | None = None
    try:
        for cells in reader:
            if should_skip and len(cells) == column_count and should_skip(line_number, cells):
                is_short_row = False
            elif row := header.build_row(line_number, cells):
                is_short_row = len(cells) < column_count
                if is_short_row:
                    short_row_count += 1
                yield line_number, row
                if is_first_row:
                    is_first_row = False
                    should_skip = options.create_skip_predicate(header.names)
            line_number = header_line.line_number + reader.line_num + 1
    except csv.Error as error:
        reason = str(error).replace(f"'{_NO_DELIMITER}'", "the line's end")
        raise RowError(
            line_number,
            f"found malformed CSV ({reason}), expected "
            "a quoted cell to be closed, and each quote inside it to be doubled",
        ) from None
    # A row may omit its blank trailing cells, so this is not an error.
    if is_short_row and short_row_count == 1:
        options.warn("only the last row has fewer cells than the header, so it may be truncated")


def has_table_header(lines: list[str], options: ReadOptions) -> bool:
    """Return whether `lines`, the start of a file of unknown format, are a table and not prose."""
    non_blank_lines = [line for line in lines[:MAX_HEADER_LINE] if line.strip()]
    for index, line in enumerate(non_blank_lines):
        for delimiter in _DELIMITERS:
            names = [cell for cell in _split_line(line, delimiter) if cell]
            has_key_column = any(map(options.is_key_column, names))
            # Prose has a space after its commas, and a header rarely does.
            is_delimited = len(names) > 1 and f"{delimiter} " not in line
            is_identifier_list = index == 0 and all(map(is_identifier, names))
            if (has_key_column and is_delimited and is_name_list(names)) or (
                is_identifier_list and (has_key_column or is_delimited)
            ):
                return True
    return False


def _split_line(line: str, delimiter: str) -> list[str]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_header(lines: Iterable[str], options: ReadOptions) -> _HeaderLine | None:
    """Return None for a file with no text."""
    missing_header_error: MissingHeaderError | None = None
    single_column_header: _HeaderLine | None = None
    preceding_lines: list[str] = []
    for line_number, line in enumerate(lines, 1):
        splits = {delimiter: _split_line(line, delimiter) for delimiter in _DELIMITERS}
        delimiters = sorted(splits, key=lambda delimiter: -len(splits[delimiter]))
        if not (non_empty_cells := [cell for cell in splits[delimiters[0]] if cell]):
            continue
        missing_header_error = missing_header_error or MissingHeaderError(
            line_number, non_empty_cells
        )
        key_delimiters = (
            candidate
            for candidate in delimiters
            if any(map(options.is_key_column, splits[candidate]))
        )
        delimiter = next(key_delimiters, "")
        if delimiter and not single_column_header:
            preceding_rows = [_split_line(text, delimiter) for text in preceding_lines]
            if is_data_row(splits[delimiter], preceding_rows):
                raise missing_header_error
        preceding_lines.append(line)
        if delimiter and len(non_empty_cells) > 1:
            if single_column_header and f"{delimiter} " in line:
                raise RowError(
                    line_number,
                    "found what may be a prompt, or a header with line "
                    f"{single_column_header.line_number} as its title. "
                    "Put the prompt in double quotes, or remove the title",
                )
            return _HeaderLine(line_number, line, delimiter)
        if single_column_header:
            break
        if delimiter:
            # A single name is the header unless a wider header follows. Commas under it are text.
            is_padded = len(splits[delimiter]) > 1
            single_column_header = _HeaderLine(
                line_number, line, delimiter if is_padded else _NO_DELIMITER
            )
    if missing_header_error and not single_column_header:
        raise missing_header_error
    return single_column_header
