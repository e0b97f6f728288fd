"""Follows each metric of a task over its runs, and decides whether the task got worse."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from benchtask.analysis.comparison.change import MIN_LATENCY_CHANGE_MS
from benchtask.analysis.comparison.differences import Difference, find_differences, get_labels
from benchtask.analysis.comparison.sampling_error import FloatArray
from benchtask.analysis.outcome import get_outcome
from benchtask.analysis.trend.change_points import (
    MIN_RUN_COUNT,
    ChangeKind,
    estimate_autocorrelation,
    fit_series,
)
from benchtask.analysis.trend.observations import (
    Metric,
    MetricKind,
    TrendKey,
    TrendRun,
    collect_observations,
    find_gap,
)
from benchtask.errors import InvalidInputError
from benchtask.results.run_result import RunResult
from benchtask.results.status import Phase

SIGNIFICANCE = 0.02
"""The one-sided error probability, which is divided among all metrics of a task."""
SHORT_SERIES_LENGTH = 30
"""Up to this length, a change that is significant only for its own metric prevents a pass."""
MIN_CHANGE_POINTS = 0.5
MIN_VALUE = 1e-6  # Replaces a capacity of 0, which has no logarithm.
UNREADABLE_REASON = "Unreadable"
_WORSE_SIGNS = {
    MetricKind.LATENCY: 1,
    MetricKind.RATE: -1,
    MetricKind.PERCENT: -1,
    MetricKind.LENGTH: 0,
}


@dataclass(frozen=True, kw_only=True)
class _Criteria:
    """Determines which changes in a task's metrics are reported."""

    alpha: float
    tolerance_percent: float
    autocorrelation: float


@dataclass(frozen=True, kw_only=True)
class LoadedRun:
    name: str
    time: datetime
    result: RunResult | InvalidInputError


@dataclass(frozen=True, kw_only=True)
class TrendChange:
    """A change in one metric. The indexes refer to the task's runs."""

    kind: ChangeKind
    key: TrendKey
    metric: Metric
    start_index: int
    end_index: int
    before: float
    after: float

    @property
    def is_worse(self) -> bool:
        return _WORSE_SIGNS[self.metric.kind] * (self.after - self.before) > 0

    @property
    def is_better(self) -> bool:
        return _WORSE_SIGNS[self.metric.kind] * (self.after - self.before) < 0


@dataclass(frozen=True, kw_only=True)
class MetricTrend:
    metric: Metric
    values: dict[int, float]
    """By the index of the run."""
    levels: list[float]
    """The fit of each value. Empty if there are too few runs."""
    changes: list[TrendChange]
    lasting_change: TrendChange | None = None
    """The largest confirmed change for the worse, if the metric has not recovered since."""


@dataclass(frozen=True, kw_only=True)
class TaskTrend:
    name: str
    runs: list[TrendRun]
    series: dict[TrendKey, list[MetricTrend]]
    regressions: list[TrendChange]
    """The lasting changes in the steps that the task still runs."""
    blocker: str | None
    """Why the absence of `regressions` is not a pass."""

    @property
    def regressed(self) -> bool | None:
        if self.regressions:
            return True
        return None if self.blocker else False

    def list_differences(self, change: TrendChange) -> list[Difference]:
        """Return the recorded settings that changed during `change`."""
        runs = self.runs[change.start_index + 1 : change.end_index + 1]
        return [difference for run in runs for difference in run.differences]


def analyze_task(
    name: str, loaded_runs: Iterable[LoadedRun], tolerance_percent: float
) -> TaskTrend:
    """Analyze `loaded_runs`, oldest first. At most two of their results are in memory at once."""
    return analyze_runs(name, list(_reduce_runs(loaded_runs)), tolerance_percent)


def analyze_runs(name: str, runs: list[TrendRun], tolerance_percent: float) -> TaskTrend:
    values_by_key: dict[TrendKey, dict[Metric, dict[int, float]]] = defaultdict(dict)
    for index, run in enumerate(runs):
        for key, values in run.observations.items():
            for metric, value in values.items():
                values_by_key[key].setdefault(metric, {})[index] = value
    all_series = [
        _transform_values(metric, values)
        for values_by_metric in values_by_key.values()
        for metric, values in values_by_metric.items()
        if len(values) >= MIN_RUN_COUNT
    ]
    lenient_criteria = _Criteria(
        alpha=SIGNIFICANCE,
        tolerance_percent=tolerance_percent,
        autocorrelation=estimate_autocorrelation(all_series, initial_estimate=0),
    )
    criteria = _Criteria(
        alpha=SIGNIFICANCE / max(sum(map(len, values_by_key.values())), 1),
        tolerance_percent=tolerance_percent,
        # The first estimate is too low for strongly correlated noise, which it fits as changes.
        autocorrelation=estimate_autocorrelation(
            all_series, initial_estimate=lenient_criteria.autocorrelation
        ),
    )
    series = {
        key: [
            _analyze_metric(key, metric, values, criteria)
            for metric, values in values_by_metric.items()
        ]
        for key, values_by_metric in values_by_key.items()
    }
    complete_runs = [run for run in runs if not run.gap]
    current_keys = (complete_runs or runs)[-1].observations | runs[-1].observations
    current_series = {key: series[key] for key in current_keys}
    return TaskTrend(
        name=name,
        runs=runs,
        series=current_series | series,
        regressions=[
            trend.lasting_change
            for trends in current_series.values()
            for trend in trends
            if trend.lasting_change
        ],
        blocker=next(_iter_blockers(runs, current_series, lenient_criteria), None),
    )


