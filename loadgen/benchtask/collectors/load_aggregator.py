"""Aggregates the load that the client applied: send delays, connect times and time in flight."""

import numpy as np

from benchtask.collectors.request_batch import RequestColumns
from benchtask.executors.state import MAX_TIME_NS, ExecutionState
from benchtask.metrics.histogram import HistogramBuilder, Int64Array

# Two completions are synchronized if their gap is below this fraction of the evenly spread gap.
SYNCHRONIZED_GAP_FRACTION = 0.25


class LoadAggregator:
    def __init__(self, state: ExecutionState) -> None:
        self._state = state
        self.schedule_delay = HistogramBuilder()
        self.connect_time = HistogramBuilder()
        self.queue_time = HistogramBuilder()
        self.first_sent_ns = MAX_TIME_NS
        self.in_flight_sum_ns = 0
        self.lost_slot_ns = 0
        self.think_time_sum_ns = 0
        self.ramp_request_count = 0
        self.synchronized_count = 0

    def add_requests(self, requests: RequestColumns) -> None:
        """Add all requests of a batch, including failures and those of the ramp."""
        is_measured = requests.is_measured > 0
        is_written = is_measured & (requests.sent_ns > 0)
        started_ns = requests.started_ns
        delay_ns = np.maximum(requests.sent_ns - requests.scheduled_ns - requests.connect_ns, 0)
        self.schedule_delay.add(delay_ns[is_written])
        self.connect_time.add(requests.connect_ns[is_written & (requests.connect_ns > 0)])
        self.queue_time.add(requests.queue_ns[is_written & (requests.queue_ns > 0)])
        self.first_sent_ns = int(started_ns[is_measured].min(initial=self.first_sent_ns))
        self.in_flight_sum_ns += self._sum_time_under_load(started_ns, requests.completed_ns)
        if self._state.slot_count:
            due_ns = requests.scheduled_ns
            self.lost_slot_ns += self._sum_time_under_load(due_ns, due_ns + delay_ns)
            # Without a kernel timestamp, a response completes when it is read, which can be late.
            read_delay_ns = np.where(
                requests.has_kernel_timestamps, 0, requests.last_token_error_ns
            )
            ended_ns = requests.completed_ns
            self.lost_slot_ns += self._sum_time_under_load(ended_ns - read_delay_ns, ended_ns)
        self.ramp_request_count += int((~is_measured).sum())
        self.think_time_sum_ns += int(requests.think_ns[is_measured].sum())

    def _sum_time_under_load(self, starts_ns: Int64Array, ends_ns: Int64Array) -> int:
        """Return the total length of the intervals, between the ramp and the drain."""
        lengths_ns = np.minimum(ends_ns, self._state.stop_ns)
        lengths_ns -= np.maximum(starts_ns, self._state.ramp_end_ns)
        return int(np.maximum(lengths_ns, 0).sum())

    def add_responses(self, responses: RequestColumns) -> None:
        """Count the measured, successful responses that completed together with another."""
        slot_count = self._state.slot_count
        if slot_count > 1:
            cycle_ns = responses.completed_ns - responses.sent_ns + responses.think_ns
            max_gap_ns = SYNCHRONIZED_GAP_FRACTION * cycle_ns[1:] / slot_count
            is_synchronized = np.diff(responses.completed_ns) < max_gap_ns
            self.synchronized_count += int(is_synchronized.sum())
