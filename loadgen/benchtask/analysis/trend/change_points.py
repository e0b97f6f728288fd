"""Finds the changes in one metric over time. docs/trends.md has the method."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from statistics import NormalDist, fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchtask.analysis.comparison.sampling_error import FloatArray, get_t_critical_value

MIN_SEGMENT_LENGTH = 3
MIN_RUN_COUNT = 2 * MIN_SEGMENT_LENGTH
# The median of a window this long ignores any excursion that is shorter than a segment.
OUTLIER_WINDOW_LENGTH = 2 * MIN_SEGMENT_LENGTH - 1
OUTLIER_DEVIATIONS = 3
MIN_NOISE = 1e-3  # This is a histogram's resolution.
TRIMMED_FRACTION = 0.1
# Successive differences overlap and are trimmed, so each is less than one degree of freedom.
DEGREES_OF_FREEDOM_PER_RUN = 0.7
MIN_DEGREES_OF_FREEDOM = 6
MAX_AUTOCORRELATION = 0.8
MAX_AUTOCORRELATION_RUN_COUNT = 100
PRIOR_AUTOCORRELATION = 0.5
PRIOR_RUN_COUNT = 20
"""The weight of the prior, as a number of runs of one metric."""
DETRENDING_ALPHA = 0.02
"""Even a weak change is removed before autocorrelation is estimated, since it would inflate it."""


class ChangeKind(Enum):
    SHIFT = auto()
    DRIFT = auto()
    UNCONFIRMED = auto()
    """The latest runs deviate, but are too few to tell a shift from an outlier."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """A change from the level at `start_index` to the level at `end_index`."""

    kind: ChangeKind
    start_index: int
    end_index: int


@dataclass(frozen=True, kw_only=True)
class Fit:
    levels: FloatArray
    """The value of each run without its noise."""
    changes: list[Change]


def estimate_autocorrelation(all_series: Iterable[FloatArray], *, initial_estimate: float) -> float:
    """Estimate the lag-1 autocorrelation of the noise in the metrics of one task.

    One series is too short for this, so the estimates are pooled and shrunk towards a prior. The
    changes that are significant at `initial_estimate` are removed first.
    """
    estimates = [PRIOR_AUTOCORRELATION]
    weights = [PRIOR_RUN_COUNT]
    for series in all_series:
        values = series[-MAX_AUTOCORRELATION_RUN_COUNT:]
        run_count = len(values)
        noise = _estimate_noise(values, initial_estimate)
        if noise <= MIN_NOISE:
            continue  # A constant metric has no information about the noise.
        inliers = _replace_outliers(values, noise)
        critical_value = _get_critical_value(DETRENDING_ALPHA / run_count, run_count)
        long_run_noise = _compute_long_run_noise(noise, initial_estimate)
        levels, boundaries = _fit_segments(inliers, (critical_value * long_run_noise) ** 2)
        segments = np.split(levels, boundaries)
        parameter_count = len(segments) + sum(segment[0] != segment[-1] for segment in segments)
        estimate = _compute_autocorrelation(inliers - levels)
        # Each fitted level or slope absorbs some noise, which biases the estimate downwards.
        estimates.append(estimate + parameter_count * (1 + 3 * estimate) / run_count)
        weights.append(run_count)
    return _clamp_autocorrelation(fmean(estimates, weights))


def fit_series(
    values: FloatArray, *, alpha: float, min_change: float, autocorrelation: float
) -> Fit:
    """Fit at least MIN_RUN_COUNT `values` with constant and linear segments.

    `alpha` is the accepted probability of a false change, for AR(1) noise with `autocorrelation`.
    A change within `min_change` is not reported.
    """
    run_count = len(values)
    critical_value = _get_critical_value(alpha / run_count, run_count)
    noise = _estimate_noise(values, autocorrelation)
    inliers = _replace_outliers(values, noise)
    long_run_noise = _compute_long_run_noise(noise, autocorrelation)
    levels, boundaries = _fit_segments(inliers, (critical_value * long_run_noise) ** 2)
    if np.ptp(levels) > min_change:
        # The residuals show if this metric's noise lasts longer than that of the other metrics.
        residuals = inliers - levels
        residual_noise = _compute_long_run_noise(
            float(np.std(residuals)), _clamp_autocorrelation(_compute_autocorrelation(residuals))
        )
        if residual_noise > long_run_noise:
            long_run_noise = residual_noise
            levels, boundaries = _fit_segments(inliers, (critical_value * long_run_noise) ** 2)

    min_shift = max(min_change, long_run_noise)
    shift_indexes = [
        index for index in boundaries if abs(levels[index] - levels[index - 1]) > min_shift
    ]
    changes = [
        Change(kind=ChangeKind.SHIFT, start_index=index - 1, end_index=index)
        for index in shift_indexes
    ]
    # Steps that are each within the tolerance add up to a drift.
    for start, end in pairwise([0, *shift_indexes, run_count]):
        changes += _find_drifts(levels, start, end, min_shift)
    min_deviation = max(min_change, _get_critical_value(alpha, run_count) * noise)
    segment_start = max(boundaries, default=0)
    if count := _count_deviating_runs((values - levels)[segment_start:], min_deviation):
        index = run_count - count
        levels[index:] = values[index:]
        changes.append(Change(kind=ChangeKind.UNCONFIRMED, start_index=index - 1, end_index=index))
    return Fit(levels=levels, changes=sorted(changes, key=lambda change: change.end_index))


def _find_drifts(levels: FloatArray, start: int, end: int, min_change: float) -> Iterator[Change]:
    """Yield the changes among the ends and the extremes of `levels[start:end]`."""
    window = levels[start:end]
    turning_indexes = sorted({0, int(window.argmin()), int(window.argmax()), len(window) - 1})
    for first, last in pairwise(turning_indexes):
        if abs(window[last] - window[first]) > min_change:
            constant_count = int(np.argmax(window[first:] != window[first]))
            yield Change(
                kind=ChangeKind.DRIFT,
                start_index=start + first + constant_count - 1,
                end_index=start + last,
            )


def _estimate_noise(values: FloatArray, autocorrelation: float) -> float:
    """Estimate the standard deviation from successive differences, without the largest ones."""
    differences = np.sort(np.abs(np.diff(values)))
    kept_count = math.floor(len(differences) * (1 - TRIMMED_FRACTION))
    kept_fraction = kept_count / len(differences)
    bound = NormalDist().inv_cdf((1 + kept_fraction) / 2)
    truncated_normal_variance = 1 - 2 * bound * NormalDist().pdf(bound) / kept_fraction
    difference_variance = np.mean(differences[:kept_count] ** 2) / truncated_normal_variance
    variance = difference_variance / (2 * (1 - autocorrelation))
    return max(math.sqrt(variance), MIN_NOISE)


def _compute_autocorrelation(residuals: FloatArray) -> float:
    variance = max(float(np.mean(residuals**2)), MIN_NOISE**2)
    return float(residuals[1:] @ residuals[:-1]) / len(residuals) / variance


def _clamp_autocorrelation(autocorrelation: float) -> float:
    return min(max(autocorrelation, 0), MAX_AUTOCORRELATION)


def _compute_long_run_noise(noise: float, autocorrelation: float) -> float:
    """Return the deviation of independent noise whose mean varies as much as that of AR(1)."""
    return noise * math.sqrt((1 + autocorrelation) / (1 - autocorrelation))


def _get_critical_value(alpha: float, run_count: int) -> float:
    degrees_of_freedom = max(DEGREES_OF_FREEDOM_PER_RUN * run_count, MIN_DEGREES_OF_FREEDOM)
    return get_t_critical_value(alpha, degrees_of_freedom)


def _replace_outliers(values: FloatArray, noise: float) -> FloatArray:
    """Apply a Hampel filter. The first and last values use the nearest complete window."""
    medians = np.median(sliding_window_view(values, OUTLIER_WINDOW_LENGTH), axis=1)
    medians = np.pad(medians, OUTLIER_WINDOW_LENGTH // 2, mode="edge")
    return np.where(np.abs(values - medians) > OUTLIER_DEVIATIONS * noise, medians, values)


def _fit_segments(values: FloatArray, penalty: float) -> tuple[FloatArray, list[int]]:
    """Minimize the squared error, plus `penalty` for each boundary and each slope.

    Returns the fitted values, and the first index of each segment but the first.
    """
    run_count = len(values)
    indexes = np.arange(run_count, dtype=float)
    if np.var(values) * run_count <= penalty:
        return np.full(run_count, values.mean()), []
    prefix_sums = np.pad(np.cumsum([values, values**2, indexes * values], axis=1), ((0, 0), (1, 0)))
    costs = np.full(run_count + 1, math.inf)
    costs[0] = 0
    last_segments: dict[int, tuple[int, float]] = {}
    for end in range(MIN_SEGMENT_LENGTH, run_count + 1):
        start_count = end - MIN_SEGMENT_LENGTH + 1
        starts = indexes[:start_count]
        lengths = end - starts
        sums, squares, moments = prefix_sums[:, end, None] - prefix_sums[:, :start_count]
        covariances = moments - sums * (starts + end - 1) / 2
        slopes = covariances * 12 / (lengths * (lengths * lengths - 1))
        slope_gains = np.maximum(slopes * covariances - penalty, 0)
        totals = costs[:start_count] + squares - sums * sums / lengths - slope_gains
        start = int(totals.argmin())
        costs[end] = totals[start] + penalty
        last_segments[end] = (start, slopes[start] if slope_gains[start] else 0.0)

    levels = np.empty(run_count)
    segment_starts = []
    end = run_count
    while end:
        start, slope = last_segments[end]
        offsets = indexes[start:end] - (start + end - 1) / 2
        levels[start:end] = values[start:end].mean() + slope * offsets
        segment_starts.append(start)
        end = start
    return levels, sorted(segment_starts)[1:]


def _count_deviating_runs(residuals: FloatArray, min_deviation: float) -> int:
    """Count the latest residuals that exceed `min_deviation`, in the direction of the last one."""
    signed_residuals = residuals * np.sign(residuals[-1])
    count = 0
    while count < len(residuals) - 1 and signed_residuals[-1 - count] > min_deviation:
        count += 1
    return count
