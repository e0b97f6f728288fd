"""Decides whether the client offered a step's load, from the delays that it measured."""

import math
from dataclasses import dataclass

from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import TICK_INTERVAL_NS, StepMetrics
from benchtask.planning.load import get_total_load
from benchtask.planning.plan import Plan
from benchtask.spec.load import Stage

MAX_MISSING_LOAD_FRACTION = 0.05
TURNAROUND_NS = 1_000_000  # Any client needs about this long from a response to its next request.
MIN_LATE_SEND_NS = 20_000_000
# A delay of this length is tolerated once, so that a scheduler pause keeps a short step valid.
MAX_TOLERATED_PAUSE_NS = 250_000_000
MAX_TOLERATED_STEP_FRACTION = 0.5
ARRIVAL_STANDARD_ERRORS = 3
MAX_SKEW_SECONDS = 2.0
MAX_SKEW_FRACTION = 0.05
# A pause can delay each step of a connect: its start, the name lookup, TCP and TLS.
MAX_PAUSES_PER_CONNECT = 4


@dataclass(frozen=True, kw_only=True)
class ClientDelay:
    """How far the client's own delays can have raised the server's latencies.

    Requests that are sent late reach the server in a burst, and queue there. If none is more than
    `max_delay_ns` late, a FIFO server completes each at most `max_delay_ns` later.
    """

    saturation: str | None = None
    """The symptom, if the client could not offer the load."""
    max_delay_ns: int = 0
    affected_count: int = 0
    """The number of requests that the delays can have slowed, or caused to fail."""


def compute_measured_send_ns(stage: Stage, metrics: StepMetrics) -> float:
    """Return the time for which load was offered after the ramp."""
    return metrics.send_duration_ns - (stage.ramp_seconds or 0) * 1e9


def compute_arrival_tolerance(arrival_count: int) -> float:
    """Return the fraction by which the rate of `arrival_count` random arrivals can deviate."""
    return ARRIVAL_STANDARD_ERRORS / math.sqrt(arrival_count or 1)


def detect_start_skew(metrics: StepMetrics) -> float | None:
    """Return the instances' start skew in seconds, if it is too large to sum their loads."""
    skew_seconds = metrics.start_spread_seconds
    step_seconds = (metrics.last_token_ns or 0) / 1e9
    max_skew_seconds = max(MAX_SKEW_SECONDS, MAX_SKEW_FRACTION * step_seconds)
    return skew_seconds if skew_seconds > max_skew_seconds else None


def compute_lost_slot_fraction(stage: Stage, concurrency: float, metrics: StepMetrics) -> float:
    """Return the share of a closed loop's slot time in which a request was due but not sent."""
    slot_ns = concurrency * compute_measured_send_ns(stage, metrics)
    lost_ns = metrics.lost_slot_ns - TURNAROUND_NS * metrics.sent_count
    return min(max(lost_ns / slot_ns, 0), 1) if slot_ns > 0 else 0


def compute_achieved_speedup(stage: Stage, metrics: StepMetrics) -> float | None:
    """Return the mean recorded time of the requests, divided by the mean time they were due.

    It differs from `stage.speedup` if turns waited for responses. The means give the last turns
    of the longest session no more weight than any other request.
    """
    replay = metrics.replay
    if not (replay and replay.planned_time_sum_ns and replay.due_time_sum_ns):
        return None
    return stage.load * replay.planned_time_sum_ns / replay.due_time_sum_ns


def assess_client_delay(plan: Plan, stage: Stage, metrics: StepMetrics) -> ClientDelay:
    max_delay_ns = metrics.schedule_delay.max_ns
    if saturation := _detect_saturation(plan, stage, metrics):
        return ClientDelay(
            saturation=saturation, max_delay_ns=max_delay_ns, affected_count=metrics.ended_count
        )
    # Without a pause, the client spreads late sends over time, so they form no burst.
    if metrics.event_loop_lag.max_ns < MIN_LATE_SEND_NS:
        return ClientDelay()
    pause_ns = _get_longest_pause_ns(metrics)
    affected_count = metrics.schedule_delay.count_above(MIN_LATE_SEND_NS)
    if metrics.connect.max_ns <= MAX_PAUSES_PER_CONNECT * pause_ns + MIN_LATE_SEND_NS:
        # Connect times are read from the client's clock, so they include its pauses.
        affected_count += metrics.connect.count_above(MIN_LATE_SEND_NS)
    return ClientDelay(max_delay_ns=min(max_delay_ns, pause_ns), affected_count=affected_count)


def _get_longest_pause_ns(metrics: StepMetrics) -> int:
    """Return an upper bound, since a pause can start up to one interval before a tick is due."""
    return metrics.event_loop_lag.max_ns + TICK_INTERVAL_NS


def _detect_saturation(plan: Plan, stage: Stage, metrics: StepMetrics) -> str | None:
    if errors := metrics.errors.get(ErrorCause.CLIENT_RESOURCES):
        return f"it ran out of ports or open files for {errors.count} requests"
    sending_ns = compute_measured_send_ns(stage, metrics)
    if sending_ns <= 0 or not metrics.sent_count:
        return None
    pause_ns = max(_get_longest_pause_ns(metrics), MAX_TOLERATED_STEP_FRACTION * sending_ns)
    max_fraction = MAX_MISSING_LOAD_FRACTION + min(pause_ns, MAX_TOLERATED_PAUSE_NS) / sending_ns
    load = get_total_load(plan, stage)
    suffix = " under its CPU limit" if metrics.throttled_percent else ""
    if stage.concurrency:
        lost_fraction = compute_lost_slot_fraction(stage, load, metrics)
        if lost_fraction > max_fraction:
            return f"its slots waited for it for {lost_fraction:.0%} of the step{suffix}"
        return None
    # A delay below the mean gap between arrivals does not change the load.
    min_delay_ns = max(MIN_LATE_SEND_NS, 1e9 / (load * stage.peak_rate_factor))
    if stage.speedup:  # A delay spreads a recorded burst, whatever the mean gap is.
        min_delay_ns = MIN_LATE_SEND_NS
    late_count = metrics.schedule_delay.count_above(min_delay_ns)
    if late_count > math.ceil(max_fraction * metrics.sent_count):
        return (
            f"it sent {late_count} of {metrics.sent_count} requests "
            f"over {min_delay_ns / 1e6:.0f} ms late{suffix}"
        )
    return None
