"""Reads the records that `benchtask run --records` writes."""

from typing import override

from benchtask.sources.containers.base import RowError
from benchtask.spec.trace import Trace
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.base import Deviation
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.formats.table_columns import TableColumns
from benchtask.workloads.trace.rows import TraceRequest
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow

_COLUMNS = TableColumns(
    timestamp="startTime",
    input_tokens="inputTokens",
    output_tokens="outputTokens",
    session="sessionId",
)


class RecordsReader(TableReader):
    """Records of 0.1 have only times within a step, so each step starts when the previous ends."""

    duration_column = "e2eMs"
    duration_unit = "ms"

    def __init__(self, settings: Trace, window: TimeWindow, time_parser: TimeParser) -> None:
        super().__init__(settings, window, time_parser)
        self._step_number = 0
        self._step_start_seconds = 0.0
        self._end_seconds = 0.0

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return all(map(cells.has_column, ("step", "position", "startMs")))

    @override
    def create_skip_predicate(self, names: list[str]) -> None:
        """A record's time can depend on the earlier records, so every row must be parsed."""

    @override
    def find_columns(self, cells: TraceCells) -> TableColumns:
        return _COLUMNS

    @override
    def parse_start_seconds(self, cells: TraceCells, columns: TableColumns) -> float | None:
        if cells.has_column("startTime"):
            return super().parse_start_seconds(cells, columns)
        step_number = cells.get_token_count("step") or 0
        if step_number < self._step_number:
            raise RowError(
                cells.line_number,
                f"found step {step_number} after step {self._step_number}, expected records in "
                "step order. Sort them with `benchtask records`",
            )
        if step_number > self._step_number:
            self._step_number, self._step_start_seconds = step_number, self._end_seconds
        offset_seconds = self.time_parser.parse_duration(cells, "startMs", "ms")
        if offset_seconds is None:
            return None
        start_seconds = self._step_start_seconds + offset_seconds
        duration_seconds = self.parse_duration(cells) or 0.0
        self._end_seconds = max(self._end_seconds, start_seconds + duration_seconds)
        return start_seconds

    @override
    def parse_request(self, cells: TraceCells, columns: TableColumns) -> TraceRequest | None:
        request = super().parse_request(cells, columns)
        if request and cells.get_token_count("cachedTokens"):
            self.deviation_counts[Deviation.PREFIX_UNKNOWN] += 1
        return request

    @override
    def check_lengths(self, cells: TraceCells, columns: TableColumns) -> None:
        """Accept any record, because that of a failed request omits its unknown lengths."""

    @override
    def parse_session_key(self, cells: TraceCells, columns: TableColumns) -> str | None:
        session_id = cells.get_text(columns.session)
        return session_id and f"{cells.get_text('step')}-{session_id}"
