"""Detects an overloaded server from the backlog of an open-loop step."""

import math
from enum import Enum, auto

import numpy as np

from benchtask.analysis.backlog_service import (
    BacklogService,
    build_latency_series,
    estimate_queue_range_seconds,
    measure_all_backlogs,
    measure_last_backlog,
)
from benchtask.analysis.measured_span import MeasuredSpan, find_measured_span
from benchtask.analysis.offered_load import ClientDelay
from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.load import DEFAULT_BURSTINESS, Stage

# At 2% over capacity, the queue time grows by 0.02 s in each second.
MAX_QUEUE_GROWTH_RATE = 0.02
MAX_QUEUE_GROWTH_SECONDS = 0.1
MAX_QUEUE_GROWTH_FRACTION = 0.25
ARRIVAL_NOISE_FACTOR = 0.5
WAIT_STANDARD_ERRORS = 2.5
MIN_WINDOW_DISTANCE_IN_RESPONSES = 2
MAX_UNSERVED_ARRIVAL_FRACTION = 0.05
IN_FLIGHT_STANDARD_DEVIATIONS = 4
MAX_IN_FLIGHT_GROWTH_FRACTION = 0.5
# The distances of the utilization from 1 that show an overloaded and a stable server.
OVERLOAD_STANDARD_ERRORS = 2.5
STABLE_STANDARD_ERRORS = 1.0


class BacklogTrend(Enum):
    STABLE = auto()
    GROWING = auto()
    UNCERTAIN = auto()
    """Requests queued, but the step is too short to tell an overload from random variation."""
    UNKNOWN = auto()
    """The client can have caused the backlog."""


def assess_backlog(
    plan: Plan, stage: Stage, metrics: StepMetrics, client_delay: ClientDelay
) -> BacklogTrend:
    """Compare the step's first and last thirds, and confirm growth by the server's service rate."""
    if client_delay.saturation:
        return BacklogTrend.UNKNOWN
    if drop_error := metrics.errors.get(ErrorCause.DROPPED):
        is_server_cause = drop_error.count > client_delay.affected_count
        return BacklogTrend.GROWING if is_server_cause else BacklogTrend.UNKNOWN
    timeline = metrics.timeline
    span = find_measured_span(plan, stage, metrics)
    if not (span and span.has_enough_requests(timeline.sent)):
        return BacklogTrend.STABLE
    if not span.has_enough_requests(timeline.succeeded_by_send_time):
        # A timeout ended the last requests, so only the in-flight count can show a backlog.
        first_success_window = slice(int(np.flatnonzero(timeline.succeeded_by_send_time)[0]) + 1)
        has_growth = _has_in_flight_growth(span, first_success_window)
        return BacklogTrend.GROWING if has_growth else BacklogTrend.STABLE
    trend = _assess_wait_growth(span, client_delay)
    if trend is BacklogTrend.STABLE and _has_in_flight_growth(span, span.first_window):
        trend = (
            BacklogTrend.GROWING if stage.speedup else _confirm_growth(span, timeline.e2e_sum_ns)
        )
    if trend is BacklogTrend.STABLE and _has_slow_queue(span):
        return BacklogTrend.UNCERTAIN
    return trend


def _has_slow_queue(span: MeasuredSpan) -> bool:
    """Return whether requests queued, and the server was not clearly faster than their rate.

    An overloaded server's queue need not grow in a short step: its first requests can be the slow
    ones, and Poisson arrivals can fall short of their rate.
    """
    # Without streaming, the wait includes decoding, which slows in a larger batch with no queue.
    if span.stage.speedup or span.stage.has_changing_rate or not span.metrics.ttft.count:
        return False
    timeline = span.metrics.timeline
    series = build_latency_series(timeline, timeline.first_response_sum_ns, span.window)
    min_range_seconds = max(MAX_QUEUE_GROWTH_RATE * span.duration_seconds, MAX_QUEUE_GROWTH_SECONDS)
    if estimate_queue_range_seconds(series) <= min_range_seconds:
        return False
    service = measure_all_backlogs(series)
    return service is not None and _assess_service(span, service) is not BacklogTrend.STABLE


