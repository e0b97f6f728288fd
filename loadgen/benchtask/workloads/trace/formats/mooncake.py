"""Reads Mooncake's format, with AIPerf's sessions and literal prompts."""

from typing import override

from benchtask.spec.trace import Trace
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.formats.table_columns import TableColumns
from benchtask.workloads.trace.rows import TraceRequest
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow

MAX_RECENT_FIRST_BLOCKS = 100_000
"""Bounds memory. One repetition among this many turns shows that lengths include the history."""


class MooncakeReader(TableReader):
    """A turn's length is its new input, unless the block ids show that it repeats the history."""

    default_time_unit = "ms"
    default_block_tokens = 512
    requires_output_column = False

    def __init__(self, settings: Trace, window: TimeWindow, time_parser: TimeParser) -> None:
        super().__init__(settings, window, time_parser)
        self._first_blocks: set[tuple[str, int]] = set()
        self._has_repeated_first_block = False

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return any(map(cells.has_column, ("hash_ids", "text_input")))

    @override
    def parse_request(self, cells: TraceCells, columns: TableColumns) -> TraceRequest | None:
        request = super().parse_request(cells, columns)
        if request and request.block_ids and (session_id := cells.get_text(columns.session)):
            first_block = (session_id, request.block_ids[0])
            self._has_repeated_first_block |= first_block in self._first_blocks
            if len(self._first_blocks) == MAX_RECENT_FIRST_BLOCKS:
                self._first_blocks.clear()
            self._first_blocks.add(first_block)
        return request

    @override
    def may_append_history(self) -> bool:
        return not self.settings.input_includes_history

    @override
    def appends_history(self, follow_up: TraceRequest) -> bool:
        if self.settings.input_includes_history is None:
            return not self._has_repeated_first_block
        return self.may_append_history()
