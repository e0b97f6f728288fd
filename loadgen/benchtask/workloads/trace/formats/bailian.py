"""Reads Alibaba Bailian's format, in which each request names the previous turn."""

from typing import override

from benchtask.sources.containers.base import FileError, RowError
from benchtask.spec.trace import Trace
from benchtask.workloads.dataset.rows import build_type_error
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.base import SessionTurn
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.formats.table_columns import TableColumns
from benchtask.workloads.trace.rows import TraceRequest
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow


class BailianReader(TableReader):
    """Each row is a whole prompt. A session's id is the `chat_id` of its first turn."""

    default_time_unit = "s"
    default_block_tokens = 16

    def __init__(self, settings: Trace, window: TimeWindow, time_parser: TimeParser) -> None:
        super().__init__(settings, window, time_parser)
        self._parent_ids: dict[str, str | None] = {}
        self._root_ids: dict[str, str] = {}

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return cells.has_column("parent_chat_id")

    @override
    def parse_start_seconds(self, cells: TraceCells, columns: TableColumns) -> float:
        seconds = super().parse_start_seconds(cells, columns)
        if seconds is None:
            raise build_type_error(cells.line_number, "timestamp", "a number", None)
        return seconds

    @override
    def parse_session_key(self, cells: TraceCells, columns: TableColumns) -> str:
        chat_id = _get_id(cells, "chat_id")
        if chat_id is None or chat_id in self._parent_ids:
            raise RowError(cells.line_number, "expected a chat_id that no other row has")
        self._parent_ids[chat_id] = _get_id(cells, "parent_chat_id")
        return chat_id

    @override
    def resolve_session_id(self, session_key: str) -> str:
        path = [session_key]
        while path[-1] not in self._root_ids:
            parent_id = self._parent_ids[path[-1]]
            if parent_id is None or parent_id not in self._parent_ids:
                break
            if len(path) > len(self._parent_ids):
                raise FileError("found a cycle of parent_chat_id links, expected a first turn")
            path.append(parent_id)
        root_id = self._root_ids.get(path[-1], path[-1])
        self._root_ids.update(dict.fromkeys(path, root_id))
        return root_id

    @override
    def link_turns(self, turns: list[SessionTurn]) -> list[TraceRequest]:
        turns.sort(key=lambda turn: turn.request.start_seconds)
        earlier_indexes: dict[str | None, int] = {}
        for index, turn in enumerate(turns):
            parent_index = earlier_indexes.get(self._parent_ids[turn.session_key])
            turn.request.dependencies = [] if parent_index is None else [parent_index]
            turn.request.extends_history = False
            earlier_indexes[turn.session_key] = index
        return [turn.request for turn in turns]


def _get_id(cells: TraceCells, column: str) -> str | None:
    """A table library writes an integer column that has blank cells as 12.0."""
    text = cells.get_text(column)
    return text and text.removesuffix(".0")
