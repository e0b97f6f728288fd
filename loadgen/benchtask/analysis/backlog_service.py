"""Measures the rate at which a server worked through its backlogs.

Random arrivals build up a queue on a stable server too, and the queue of an overloaded server can
stop growing by chance. But only a stable server works through a queue faster than the offered rate.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchtask.metrics.timeline import Timeline

# A latency within this fraction of the step's range above its minimum shows an empty queue.
EMPTY_QUEUE_FRACTION = 0.05
MIN_BACKLOG_PAIR_COUNT = 2
MIN_QUEUED_FRACTION = 1 / 3
CORRELATION_STANDARD_ERRORS = 2.5
UNIFORM_VARIANCE = 1 / 12


@dataclass(frozen=True, kw_only=True)
class LatencySeries:
    """The mean request of each timeline interval that has a successful request."""

    interval_seconds: float
    ranks: NDArray[np.float64]
    """The number of requests that were sent before it."""
    arrival_seconds: NDArray[np.float64]
    latency_seconds: NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class BacklogService:
    """The server's speed while requests were queued."""

    seconds_per_request: float
    standard_error_seconds: float
    mid_seconds: float
    """The middle of the backlogs' arrivals, from the start of the step."""


def build_latency_series(
    timeline: Timeline, latency_sums_ns: list[int], window: slice
) -> LatencySeries:
    """`latency_sums_ns` is a series of `timeline` whose latency includes the server's queue."""
    interval_seconds = timeline.interval_ns / 1e9
    counts = np.array(timeline.succeeded_by_send_time)
    indexes = np.arange(len(counts))[window][counts[window] > 0]
    sent_counts = np.array(timeline.sent)
    return LatencySeries(
        interval_seconds=interval_seconds,
        ranks=(np.cumsum(sent_counts) - sent_counts / 2)[indexes],
        arrival_seconds=(indexes + 0.5) * interval_seconds,
        latency_seconds=np.array(latency_sums_ns)[indexes] / counts[indexes] / 1e9,
    )


def measure_last_backlog(series: LatencySeries) -> BacklogService | None:
    """Measure the backlog with the highest latency of the last third, even if it ended early."""
    latencies = series.latency_seconds
    is_queue_empty = latencies <= latencies.min() + EMPTY_QUEUE_FRACTION * np.ptp(latencies)
    last_third_start = len(latencies) * 2 // 3
    peak_index = last_third_start + int(latencies[last_third_start:].argmax())
    empty_indexes = np.flatnonzero(is_queue_empty)
    start = int(empty_indexes[empty_indexes <= peak_index].max(initial=0))
    stop = int(empty_indexes[empty_indexes > peak_index].min(initial=len(latencies)))
    is_busy = np.zeros(len(latencies) - 1, np.bool_)
    is_busy[start : stop - 1] = True
    return _measure_service(series, is_busy)


def measure_all_backlogs(series: LatencySeries) -> BacklogService | None:
    """Measure every backlog, or return None if few requests arrived during one."""
    latencies = series.latency_seconds
    # The selection must not depend on the later latency of a pair, which would favor slow requests.
    is_busy = latencies[:-1] - latencies.min() >= np.diff(series.arrival_seconds)
    request_counts = np.diff(series.ranks)
    if request_counts[is_busy].sum() < MIN_QUEUED_FRACTION * request_counts.sum():
        return None
    return _measure_service(series, is_busy)


def estimate_queue_range_seconds(series: LatencySeries) -> float:
    """Return the range of the queue time, or 0 if the latencies show no queue.

    Successive requests share a queue time, but not the variation that comes from their lengths.
    """
    latencies = series.latency_seconds
    if len(latencies) <= MIN_BACKLOG_PAIR_COUNT:
        return 0
    variance = latencies.var()
    shared_variance = variance - np.mean(np.diff(latencies) ** 2) / 2
    if shared_variance <= CORRELATION_STANDARD_ERRORS * variance / math.sqrt(len(latencies)):
        return 0
    return math.sqrt(shared_variance / UNIFORM_VARIANCE)


def _measure_service(series: LatencySeries, is_busy: NDArray[np.bool_]) -> BacklogService | None:
    """`is_busy` selects the pairs of successive points between which the server had a queue."""
    if np.count_nonzero(is_busy) < MIN_BACKLOG_PAIR_COUNT:
        return None
    arrival_seconds = series.arrival_seconds
    service_seconds = np.diff(arrival_seconds + series.latency_seconds) * is_busy
    request_counts = np.diff(series.ranks) * is_busy
    request_count = request_counts.sum()
    seconds_per_request = service_seconds.sum() / request_count
    residuals = service_seconds - seconds_per_request * request_counts
    # An arrival's unknown time within its interval cancels between two successive residuals.
    service_variance = max(residuals @ residuals + 2 * residuals[1:] @ residuals[:-1], 0)
    endpoint_count = np.count_nonzero(np.diff(is_busy, prepend=False, append=False))
    endpoint_variance = endpoint_count * UNIFORM_VARIANCE * series.interval_seconds**2
    mid_seconds = (arrival_seconds[1:] + arrival_seconds[:-1]) / 2
    busy_seconds = np.diff(arrival_seconds) * is_busy
    return BacklogService(
        seconds_per_request=float(seconds_per_request),
        standard_error_seconds=math.sqrt(service_variance + endpoint_variance) / request_count,
        mid_seconds=float(np.average(mid_seconds, weights=busy_seconds)),
    )
