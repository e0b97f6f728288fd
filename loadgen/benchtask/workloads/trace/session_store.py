"""Groups the turns of a trace into sessions, and sorts the sessions, on disk."""

import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchtask.sources.containers.base import FileError
from benchtask.workloads.data_files import DataFile
from benchtask.workloads.dataset.store import RowStore
from benchtask.workloads.trace.formats.base import SessionTurn, TraceReader
from benchtask.workloads.trace.rows import TraceSession, select_requests
from benchtask.workloads.trace.window import TIME_DECIMALS, TimeWindow

MAX_TRACE_REQUESTS = 2_000_000
"""Bounds the indexes that stay in memory, which have an entry for each selected request."""
PARTITION_TURN_COUNT = 250_000


class SessionStore:
    """Call `add_session` and `add_turn` for each row, then `link_sessions`, then `iter_sorted`."""

    def __init__(self, directory: Path, window: TimeWindow) -> None:
        self._directory = directory
        self._window = window
        self._turns = RowStore(directory, SessionTurn)
        self._turn_keys = RowStore(directory, str)
        self._unlinked_request_count = 0
        """The number of stored turns that are known to be within the window."""
        self._sessions = RowStore(directory, TraceSession)
        self._first_turn_indexes = array("q")
        self._first_request_indexes = array("q")
        self._request_start_seconds = array("d")

    def __len__(self) -> int:
        return len(self._sessions)

    def add_turn(self, turn: SessionTurn) -> None:
        """A turn outside the window uses only disk space."""
        self._turns.add_row(turn)
        self._turn_keys.add_row(turn.session_key)
        if not self._window.is_bounded or (
            turn.has_timestamp and turn.request.start_seconds in self._window
        ):
            self._unlinked_request_count += 1
            self._check_size()

    def add_session(self, session: TraceSession, first_turn_index: int = -1) -> None:
        """Store the requests of `session` that are within the window.

        `first_turn_index` orders the sessions that start together.
        """
        if self._window.is_bounded:
            indexes = [
                index
                for index, request in enumerate(session.requests)
                if request.start_seconds in self._window
            ]
            if len(indexes) < len(session.requests):
                session.requests = select_requests(session.requests, indexes)
        if session.requests:
            self._sessions.add_row(session)
            self._first_turn_indexes.append(first_turn_index)
            self._first_request_indexes.append(len(self._request_start_seconds))
            self._request_start_seconds.fromlist([item.start_seconds for item in session.requests])
            self._check_size()

    def link_sessions(self, reader: TraceReader, files: list[DataFile]) -> None:
        """Convert the stored turns to sessions."""
        self._turns.flush()
        self._unlinked_request_count = 0
        for session_id, turn_indexes in self._group_turns(reader):
            _check_request_count(len(turn_indexes))
            turns = [self._turns[index] for index in turn_indexes]
            with files[turns[-1].request.file_index].locate_errors():
                session = TraceSession(requests=reader.link_turns(turns), id=session_id)
                self.add_session(session, first_turn_index=turn_indexes[0])
        self._sessions.flush()

    def iter_sorted(self, max_gap_seconds: float | None) -> Iterator[TraceSession]:
        """Yield the sessions in start order, with times from 0 and no gap above the maximum."""
        recorded_seconds = np.asarray(self._request_start_seconds)
        replay_seconds = _compute_replay_seconds(recorded_seconds, max_gap_seconds)
        start_seconds = recorded_seconds[self._first_request_indexes]
        for index in map(int, np.lexsort((self._first_turn_indexes, start_seconds))):
            session = self._sessions[index]
            first_request_index = self._first_request_indexes[index]
            for request_index, request in enumerate(session.requests, first_request_index):
                request.start_seconds = replay_seconds.item(request_index)
                if request.think_seconds and max_gap_seconds is not None:
                    request.think_seconds = min(request.think_seconds, max_gap_seconds)
            yield session

    def _group_turns(self, reader: TraceReader) -> Iterator[tuple[str, list[int]]]:
        """Yield each session's id and turn indexes, with one hash partition in memory at a time."""
        self._turn_keys.flush()
        partition_count = math.ceil(len(self._turns) / PARTITION_TURN_COUNT)
        partitions = [RowStore(self._directory, tuple[str, int]) for _ in range(partition_count)]
        for turn_index in range(len(self._turns)):
            session_id = reader.resolve_session_id(self._turn_keys[turn_index])
            partition = partitions[zlib.crc32(session_id.encode()) % partition_count]
            partition.add_row((session_id, turn_index))
        for partition in partitions:
            partition.flush()
            indexes_by_session = defaultdict(list)
            for row_index in range(len(partition)):
                session_id, turn_index = partition[row_index]
                indexes_by_session[session_id].append(turn_index)
            yield from indexes_by_session.items()

    def _check_size(self) -> None:
        _check_request_count(self._unlinked_request_count + len(self._request_start_seconds))


def _check_request_count(request_count: int) -> None:
    if request_count > MAX_TRACE_REQUESTS:
        raise FileError(
            f"found over {MAX_TRACE_REQUESTS:,} requests to replay. "
            "Select fewer with trace.startSeconds and trace.endSeconds"
        )


def _compute_replay_seconds(
    recorded_seconds: NDArray[np.float64], max_gap_seconds: float | None
) -> NDArray[np.float64]:
    distinct_seconds, distinct_indexes = np.unique(recorded_seconds, return_inverse=True)
    replay_seconds = distinct_seconds - distinct_seconds[0]
    if max_gap_seconds is not None:
        excess_seconds = np.maximum(np.diff(distinct_seconds) - max_gap_seconds, 0)
        replay_seconds[1:] -= np.cumsum(excess_seconds)
    # Rounding must not reverse the order of two times.
    return np.maximum.accumulate(replay_seconds.round(TIME_DECIMALS))[distinct_indexes]
