"""Finds the periods in which a step was out of its SLO.

At a low rate, one slow request puts a window over a p99 limit. So a run of such windows is an
outage only if chance cannot explain its violations. The search is repeated with ever longer
windows, which finds a mild but lasting violation as well as a short and severe one.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchtask.metrics.slo_timeline import SeriesName, SloTimeline, format_violation_series
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.results.over_time import Outage, OutageCause, SloOverTime
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.limits import MAX_STEPS
from benchtask.spec.load import Stage
from benchtask.spec.slo import Slo

type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]

MIN_STEP_SECONDS = 30
FALSE_OUTAGE_PROBABILITY = 0.01
MIN_RECOVERY_SECONDS = 5
MIN_STALL_SECONDS = 5
STALL_WAIT_PERCENTILE = 90
STALL_WAIT_FACTOR = 3
MAX_OUTAGES_PER_ROW = 20
MAX_OUTAGES_PER_RUN = 200  # This bounds the size of a status.


@dataclass(frozen=True, kw_only=True)
class _LimitCounts:
    """The requests that were sent in each window, and those of them that violated one limit."""

    cause: str
    request_counts: FloatArray
    violation_counts: FloatArray
    allowed_fraction: float

    def sum_windows(self, start: int, end: int) -> tuple[float, float]:
        return self.violation_counts[start:end].sum(), self.request_counts[start:end].sum()


def get_row_quota(plan: Plan, items_per_run: int) -> int:
    """Return each row's share of `items_per_run`, which is at least 1."""
    step_count = plan.step_count or MAX_STEPS
    return max(items_per_run // (step_count * (1 + len(plan.classes or ()))), 1)


def summarize_slo_over_time(
    plan: Plan, stage: Stage, scopes: Sequence[tuple[Slo, StepMetrics]]
) -> SloOverTime | None:
    """Return the outages of all `scopes`, or None if the step has no SLO or too little data.

    A scope is an SLO with the metrics that it applies to. A mix's step has one for each class too.
    """
    timelines = [
        (slo, metrics, metrics.slo_timeline)
        for slo, metrics in scopes
        if slo and metrics.slo_timeline
    ]
    send_seconds = max(metrics.send_duration_ns for _, metrics in scopes) / 1e9
    ramp_seconds = stage.ramp_seconds or 0
    if not timelines or send_seconds - ramp_seconds < MIN_STEP_SECONDS:
        return None
    window_ns = max(timeline.window_ns for _, _, timeline in timelines)
    window_seconds = window_ns / 1e9
    window_count = math.ceil(send_seconds / window_seconds)
    masks: dict[str, BoolArray] = {}
    has_success = np.zeros(window_count, np.bool_)
    for slo, metrics, timeline in timelines:
        reader = _WindowReader(timeline, window_ns, window_count)
        has_success |= reader.read_series(SeriesName.SUCCEEDED) > 0
        for cause, mask in _find_outage_masks(slo, metrics, reader):
            mask[: int(ramp_seconds / window_seconds)] = False
            masks[cause] = masks.get(cause, mask) | mask
    outages = []
    for start, end in _find_runs(np.any(list(masks.values()), axis=0)):
        start_seconds = max(start * window_seconds, ramp_seconds)
        end_seconds = min(end * window_seconds, send_seconds)
        outages.append(
            Outage(
                start_seconds=start_seconds,
                duration_seconds=round(end_seconds - start_seconds, 1),
                recovered_at_seconds=end_seconds if has_success[end:].any() else None,
                causes=[cause for cause, mask in masks.items() if mask[start:end].any()],
            )
        )
    if not outages and any(_lacks_samples(slo, metrics) for slo, metrics in scopes):
        return None
    max_count = min(get_row_quota(plan, MAX_OUTAGES_PER_RUN), MAX_OUTAGES_PER_ROW)
    longest_outages = sorted(outages, key=lambda outage: -outage.duration_seconds)[:max_count]
    return SloOverTime(
        window_seconds=window_seconds,
        seconds_out_of_slo=round(math.fsum(outage.duration_seconds for outage in outages), 1),
        outage_count=len(outages),
        outages=sorted(longest_outages, key=lambda outage: outage.start_seconds) or None,
    )


def _lacks_samples(slo: Slo, metrics: StepMetrics) -> bool:
    if slo.min_correct_percent and not metrics.correctness:
        return True
    return any(not metrics.get_histogram(metric).count for metric in slo.latency_limits)


@dataclass(frozen=True)
class _WindowReader:
    timeline: SloTimeline
    window_ns: int
    window_count: int

    def read_series(self, name: str) -> FloatArray:
        counts = self.timeline.get_counts(name, self.window_ns)[: self.window_count]
        return np.pad(counts, (0, self.window_count - len(counts))).astype(np.float64)


def _find_outage_masks(
    slo: Slo, metrics: StepMetrics, reader: _WindowReader
) -> Iterator[tuple[str, BoolArray]]:
    """Yield each cause with the windows that it puts out of `slo`."""
    window_seconds = reader.window_ns / 1e9
    failed_counts = reader.read_series(SeriesName.FAILED)
    is_violated = np.zeros(reader.window_count, np.bool_)
    for limit in _iter_limit_counts(slo, reader):
        mask = _find_violated_windows(limit, window_seconds)
        is_violated |= mask
        is_failure = np.zeros_like(mask)
        if not slo.min_success_percent:
            for start, end in _find_runs(mask):
                violation_count, _ = limit.sum_windows(start, end)
                is_failure[start:end] = failed_counts[start:end].sum() > violation_count / 2
        yield limit.cause, mask & ~is_failure
        yield OutageCause.FAILURES.value, is_failure
    yield OutageCause.STALL.value, _find_stalled_windows(metrics, reader, is_violated)


def _iter_limit_counts(slo: Slo, reader: _WindowReader) -> Iterator[_LimitCounts]:
    """Yield the counts of each limit, by the rules of `build_slo_checks`."""
    succeeded_counts = reader.read_series(SeriesName.SUCCEEDED)
    failed_counts = reader.read_series(SeriesName.FAILED)
    if slo.min_success_percent:
        yield _LimitCounts(
            cause=OutageCause.FAILURES.value,
            request_counts=succeeded_counts + failed_counts,
            violation_counts=failed_counts,
            allowed_fraction=1 - slo.min_success_percent / 100,
        )
        failed_counts = np.zeros_like(failed_counts)
    if slo.min_correct_percent:
        incorrect_counts = reader.read_series(SeriesName.INCORRECT)
        if not slo.min_success_percent:
            incorrect_counts += reader.read_series(SeriesName.FAILED_BEFORE_CHECK)
        yield _LimitCounts(
            cause=OutageCause.INCORRECT.value,
            request_counts=reader.read_series(SeriesName.CORRECT) + incorrect_counts,
            violation_counts=incorrect_counts,
            allowed_fraction=1 - slo.min_correct_percent / 100,
        )
    for metric, limit in slo.latency_limits.items():
        sample_counts = reader.read_series(metric)
        slow_counts = reader.read_series(format_violation_series(metric, limit.max_ms))
        unsampled_counts = failed_counts
        if metric == LatencyMetric.ITL:
            slow_counts *= succeeded_counts / np.maximum(sample_counts, 1)
            sample_counts = succeeded_counts
        elif metric == LatencyMetric.TIME_TO_ANSWER:
            unsampled_counts = failed_counts + reader.read_series(SeriesName.UNANSWERED)
        yield _LimitCounts(
            cause=str(metric),
            request_counts=sample_counts + unsampled_counts,
            violation_counts=slow_counts + unsampled_counts,
            allowed_fraction=1 - limit.percentile / 100,
        )


def _find_violated_windows(limit: _LimitCounts, window_seconds: float) -> BoolArray:
    window_count = len(limit.request_counts)
    min_evidence = math.log(window_count / FALSE_OUTAGE_PROBABILITY)
    is_violated = np.zeros(window_count, np.bool_)
    for exponent in range(window_count.bit_length() + 1):
        # The windows of outages that were already found give no evidence about their neighbors.
        for start, end in _find_runs(~is_violated):
            for run_start, run_end in _find_excess_runs(limit, start, end, 2**exponent):
                violation_count, request_count = limit.sum_windows(run_start, run_end)
                evidence = _compute_evidence(violation_count, request_count, limit.allowed_fraction)
                if evidence > min_evidence:
                    indexes = run_start + np.flatnonzero(limit.violation_counts[run_start:run_end])
                    is_violated[indexes[0] : indexes[-1] + 1] = True
    runs = _find_runs(is_violated)
    for earlier, later in itertools.pairwise(runs):
        start, end = earlier[1], later[0]
        is_brief = (end - start) * window_seconds < MIN_RECOVERY_SECONDS
        is_violated[start:end] = is_brief or not _has_recovered(limit, start, end, [earlier, later])
    if runs:
        start = runs[-1][1]
        is_violated[start:] = not _has_recovered(limit, start, window_count, runs[-1:])
    return is_violated


def _find_excess_runs(
    limit: _LimitCounts, start: int, end: int, group_size: int
) -> Iterator[tuple[int, int]]:
    """Yield the runs of groups of windows that are over the limit. Empty groups continue a run."""
    offsets = np.arange(0, end - start, group_size)
    request_counts = np.add.reduceat(limit.request_counts[start:end], offsets)
    violation_counts = np.add.reduceat(limit.violation_counts[start:end], offsets)
    has_requests = request_counts > 0
    group_starts = start + offsets[has_requests]
    is_over = (violation_counts > limit.allowed_fraction * request_counts)[has_requests]
    for first, stop in _find_runs(is_over):
        yield group_starts[first], min(group_starts[stop - 1] + group_size, end)


def _has_recovered(
    limit: _LimitCounts, start: int, end: int, adjacent_outages: Sequence[tuple[int, int]]
) -> bool:
    """Return whether the windows from `start` to `end` did better than chance explains."""
    violation_count, request_count = limit.sum_windows(start, end)
    # The added request keeps the fraction of a total outage below 1.
    outage_fraction = min(
        violations / (requests + 1)
        for violations, requests in itertools.starmap(limit.sum_windows, adjacent_outages)
    )
    evidence = _compute_evidence(
        request_count - violation_count, request_count, 1 - outage_fraction
    )
    return evidence > -math.log(FALSE_OUTAGE_PROBABILITY)


def _compute_evidence(count: float, trial_count: float, probability: float) -> float:
    """Return minus the log of Chernoff's bound on a binomial variable reaching `count`."""
    expected_count = probability * trial_count
    if count <= expected_count:
        return 0
    if not expected_count:
        return math.inf
    evidence = count * math.log(count / expected_count)
    if (other_count := trial_count - count) > 0:
        evidence += other_count * math.log(other_count / (trial_count - expected_count))
    return evidence


def _find_stalled_windows(
    metrics: StepMetrics, reader: _WindowReader, is_violated: BoolArray
) -> BoolArray:
    """Return the windows in which requests waited unusually long, and nothing arrived."""
    in_flight_counts = np.cumsum(
        reader.read_series(SeriesName.STARTED) - reader.read_series(SeriesName.ENDED)
    )
    was_waiting = np.concatenate([[False], in_flight_counts[:-1] > 0])
    is_silent = was_waiting & (in_flight_counts > 0) & (reader.read_series(SeriesName.CHUNKS) == 0)
    waits = metrics.ttft if metrics.ttft.count else metrics.e2e
    usual_wait_ms = waits.get_percentile_ms(STALL_WAIT_PERCENTILE) if waits.count else 0
    # A client that is paused receives nothing either.
    client_pause_ns = metrics.event_loop_lag.max_ns
    min_stall_ns = max(MIN_STALL_SECONDS * 1e9, STALL_WAIT_FACTOR * usual_wait_ms * 1e6)
    is_stalled = np.zeros_like(is_silent)
    for start, end in _find_runs(is_silent):
        silence_ns = (end - start) * reader.window_ns - client_pause_ns
        # A closed loop sends nothing while it waits, so silence also continues an outage.
        is_stalled[start:end] = silence_ns >= min_stall_ns or is_violated[start - 1]
    return is_stalled


def _find_runs(mask: BoolArray) -> list[tuple[int, int]]:
    """Return the start index and the exclusive end index of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
