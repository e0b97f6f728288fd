"""Counts the sessions of measured requests, and aggregates their durations."""

from dataclasses import dataclass

from benchtask.apis.request_context import RequestContext
from benchtask.metrics.histogram import BufferedHistogramBuilder
from benchtask.metrics.step_metrics import SessionMetrics


@dataclass(slots=True, kw_only=True)
class _OpenSession:
    first_sent_ns: int
    ended_count: int = 0
    has_only_successes: bool = True


class SessionAggregator:
    def __init__(self) -> None:
        self._session_count = 0
        self._open_sessions: dict[str, _OpenSession] = {}
        self._durations = BufferedHistogramBuilder()

    def add_request(self, context: RequestContext) -> None:
        """Add a completed, measured request."""
        session_id = context.request.session_id
        if session_id is None:
            return
        sent_ns = context.sent_ns or context.scheduled_ns
        session = self._open_sessions.get(session_id)
        if session is None:
            session = self._open_sessions[session_id] = _OpenSession(first_sent_ns=sent_ns)
            self._session_count += 1
        session.first_sent_ns = min(session.first_sent_ns, sent_ns)
        session.ended_count += 1
        session.has_only_successes &= not (context.response.error_cause or context.is_disconnected)
        if session.ended_count == context.request.session_request_count:
            del self._open_sessions[session_id]
            if session.has_only_successes:
                self._durations.append(context.completed_ns - session.first_sent_ns)

    def build_metrics(self) -> SessionMetrics | None:
        if not self._session_count:
            return None
        return SessionMetrics(count=self._session_count, duration=self._durations.build())
