"""Validates and stores each row of a dataset, in a single pass before the run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.base import (
    MissingHeaderError,
    ReadOptions,
    RowError,
)
from benchtask.sources.containers.reader import ENCODING_HINT, read_rows
from benchtask.spec.workload import Dataset
from benchtask.workloads.data_files import (
    DataFile,
    check_encoding,
    format_source_name,
    list_data_files,
    report_storage_errors,
)
from benchtask.workloads.dataset.columns import ColumnUsage
from benchtask.workloads.dataset.images import DEFAULT_IMAGE_COLUMNS, ImageReader
from benchtask.workloads.dataset.loaded_dataset import LoadedDataset
from benchtask.workloads.dataset.parameters import (
    apply_default_length,
    take_expected_texts,
    validate_row_constraint,
)
from benchtask.workloads.dataset.row_parser import RowParser, convert_to_columns
from benchtask.workloads.dataset.rows import DatasetRow, RowCells
from benchtask.workloads.dataset.store import RowStore

# The depth limit of a JSON parser depends on the call stack, so a later parser could overflow.
MAX_NESTING_DEPTH = 100


def load_dataset(
    path: Path,
    settings: Dataset,
    temporary_directory: Path,
    instance_count: int,
    parse_row: Callable[[RowCells], DatasetRow | None] | None = None,
    extra_bodies: Sequence[dict[str, Any]] = ({},),
) -> LoadedDataset:
    """Read the file or directory at `path`. `parse_row` replaces the built-in `RowParser`.

    `extra_bodies` has the `extraBody` of each target, to which a row's parameters are added.
    """
    name = format_source_name(path)
    image_columns = (
        DEFAULT_IMAGE_COLUMNS if settings.image_columns is None else settings.image_columns
    )
    with report_storage_errors(name, temporary_directory):
        dataset = LoadedDataset(
            name, RowStore(temporary_directory, DatasetRow), request_counts=[0] * instance_count
        )
        loader = _RowLoader(dataset, settings, parse_row, extra_bodies)
        for file in list_data_files(path, dataset.warnings):
            loader.read_file(file, ImageReader(path, file.path, image_columns))
        dataset.rows.flush()
    if not dataset.rows:
        raise InvalidInputError(
            f'{name}, line 1: found no prompts, expected rows such as {{"prompt": "..."}}'
        )
    if settings.expected_column and not dataset.has_expected_texts:
        raise InvalidInputError(
            f"{name}: no row has a value in {settings.expected_column} (dataset.expectedColumn)"
        )
    loader.column_usage.check_required_columns(name)
    dataset.warnings += loader.column_usage.build_warnings(name)
    return dataset


class _RowLoader:
    def __init__(
        self,
        dataset: LoadedDataset,
        settings: Dataset,
        parse_row: Callable[[RowCells], DatasetRow | None] | None,
        extra_bodies: Sequence[dict[str, Any]],
    ) -> None:
        self._dataset = dataset
        self._settings = settings
        self._extra_bodies = extra_bodies
        self._parser = RowParser(settings)
        self._parse_row = parse_row or self._parser.parse_row
        template = self._parser.template
        self.column_usage = ColumnUsage(
            settings.record_columns or (),
            template.columns if template else (),
            settings.image_columns or (),
        )
        self._options = ReadOptions(
            key_columns=self._parser.prompt_columns,
            warn=lambda description: dataset.files[-1].add_warning(dataset.warnings, description),
            text_format=settings.format,
            allows_plain_text=not (settings.column or settings.template),
            starts_array_row=self._parser.is_message,
        )
        if settings.encoding:
            check_encoding(settings.encoding, "spec.workload.dataset.encoding")
            self._options = replace(self._options, encoding=settings.encoding)

    def read_file(self, file: DataFile, image_reader: ImageReader) -> None:
        self._dataset.files.append(file)
        has_string_rows = None
        with file.locate_errors(), self._explain_missing_header():
            for line_number, value in read_rows(file.path, self._options):
                cells = RowCells(line_number, convert_to_columns(line_number, value))
                if not cells.values:  # pandas writes a sheet's blank row as a row of nulls.
                    continue
                if has_string_rows is None:
                    has_string_rows = isinstance(value, str)
                elif has_string_rows != isinstance(value, str):
                    raise RowError(
                        line_number, "found both text and objects as rows, expected one type"
                    )
                self._add_row(cells, image_reader)

    @contextmanager
    def _explain_missing_header(self) -> Iterator[None]:
        try:
            yield
        except MissingHeaderError as error:
            # A single word is more likely a prompt than a header.
            column_names = error.found_columns if len(error.found_columns) > 1 else [""]
            raise self._parser.build_missing_column_error(error.line_number, column_names) from None

    def _add_row(self, cells: RowCells, image_reader: ImageReader) -> None:
        dataset = self._dataset
        if not (row := self._parse_row(cells)):
            dataset.skipped_count += 1
            return
        if self._settings.expected_column:
            row.expected_texts = take_expected_texts(cells, self._settings.expected_column)
        if not self._settings.inference_perf_turns:
            image_reader.attach_images(row, cells)
        self.column_usage.add_row(cells)
        row.columns = self.column_usage.select_record_columns(cells)
        is_nested = row.extra_body or row.columns or isinstance(row.prompt, list)
        if is_nested and _is_too_deep([row.prompt, row.extra_body, row.columns]):
            raise RowError(row.line_number, f"found JSON too deep: over {MAX_NESTING_DEPTH} levels")
        if row.extra_body:
            for extra_body in self._extra_bodies:
                body = extra_body | row.extra_body
                dataset.has_constraints |= validate_row_constraint(row.line_number, body)
        row.id = row.id or str(len(dataset.rows) + dataset.skipped_count + 1)
        apply_default_length(row, self._settings.output_tokens)
        try:
            dataset.add_row(row, varies_images=self._settings.cache_salt)
        except UnicodeEncodeError:
            encoding = "text in dataset.encoding" if self._settings.encoding else "UTF-8 text"
            raise RowError(
                row.line_number, f"found bytes that are not {encoding}. {ENCODING_HINT}"
            ) from None


def _is_too_deep(values: list[Any]) -> bool:
    """Return whether any of `values` has more than MAX_NESTING_DEPTH levels of containers."""
    for _ in range(MAX_NESTING_DEPTH + 1):
        containers = [value for value in values if isinstance(value, list | dict)]
        if not containers:
            return False
        values = []
        for container in containers:
            values.extend(container.values() if isinstance(container, dict) else container)
    return True
