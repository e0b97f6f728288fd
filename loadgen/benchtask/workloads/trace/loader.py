"""Reads, validates and stores a trace before the run."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.results.findings import Finding, WarningCode
from benchtask.sources.containers.base import (
    FileError,
    MissingHeaderError,
    ReadOptions,
    RowError,
    format_names,
    normalize_column,
)
from benchtask.sources.containers.reader import ENCODING_HINT, read_rows
from benchtask.spec.trace import MAX_TRACE_SECONDS, Trace, TraceFormat
from benchtask.workloads.data_files import (
    DataFile,
    check_encoding,
    format_source_name,
    list_data_files,
    report_storage_errors,
)
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.base import Deviation, SessionTurn, TraceReader
from benchtask.workloads.trace.formats.detection import (
    READER_TYPES,
    detect_format,
    list_key_columns,
)
from benchtask.workloads.trace.loaded_trace import LoadedTrace, TraceMetadata
from benchtask.workloads.trace.session_store import SessionStore
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow


def load_trace(path: Path, settings: Trace, temporary_directory: Path) -> LoadedTrace:
    """Read the file or directory at `path`, and apply the window and the gap limit of `settings`.

    The context limit is not applied: see `apply_context_limit`. Raises InvalidInputError if the
    trace is invalid or ambiguous.
    """
    name = format_source_name(path)
    if settings.encoding:
        check_encoding(settings.encoding, "spec.workload.trace.encoding")
    try:
        with report_storage_errors(name, temporary_directory):
            return _read_trace(path, settings, temporary_directory).build_trace(name)
    except FileError as error:
        raise InvalidInputError(f"{name}: {error}") from None


def _read_trace(path: Path, settings: Trace, directory: Path) -> _TracePass:
    """Read the trace, and read it again if a later row disproves an assumption of that pass."""
    warnings: list[Finding] = []
    files = list_data_files(path, warnings)
    trace_format = settings.format or _detect_format(files, settings)
    reader_type = READER_TYPES[trace_format]
    time_parser = TimeParser(settings.time_unit, reader_type.default_time_unit)

    def read_files(origin_seconds: float | None = None, *, keeps_all_turns: bool) -> _TracePass:
        reader = reader_type(settings, TimeWindow(settings, origin_seconds), time_parser)
        reader.keeps_all_turns |= keeps_all_turns
        trace_pass = _TracePass(files, trace_format, reader, directory, list(warnings))
        trace_pass.read_files()
        return trace_pass

    trace_pass = read_files(keeps_all_turns=False)
    keeps_all_turns = trace_pass.reader.has_omitted_required_turns
    if time_parser.has_wrong_assumption or keeps_all_turns:
        trace_pass = read_files(keeps_all_turns=keeps_all_turns)
    if trace_pass.window.has_wrong_origin:
        trace_pass = read_files(trace_pass.window.min_seconds, keeps_all_turns=keeps_all_turns)
    time_parser.check_ambiguity()
    return trace_pass


def _detect_format(files: list[DataFile], settings: Trace) -> TraceFormat:
    formats: set[TraceFormat] = set()
    for file in files:
        with file.locate_errors():
            options = _build_read_options(file, settings, warnings=[])
            if first_row := next(_read_cells(file, options), None):
                formats.add(detect_format(first_row))
    if len(formats) > 1:
        raise FileError(
            f"found files of several formats ({', '.join(sorted(formats))}), expected the "
            "parts of one trace. Name one file, or set trace.format"
        )
    return next(iter(formats), "table")


def _build_read_options(file: DataFile, settings: Trace, warnings: list[Finding]) -> ReadOptions:
    options = ReadOptions(
        key_columns=list_key_columns(settings),
        warn=partial(file.add_warning, warnings),
        allows_plain_text=False,
    )
    return replace(options, encoding=settings.encoding) if settings.encoding else options


def _read_cells(file: DataFile, options: ReadOptions) -> Iterator[TraceCells]:
    try:
        for line_number, row in read_rows(file.path, options):
            if row != {}:
                yield TraceCells(line_number, row)
    except MissingHeaderError as error:
        raise RowError(
            error.line_number,
            "expected a header with columns such as timestamp, input_tokens and output_tokens, "
            f"found {format_names(error.found_columns)}. Name the columns in trace.columns",
        ) from None


class _TracePass:
    """One pass over the files of a trace."""

    def __init__(
        self,
        files: list[DataFile],
        trace_format: TraceFormat,
        reader: TraceReader,
        directory: Path,
        warnings: list[Finding],
    ) -> None:
        self.window = reader.window
        self._settings = reader.settings
        self._files = files
        self._format = trace_format
        self.reader = reader
        self._directory = directory
        self._warnings = warnings
        self._store = SessionStore(directory, reader.window)
        self._column_keys: set[str] = set()

    def read_files(self) -> None:
        for file_index, file in enumerate(self._files):
            with file.locate_errors():
                options = replace(
                    _build_read_options(file, self._settings, self._warnings),
                    create_skip_predicate=self.reader.create_skip_predicate,
                )
                for cells in _read_cells(file, options):
                    if self._settings.columns:
                        self._column_keys.update(cells.names)
                    self._add_row(cells, file_index)

    def build_trace(self, name: str) -> LoadedTrace:
        self._check_column_overrides()
        self._store.link_sessions(self.reader, self._files)
        self._check_timestamps()
        if not self._store:
            raise FileError(self._describe_empty_selection())
        deviation_counts = self.reader.deviation_counts
        for deviation, count in deviation_counts.items():
            message = f"{name}: requests {deviation.value}: {count:,}."
            self._warnings.append(Finding(WarningCode.TRACE_REQUESTS_CHANGED, message))
        metadata = TraceMetadata(
            name=name,
            format=self._format,
            files=self._files,
            block_tokens=self.reader.block_size_detector.detect_block_tokens(),
            has_timestamps=self.window.row_count > 0,
            skipped_request_count=deviation_counts[Deviation.NO_INPUT],
            has_estimated_outputs=Deviation.ESTIMATED_OUTPUT in deviation_counts,
            warnings=self._warnings,
        )
        sessions = self._store.iter_sorted(self._settings.max_gap_seconds)
        sessions = itertools.islice(sessions, self._settings.max_sessions)
        return LoadedTrace(metadata, sessions, self._directory)

    def _add_row(self, cells: TraceCells, file_index: int) -> None:
        try:
            for item in self.reader.parse_row(cells):
                if isinstance(item, SessionTurn):
                    item.request.file_index = file_index
                    self._store.add_turn(item)
                    continue
                for request in item.requests:
                    request.file_index = file_index
                self._store.add_session(item)
        except UnicodeEncodeError:
            raise RowError(
                cells.line_number, f"found bytes that are invalid in its encoding. {ENCODING_HINT}"
            ) from None
        except RecursionError:
            raise RowError(cells.line_number, "found JSON that is nested too deep") from None

    def _check_column_overrides(self) -> None:
        overrides = self._settings.columns.to_dict() if self._settings.columns else {}
        for setting, column in overrides.items():
            if normalize_column(column) not in self._column_keys:
                raise FileError(f"no row has the column that trace.columns.{setting} names")

    def _check_timestamps(self) -> None:
        window = self.window
        if not window.row_count:
            if window.is_bounded and self._store:
                raise FileError(
                    "found no timestamps, which trace.startSeconds and trace.endSeconds require. "
                    "Name their column in trace.columns.timestamp"
                )
            return
        if request := self.reader.untimed_request:
            with self._files[request.file_index].locate_errors():
                raise RowError(
                    request.line_number, "found no timestamp, expected one as in the other rows"
                )
        if window.max_seconds - window.min_seconds > MAX_TRACE_SECONDS:
            raise FileError(
                "found timestamps that span over 10 years. "
                "Correct trace.timeUnit, or remove the rows with a placeholder as their time"
            )
        self.reader.time_parser.check_rate(window)

    def _describe_empty_selection(self) -> str:
        window = self.window
        if window.is_bounded and window.row_count:
            return (
                "found no request from trace.startSeconds to trace.endSeconds. "
                f"The trace lasts {window.max_seconds - window.min_seconds:,.3f} s"
            )
        return "found no request with a prompt or an input length"
