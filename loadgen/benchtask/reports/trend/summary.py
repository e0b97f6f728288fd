"""The text and the tables of a trend, which the terminal and the page share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchtask.analysis.trend.change_points import ChangeKind
from benchtask.analysis.trend.observations import Metric, MetricKind, TrendKey, TrendRun
from benchtask.analysis.trend.task_trend import TaskTrend, TrendChange
from benchtask.reports.formatting import format_number, format_percent
from benchtask.reports.summary import Severity, Verdict

MAX_LISTED_DIFFERENCES = 10


@dataclass(frozen=True, kw_only=True)
class ChangeGroup:
    """The changes of one kind that cover the same runs."""

    heading: str
    severity: Severity
    lines: list[str]


@dataclass(frozen=True, kw_only=True)
class RunRow:
    run: TrendRun
    cells: list[str]
    changes: list[TrendChange | None]
    """For each cell, the shift that starts there."""


def format_time(run: TrendRun) -> str:
    return f"{run.time:%Y-%m-%d %H:%M}"


def describe_run(run: TrendRun) -> str:
    return f"run {run.name} ({format_time(run)})"


def describe_period(trend: TaskTrend) -> str:
    first_run, last_run = trend.runs[0], trend.runs[-1]
    if first_run is last_run:
        return f"1 run, at {format_time(first_run)} UTC"
    return f"{len(trend.runs):,} runs, from {format_time(first_run)} to {format_time(last_run)} UTC"


def format_value(metric: Metric, value: float | None) -> str:
    return format_percent(value) if metric.kind is MetricKind.PERCENT else format_number(value)


def format_series_title(trend: TaskTrend, key: TrendKey) -> str:
    """Add the first run to the title if another series has the same one."""
    if sum(other_key.title == key.title for other_key in trend.series) == 1:
        return key.title
    first_run = next(run for run in trend.runs if key in run.observations)
    return f"{key.title} ({key.pattern}, from run {first_run.name})"


def build_trend_verdict(trend: TaskTrend) -> Verdict:
    if trend.regressions:
        change = max(trend.regressions, key=_get_ratio)
        message = f"{_describe_runs(trend, change)}: {_describe_change(change)}"
        if other_count := len(trend.regressions) - 1:
            message += f" (and {other_count} more)"
        return Verdict("Worse", Severity.FAILURE, message)
    if trend.blocker:
        return Verdict("No verdict", Severity.WARNING, trend.blocker)
    message = "No metric is worse than it was by more than noise and the tolerance"
    return Verdict("Not worse", Severity.SUCCESS, message)


def group_changes(trend: TaskTrend) -> list[ChangeGroup]:
    """Return the groups in time order, each with the settings that changed during it."""
    changes = [
        change
        for metric_trends in trend.series.values()
        for metric_trend in metric_trends
        for change in metric_trend.changes
    ]
    changes_by_heading = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.end_index):
        changes_by_heading[_describe_runs(trend, change)].append(change)
    return [
        ChangeGroup(
            heading=heading,
            severity=get_severity(group),
            lines=[*_describe_settings(trend, group), *map(_describe_change, group)],
        )
        for heading, group in changes_by_heading.items()
    ]


def get_severity(changes: Sequence[TrendChange]) -> Severity:
    if all(change.is_better for change in changes):
        return Severity.SUCCESS
    if any(change.is_worse and change.kind is not ChangeKind.UNCONFIRMED for change in changes):
        return Severity.FAILURE
    return Severity.WARNING


def list_gaps(trend: TaskTrend) -> list[str]:
    return [
        f"{format_time(run)}, run {run.name}, {run.reason}: {run.gap}"
        for run in trend.runs
        if run.gap
    ]


def build_run_rows(trend: TaskTrend, key: TrendKey) -> list[RunRow]:
    """Return a row for each run that measured `key`, or that is incomplete."""
    metric_trends = trend.series[key]
    shifts_by_metric = [
        {
            change.end_index: change
            for change in metric_trend.changes
            if change.kind is not ChangeKind.DRIFT
        }
        for metric_trend in metric_trends
    ]
    return [
        RunRow(
            run=run,
            cells=[format_value(item.metric, item.values.get(index)) for item in metric_trends],
            changes=[shifts.get(index) for shifts in shifts_by_metric],
        )
        for index, run in enumerate(trend.runs)
        if run.gap or key in run.observations
    ]


def _get_ratio(change: TrendChange) -> float:
    low, high = sorted((change.before, change.after))
    return 1 - low / high


def _describe_runs(trend: TaskTrend, change: TrendChange) -> str:
    end_run = describe_run(trend.runs[change.end_index])
    match change.kind:
        case ChangeKind.SHIFT:
            return f"Shift at {end_run}"
        case ChangeKind.UNCONFIRMED:
            return f"Unconfirmed change at {end_run}"
        case ChangeKind.DRIFT:
            return f"Drift from {describe_run(trend.runs[change.start_index])} to {end_run}"


def _describe_change(change: TrendChange) -> str:
    metric = change.metric
    if metric.kind is MetricKind.PERCENT:
        difference = f"{change.after - change.before:+.2f} points"
    elif change.before:
        difference = f"{change.after / change.before - 1:+,.1%}"
    else:
        difference = "from zero"
    if change.is_worse or change.is_better:
        difference += ", worse" if change.is_worse else ", better"
    before, after = (format_value(metric, value) for value in (change.before, change.after))
    return f"{metric.name} {before} -> {after} {metric.unit} ({difference}) at {change.key.title}"


def _describe_settings(trend: TaskTrend, changes: Iterable[TrendChange]) -> list[str]:
    longest_change = min(changes, key=lambda change: change.start_index)
    differences = trend.list_differences(longest_change)
    lines = [f"Changed {difference}" for difference in differences[:MAX_LISTED_DIFFERENCES]]
    if omitted_count := len(differences) - len(lines):
        lines.append(f"{omitted_count} more settings changed")
    return lines or ["No recorded setting changed"]
