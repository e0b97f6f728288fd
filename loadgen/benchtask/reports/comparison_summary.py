"""The sentence that states what changed between two runs, and with what effect."""

import math
from collections.abc import Iterator, Sequence

from benchtask.analysis.comparison.change import ChangeOutcome, MetricChange, MetricType
from benchtask.analysis.comparison.comparison import Comparison, StepComparison, list_regressions
from benchtask.analysis.comparison.differences import Difference
from benchtask.analysis.comparison.matching import SeriesKey
from benchtask.analysis.outcome import get_measured_outcome
from benchtask.errors import Reason
from benchtask.reports.formatting import join_phrases
from benchtask.reports.series import build_result_series, format_capacity_load
from benchtask.reports.side_by_side import rank_common_load
from benchtask.results.run_result import RunResult
from benchtask.results.status import Capacity

MAX_LISTED_SETTINGS = 3
_MIN_CHANGE_PERCENT = -100
_VERDICT_NAMES: dict[str, str] = {
    Reason.SLO_MET: "SLO met",
    Reason.SLO_MISSED: "SLO missed",
    Reason.MEASURED: "no SLO",
}


def summarize_comparison(comparison: Comparison) -> str:
    conditions = _describe_settings(comparison.differences)
    if comparison.step_comparisons and not comparison.includes_run_variation:
        conditions += ", in one run of each side"
    effects = list(_describe_effects(comparison)) or ["no step could be compared"]
    if verdict_change := _describe_verdict_change(comparison):
        effects.append(verdict_change)
    return f"With {conditions}: {'; '.join(effects)}."


def format_interval(change: MetricChange) -> str:
    unit = " points" if change.is_in_points else "%"
    if not math.isinf(change.upper_bound):
        return f"{change.lower_bound:+z,.1f} to {change.upper_bound:+z,.1f}{unit}"
    if change.lower_bound <= _MIN_CHANGE_PERCENT:
        return "too few samples"
    return f"{change.lower_bound:+z,.1f}{unit} or more"


def _describe_settings(differences: Sequence[Difference]) -> str:
    # An incidental setting, such as the URL, may be the only recorded sign of a change.
    differences = [item for item in differences if not item.is_incidental] or differences
    if not differences:
        return "no recorded setting changed"
    phrases = [
        "{} changed from {} to {}".format(*difference.format_parts())
        for difference in differences[:MAX_LISTED_SETTINGS]
    ]
    if omitted_count := len(differences) - len(phrases):
        phrases.append(f"{omitted_count} more")
    return join_phrases(phrases)


def _describe_effects(comparison: Comparison) -> Iterator[str]:
    step = _select_step(comparison)
    primary_steps = [regressed for regressed, _ in list_regressions(comparison.step_comparisons)]
    primary_steps += [step] if step else comparison.step_comparisons
    if not primary_steps:
        return
    yield from _describe_capacity(comparison, primary_steps[0].series)
    if step and step.series == primary_steps[0].series:
        yield f"at {step.label}, {_describe_changes(_select_changes(step))}"


def _select_step(comparison: Comparison) -> StepComparison | None:
    """Return the step with the worst regression, or else the one that the tables show."""
    steps = [step for step in comparison.step_comparisons if step.step_results]
    if regressions := list_regressions(steps):
        return regressions[0][0]
    return max(steps, key=lambda step: rank_common_load(step.step_results), default=None)


def _select_changes(step: StepComparison) -> list[MetricChange]:
    """Return the throughput, the latencies that the SLO limits, and the worst regression."""
    latencies = [change for change in step.changes if change.is_in_slo] or [
        change for change in step.changes if change.is_default_summary
    ]
    worst_changes = [change for _, change in list_regressions([step])][:1]
    selected_changes = [
        change
        for change in step.changes
        if change.metric_type is MetricType.THROUGHPUT or change in (*latencies, *worst_changes)
    ]
    return selected_changes or step.changes


def _format_change(change: MetricChange) -> str:
    suffix = ", within noise" if change.outcome == ChangeOutcome.WITHIN_NOISE else ""
    return f"{change.formatted_difference} ({format_interval(change)}{suffix})"


def _describe_changes(changes: Sequence[MetricChange]) -> str:
    phrases: list[str] = []
    for change in changes:
        name = change.name if change.metric_type is MetricType.LATENCY else change.name.lower()
        if change.metric_type is MetricType.COST:
            name += f" {change.unit}"
        verb = "" if phrases else " changed"
        phrases.append(f"{name}{verb} by {_format_change(change)}")
    return join_phrases(phrases)


def _describe_capacity(comparison: Comparison, series: SeriesKey) -> Iterator[str]:
    if series not in comparison.capacities:
        return
    baseline_capacity, candidate_capacity = comparison.capacities[series]
    transition = _describe_transition(
        _format_capacity(comparison.baseline, baseline_capacity),
        _format_capacity(comparison.candidate, candidate_capacity),
    )
    text = f"capacity {transition}"
    other_changes = []
    for change in _get_capacity_changes(comparison, series):
        if change.metric_type is MetricType.CAPACITY:
            text += f", a change of {_format_change(change)}"
        else:
            other_changes.append(change)
    yield text
    if other_changes:
        yield _describe_changes(other_changes)
    replica_counts = [
        item.sizing and item.sizing.replicas for item in comparison.capacities[series]
    ]
    if all(replica_counts):
        yield f"the replicas needed {_describe_transition(*map(str, replica_counts))}"


def _get_capacity_changes(comparison: Comparison, series: SeriesKey) -> list[MetricChange]:
    return [
        change
        for step in comparison.step_comparisons
        if step.series == series and not step.step_results
        for change in step.changes
    ]


def _format_capacity(result: RunResult, capacity: Capacity) -> str:
    all_series = build_result_series(result.status)
    return next(format_capacity_load(item) for item in all_series if item.capacity == capacity)


def _describe_transition(baseline_text: str, candidate_text: str) -> str:
    if baseline_text == candidate_text:
        return f"remained {baseline_text}"
    return f"went from {baseline_text} to {candidate_text}"


def _describe_verdict_change(comparison: Comparison) -> str | None:
    statuses = [comparison.baseline.status, comparison.candidate.status]
    reasons = [get_measured_outcome(status).reason for status in statuses]
    if all(reason == Reason.MEASURED for reason in reasons):
        return None
    verdicts = (f'"{_VERDICT_NAMES.get(reason, "no verdict")}"' for reason in reasons)
    return f"the verdict {_describe_transition(*verdicts)}"
