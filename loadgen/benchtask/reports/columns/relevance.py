"""Decides whether a step needs an optional column in a compact table."""

import math

from benchtask.analysis.offered_load import compute_arrival_tolerance
from benchtask.results.findings import NoVerdictCode, WarningCode
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import select_primary_rate
from benchtask.spec.latency import LatencyMetric

# A compact table shows an optional column only if some step exceeds the column's threshold.
_LENGTH_TOLERANCE = 0.01
_STEADY_THROUGHPUT_TOLERANCE = 0.1
_LOAD_TOLERANCE = 0.05
_MIN_CACHED_PERCENT = 5
_ITL_TO_TPOT_RATIO = 2
_ITL_MARGIN_MS = 5


def _is_outside_tolerance(actual: float | None, expected: float | None, tolerance: float) -> bool:
    """Return whether `actual` is known, and not within the relative `tolerance` of `expected`."""
    if actual is None:
        return False
    return not expected or not math.isclose(actual, expected, rel_tol=tolerance)


def has_relevant_timing_error(result: StepResult) -> bool:
    codes = {warning.code for warning in result.get_warnings()}
    return bool(codes & {WarningCode.CLIENT_PAUSED, NoVerdictCode.TIMING_ERROR})


def has_irregular_itl(result: StepResult) -> bool:
    if any(violation.metric == LatencyMetric.ITL for violation in result.get_slo_violations()):
        return True
    if result.itl_ms is None or result.tpot_ms is None:
        return False
    return result.itl_ms.p99 > _ITL_TO_TPOT_RATIO * result.tpot_ms.p99 + _ITL_MARGIN_MS


def has_unexpected_lengths(result: StepResult) -> bool:
    input_differs = _is_outside_tolerance(
        result.mean_input_tokens, result.input_tokens, _LENGTH_TOLERANCE
    )
    output_differs = _is_outside_tolerance(
        result.mean_output_tokens, result.output_tokens, _LENGTH_TOLERANCE
    )
    return input_differs or output_differs


def has_different_steady_throughput(result: StepResult) -> bool:
    steady_rate = select_primary_rate(result.steady).value if result.steady else None
    return _is_outside_tolerance(
        steady_rate, select_primary_rate(result).value, _STEADY_THROUGHPUT_TOLERANCE
    )


def has_different_achieved_load(result: StepResult) -> bool:
    if result.counts_users:  # Users who think have no request in flight.
        return False
    tolerance = _LOAD_TOLERANCE
    if result.stage.rate:
        # Random arrivals deviate from their rate by sampling error, which needs no column.
        tolerance = max(tolerance, compute_arrival_tolerance(result.requests.sent))
    return _is_outside_tolerance(result.load.achieved, result.load.offered, tolerance)


def has_cache_hits(result: StepResult) -> bool:
    return max(result.cached_percent or 0, result.ideal_cached_percent or 0) >= _MIN_CACHED_PERCENT


def has_incomplete_goodput(result: StepResult) -> bool:
    return result.goodput is not None and result.goodput.percent < 100
