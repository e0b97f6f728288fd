"""The changes in the capacity that two searches found, and in the cost at a capacity."""

import math
from collections.abc import Sequence

from benchtask.analysis.comparison.change import (
    MetricChange,
    MetricType,
    compute_relative_change,
    include_run_variation,
)
from benchtask.analysis.comparison.matching import IndexedRun, SeriesKey
from benchtask.analysis.comparison.metric_changes import compare_throughput
from benchtask.analysis.comparison.run_variation import compute_relative_run_margin
from benchtask.results.status import LOWER_BOUND_FACTORS, Capacity, LimitingFactor
from benchtask.results.throughput import select_primary_rate

CAPACITY_STANDARD_ERRORS = 5
# The standard error of a median, relative to that of a mean.
MEDIAN_ERROR_FACTOR = math.sqrt(math.pi / 2)


def explain_missing_capacity(
    baseline_run: IndexedRun, candidate_run: IndexedRun, series: SeriesKey
) -> str | None:
    """Return why the new search has no capacity that is comparable with the baseline's."""
    capacity = candidate_run.capacities.get(series)
    if capacity is None:
        return "the new run has no capacity"
    stages = [
        step_result.stage
        for run in (baseline_run, candidate_run)
        for step_result in run.get_step_results(series)
    ]
    load_types = sorted({stage.load_type for stage in stages}, reverse=True)
    if len(load_types) > 1:
        return f"one search is by {load_types[0]}, and the other by {load_types[1]}"
    patterns = [
        key.pattern for key in baseline_run.steps | candidate_run.steps if key.series == series
    ]
    if len(set(patterns)) > 1:
        return f"the searches differ, with {patterns[0]} against {patterns[-1]}"
    is_lower = capacity.load < baseline_run.capacities[series].load
    if is_lower and capacity.limited_by in LOWER_BOUND_FACTORS:
        return "the new search stopped below the baseline's capacity"
    return None


def compare_capacities(
    runs: tuple[IndexedRun, IndexedRun],
    series: SeriesKey,
    run_capacities: Sequence[Sequence[Capacity]],
    *,
    has_worse_step: bool,
    alpha: float,
    tolerance_percent: float,
) -> list[MetricChange]:
    """Compare the median capacities. `run_capacities` has those of every search of each side."""
    baseline_run, candidate_run = runs
    baseline, candidate = (run.get_capacity_sample(series) for run in runs)
    capacities = [run.capacities[series] for run in runs]
    is_plateau = any(capacity.limited_by == LimitingFactor.THROUGHPUT for capacity in capacities)
    run_values = [
        [select_primary_rate(capacity).value if is_plateau else capacity.load for capacity in side]
        for side in run_capacities
    ]
    run_margin = MEDIAN_ERROR_FACTOR * compute_relative_run_margin(run_values, alpha)
    if baseline and candidate and is_plateau:
        # A faster server may reach its plateau at a lower concurrency, so compare the throughput.
        changes = compare_throughput(baseline, candidate, alpha, tolerance_percent)
        return [include_run_variation(change, run_margin) for change in changes]
    # Each capacity lies between a load that passed and one that failed. Near the capacity, a step's
    # verdict is random, which is modelled as a relative error of 1 / sqrt(request count).
    variance = sum(
        1 / max(sample.metrics.succeeded_count, 1) for sample in (baseline, candidate) if sample
    )
    margin = math.exp(CAPACITY_STANDARD_ERRORS * math.sqrt(variance))
    baseline_load, candidate_load = (capacity.load for capacity in capacities)
    low_ratio = candidate_load / baseline_run.get_capacity_upper_bound(series) / margin
    high_ratio = (
        candidate_run.get_capacity_upper_bound(series)
        / baseline_load
        * (1 if has_worse_step else margin)
    )
    unit = "requests/s" if capacities[0].rate else "concurrency"
    if capacities[0].speedup:
        unit = "speedup"
    change = compute_relative_change(
        MetricType.CAPACITY,
        name="Capacity",
        unit=unit,
        baseline=baseline_load,
        candidate=candidate_load,
        ratio_interval=(low_ratio, high_ratio),
        tolerance_percent=tolerance_percent,
    )
    return [include_run_variation(change, run_margin)]


def get_token_cost(capacity: Capacity) -> float | None:
    """Return the cost of a million output tokens or, for embeddings and rerank, input tokens."""
    sizing = capacity.sizing
    if sizing is None:
        return None
    return sizing.cost_per_million_output_tokens or sizing.cost_per_million_input_tokens


def compare_costs(
    runs: tuple[IndexedRun, IndexedRun],
    series: SeriesKey,
    capacity_changes: Sequence[MetricChange],
    *,
    alpha: float,
    tolerance_percent: float,
) -> list[MetricChange]:
    """Return the change in the cost of a million tokens, if both sides have one.

    The cost is inversely proportional to the throughput at capacity. It therefore has the relative
    error of that throughput or of `capacity_changes`, whichever is larger.
    """
    baseline_cost, candidate_cost = (get_token_cost(run.capacities[series]) for run in runs)
    baseline, candidate = (run.get_capacity_load_sample(series) for run in runs)
    if not (baseline_cost and candidate_cost and baseline and candidate):
        return []
    changes = [
        *capacity_changes,
        *compare_throughput(baseline, candidate, alpha, tolerance_percent),
    ]
    ratio_bounds = [
        bound * (change.candidate / change.baseline) * (candidate_cost / baseline_cost)
        for change in changes
        for bound in change.inverse_ratio_interval
    ]
    cost_change = compute_relative_change(
        MetricType.COST,
        name="Cost",
        unit="per million tokens",
        baseline=baseline_cost,
        candidate=candidate_cost,
        ratio_interval=(min(ratio_bounds, default=0), max(ratio_bounds, default=math.inf)),
        tolerance_percent=tolerance_percent,
    )
    return [cost_change]