def _reduce_runs(loaded_runs: Iterable[LoadedRun]) -> Iterator[TrendRun]:
    previous_result = None
    for loaded_run in loaded_runs:
        result = loaded_run.result
        if isinstance(result, InvalidInputError):
            yield TrendRun(
                name=loaded_run.name,
                time=loaded_run.time,
                reason=UNREADABLE_REASON,
                gap=str(result),
            )
            continue
        status = result.status
        outcome = get_outcome(status)
        is_completed = status.phase == Phase.COMPLETED
        run = TrendRun(
            name=loaded_run.name,
            time=loaded_run.time,
            reason=outcome.reason,
            gap=find_gap(status) if is_completed else outcome.message or outcome.reason,
            observations=collect_observations(status),
        )
        if run.observations:
            if previous_result:
                run = replace(run, differences=_find_setting_changes(previous_result, result))
            previous_result = result
        yield run


def _find_setting_changes(previous: RunResult, current: RunResult) -> list[Difference]:
    previous_inputs, current_inputs = (
        (result.spec, result.status.targets, get_labels(result)) for result in (previous, current)
    )
    if previous_inputs == current_inputs:  # This is much faster than find_differences.
        return []
    return find_differences(previous, current, by_key=True)


def _transform_values(metric: Metric, values: dict[int, float]) -> FloatArray:
    """Return the values that are fitted: a percentage as it is, and else the logarithm."""
    samples = np.array(list(values.values()))
    if metric.kind is MetricKind.PERCENT:
        return samples
    return np.log(np.maximum(samples, MIN_VALUE))


def _restore_levels(metric: Metric, levels: FloatArray) -> FloatArray:
    """Invert `_transform_values`."""
    if metric.kind is MetricKind.PERCENT:
        return np.clip(levels, 0, 100)
    return np.where(np.isclose(levels, math.log(MIN_VALUE)), 0, np.exp(levels))


def _analyze_metric(
    key: TrendKey, metric: Metric, values: dict[int, float], criteria: _Criteria
) -> MetricTrend:
    if len(values) < MIN_RUN_COUNT:
        return MetricTrend(metric=metric, values=values, levels=[], changes=[])
    is_percent = metric.kind is MetricKind.PERCENT
    min_change = MIN_CHANGE_POINTS if is_percent else math.log1p(criteria.tolerance_percent / 100)
    fit = fit_series(
        _transform_values(metric, values),
        alpha=criteria.alpha,
        min_change=min_change,
        autocorrelation=criteria.autocorrelation,
    )
    levels = _restore_levels(metric, fit.levels)
    run_indexes = list(values)
    changes = [
        TrendChange(
            kind=change.kind,
            key=key,
            metric=metric,
            start_index=run_indexes[change.start_index],
            end_index=run_indexes[change.end_index],
            before=float(levels[change.start_index]),
            after=float(levels[change.end_index]),
        )
        for change in fit.changes
    ]
    if metric.kind is MetricKind.LATENCY:
        changes = [
            change
            for change in changes
            if abs(change.after - change.before) > MIN_LATENCY_CHANGE_MS
        ]
    # An unconfirmed improvement is not a recovery, so the last confirmed level is the current one.
    current_index = next(
        (change.start_index for change in fit.changes if change.kind is ChangeKind.UNCONFIRMED), -1
    )
    losses = _WORSE_SIGNS[metric.kind] * (fit.levels[current_index] - fit.levels)
    loss_by_run = dict(zip(run_indexes, losses, strict=True))
    lasting_changes = [
        change
        for change in changes
        if change.is_worse
        and change.kind is not ChangeKind.UNCONFIRMED
        and loss_by_run[change.start_index] > min_change
    ]
    return MetricTrend(
        metric=metric,
        values=values,
        levels=levels.tolist(),
        changes=changes,
        lasting_change=max(
            lasting_changes, key=lambda change: abs(change.after - change.before), default=None
        ),
    )


def _iter_blockers(
    runs: Sequence[TrendRun],
    current_series: dict[TrendKey, list[MetricTrend]],
    lenient_criteria: _Criteria,
) -> Iterator[str]:
    if gap := runs[-1].gap:
        yield f"The latest run is incomplete: {gap}"
    if not current_series:
        yield "The latest run has no measurement"
    for key, trends in current_series.items():
        run_count = max(len(trend.values) for trend in trends)
        if run_count < MIN_RUN_COUNT:
            yield (
                f"Estimating the noise takes {MIN_RUN_COUNT} runs, and {key.title} has {run_count}"
            )
        for trend in trends:
            if len(runs) - 1 not in trend.values and len(runs) - 2 in trend.values:
                yield f"The latest run lacks {trend.metric.name} at {key.title}"
            for change in trend.changes:
                if change.kind is ChangeKind.UNCONFIRMED and not change.is_better:
                    yield (
                        f"The latest {trend.metric.name} at {key.title} is outside the noise. "
                        "Further runs will tell a shift from an outlier"
                    )
            if len(trend.values) <= SHORT_SERIES_LENGTH:
                lenient_trend = _analyze_metric(key, trend.metric, trend.values, lenient_criteria)
                if lenient_trend.lasting_change:
                    yield (
                        f"{trend.metric.name} at {key.title} may be worse, but "
                        f"{len(trend.values)} runs are too few to rule out noise"
                    )
