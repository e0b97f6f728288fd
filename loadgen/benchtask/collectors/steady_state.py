"""Estimates throughput without the ramp and the drain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchtask.collectors.request_batch import RequestColumns, ResponseTimings
from benchtask.executors.state import MAX_TIME_NS, ExecutionState
from benchtask.metrics.histogram import Histogram, Int64Array

# With fewer requests, the variance of the arrivals would dominate the estimate.
MIN_OPEN_LOOP_REQUESTS = 20
MIN_WINDOW_ROUNDS = 0.5
MIN_WINDOW_LATENCIES = 0.9


@dataclass(frozen=True, kw_only=True)
class SteadyThroughput:
    """Rates are in thousandths, so that they are integers and merge exactly."""

    milli_tokens_per_second: int = 0
    milli_requests_per_second: int = 0
    weighted_duration_ms: int = 0
    """The product of `milli_requests_per_second` and the sending time after the ramp."""


class SteadyStateEstimator:
    """Estimates throughput over a whole number of rounds between the ramp and the drain.

    A round is as many completions as there are slots, or one in an open loop. The window starts
    and ends with a round, so responses that complete in bursts are cut at the same phase.

    A response that crosses an edge of the window counts in part, by two methods. Its tokens'
    arrival times overstate a server that is mostly prefilling or buffering. An even spread over
    its time in flight overstates a server whose queue is changing. The lower result is reported.
    """

    def __init__(self, state: ExecutionState) -> None:
        self._state = state
        self._completion_count = 0
        self._round_count = 0
        self._window_start_ns = MAX_TIME_NS
        self._window_end_ns = MAX_TIME_NS
        # Rows are the two methods. Columns are requests and tokens.
        self._work_in_window = np.zeros((2, 2))
        self._work_since_start = np.zeros((2, 2))

    def add_completions(self, completed_ns: Int64Array) -> None:
        """Add a batch's completion times, failures included. Call it before `add_responses`."""
        state = self._state
        round_size = max(state.slot_count, 1)
        is_under_load = (completed_ns >= state.ramp_end_ns) & (completed_ns <= state.stop_ns)
        first_index = round_size - 1 - self._completion_count % round_size
        round_ends_ns = np.sort(completed_ns[is_under_load])[first_index::round_size]
        self._completion_count += int(is_under_load.sum())
        if len(round_ends_ns):
            self._round_count += len(round_ends_ns)
            self._window_start_ns = min(self._window_start_ns, int(round_ends_ns[0]))
            self._window_end_ns = int(round_ends_ns[-1])
            self._work_in_window = self._work_since_start.copy()

    def add_responses(self, responses: RequestColumns, timings: ResponseTimings) -> None:
        """Add a batch's successful responses."""
        if len(responses.sent_ns) and self._round_count:
            self._work_in_window += self._compute_work(responses, timings, self._window_end_ns)
            self._work_since_start += self._compute_work(responses, timings, MAX_TIME_NS)

    def _compute_work(
        self, responses: RequestColumns, timings: ResponseTimings, end_ns: int
    ) -> NDArray[np.float64]:
        """Return the requests and tokens from the window's start to `end_ns`, by both methods."""
        start_ns = self._window_start_ns
        is_inside = (timings.token_times_ns > start_ns) & (timings.token_times_ns <= end_ns)
        inside_counts = np.add.reduceat(is_inside, timings.first_chunk_indexes, dtype=np.int64)
        fractions_by_arrival = inside_counts / responses.chunk_count
        overlap_ns = np.minimum(timings.last_token_ns, end_ns)
        overlap_ns -= np.maximum(responses.sent_ns, start_ns)
        fractions_by_overlap = np.maximum(overlap_ns, 0) / np.maximum(timings.e2e_ns, 1)
        return np.array(
            [
                [fractions.sum(), (fractions * responses.output_tokens).sum()]
                for fractions in (fractions_by_arrival, fractions_by_overlap)
            ]
        )

    def estimate_throughput(self, e2e: Histogram, send_end_ns: int) -> SteadyThroughput | None:
        """Return the throughput of load that ended at `send_end_ns`, or None if it is too short."""
        if not e2e.count:
            return None
        mean_e2e_ns = e2e.sum_ns / e2e.count
        window_ns = self._window_end_ns - self._window_start_ns
        request_count, token_count = self._work_in_window.min(axis=0).tolist()
        # The estimates of an instance's workers are added, so they share its minimum sample.
        min_open_loop_count = MIN_OPEN_LOOP_REQUESTS / self._state.worker_count
        min_request_count = MIN_WINDOW_ROUNDS * self._state.slot_count or min_open_loop_count
        if window_ns <= MIN_WINDOW_LATENCIES * mean_e2e_ns or request_count < min_request_count:
            return None
        # A last round that is overdue means that the server stalled, and that time counts.
        round_ns = max(window_ns / (self._round_count - 1), mean_e2e_ns)
        overdue_ns = max(send_end_ns - self._window_end_ns - round_ns, 0)
        seconds = (window_ns + overdue_ns) / 1e9
        milli_requests_per_second = int(1000 * request_count / seconds)
        send_duration_ms = (send_end_ns - self._state.ramp_end_ns) // 1_000_000
        return SteadyThroughput(
            milli_tokens_per_second=int(1000 * token_count / seconds),
            milli_requests_per_second=milli_requests_per_second,
            weighted_duration_ms=milli_requests_per_second * send_duration_ms,
        )
