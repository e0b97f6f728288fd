"""Checks that a rate step shows a server that sustains the rate.

The absence of a backlog does not show that. A server's slots take several response times to fill,
and a step's few responses can be short by chance.
"""

import math

import numpy as np

from benchtask.analysis.measured_span import MeasuredSpan, find_measured_span
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.metrics.timeline import Timeline
from benchtask.planning.plan import Plan
from benchtask.results.findings import Finding, NoVerdictCode
from benchtask.spec.load import Stage

SUFFICIENT_RESPONSE_TIMES = 30
"""In a step of this many mean response times, an overload shows as a backlog."""
FILL_RESPONSE_TIMES = 2
MIN_TOKEN_RATE_FRACTION = 0.97
LENGTH_STANDARD_ERRORS = 1.5
MAX_WAIT_RANGE_FRACTION = 0.05
"""Waits whose range is within this fraction of the response time show that nothing queued."""
MAX_WAIT_GROWTH_RATE = 0.03
WAIT_STANDARD_ERRORS = 2
MAX_UNFINISHED_FRACTION = 0.03
UNCERTAIN_BACKLOG = Finding(
    NoVerdictCode.UNCERTAIN_BACKLOG,
    "requests queued, and the step is too short to tell an overload from random variation. "
    "Make it longer",
)


def check_sustained_rate(plan: Plan, stage: Stage, metrics: StepMetrics) -> Finding | None:
    """Return the reason for no verdict if the step could hide an overload, or None."""
    if not (stage.rate and metrics.e2e.count):
        return None
    sending_seconds = metrics.send_duration_ns / 1e9
    response_seconds = metrics.e2e.mean_ms / 1000
    sufficient_seconds = SUFFICIENT_RESPONSE_TIMES * response_seconds
    is_short = sending_seconds < sufficient_seconds
    if _is_decoding_dominant(metrics.timeline):
        is_sustained = _has_reached_token_rate(metrics, sending_seconds, response_seconds)
    elif is_short:
        span = find_measured_span(plan, stage, metrics)
        is_sustained = span is not None and (
            _has_drained(span) or _has_constant_wait(span, sending_seconds, response_seconds)
        )
    else:
        is_sustained = True
    if is_sustained:
        return None
    if not is_short:
        return UNCERTAIN_BACKLOG
    return Finding(
        NoVerdictCode.STEP_TOO_SHORT,
        f"the step sent for {sending_seconds:.3g} s and the mean response took "
        f"{response_seconds:.3g} s, which did not show that the server sustains this rate. "
        f"Make the step longer, up to {math.ceil(sufficient_seconds)} s",
    )


def _is_decoding_dominant(timeline: Timeline) -> bool:
    """Return whether responses streamed for longer than the first token takes without a queue."""
    decode_ns = sum(timeline.e2e_sum_ns) - sum(timeline.first_response_sum_ns)
    decode_seconds = decode_ns / sum(timeline.succeeded_by_send_time) / 1e9
    return bool(decode_seconds > timeline.get_mean_wait_seconds().min())


def _has_reached_token_rate(
    metrics: StepMetrics, sending_seconds: float, response_seconds: float
) -> bool:
    """Return whether the server ever generated tokens as fast as the arrivals required."""
    timeline = metrics.timeline
    interval_seconds = timeline.interval_ns / 1e9
    window_seconds = response_seconds / 2
    min_fraction = MIN_TOKEN_RATE_FRACTION
    if np.ptp(timeline.get_mean_wait_seconds()) > MAX_WAIT_RANGE_FRACTION * response_seconds:
        # Requests may have queued, so the peak can be the server's limit. It must then span
        # prefill too, and suffice even if this step's responses were short by chance.
        window_seconds = response_seconds
        length_error_fraction = math.sqrt(metrics.length_variance / metrics.succeeded_count)
        min_fraction += LENGTH_STANDARD_ERRORS * length_error_fraction
    window_length = max(round(window_seconds / interval_seconds), 1)
    peak_token_count = np.convolve(timeline.tokens, np.ones(window_length)).max()
    peak_rate = peak_token_count / (window_length * interval_seconds)
    return bool(peak_rate * sending_seconds >= min_fraction * sum(timeline.tokens))


def _has_drained(span: MeasuredSpan) -> bool:
    """Return whether nearly all requests so far had ended at some time in the last third."""
    timeline = span.metrics.timeline
    max_counts = MAX_UNFINISHED_FRACTION * np.cumsum(timeline.sent)
    return bool((timeline.get_in_flight_counts() < max_counts)[span.last_window].any())


def _has_constant_wait(span: MeasuredSpan, sending_seconds: float, response_seconds: float) -> bool:
    """Return whether the wait certainly grew more slowly than it does under an overload."""
    if not span.has_enough_requests(span.metrics.timeline.succeeded_by_send_time):
        return False
    first_seconds, last_seconds = map(
        span.compute_wait_seconds, (span.first_window, span.last_window)
    )
    growth_seconds = max(last_seconds - first_seconds, 0)
    error_seconds = WAIT_STANDARD_ERRORS * span.estimate_wait_error_seconds()
    filled_seconds = min(
        sending_seconds - FILL_RESPONSE_TIMES * response_seconds, span.duration_seconds
    )
    return growth_seconds + error_seconds < MAX_WAIT_GROWTH_RATE * filled_seconds
