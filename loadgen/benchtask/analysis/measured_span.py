"""The first and last thirds of an open-loop step, between which a backlog shows as growth."""

import math
from dataclasses import dataclass

import numpy as np

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_total_load
from benchtask.planning.plan import Plan
from benchtask.spec.load import Stage

MIN_WINDOW_REQUEST_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class MeasuredSpan:
    """The intervals of a step's timeline in which a backlog can grow."""

    stage: Stage
    offered_load: float
    metrics: StepMetrics
    first_window: slice
    last_window: slice

    @property
    def distance_seconds(self) -> float:
        return self._get_seconds_until(self.last_window.start)

    @property
    def duration_seconds(self) -> float:
        return self._get_seconds_until(self.last_window.stop)

    @property
    def window(self) -> slice:
        return slice(self.first_window.start, self.last_window.stop)

    @property
    def arrival_count(self) -> int:
        return sum(self.metrics.timeline.sent[self.window])

    @property
    def arrival_rate(self) -> float:
        return self.arrival_count / self.duration_seconds

    def _get_seconds_until(self, index: int) -> float:
        return float((index - self.first_window.start) * self.metrics.timeline.interval_ns / 1e9)

    def has_enough_requests(self, counts: list[int]) -> bool:
        windows = (self.first_window, self.last_window)
        return all(sum(counts[window]) >= MIN_WINDOW_REQUEST_COUNT for window in windows)

    def compute_mean_seconds(self, sums_ns: list[int], window: slice) -> float:
        """`sums_ns` is a latency series of the timeline."""
        request_count = sum(self.metrics.timeline.succeeded_by_send_time[window])
        return sum(sums_ns[window]) / request_count / 1e9

    def compute_wait_seconds(self, window: slice) -> float:
        """Return the mean time to the first response."""
        return self.compute_mean_seconds(self.metrics.timeline.first_response_sum_ns, window)

    def estimate_wait_error_seconds(self) -> float:
        """Return the standard error of the difference between the two windows' mean waits.

        Waits vary with the prompt length and, without streaming, with the response length. Their
        variance is estimated from successive intervals, so that a trend does not inflate it.
        """
        timeline = self.metrics.timeline
        counts = np.array(timeline.succeeded_by_send_time)
        weights = 1 / counts[counts > 0]
        mean_seconds = timeline.get_mean_wait_seconds()
        variance = np.mean(np.diff(mean_seconds) ** 2 / (weights[1:] + weights[:-1]))
        windows = (self.first_window, self.last_window)
        return math.sqrt(variance * sum(1 / counts[window].sum() for window in windows))


def find_measured_span(plan: Plan, stage: Stage, metrics: StepMetrics) -> MeasuredSpan | None:
    """Return None if no request succeeded, or if sending lasted under three intervals."""
    timeline = metrics.timeline
    start_index = math.ceil((stage.ramp_seconds or 0) * 1e9 / timeline.interval_ns)
    end_index = min(metrics.send_duration_ns // timeline.interval_ns, len(timeline.sent))
    if stage.end_rate_factor < stage.start_rate_factor and end_index > start_index:
        # A falling rate lets the backlog drain, so only the time up to its peak can show growth.
        peak_offset = timeline.get_in_flight_counts()[start_index:end_index].argmax()
        end_index = start_index + int(peak_offset) + 1
    window_length = (end_index - start_index) // 3
    if window_length < 1 or not any(timeline.succeeded_by_send_time):
        return None
    return MeasuredSpan(
        stage=stage,
        offered_load=get_total_load(plan, stage),
        metrics=metrics,
        first_window=slice(start_index, start_index + window_length),
        last_window=slice(end_index - window_length, end_index),
    )
