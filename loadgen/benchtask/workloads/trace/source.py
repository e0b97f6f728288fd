"""The request source of a trace: the sessions of a shard, and the order of their requests."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.request_source import (
    BLOCKED,
    EXHAUSTED,
    Prompt,
    RequestInput,
    ResponseOutput,
    Session,
    SourceProperties,
    SourceState,
)
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.trace.loaded_trace import LoadedTrace
from benchtask.workloads.trace.requests import SessionPass, TraceRequestBuilder
from benchtask.workloads.trace.rows import TraceRequest


@dataclass(slots=True, kw_only=True, eq=False)
class _Turn(Session):
    """A node in the dependency graph of a session."""

    session_pass: SessionPass
    index: int
    row: TraceRequest
    pending_count: int
    """The number of dependencies that have not completed."""
    dependents: list[_Turn] = field(default_factory=list)
    sent_prompt: Prompt | None = None
    """Kept only while a dependent needs it as its history."""


class TraceSource:
    """Returns the turn that is due first. A turn is ready when its dependencies have completed.

    In a speedup stage, it is also the `RequestSchedule`. In other stages the executor decides the
    times, so a ready turn precedes the first turn of a new session.
    """

    def __init__(
        self, trace: LoadedTrace, text_generator: TextGenerator, context: WorkloadContext
    ) -> None:
        stage = context.stage if context.phase == "measured" else None
        self._speedup = stage.speedup if stage else None
        # The plan gives a stage with no stop condition the request count of one pass.
        has_pass_limit = (
            stage is not None
            and context.request_limit is not None
            and not (stage.requests or stage.duration_seconds)
        )
        self.properties = SourceProperties(
            has_sessions=trace.statistics.has_dependencies,
            # An arrival that finds no ready turn lowers a rate, but a closed loop only drains.
            has_fixed_user_count=bool(stage and stage.rate),
            divides_request_limit=has_pass_limit,
            schedule=self if self._speedup else None,
        )
        self.min_end_seconds = self._scale_seconds(trace[len(trace) - 1].start_seconds)
        self._builder = TraceRequestBuilder(trace, text_generator, context)
        self._session_passes = _iter_session_passes(
            trace, context, repeats=not (self._speedup or has_pass_limit)
        )
        self._next_session_pass = next(self._session_passes, None)
        self._ready_turns: list[tuple[float, int, _Turn]] = []
        """A heap of (due seconds, sequence number, turn)."""
        self._sequence_numbers = itertools.count()
        self._unsent_count = 0
        self._elapsed_seconds = 0.0

    def get_next_due_seconds(self) -> float:
        self._start_sessions()
        return self._ready_turns[0][0] if self._ready_turns else math.inf

    def set_elapsed_seconds(self, seconds: float) -> None:
        self._elapsed_seconds = seconds

    def next_request(self) -> RequestInput | SourceState:
        self._start_sessions()
        if not self._ready_turns:
            return BLOCKED if self._unsent_count else EXHAUSTED
        _, _, turn = heapq.heappop(self._ready_turns)
        self._unsent_count -= 1
        planned_seconds = self._scale_seconds(turn.row.start_seconds) if self._speedup else None
        request = self._builder.build_request(turn.session_pass, turn.index, planned_seconds)
        if turn.dependents:
            request.session = turn
            if any(dependent.row.extends_history for dependent in turn.dependents):
                turn.sent_prompt = request.prompt
            if not self._speedup:
                request.think_seconds = min(
                    dependent.row.think_seconds or 0 for dependent in turn.dependents
                )
        return request

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        """Release the dependents even after a failure, so that the recorded load continues."""
        turn = request.session
        if not isinstance(turn, _Turn):
            return
        for dependent in turn.dependents:
            if dependent.row.extends_history and turn.sent_prompt is not None:
                turn.session_pass.histories[dependent.index] = self._builder.build_history(
                    turn.session_pass, turn.index, turn.sent_prompt, response
                )
            dependent.pending_count -= 1
            if not dependent.pending_count:
                self._push_turn(dependent, self._compute_due_seconds(dependent.row))

    def _compute_due_seconds(self, row: TraceRequest) -> float:
        """Return the due time of a request whose last dependency has just completed."""
        if row.think_seconds is None:
            return max(self._elapsed_seconds, self._scale_seconds(row.start_seconds))
        return self._elapsed_seconds + self._scale_seconds(row.think_seconds)

    def _scale_seconds(self, recorded_seconds: float) -> float:
        """Without a speedup every time is 0, which makes `_ready_turns` a FIFO queue."""
        return recorded_seconds / self._speedup if self._speedup else 0.0

    def _start_sessions(self) -> None:
        """Start sessions until no other one can be due before the first ready turn."""
        while session_pass := self._next_session_pass:
            start_seconds = self._scale_seconds(session_pass.session.start_seconds)
            if self._ready_turns and self._ready_turns[0][0] <= start_seconds:
                return
            self._start_session(session_pass)
            self._next_session_pass = next(self._session_passes, None)

    def _start_session(self, session_pass: SessionPass) -> None:
        turns: list[_Turn] = []
        for index, row in enumerate(session_pass.session.requests):
            turn = _Turn(
                session_pass=session_pass, index=index, row=row, pending_count=len(row.dependencies)
            )
            turns.append(turn)
            for dependency_index in row.dependencies:
                turns[dependency_index].dependents.append(turn)
            if not row.dependencies:
                self._push_turn(turn, self._scale_seconds(row.start_seconds))
        self._unsent_count += len(turns)

    def _push_turn(self, turn: _Turn, due_seconds: float) -> None:
        heapq.heappush(self._ready_turns, (due_seconds, next(self._sequence_numbers), turn))


def _iter_session_passes(
    trace: LoadedTrace, context: WorkloadContext, *, repeats: bool
) -> Iterator[SessionPass]:
    """Yield the sessions of `context.shard` in start order, once or indefinitely."""
    for global_index in context.shard.iter_global_indexes():
        pass_index, session_index = divmod(global_index, len(trace))
        if pass_index and not repeats:
            return
        yield SessionPass(session=trace[session_index], pass_index=pass_index)
