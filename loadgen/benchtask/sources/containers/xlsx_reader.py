"""Reads the rows of an Excel workbook, with each cell as the text that a CSV export would hold."""

import itertools
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

lazy import python_calamine

from benchtask.sources.containers.base import (
    FileError,
    MissingHeaderError,
    NumberedRows,
    ReadOptions,
    RowError,
    format_names,
)
from benchtask.sources.containers.table import MAX_HEADER_LINE, TableHeader, is_data_row

MAX_WORKBOOK_BYTES = 256 * 2**20  # The library loads a whole sheet into memory.


def read_xlsx_rows(path: Path, options: ReadOptions) -> NumberedRows:
    """Read the first visible sheet that has a header with one of `options.key_columns`."""
    try:
        _check_size(path)
        with path.open("rb") as file, python_calamine.load_workbook(file) as workbook:
            yield from _read_workbook(workbook, options)
    except zipfile.BadZipFile, python_calamine.CalamineError:
        raise FileError(
            "found a ZIP archive that is corrupt or is not a workbook, expected an xlsx file. "
            "Extract any other archive, and name its directory"
        ) from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
    if byte_count > MAX_WORKBOOK_BYTES:
        raise FileError(
            f"found a workbook that expands to {byte_count:,} bytes, expected "
            f"{MAX_WORKBOOK_BYTES:,} at most. Save it as CSV"
        )


def _read_workbook(
    workbook: python_calamine.CalamineWorkbook, options: ReadOptions
) -> NumberedRows:
    sheet_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == python_calamine.SheetVisibleEnum.Visible
        and sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
    ]
    unread_sheet_names: list[str] = []
    header: TableHeader | None = None
    missing_header_error: MissingHeaderError | None = None
    for name in sheet_names:
        rows = _read_non_blank_rows(workbook.get_sheet_by_name(name, load_merged_cells=False))
        if not (top_rows := list(itertools.islice(rows, MAX_HEADER_LINE))):
            continue
        if header or (index := _find_header_index(top_rows, options)) is None:
            row_number, cells = top_rows[0]
            missing_header_error = missing_header_error or MissingHeaderError(
                row_number, list(filter(None, cells))
            )
            unread_sheet_names.append(name)
            continue
        header = TableHeader(*top_rows[index], overflow_hint="Give every column a header")
        for row_number, cells in itertools.chain(top_rows[index + 1 :], rows):
            if row := header.build_row(row_number, cells):
                yield row_number, row
    if missing_header_error and not header:
        raise missing_header_error
    if unread_sheet_names:
        options.warn(f"only one sheet is read. Not read: {format_names(unread_sheet_names)}")


def _find_header_index(rows: list[tuple[int, list[str]]], options: ReadOptions) -> int | None:
    is_header = [any(map(options.is_key_column, cells)) for _, cells in rows]
    if not any(is_header):
        return None
    index = is_header.index(True)
    if is_data_row(rows[index][1], [cells for _, cells in rows[:index]]):
        return None
    # A single cell directly above a wider header is a title, even if it is a column's name.
    widths = [sum(map(bool, cells)) for _, cells in rows[index : index + 2]]
    is_title = widths[0] == 1 and widths[-1] > 1 and is_header[index + 1]
    return index + 1 if is_title else index


def _read_non_blank_rows(sheet: python_calamine.CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for row_number, values in enumerate(rows, 1):
        if any(isinstance(value, python_calamine.CellError) for value in values):
            raise RowError(row_number, "found a formula error such as #NAME?, expected a value")
        cells = [_format_cell(value) for value in values]
        if any(cell.strip() for cell in cells):
            yield row_number, cells


def _format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).replace("\r\n", "\n")
