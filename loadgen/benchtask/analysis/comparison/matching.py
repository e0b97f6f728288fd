"""Pairs the steps of two runs that had the same load."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from benchtask.analysis.comparison.merging import count_runs
from benchtask.analysis.comparison.sampling_error import Sample, SamplePair
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import describe_load_shape, format_load
from benchtask.results.run_result import RunResult
from benchtask.results.status import NO_VERDICT_FACTORS
from benchtask.results.step_result import Series, StepResult
from benchtask.spec.load import Stage

_EXCLUSIVE_BOUND_FACTOR = 0.999  # Converts a rate that failed to a slightly lower bound.


class SeriesKey(NamedTuple):
    target: str
    """Empty if each run has one target."""
    workload: str
    """The workload's key or, if either run has none, its label."""


class StepKey(NamedTuple):
    series: SeriesKey
    load: str
    pattern: str
    """The arrival process, the load's shape, and whether a ramp precedes the measurement."""
    class_name: str | None = None


class IndexedRun:
    """A result's steps and capacities, by series and load."""

    def __init__(self, run_result: RunResult, *, by_target: bool, by_key: bool) -> None:
        self.result = run_result
        self._by_target = by_target
        self._by_key = by_key
        self.is_search = any(result.probe for result in run_result.status.results)
        self.capacities = {
            self._get_key(capacity): capacity for capacity in run_result.status.capacity
        }
        self.series_names = {
            self._get_key(series): f"{series.target}, {series.workload}"
            if by_target
            else series.workload
            for series in (*run_result.status.results, *run_result.status.capacity)
        }
        steps: dict[StepKey, list[tuple[StepResult, StepMetrics]]] = defaultdict(list)
        for result, metrics in zip(run_result.status.results, run_result.step_metrics, strict=True):
            load = format_load(result.stage, result.load.offered)
            steps[StepKey(self._get_key(result), load, describe_pattern(result))].append(
                (result, metrics)
            )
        self.steps = dict(steps)

    def _get_key(self, series: Series) -> SeriesKey:
        workload = (self._by_key and series.workload_key) or series.workload
        return SeriesKey(series.target if self._by_target else "", workload)

    def get_step_name(self, key: StepKey) -> str:
        name = f"{self.series_names[key.series]}, {key.load}"
        if len(self.get_patterns(key)) > 1:
            name += f" ({key.pattern})"
        return f"{name}, class {key.class_name}" if key.class_name else name

    def get_patterns(self, key: StepKey) -> list[str]:
        """Return the patterns with which this run offered the series and load of `key`."""
        return [
            other_key.pattern
            for other_key in self.steps
            if (other_key.series, other_key.load) == (key.series, key.load)
        ]

    def get_step_results(self, series: SeriesKey) -> list[StepResult]:
        steps = (
            step
            for key, pooled_steps in self.steps.items()
            if key.series == series
            for step in pooled_steps
        )
        return [result for result, _ in steps if not result.partial]

    def get_sample(self, key: StepKey) -> Sample | None:
        """Pool the steps at `key`. Partial steps and steps with no verdict are excluded."""
        steps = [
            (result, metrics)
            for result, metrics in self.steps.get(key, ())
            if not result.no_verdict and not result.partial
        ]
        return Sample(steps) if steps else None

    def count_runs(self, key: StepKey) -> int:
        """Count the repetitions that ran the step at `key`, with or without a verdict."""
        return len({result.repetition for result, _ in self.steps[key]})

    def get_capacity_sample(self, series: SeriesKey) -> Sample | None:
        """Return the step whose measurements the capacity reports."""
        step_number = self.capacities[series].step
        all_steps = (step for steps in self.steps.values() for step in steps)
        capacity_steps = [step for step in all_steps if step[0].step == step_number]
        return Sample(capacity_steps) if capacity_steps else None

    def get_capacity_load_sample(self, series: SeriesKey) -> Sample | None:
        """Return every repetition of the load at which the capacity was measured."""
        step_number = self.capacities[series].step
        for key, steps in self.steps.items():
            if any(result.step == step_number for result, _ in steps):
                return self.get_sample(key)
        return None

    def get_capacity_upper_bound(self, series: SeriesKey) -> float:
        """Return the upper bound of a search's capacity: just below the next load it tested."""
        capacity = self.capacities[series]
        results = self.get_step_results(series)
        if sample := self.get_capacity_sample(series):
            results = [
                result for result in results if result.repetition == sample.result.repetition
            ]
        higher_loads = [
            result.load.offered for result in results if result.load.offered > capacity.load
        ]
        if not higher_loads or capacity.limited_by in NO_VERDICT_FACTORS:
            return math.inf
        next_load = min(higher_loads)
        if results[0].stage.concurrency:
            return next_load - 1
        return next_load * _EXCLUSIVE_BOUND_FACTOR


