"""Reduces each run to the values that a trend follows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from statistics import fmean
from typing import NamedTuple

from benchtask.analysis.comparison.differences import Difference
from benchtask.analysis.comparison.matching import describe_pattern
from benchtask.planning.load import format_load
from benchtask.results.findings import WarningCode
from benchtask.results.status import MEASUREMENT_FACTORS, Capacity, Status
from benchtask.results.step_result import Series, StepResult
from benchtask.results.throughput import select_primary_rate
from benchtask.spec.latency import LatencyMetric, format_metric

_PERCENTILES = {
    LatencyMetric.TTFT: ("p50", "p99"),
    LatencyMetric.TIME_TO_ANSWER: ("p50",),
    LatencyMetric.TPOT: ("p50",),
    LatencyMetric.ITL: ("p99",),
    LatencyMetric.E2E: ("p50",),
}


class MetricKind(Enum):
    LATENCY = auto()
    RATE = auto()
    """A throughput or a capacity."""
    PERCENT = auto()
    """A share of good responses. Its changes are in points."""
    LENGTH = auto()
    """A response length. It is neither better nor worse, but changes the other metrics."""


class Metric(NamedTuple):
    name: str
    unit: str
    kind: MetricKind


class TrendKey(NamedTuple):
    """Identifies the steps of different runs that had the same load, or a search's capacity."""

    title: str
    workload_key: str | None
    pattern: str


type Observations = dict[TrendKey, dict[Metric, float]]


@dataclass(frozen=True, kw_only=True)
class TrendRun:
    name: str
    time: datetime
    reason: str
    gap: str | None
    """Why some or all of the run's measurements are absent."""
    observations: Observations = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    """The settings that differ from the previous run with observations."""


def collect_observations(status: Status) -> Observations:
    """Return the values of each step with a verdict. Steps at the same load are averaged."""
    samples: dict[TrendKey, dict[Metric, list[float]]] = defaultdict(lambda: defaultdict(list))
    for key, metric, value in _iter_values(status):
        samples[key][metric].append(value)
    return {
        key: {metric: fmean(values) for metric, values in values_by_metric.items()}
        for key, values_by_metric in samples.items()
    }


def find_gap(status: Status) -> str | None:
    """Describe the first step or capacity that `collect_observations` omits."""
    if _is_search(status):
        messages = [capacity.message for capacity in status.capacity if not _is_known(capacity)]
    else:
        messages = [
            f"Step {result.step}: {result.no_verdict or 'partial'}"
            for result in status.results
            if not result.is_conclusive
        ]
    return next(iter(messages), None)


def _is_search(status: Status) -> bool:
    return any(result.probe for result in status.results)


def _is_known(capacity: Capacity) -> bool:
    return capacity.limited_by not in MEASUREMENT_FACTORS


def _iter_values(status: Status) -> Iterator[tuple[TrendKey, Metric, float]]:
    if _is_search(status):  # Each search tests other loads, so only its capacity is comparable.
        load_type = status.results[0].stage.load_type
        for capacity in filter(_is_known, status.capacity):
            key = _build_key(status, capacity, "capacity", load_type)
            yield key, Metric("Capacity", load_type, MetricKind.RATE), capacity.load
            if capacity.load:
                rate = select_primary_rate(capacity)
                yield key, Metric("Throughput", rate.unit, MetricKind.RATE), rate.value
        return
    for result in status.results:
        if not result.is_conclusive:
            continue
        load = format_load(result.stage, result.load.offered)
        for row in result.classes or [result]:
            label = f"{load}, class {row.name}" if row.name else load
            key = _build_key(status, result, label, describe_pattern(result))
            yield from ((key, metric, value) for metric, value in _iter_step_values(row))


def _build_key(status: Status, series: Series, label: str, pattern: str) -> TrendKey:
    labels = [series.workload, label]
    if len(status.targets) > 1:
        labels.insert(0, series.target)
    if WarningCode.SIMULATED in (status.warning_codes or ()):
        labels.append("simulated")
    return TrendKey(", ".join(labels), series.workload_key, pattern)


def _iter_step_values(result: StepResult) -> Iterator[tuple[Metric, float]]:
    rate = select_primary_rate(result.effective_throughput)
    if result.stage.concurrency and rate.value:  # Otherwise, the arrivals determine the throughput.
        yield Metric("Throughput", rate.unit, MetricKind.RATE), rate.value
    for latency_metric, percentiles in _PERCENTILES.items():
        latency = result.get_latency(latency_metric)
        if latency and result.has_distinct_latency(latency_metric):
            for percentile in percentiles:
                name = f"{format_metric(latency_metric)} {percentile}"
                yield Metric(name, "ms", MetricKind.LATENCY), getattr(latency, percentile)
    if ended_count := result.requests.succeeded + result.requests.failed:
        success_percent = 100 * result.requests.succeeded / ended_count
        yield Metric("Success", "%", MetricKind.PERCENT), success_percent
    if result.correct_percent is not None:
        yield Metric("Correct", "%", MetricKind.PERCENT), result.correct_percent
    if result.mean_output_tokens:
        yield Metric("Length", "tokens", MetricKind.LENGTH), result.mean_output_tokens
