"""Estimates the variation between the runs of a step, which a single run cannot show."""

import math
from collections.abc import Sequence
from statistics import fmean, pvariance

from benchtask.analysis.comparison.sampling_error import get_t_critical_value

type RunValues = Sequence[Sequence[float]]
"""For the baseline and for the candidate, the value of one metric in each run."""


def compute_run_margin(run_values: RunValues, alpha: float) -> float:
    """Return the margin of error of the difference of two means, by the two-sample t-test.

    The variance is pooled, so a side with one run takes that of the other side. The margin is 0 if
    neither side has several runs.
    """
    degrees_of_freedom = sum(len(values) - 1 for values in run_values)
    if not all(run_values) or not degrees_of_freedom:
        return 0.0
    squared_sum = sum(pvariance(values) * len(values) for values in run_values)
    variance = squared_sum / degrees_of_freedom * sum(1 / len(values) for values in run_values)
    return get_t_critical_value(alpha, degrees_of_freedom) * math.sqrt(variance)


def compute_relative_run_margin(run_values: RunValues, alpha: float) -> float:
    """Return the margin of error of the logarithm of the ratio of two means."""
    if not all(run_values):
        return 0.0
    relative_values = []
    for values in run_values:
        mean_value = fmean(values) or 1
        relative_values.append([value / mean_value for value in values])
    return compute_run_margin(relative_values, alpha)
