"""Decides when a server has failed for so long that the step must stop."""

from collections.abc import Iterable
from http import HTTPStatus

from benchtask.apis.request_context import RequestContext
from benchtask.executors.timers import to_nanoseconds
from benchtask.metrics.error_cause import format_http_cause
from benchtask.spec.load import RequestLimits

MIN_OUTAGE_NS = 2_000_000_000  # A shorter series of failures never stops the step.
OVERLOAD_CAUSES = (
    format_http_cause(HTTPStatus.TOO_MANY_REQUESTS),
    format_http_cause(HTTPStatus.SERVICE_UNAVAILABLE),
)


class CircuitBreaker:
    """Tracks the current series of consecutive failures."""

    def __init__(self, limits: RequestLimits, *, has_other_workers: bool) -> None:
        self._limits = limits
        self._has_other_workers = has_other_workers
        self._consecutive_failures = 0
        self._first_failure_ns = 0

    def record_success(self) -> None:
        self._consecutive_failures = 0

    def record_failure(self, completed_ns: int) -> None:
        if not self._consecutive_failures:
            self._first_failure_ns = completed_ns
        self._consecutive_failures += 1

    def should_open(
        self, last_failure: RequestContext, in_flight: Iterable[RequestContext]
    ) -> bool:
        """Return whether the failures are an outage. `in_flight` is in the order of sending."""
        max_failures = self._limits.max_consecutive_failures
        if not max_failures or self._consecutive_failures < max_failures:
            return False
        outage_ns = last_failure.completed_ns - self._first_failure_ns
        if outage_ns < MIN_OUTAGE_NS:
            return False
        # An overloaded server rejects new requests at once while it processes earlier ones.
        oldest_request = next(iter(in_flight), None)
        if oldest_request and oldest_request.scheduled_ns < self._first_failure_ns:
            return False
        # Those earlier requests can all belong to other workers.
        if self._has_other_workers and last_failure.response.error_cause in OVERLOAD_CAUSES:
            return outage_ns >= to_nanoseconds(self._limits.stall_seconds)
        return True
