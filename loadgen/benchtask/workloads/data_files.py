"""Lists the files of a dataset or a trace, and adds their names to errors and warnings."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from benchtask.errors import InvalidInputError
from benchtask.results.findings import Finding, WarningCode
from benchtask.sources.containers.base import FileError, RowError, format_names
from benchtask.sources.containers.directory import DATA_SUFFIXES, list_directory
from benchtask.sources.containers.reader import detect_binary_format
from benchtask.spec.credentials import sanitize_message

MAX_NAME_CHARACTERS = 100
MAX_FILE_WARNINGS = 10
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff")
"""Rows refer to such files, so they are not reported as unread."""


class DataFile(NamedTuple):
    path: Path
    name: str
    """Safe to print."""
    row_unit: Literal["line", "row"]

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert a FileError to an InvalidInputError that names this file."""
        try:
            yield
        except RowError as error:
            raise InvalidInputError(
                f"{self.name}, {self.row_unit} {error.line_number}: {error}"
            ) from None
        except FileError as error:
            raise InvalidInputError(f"{self.name}: {error}") from None

    def add_warning(self, warnings: list[Finding], description: str) -> None:
        """Append to `warnings` that a part of this file is not read."""
        if len(warnings) < MAX_FILE_WARNINGS:
            message = f"{self.name}: {description}."
            warnings.append(Finding(WarningCode.DATASET_CONTENT_IGNORED, message))


def format_source_name(path: Path) -> str:
    return sanitize_message(path.name, MAX_NAME_CHARACTERS)


def list_data_files(path: Path, warnings: list[Finding]) -> list[DataFile]:
    """Return the file at `path`, or the data files in it. Others are reported in `warnings`."""
    if not path.is_dir():
        return [_describe_file(path, path.name)]
    name = format_source_name(path)
    data_paths, other_paths = list_directory(path)
    if not data_paths:
        raise InvalidInputError(
            f"{name}: found no data file in the directory, "
            f"expected a name that ends in {', '.join(DATA_SUFFIXES)}, .gz or .zst"
        )
    other_paths = [other for other in other_paths if other.suffix.lower() not in IMAGE_SUFFIXES]
    if other_paths:
        other_names = format_names([other_path.name for other_path in other_paths])
        message = f"{name}: files of other types are not read: {other_names}."
        warnings.append(Finding(WarningCode.DATASET_CONTENT_IGNORED, message))
    return [_describe_file(data_path, str(data_path.relative_to(path))) for data_path in data_paths]


def _describe_file(path: Path, name: str) -> DataFile:
    row_unit: Literal["line", "row"] = "row" if detect_binary_format(path) else "line"
    return DataFile(path, sanitize_message(name, MAX_NAME_CHARACTERS), row_unit)


@contextmanager
def report_storage_errors(name: str, temporary_directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(
            f"{name}: cannot copy its rows to {temporary_directory}: {error.strerror}. "
            "Free disk space there, or set TMPDIR to another directory"
        ) from None


def check_encoding(encoding: str, field_path: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()
    except LookupError, ValueError:
        raise InvalidInputError(
            f"{field_path}: found an unknown name, "
            "expected a text encoding such as utf-16, cp1252 or gb18030"
        ) from None