def _assess_wait_growth(span: MeasuredSpan, client_delay: ClientDelay) -> BacklogTrend:
    """A server that queues requests shows a growing time to the first response."""
    timeline = span.metrics.timeline
    sums_ns = timeline.first_response_sum_ns
    first_wait_seconds = span.compute_wait_seconds(span.first_window)
    last_wait_seconds = span.compute_wait_seconds(span.last_window)
    if span.stage.speedup:
        # A recorded burst can come at any time, so only a backlog that never drains counts.
        last_wait_seconds = float(timeline.get_mean_wait_seconds(span.last_window).min())
    growth_seconds = last_wait_seconds - first_wait_seconds
    error_seconds = span.estimate_wait_error_seconds()
    excess_seconds = growth_seconds - max(
        MAX_QUEUE_GROWTH_RATE * span.distance_seconds,
        MAX_QUEUE_GROWTH_SECONDS,
        MAX_QUEUE_GROWTH_FRACTION * first_wait_seconds,
        WAIT_STANDARD_ERRORS * error_seconds,
    )
    if excess_seconds <= 0:
        return BacklogTrend.STABLE
    noise_seconds = 0.0
    if span.stage.arrivals != "constant":
        noise_seconds = ARRIVAL_NOISE_FACTOR * math.sqrt(span.arrival_count) / span.arrival_rate
    is_within_noise = growth_seconds <= noise_seconds
    if span.stage.speedup:
        trend = BacklogTrend.STABLE if is_within_noise else BacklogTrend.GROWING
    else:
        trend = _confirm_growth(span, sums_ns)
    if trend is BacklogTrend.STABLE or (trend is BacklogTrend.UNCERTAIN and is_within_noise):
        return BacklogTrend.STABLE
    # In the worst case, all of the client's delays occurred in the last window.
    last_request_count = sum(timeline.succeeded_by_send_time[span.last_window])
    client_seconds = _sum_client_wait_ns(span.metrics, client_delay) / last_request_count / 1e9
    return trend if excess_seconds > client_seconds else BacklogTrend.UNKNOWN


def _has_in_flight_growth(span: MeasuredSpan, reference_window: slice) -> bool:
    """A server that admits every request and slows down shows a growing in-flight count."""
    stage = span.stage
    timeline = span.metrics.timeline
    first_window, last_window = span.first_window, span.last_window
    response_seconds = span.compute_mean_seconds(timeline.e2e_sum_ns, reference_window)
    is_too_short = span.distance_seconds < MIN_WINDOW_DISTANCE_IN_RESPONSES * response_seconds
    if is_too_short or stage.has_changing_rate:  # A changing rate changes the count by itself.
        return False
    # The count rises until the first responses end, which does not indicate a backlog.
    filled_index = max(first_window.start, math.ceil(response_seconds * 1e9 / timeline.interval_ns))
    window_length = first_window.stop - first_window.start
    in_flight_counts = timeline.get_in_flight_counts()
    first_count = float(np.mean(in_flight_counts[filled_index : filled_index + window_length]))
    last_count = float(np.mean(in_flight_counts[last_window]))
    if stage.speedup:
        # The count also follows the recorded rate, which can differ between the windows.
        rate_ratio = sum(timeline.sent[last_window]) / sum(timeline.sent[first_window])
        first_count *= max(rate_ratio, 1)
        last_count = float(np.min(in_flight_counts[last_window]))
    # Short responses can end between two samples of the count, so Little's law bounds its noise.
    count_variance = max(first_count, span.arrival_rate * response_seconds)
    burstiness = min(stage.burstiness or DEFAULT_BURSTINESS, DEFAULT_BURSTINESS)
    return last_count - first_count > max(
        MAX_UNSERVED_ARRIVAL_FRACTION * span.arrival_rate * span.distance_seconds,
        IN_FLIGHT_STANDARD_DEVIATIONS * math.sqrt(count_variance / burstiness),
        MAX_IN_FLIGHT_GROWTH_FRACTION * first_count,
    )


def _confirm_growth(span: MeasuredSpan, latency_sums_ns: list[int]) -> BacklogTrend:
    # The backlog can have started during the ramp.
    window = slice(span.last_window.stop)
    series = build_latency_series(span.metrics.timeline, latency_sums_ns, window)
    service = measure_last_backlog(series)
    return _assess_service(span, service) if service else BacklogTrend.UNCERTAIN


def _assess_service(span: MeasuredSpan, service: BacklogService) -> BacklogTrend:
    """Test whether the server worked through its backlog more slowly than the offered rate."""
    offered_rate = span.arrival_rate
    if span.stage.has_changing_rate:
        offered_rate = _get_changing_rate(span.stage, span.metrics, service.mid_seconds)
    elif span.stage.arrivals == "poisson":
        offered_rate = span.offered_load  # The verdict is on the rate, and not on one random count.
    excess_utilization = offered_rate * service.seconds_per_request - 1
    standard_error = offered_rate * service.standard_error_seconds
    if excess_utilization > OVERLOAD_STANDARD_ERRORS * standard_error:
        return BacklogTrend.GROWING
    if excess_utilization < -STABLE_STANDARD_ERRORS * standard_error:
        return BacklogTrend.STABLE
    return BacklogTrend.UNCERTAIN


def _get_changing_rate(stage: Stage, metrics: StepMetrics, step_seconds: float) -> float:
    """Return the rate over all instances at `step_seconds` from the start of the ramp."""
    duration_seconds = stage.duration_seconds or math.inf
    progress = (step_seconds - (stage.ramp_seconds or 0)) / duration_seconds
    rate_factor = np.interp(progress, [0, 1], [stage.start_rate_factor, stage.end_rate_factor])
    return float(rate_factor) * metrics.sent_count / duration_seconds


def _sum_client_wait_ns(metrics: StepMetrics, client_delay: ClientDelay) -> int:
    """Return the upper bound of the client's delay in the sum of the first-response times."""
    bounds = metrics.get_bounds(LatencyMetric.TTFT if metrics.ttft.count else LatencyMetric.E2E)
    return client_delay.affected_count * client_delay.max_delay_ns - bounds.min_sum_change_ns
