"""Compares a run with a baseline, and decides whether it regressed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from benchtask.analysis.comparison.blockers import (
    find_masked_changes,
    find_missing_metrics,
    find_shorter_responses,
    find_success_drops,
    find_undecided_changes,
)
from benchtask.analysis.comparison.capacity_changes import (
    compare_capacities,
    compare_costs,
    explain_missing_capacity,
    get_token_cost,
)
from benchtask.analysis.comparison.change import MetricChange
from benchtask.analysis.comparison.comparison import Comparison, StepComparison, list_regressions
from benchtask.analysis.comparison.differences import (
    Difference,
    find_differences,
    has_multiple_targets,
)
from benchtask.analysis.comparison.matching import (
    IndexedRun,
    SeriesKey,
    StepKey,
    match_steps,
    split_classes,
)
from benchtask.analysis.comparison.merging import merge_results
from benchtask.analysis.comparison.metric_changes import (
    MIN_REQUEST_COUNT,
    SloPercentile,
    compare_step_metrics,
    count_step_changes,
    list_slo_percentiles,
)
from benchtask.analysis.comparison.sampling_error import SamplePair
from benchtask.analysis.comparison.single_run import describe_earlier_runs, describe_single_runs
from benchtask.analysis.comparison.success_changes import compare_success
from benchtask.errors import InvalidInputError
from benchtask.results.run_result import RunResult
from benchtask.results.status import Phase, Regression
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.slo import TOLERANCE_PERCENT

CONFIDENCE = 0.95
"""The probability that all intervals of a comparison contain their true values."""
SIGNIFICANCE = (1 - CONFIDENCE) / 2
MAX_SUMMARY_DIFFERENCES = 3
MAX_STEP_NAME_LENGTH = 100
MAX_STATUS_MESSAGE_LENGTH = 1000
_PHASE_DESCRIPTIONS = {Phase.FAILED: "failed", Phase.CANCELLED: "was cancelled"}


@dataclass(kw_only=True)
class _ComparisonState:
    """Accumulates the changes and blockers of two runs."""

    baseline_run: IndexedRun
    candidate_run: IndexedRun
    source_runs: list[list[IndexedRun]]
    """The results of each side before they were merged."""
    differences: list[Difference]
    tolerance_percent: float
    alpha: float
    """The probability that the true value is beyond one given bound of an interval."""
    steps: dict[StepKey, list[MetricChange]] = field(default_factory=dict)
    capacities: dict[SeriesKey, list[MetricChange]] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)
    has_enough_requests: bool = False

    def has_same_load(self, series: SeriesKey) -> bool:
        return not any(
            difference.changes_load and difference.applies_to(series.target)
            for difference in self.differences
        )


def compare_runs(
    baseline: RunResult | Sequence[RunResult],
    candidate: RunResult | Sequence[RunResult],
    tolerance_percent: float = TOLERANCE_PERCENT,
) -> Comparison:
    """Compare `candidate` with `baseline`. Raise InvalidInputError if they are incomparable.

    The results of a side that has several are repetitions of one task.
    """
    sides = [[side] if isinstance(side, RunResult) else side for side in (baseline, candidate)]
    baseline = merge_results(sides[0], "baseline")
    candidate = merge_results(sides[1], "new run")
    by_target = has_multiple_targets([baseline, candidate])
    by_key = all(
        step_result.workload_key
        for result in (baseline, candidate)
        for step_result in result.status.results
    )
    baseline_run, candidate_run = (
        IndexedRun(run, by_target=by_target, by_key=by_key) for run in (baseline, candidate)
    )
    differences = find_differences(baseline, candidate, by_key=by_key)
    matches = match_steps(baseline_run, candidate_run)
    search_series = []
    missing_descriptions = matches.missing_steps
    if baseline_run.is_search and candidate_run.is_search:
        # Two searches may test different loads, so only their capacities must be present.
        reasons = {
            series: explain_missing_capacity(baseline_run, candidate_run, series)
            for series in baseline_run.capacities
        }
        search_series = [series for series, reason in reasons.items() if not reason]
        missing_descriptions = [
            f"{baseline_run.series_names[series]}: {reason}"
            for series, reason in reasons.items()
            if reason
        ]
    if candidate.status.phase == Phase.COMPLETED and not search_series:
        _check_common_step(baseline_run, candidate_run, differences, by_target)

    cost_count = sum(bool(get_token_cost(item)) for item in baseline_run.capacities.values())
    interval_count = (
        len(search_series)
        + cost_count
        + sum(
            count_step_changes(_get_slo_percentiles(baseline_run, candidate_run, key))
            for key in matches.pairs
        )
    )
    state = _ComparisonState(
        source_runs=[
            [IndexedRun(result, by_target=by_target, by_key=by_key) for result in side]
            for side in sides
        ],
        baseline_run=baseline_run,
        candidate_run=candidate_run,
        differences=differences,
        tolerance_percent=tolerance_percent,
        alpha=SIGNIFICANCE / max(interval_count, 1),
    )
    state.blockers += [
        f"The load differs in {difference}"
        for difference in differences
        if difference.changes_load
        and any(
            difference.applies_to(series.target)
            for series in _get_common_series(baseline_run, candidate_run)
        )
    ]
    if leak_count := sum(step_result.leaks or 0 for step_result in candidate.status.results):
        # One leak is too few to change the correct share significantly.
        state.blockers.append(f"The new run leaked canary codes in {leak_count} of its responses")
    pairs = {key: pair for key, pair in matches.pairs.items() if state.has_same_load(key.series)}
    for key, pair in pairs.items():
        _compare_step(state, key, pair)
    for series in filter(state.has_same_load, search_series):
        _compare_capacity(state, series)
    named_pairs = {baseline_run.get_step_name(key): pair for key, pair in pairs.items()}
    state.blockers += (
        find_success_drops(named_pairs, SIGNIFICANCE, tolerance_percent) + missing_descriptions
    )

    capacities = {
        series: (capacity, candidate_run.capacities[series])
        for series, capacity in baseline_run.capacities.items()
        if series in candidate_run.capacities and state.has_same_load(series)
    }
    step_comparisons = _list_capacity_comparisons(state, capacities) + [
        StepComparison(
            label=baseline_run.get_step_name(key),
            series=key.series,
            changes=changes,
            step_results=[result for sample in pairs[key] for result in sample.step_results],
        )
        for key, changes in state.steps.items()
        if changes
    ]
    incomparable_steps = [
        f"{baseline_run.get_step_name(key)}: the load differs"
        for key in matches.pairs
        if key not in pairs
    ]
    regressed, message = _decide_verdict(candidate, step_comparisons, state)
    comparison = Comparison(
        baseline=baseline,
        candidate=candidate,
        tolerance_percent=tolerance_percent,
        step_comparisons=step_comparisons,
        capacities=capacities,
        skipped_steps=incomparable_steps + matches.excluded_steps,
        differences=differences,
        blockers=state.blockers if regressed is None else [],
        regressed=regressed,
        message=message,
    )
    if regressed is None or comparison.includes_run_variation:
        return comparison
    sentences = [message, describe_single_runs(comparison), describe_earlier_runs(comparison)]
    return replace(comparison, message=". ".join(filter(None, sentences)))


def _get_common_series(baseline_run: IndexedRun, candidate_run: IndexedRun) -> set[SeriesKey]:
    return baseline_run.series_names.keys() & candidate_run.series_names


def _get_slo_percentiles(
    baseline_run: IndexedRun, candidate_run: IndexedRun, key: StepKey
) -> list[SloPercentile]:
    """Return the percentiles that either side limits, for the task or for the class of `key`."""
    return list_slo_percentiles(
        run.result.get_slo(class_name)
        for run in (baseline_run, candidate_run)
        for class_name in {None, key.class_name}
    )


def _check_common_step(
    baseline_run: IndexedRun,
    candidate_run: IndexedRun,
    differences: Sequence[Difference],
    by_target: bool,
) -> None:
    if any(map(candidate_run.get_patterns, baseline_run.steps)):
        return
    criteria = "workload, total load and target name" if by_target else "workload and total load"
    message = (
        f"The runs have no step in common: the baseline has {_summarize_steps(baseline_run)}, "
        f"and the new run has {_summarize_steps(candidate_run)}. Steps match by {criteria}"
    )
    same_names = set(baseline_run.series_names.values()) & set(candidate_run.series_names.values())
    if same_names and not _get_common_series(baseline_run, candidate_run):
        message += ". The workloads differ in a setting or in data that their titles omit"
    sorted_differences = sorted(
        differences, key=lambda difference: difference.path[0] != "workload"
    )
    raise InvalidInputError(message + _summarize_differences(sorted_differences))


def _summarize_steps(run: IndexedRun) -> str:
    names = [
        f'"{sanitize_message(run.get_step_name(key), MAX_STEP_NAME_LENGTH)}"' for key in run.steps
    ]
    return _append_count(names[0], len(names) - 1) if names else "no finished step"


def _summarize_differences(differences: Sequence[Difference]) -> str:
    """Return a sentence to append to a message, or an empty string."""
    if not differences:
        return ""
    listed_differences = differences[:MAX_SUMMARY_DIFFERENCES]
    text = f". Differences: {'; '.join(map(str, listed_differences))}"
    return _append_count(text, len(differences) - len(listed_differences))


def _append_count(text: str, omitted_count: int) -> str:
    return f"{text} (and {omitted_count} more)" if omitted_count else text


def _compare_step(state: _ComparisonState, key: StepKey, pair: SamplePair) -> None:
    name = state.baseline_run.get_step_name(key)
    alpha = state.alpha
    tolerance_percent = state.tolerance_percent
    if length_blocker := find_shorter_responses(pair, alpha, tolerance_percent):
        # Less work changes every latency and the throughput, so only success is comparable.
        state.steps[key] = [compare_success(*pair, alpha, tolerance_percent)]
        state.blockers.append(f"{name}: {length_blocker}")
        return
    slo_percentiles = _get_slo_percentiles(state.baseline_run, state.candidate_run, key)
    changes = list(compare_step_metrics(*pair, alpha, tolerance_percent, slo_percentiles))
    state.steps[key] = changes
    blockers = (
        find_undecided_changes(changes),
        find_masked_changes(changes),
        find_missing_metrics(pair),
    )
    state.blockers += [f"{name}: {blocker}" for blocker in blockers if blocker]
    if min(sample.metrics.succeeded_count for sample in pair) >= MIN_REQUEST_COUNT:
        state.has_enough_requests = True


def _compare_capacity(state: _ComparisonState, series: SeriesKey) -> None:
    baseline_run = state.baseline_run
    baseline = baseline_run.get_capacity_sample(series)
    candidate = state.candidate_run.get_capacity_sample(series)
    if baseline is None:
        return
    blocker = None
    if any(difference.is_slo for difference in state.differences):
        blocker = "the capacities were found under different SLOs"
    elif candidate:
        class_blockers = (
            find_shorter_responses(pair, state.alpha, state.tolerance_percent)
            or find_missing_metrics(pair)
            for pair in split_classes((baseline, candidate)).values()
        )
        blocker = next(filter(None, class_blockers), None)
    name = baseline_run.series_names[series]
    if not blocker and (changes := _get_capacity_changes(state, series)):
        state.capacities[series] = changes
        state.has_enough_requests = True
        blocker = find_masked_changes(changes)
    if blocker:
        state.blockers.append(f"{name}: {blocker}")


def _get_capacity_changes(state: _ComparisonState, series: SeriesKey) -> list[MetricChange]:
    has_worse_step = any(
        change.is_significantly_worse
        for key, changes in state.steps.items()
        if key.series == series
        for change in changes
    )
    run_capacities = [
        [run.capacities[series] for run in runs if series in run.capacities]
        for runs in state.source_runs
    ]
    return compare_capacities(
        (state.baseline_run, state.candidate_run),
        series,
        run_capacities,
        has_worse_step=has_worse_step,
        alpha=state.alpha,
        tolerance_percent=state.tolerance_percent,
    )


def _list_capacity_comparisons(
    state: _ComparisonState, all_series: Iterable[SeriesKey]
) -> list[StepComparison]:
    """Return the changes in the capacity and in the cost of each series that has any."""
    comparisons = []
    for series in all_series:
        capacity_changes = state.capacities.get(series, [])
        changes = capacity_changes + compare_costs(
            (state.baseline_run, state.candidate_run),
            series,
            capacity_changes,
            alpha=state.alpha,
            tolerance_percent=state.tolerance_percent,
        )
        if changes:
            label = state.baseline_run.series_names[series]
            comparisons.append(
                StepComparison(label=label, series=series, changes=changes, step_results=[])
            )
    return comparisons


def _decide_verdict(
    candidate: RunResult, step_comparisons: list[StepComparison], state: _ComparisonState
) -> tuple[bool | None, str]:
    status = candidate.status
    if status.phase != Phase.COMPLETED:
        description = _PHASE_DESCRIPTIONS.get(status.phase, "is unfinished")
        suffix = f": {status.message}" if status.phase == Phase.FAILED and status.message else ""
        return None, f"The new run {description}{suffix}"
    if regressions := list_regressions(step_comparisons):
        step, change = regressions[0]
        message = f"{change.name} changed by {change.formatted_difference} at {step.label}"
        return True, _append_count(message, len(regressions) - 1)
    if state.blockers:
        return None, _append_count(state.blockers[0], len(state.blockers) - 1)
    if not state.has_enough_requests:
        return None, f"No step in common has a verdict and {MIN_REQUEST_COUNT} successful requests"
    return False, "Nothing is worse by more than noise and the tolerance"


def detect_regression(
    baseline: RunResult, candidate: RunResult, baseline_name: str, tolerance_percent: float
) -> Regression:
    """Return the comparison as it is stored in a status. `candidate` must have ended."""
    try:
        comparison = compare_runs(baseline, candidate, tolerance_percent)
    except InvalidInputError as error:
        regressed = None
        message = str(error)
    else:
        regressed = comparison.regressed
        message = comparison.message + _summarize_differences(comparison.differences)
    if regressed is None:
        # The reason is then NoBaseline, so the message must state that a baseline exists.
        message = f"The comparison with baseline {baseline_name} is inconclusive. {message}"
    message = sanitize_message(message, MAX_STATUS_MESSAGE_LENGTH)
    return Regression(baseline=baseline_name, regressed=regressed, message=message)
