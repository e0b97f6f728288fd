"""Closes the connections of a share of the requests early, as users who stop a response do."""

import asyncio
from time import monotonic_ns

from benchtask.apis.request_context import RequestContext
from benchtask.executors.timers import TIMER_SLACK_NS, to_nanoseconds
from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.load import Disconnect
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.sessions import GOLDEN_RATIO_FRACTION


def is_selected_for_disconnect(request_index: int, percent: float) -> bool:
    """Select `percent` of any evenly spaced indexes, so of each instance, worker and user too."""
    return (request_index + 1) * GOLDEN_RATIO_FRACTION % 1 < percent / 100


class DisconnectScheduler:
    """Sets `RequestContext.is_disconnected` on the selected requests, unless they fail first.

    A selected request that completes before its disconnect is marked too. Measuring it would add
    only fast responses to the latencies.
    """

    def __init__(self, settings: Disconnect, pool: ConnectionPool) -> None:
        self._percent = settings.percent
        self._delay_ns = to_nanoseconds(settings.after_seconds)
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._timers: dict[RequestContext, asyncio.TimerHandle] = {}

    def add_request(self, context: RequestContext) -> None:
        if is_selected_for_disconnect(context.request.request_index, self._percent):
            self._start_timer(context, self._delay_ns)

    def remove_request(self, context: RequestContext) -> None:
        if timer := self._timers.pop(context, None):
            timer.cancel()
            context.is_disconnected |= not context.response.error_cause

    def _start_timer(self, context: RequestContext, delay_ns: int) -> None:
        delay_seconds = max(delay_ns, TIMER_SLACK_NS) / 1e9
        self._timers[context] = self._loop.call_later(delay_seconds, self._disconnect, context)

    def _disconnect(self, context: RequestContext) -> None:
        if context.completed_ns:
            return
        # The delay counts from the write, which may have had to wait for a connection.
        elapsed_ns = monotonic_ns() - context.sent_ns if context.sent_ns else 0
        if not context.sent_ns or self._delay_ns - elapsed_ns > TIMER_SLACK_NS:
            self._start_timer(context, self._delay_ns - elapsed_ns)
            return
        context.is_disconnected = not context.response.error_cause
        self._pool.fail_request(context, ErrorCause.DISCONNECTED, "the client disconnected")
