"""Detects a file's format and dispatches to its reader."""

import re
from functools import partial
from pathlib import Path
from typing import Literal

from benchtask.sources.containers.base import (
    FileError,
    NumberedRows,
    ReadOptions,
    RowError,
    TextFormat,
)
from benchtask.sources.containers.compression import check_expansion, open_text
from benchtask.sources.containers.csv_reader import has_table_header, read_csv_rows
from benchtask.sources.containers.directory import CSV_SUFFIXES, JSON_SUFFIXES, get_format_suffix
from benchtask.sources.containers.json_reader import read_json_rows
from benchtask.sources.containers.parquet_reader import read_parquet_rows
from benchtask.sources.containers.text_reader import read_text_rows
from benchtask.sources.containers.xlsx_reader import read_xlsx_rows

ENCODING_HINT = "Set `encoding` to the file's encoding, such as utf-16 or cp1252"
_SAMPLE_CHARACTERS = 65_536
_MAGIC_LENGTH = 4
_JSON_OBJECTS_START = r'\{\s*"|\[\s*(\[\s*)?\{'
_JSON_START = rf'{_JSON_OBJECTS_START}|\{{\s*\}}|\[\s*(\]\s*$|"([^"\\]|\\.)*("\s*[,\]]|$))'


def detect_binary_format(path: Path) -> Literal["parquet", "xlsx"] | None:
    with path.open("rb") as file:
        magic = file.read(_MAGIC_LENGTH)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return "parquet"
    return "xlsx" if magic == b"PK\x03\x04" else None


def read_rows(path: Path, options: ReadOptions) -> NumberedRows:
    """Yield each row of the file: a dict for a table, a str for plain text, or any JSON value.

    Raises FileError if the file is malformed.
    """
    match detect_binary_format(path):
        case "parquet":
            return read_parquet_rows(path)
        case "xlsx":
            return read_xlsx_rows(path, options)
    return _read_text_file(path, options)


def _read_text_file(path: Path, options: ReadOptions) -> NumberedRows:
    check_expansion(path)
    open_file = partial(open_text, path, options.encoding)
    try:
        with open_file() as text:
            sample = text.read(_SAMPLE_CHARACTERS).lstrip("\ufeff")
        if "\0" in sample:
            raise RowError(
                sample.count("\n", 0, sample.index("\0")) + 1,
                "found a NUL byte, as in UTF-16 text or an unsupported binary format, expected "
                f"text, gzip, zstd, Parquet or xlsx. {ENCODING_HINT}",
            )
        text_format = options.text_format or _detect_text_format(path, sample, options)
        if text_format == "json":
            yield from read_json_rows(open_file, options)
            return
        with open_file() as text:
            if text_format == "csv":
                yield from read_csv_rows(text, options)
            else:
                yield from read_text_rows(text, options)
    except UnicodeError:
        raise FileError(f"found bytes that are invalid in its encoding. {ENCODING_HINT}") from None


def _detect_text_format(path: Path, sample: str, options: ReadOptions) -> TextFormat:
    suffix = get_format_suffix(path)
    start = sample.lstrip()
    if suffix in JSON_SUFFIXES:
        return "json"
    if suffix in CSV_SUFFIXES:
        return "json" if re.match(_JSON_OBJECTS_START, start) else "csv"
    if re.match(_JSON_START, start) or (suffix != ".txt" and start.startswith("{")):
        return "json"
    # Any other suffix, such as .yaml or .md, names a format whose lines are not rows.
    may_be_text = options.allows_plain_text and suffix in ("", ".txt", ".text")
    return "text" if may_be_text and not has_table_header(sample.split("\n"), options) else "csv"