def _describe_trace_range(stage: Stage) -> str:
    """Describe the recorded times that a speedup stage measures."""
    start_seconds = (stage.ramp_seconds or 0) * stage.load
    if not stage.duration_seconds:
        return f"the trace from {start_seconds:g} s"
    end_seconds = start_seconds + stage.duration_seconds * stage.load
    return f"the trace from {start_seconds:g} s to {end_seconds:g} s"


def describe_pattern(result: StepResult) -> str:
    if result.stage.speedup:
        return _describe_trace_range(result.stage)
    ramp = "a ramp" if result.stage.ramp_seconds else "no ramp"
    shape = ", ".join([ramp, *describe_load_shape(result.stage)])
    if not result.stage.rate:
        return shape
    # Scattered arrivals are Poisson arrivals with a given count, so the two are the same load.
    arrivals = "constant" if result.stage.arrivals == "constant" else "random"
    return f"{arrivals} arrivals and {shape}"


@dataclass(frozen=True, kw_only=True)
class Matches:
    pairs: dict[StepKey, SamplePair]
    excluded_steps: list[str]
    """The steps that have no pair, each with the reason."""
    missing_steps: list[str]
    """The entries of `excluded_steps` that prevent a pass."""


def match_steps(baseline_run: IndexedRun, candidate_run: IndexedRun) -> Matches:
    matches = Matches(pairs={}, excluded_steps=[], missing_steps=[])
    has_repetitions = any(count_runs(run.result) > 1 for run in (baseline_run, candidate_run))
    for key in baseline_run.steps | candidate_run.steps:
        baseline = baseline_run.get_sample(key)
        candidate = candidate_run.get_sample(key)
        capacity = baseline_run.capacities.get(key.series) if baseline_run.is_search else None
        is_missing = bool(baseline and not candidate)
        if not baseline or not candidate:
            reason = _explain_missing_sample(baseline_run, candidate_run, key)
        elif has_repetitions and len(baseline.runs) == len(candidate.runs) == 1:
            reason = "only one run of each side has a verdict"
            is_missing = True
        elif capacity and baseline.result.load.offered > capacity.load > 0:
            reason = "above the baseline's capacity"  # Such a step stops at a random time.
        else:
            for class_name, pair in split_classes((baseline, candidate)).items():
                matches.pairs[key._replace(class_name=class_name)] = pair
            excluded_count = candidate_run.count_runs(key) - len(candidate.runs)
            if not excluded_count:
                continue
            # The excluded repetitions may be the slow ones.
            reason = f"no verdict in {excluded_count} of the new run's repetitions"
            is_missing = True
        source_run = baseline_run if key in baseline_run.steps else candidate_run
        description = f"{source_run.get_step_name(key)}: {reason}"
        matches.excluded_steps.append(description)
        if is_missing:
            matches.missing_steps.append(description)
    return matches


def split_classes(pair: SamplePair) -> dict[str | None, SamplePair]:
    """Return the pair of each class. The key None is a workload that is not a mix.

    A mix's total is not compared, since a change in the classes' proportions would change it.
    """
    baseline, candidate = map(_split_sample, pair)
    return {
        name: (sample, candidate[name]) for name, sample in baseline.items() if name in candidate
    }


def _split_sample(sample: Sample) -> dict[str | None, Sample]:
    steps_by_class = defaultdict(list)
    for result, metrics in sample.steps:
        for class_result in result.classes or [result]:
            name = class_result.name
            steps_by_class[name].append((class_result, metrics.get_class_metrics(name)))
    return {name: Sample(steps) for name, steps in steps_by_class.items()}


def _explain_missing_sample(
    baseline_run: IndexedRun, candidate_run: IndexedRun, key: StepKey
) -> str:
    if key not in baseline_run.steps:
        return "only in the new run"
    if key not in candidate_run.steps:
        if patterns := candidate_run.get_patterns(key):
            return f"the baseline has {key.pattern}, and the new run has {patterns[0]}"
        return "only in the baseline"
    run, name = (
        (candidate_run, "new run") if baseline_run.get_sample(key) else (baseline_run, "baseline")
    )
    is_partial = any(result.partial for result, _ in run.steps[key])
    return f"{'partial' if is_partial else 'no verdict'} in the {name}"
