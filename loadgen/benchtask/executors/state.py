"""The progress of an executor, which the collectors read."""

from dataclasses import dataclass, field

from benchtask.apis.request_context import RequestContext

MAX_TIME_NS = 2**62
"""Later than any timestamp. Unlike None, it works in comparisons and in int64 arrays."""


@dataclass(kw_only=True)
class ExecutionState:
    """The timestamps and counters of one executor. Timestamps are on the monotonic clock."""

    start_ns: int = 0
    ramp_end_ns: int = 0
    stop_ns: int = MAX_TIME_NS
    """When the executor stopped sending, or MAX_TIME_NS until then."""
    sent_count: int = 0
    """The number of measured requests that were started."""
    delayed_request_count: int = 0
    """The number of requests that had to wait for an idle session."""
    slot_count: int = 0
    """The concurrency of a closed loop. An open loop has no slots."""
    unfilled_slot_count: int = 0
    worker_count: int = 1
    """The number of executors that divide the instance's load."""
    is_circuit_open: bool = False
    """Whether the circuit breaker stopped the executor."""
    is_aborted: bool = False
    cancelled_wait_starts_ns: list[int] = field(default_factory=list)
    """For each request that an abort cancelled, the time of its last chunk, or else its start."""
    finished_backoff_ns: int = 0
    backoff_starts_ns: dict[RequestContext, int] = field(default_factory=dict)
    """The start time of each back-off in progress, keyed by the request that failed."""

    @property
    def is_stopped(self) -> bool:
        return self.stop_ns != MAX_TIME_NS

    def finish_backoff(self, context: RequestContext, now_ns: int) -> None:
        start_ns = self.backoff_starts_ns.pop(context)
        self.finished_backoff_ns += self._clip_to_stage(start_ns, now_ns)

    def compute_backoff_ns(self, now_ns: int) -> int:
        """Return the slot time spent in back-off between the ramp and the drain."""
        pending_ns = sum(
            self._clip_to_stage(start_ns, now_ns) for start_ns in self.backoff_starts_ns.values()
        )
        return self.finished_backoff_ns + pending_ns

    def _clip_to_stage(self, start_ns: int, end_ns: int) -> int:
        return max(min(end_ns, self.stop_ns) - max(start_ns, self.ramp_end_ns), 0)
