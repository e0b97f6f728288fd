"""Sends multi-turn rows turn by turn, with the server's responses as the history."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

from benchtask.planning.shard import SINGLE_WORKER, WorkerShare
from benchtask.workloads.request_source import (
    BLOCKED,
    EXHAUSTED,
    Message,
    RequestInput,
    ResponseOutput,
    Session,
    SourceProperties,
    SourceState,
)


def split_turns(messages: list[Message]) -> list[list[Message]]:
    """Group the messages of a session so that each group has one user message."""
    turns: list[list[Message]] = [[]]
    for message in messages:
        turns[-1].append(message)
        if message["role"] == "user":
            turns.append([])
    trailing_messages = turns.pop()
    turns[-1] += trailing_messages
    return turns


@dataclass(slots=True)
class _RowSession(Session):
    row_request: RequestInput
    """The request with the messages of all turns and the index of the first turn's request."""
    turns: list[list[Message]]
    turn_index: int = 0
    history: list[Message] = field(default_factory=list)

    def build_request(self) -> RequestInput:
        is_last_turn = self.turn_index + 1 == self.row_request.session_request_count
        return replace(
            self.row_request,
            request_index=self.row_request.request_index + self.turn_index,
            prompt=self.history + self.turns[self.turn_index],
            session=self,
            expected_texts=self.row_request.expected_texts if is_last_turn else None,
        )


class _ReservedRow(NamedTuple):
    request: RequestInput
    turn_count: int
    reserved_count: int
    """The number of the row's turns that are within the request limit."""


def _reserve_rows(
    rows: Iterator[tuple[RequestInput, int]], request_limit: float, worker: WorkerShare
) -> Iterator[_ReservedRow]:
    """Yield the rows of `worker` among the instance's `rows`, up to the instance's limit.

    After one row for each slot, a row goes to the worker with the fewest turns for each of its
    slots, so that all workers finish together.
    """
    indexes = range(worker.count)
    slot_counts = [replace(worker, index=index).count_requests(worker.period) for index in indexes]
    turn_counts = [0] * worker.count
    for row_index, (request, turn_count) in enumerate(rows):
        reserved_count = int(min(turn_count, request_limit))
        if not reserved_count:
            return
        request_limit -= reserved_count
        if row_index < worker.period:
            owner_index = row_index % worker.count
        else:
            owner_index = min(indexes, key=lambda index: turn_counts[index] / slot_counts[index])
        turn_counts[owner_index] += reserved_count
        if owner_index == worker.index:
            yield _ReservedRow(request, turn_count, reserved_count)


class SessionScheduler:
    """A request source that continues an idle session, and otherwise starts the next row.

    With a `request_limit`, a row reserves its turns when it starts, so every session but the
    last is complete when the limit is reached.
    """

    def __init__(
        self,
        rows: Iterator[tuple[RequestInput, int]],
        request_limit: int | None,
        worker: WorkerShare = SINGLE_WORKER,
    ) -> None:
        """`rows` yields the request and turn count of each row of the instance, indefinitely."""
        self.properties = SourceProperties(
            has_sessions=True, has_fixed_user_count=False, divides_request_limit=True
        )
        self._rows = _reserve_rows(
            rows, math.inf if request_limit is None else request_limit, worker
        )
        self._ready_sessions: deque[_RowSession] = deque()
        self._unsent_count = 0

    def next_request(self) -> RequestInput | SourceState:
        if self._ready_sessions:
            request = self._ready_sessions.popleft().build_request()
        elif row := next(self._rows, None):
            request = self._start_row(row)
        else:
            return BLOCKED if self._unsent_count else EXHAUSTED
        self._unsent_count -= 1
        return request

    def _start_row(self, row: _ReservedRow) -> RequestInput:
        self._unsent_count += row.reserved_count
        if row.turn_count == 1:
            return row.request
        # A row with several turns always has chat messages.
        turns = split_turns(cast("list[Message]", row.request.prompt))
        return _RowSession(row.request, turns[: row.reserved_count]).build_request()

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        session = request.session
        if not isinstance(session, _RowSession):
            return
        turn = session.turns[session.turn_index]
        if response is None:
            # Many chat templates reject two user messages in a row. System messages still apply.
            session.history += [message for message in turn if message["role"] != "user"]
        else:
            session.history += [*turn, {"role": "assistant", "content": response.text}]
        session.turn_index += 1
        if session.turn_index < len(session.turns):
            self._ready_sessions.append(session)
