"""Reads a table with a request in each row. The other row formats specialize this reader."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, override

from benchtask.sources.containers.base import (
    CellPredicate,
    RowError,
    format_names,
    normalize_column,
)
from benchtask.spec.trace import TimeUnit, Trace
from benchtask.workloads.dataset.rows import build_type_error
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.dependencies import link_by_end_time, link_in_sequence
from benchtask.workloads.trace.formats.base import Deviation, SessionTurn, TraceReader
from benchtask.workloads.trace.formats.literal_prompts import apply_literal_columns
from benchtask.workloads.trace.formats.table_columns import (
    UNITS_BY_TIMESTAMP_COLUMN,
    TableColumns,
    find_columns,
)
from benchtask.workloads.trace.rows import TraceRequest, TraceSession
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow


class TableReader(TraceReader):
    duration_column: ClassVar[str] = "duration_seconds"
    duration_unit: ClassVar[TimeUnit] = "s"
    requires_output_column: ClassVar[bool] = True

    def __init__(self, settings: Trace, window: TimeWindow, time_parser: TimeParser) -> None:
        super().__init__(settings, window, time_parser)
        self.keeps_all_turns = self.may_append_history()
        self._has_ambiguous_history = False

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return True

    @override
    def parse_row(self, cells: TraceCells) -> Iterator[TraceSession | SessionTurn]:
        columns = self.find_columns(cells)
        start_seconds = self.parse_start_seconds(cells, columns)
        if start_seconds is not None:
            self.window.add_timestamp(start_seconds)
            if start_seconds not in self.window and not self.is_required_turn(cells, columns):
                return
        if not (request := self.parse_request(cells, columns)):
            self.deviation_counts[Deviation.NO_INPUT] += 1
            return
        session_key = self.parse_session_key(cells, columns)
        if start_seconds is not None:
            request.start_seconds = start_seconds
        elif session_key is not None:
            request.think_seconds = self.time_parser.parse_duration(cells, "delay", "ms") or 0.0
            self.has_omitted_required_turns = self.window.is_bounded and not self.keeps_all_turns
        else:
            self.untimed_request = self.untimed_request or request
        if session_key is None:
            request.extends_history = False
            yield TraceSession(requests=[request])
        else:
            has_timestamp = start_seconds is not None
            yield SessionTurn(request=request, session_key=session_key, has_timestamp=has_timestamp)

    @override
    def create_skip_predicate(self, names: list[str]) -> CellPredicate | None:
        """The predicate parses only the timestamp, and is true for a row outside the window."""
        columns = find_columns(tuple(names), self.settings.columns)
        column = columns.timestamp
        window = self.window
        if not (column and window.is_bounded) or (self.keeps_all_turns and columns.session):
            return None
        column_index = names.index(column)
        column_unit = UNITS_BY_TIMESTAMP_COLUMN.get(normalize_column(column))
        parse_timestamp = self.time_parser.parse_timestamp

        def skip_row(line_number: int, cells: list[str]) -> bool:
            try:
                seconds = parse_timestamp(line_number, column, cells[column_index], column_unit)
            except RowError:  # The row may be blank or a header. If not, `parse_row` reports it.
                return False
            if seconds in window:
                return False
            window.add_timestamp(seconds)
            return True

        return skip_row

    def find_columns(self, cells: TraceCells) -> TableColumns:
        return find_columns(cells.spellings, self.settings.columns)

    def parse_start_seconds(self, cells: TraceCells, columns: TableColumns) -> float | None:
        value = cells.get_value(columns.timestamp)
        if columns.timestamp is None or value is None:
            return None
        column_unit = UNITS_BY_TIMESTAMP_COLUMN.get(normalize_column(columns.timestamp))
        return self.time_parser.parse_timestamp(
            cells.line_number, columns.timestamp, value, column_unit
        )

    def parse_duration(self, cells: TraceCells) -> float | None:
        return self.time_parser.parse_duration(cells, self.duration_column, self.duration_unit)

    def is_required_turn(self, cells: TraceCells, columns: TableColumns) -> bool:
        return self.keeps_all_turns and cells.get_value(columns.session) is not None

    def may_append_history(self) -> bool:
        return self.settings.input_includes_history is False

    def parse_session_key(self, cells: TraceCells, columns: TableColumns) -> str | None:
        # This pair of names is AIPerf's, whose lengths exclude history, unlike a server's counts.
        if cells.has_column("session_id") and cells.has_column("input_length"):
            self._has_ambiguous_history = True
        return cells.get_text(columns.session)

    def parse_request(self, cells: TraceCells, columns: TableColumns) -> TraceRequest | None:
        """Return None for a request with no prompt, which is how logs record a failure.

        `extends_history` is set if the prompt can be appended. `link_turns` decides whether it is.
        """
        request = TraceRequest(
            line_number=cells.line_number,
            input_tokens=cells.get_token_count(columns.input_tokens) or None,
            output_tokens=cells.get_token_count(columns.output_tokens),
            duration_seconds=self.parse_duration(cells),
            extends_history=True,
        )
        apply_literal_columns(request, cells)
        if request.prompt is None:
            if not (request.input_tokens and request.output_tokens):
                self.check_lengths(cells, columns)
            if not request.input_tokens:
                return None
            request.block_ids = cells.get_block_ids("hash_ids")
            self.block_size_detector.add_prompt(
                cells.line_number, request.input_tokens, len(request.block_ids)
            )
        is_output_required = self.requires_output_column and request.prompt is None
        if request.output_tokens == 0 or is_output_required:
            request.output_tokens = self.get_positive_output(request.output_tokens)
        return request

    def check_lengths(self, cells: TraceCells, columns: TableColumns) -> None:
        """Refuse a missing length column, and a blank length beside a positive one."""
        if columns.input_tokens is None:
            raise _build_missing_column_error(cells, "input_tokens", "inputTokens")
        if columns.output_tokens is None and self.requires_output_column:
            raise _build_missing_column_error(cells, "output_tokens", "outputTokens")
        input_tokens = cells.get_token_count(columns.input_tokens)
        output_tokens = cells.get_token_count(columns.output_tokens)
        if input_tokens is None and output_tokens:
            raise build_type_error(cells.line_number, columns.input_tokens, "a length", None)
        if output_tokens is None and input_tokens and self.requires_output_column:
            raise build_type_error(cells.line_number, str(columns.output_tokens), "a length", None)

    @override
    def link_turns(self, turns: list[SessionTurn]) -> list[TraceRequest]:
        requests = [turn.request for turn in turns]
        appends_history = len(requests) > 1 and self.appends_history(requests[1])
        is_fully_timed = all(turn.has_timestamp for turn in turns)
        if is_fully_timed:
            requests.sort(key=lambda request: request.start_seconds)
        else:
            self._assign_missing_times(turns)
        has_durations = all(request.duration_seconds is not None for request in requests)
        if is_fully_timed and has_durations and not appends_history:
            link_by_end_time(requests)
        else:
            link_in_sequence(requests)
        for request in requests:
            request.extends_history &= appends_history and bool(request.dependencies)
            if request.extends_history:
                _add_history_tokens(request, requests[request.dependencies[0]])
        return requests

    def appends_history(self, follow_up: TraceRequest) -> bool:
        """Return whether the input of a turn such as `follow_up` excludes the earlier turns."""
        if self.settings.input_includes_history is None and self._has_ambiguous_history:
            raise RowError(
                follow_up.line_number,
                "found a session's second turn, whose input_length may be the whole prompt or only "
                "the new input. Set trace.inputIncludesHistory to true or false",
            )
        return self.may_append_history()

    def _assign_missing_times(self, turns: list[SessionTurn]) -> None:
        """Give a turn with no timestamp its earliest possible time, in a session that has one."""
        first_turn = turns[0]
        first_turn.request.think_seconds = None
        if not first_turn.has_timestamp:
            self.untimed_request = self.untimed_request or first_turn.request
            return
        for previous_turn, turn in itertools.pairwise(turns):
            previous_seconds = previous_turn.request.start_seconds
            request = turn.request
            if turn.has_timestamp:
                request.start_seconds = max(request.start_seconds, previous_seconds)
            else:
                request.start_seconds = previous_seconds + (request.think_seconds or 0.0)


def _add_history_tokens(request: TraceRequest, previous_request: TraceRequest) -> None:
    if request.input_tokens:
        request.history_tokens = previous_request.context_tokens
        request.input_tokens += request.history_tokens


def _build_missing_column_error(cells: TraceCells, example: str, setting: str) -> RowError:
    return RowError(
        cells.line_number,
        f"expected a column such as {example}, found {format_names(cells.spellings)}. "
        f"Name the column in trace.columns.{setting}",
    )
