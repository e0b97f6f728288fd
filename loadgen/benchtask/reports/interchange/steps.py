"""The steps and the latency statistics that both formats contain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from benchtask.analysis.summaries import round_value
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.reports.columns.latency import get_latency_statistic
from benchtask.reports.deployment import DeploymentSize, get_deployment_size, get_step_target
from benchtask.reports.runs import build_report_runs
from benchtask.reports.step_labels import (
    format_step_load,
    get_step_outcome,
    get_total_max_concurrency,
)
from benchtask.results.run_result import RunResult
from benchtask.results.status import TargetInfo
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import LatencyMetric

PERCENTILES = (0.1, 1, 5, 10, 25, 50, 75, 90, 95, 99, 99.9)


@dataclass(frozen=True, kw_only=True)
class LatencyStatistics:
    """In milliseconds. Without a histogram, only the row's statistics are known."""

    mean: float
    standard_deviation: float | None
    minimum: float | None
    maximum: float
    percentiles: dict[float, float]


@dataclass(frozen=True, kw_only=True)
class ExportedStep:
    """A step or, in a mix, one class of it, since these formats describe a single load."""

    run_name: str
    run: RunResult
    target: TargetInfo
    deployment_size: DeploymentSize
    result: StepResult
    metrics: StepMetrics | None
    stage_index: int
    """The index among the steps of the same target and workload point."""
    outcome: str
    """That of the whole step, because a class is only valid beside the others."""

    @property
    def model(self) -> str | None:
        return self.result.model or self.target.model

    @property
    def label(self) -> str:
        result = self.result
        workload = f"class {result.name}" if result.name else result.workload
        return f"{self.run_name}, {self.target.name}, {workload}, {format_step_load(result)}"

    @property
    def total_token_rate(self) -> float | None:
        input_rate = self.result.input_tokens_per_second
        output_rate = self.result.output_tokens_per_second or 0
        return round_value(input_rate + output_rate) if input_rate else None

    @property
    def max_concurrency(self) -> int | None:
        """The limit on requests in flight, over all instances."""
        if self.result.stage.concurrency:
            return int(self.result.load.offered)
        return get_total_max_concurrency(self.result)

    def get_time_range(self) -> tuple[datetime, datetime] | None:
        """Return the start and the end of the measured part of the step."""
        duration_seconds = self.result.duration_seconds
        if not (self.metrics and self.metrics.earliest_start and duration_seconds):
            return None
        start = self.metrics.earliest_start + (self.result.stage.ramp_seconds or 0)
        end = start + duration_seconds
        return datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)

    def compute_statistics(self, metric: LatencyMetric) -> LatencyStatistics | None:
        latency = self.result.get_latency(metric)
        if latency is None:
            return None
        standard_deviation = minimum = None
        percentiles = {
            percentile: get_latency_statistic(latency, f"p{percentile:g}")
            for percentile in PERCENTILES
        }
        if self.metrics:
            histogram = self.metrics.get_histogram(metric)
            values_ms, counts = histogram.get_distribution()
            variance = np.cov(values_ms, fweights=counts, ddof=0)
            standard_deviation = round_value(float(np.sqrt(variance)))
            minimum = round_value(histogram.min_ns / 1e6)
            percentiles = {
                percentile: value or round_value(histogram.get_percentile_ms(percentile))
                for percentile, value in percentiles.items()
            }
        return LatencyStatistics(
            mean=latency.mean,
            standard_deviation=standard_deviation,
            minimum=minimum,
            maximum=latency.max,
            percentiles=remove_unknown_values(percentiles),
        )


def iter_exported_steps(results: Sequence[RunResult]) -> Iterator[ExportedStep]:
    """Yield the steps of `results`, except partial ones, which the formats cannot mark."""
    for run in build_report_runs(results):
        for series in run.series:
            step_results = sorted(series.step_results, key=lambda step_result: step_result.step)
            for stage_index, step_result in enumerate(step_results):
                if step_result.partial:
                    continue
                metrics = series.metrics_by_step.get(step_result.step)
                for row in step_result.classes or [step_result]:
                    yield ExportedStep(
                        run_name=run.name,
                        run=run.result,
                        target=get_step_target(run.result, step_result),
                        deployment_size=get_deployment_size(run.result, step_result),
                        result=row,
                        metrics=metrics.get_class_metrics(row.name) if metrics else None,
                        stage_index=stage_index,
                        outcome=get_step_outcome(step_result).value or "measured",
                    )


def remove_unknown_values[Key](values: dict[Key, Any]) -> dict[Key, Any]:
    """Return `values` without None, at any depth of nested dictionaries."""
    return {
        key: remove_unknown_values(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None
    }
