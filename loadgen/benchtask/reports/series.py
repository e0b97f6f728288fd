"""Groups the steps of a run by target and workload point."""

from collections import defaultdict
from dataclasses import dataclass, field

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.reports.step_labels import expand_classes, format_step_load
from benchtask.results.status import LOWER_BOUND_FACTORS, Capacity, Status
from benchtask.results.step_result import StepResult
from benchtask.spec.slo import Slo


@dataclass(frozen=True, kw_only=True)
class ResultSeries:
    """The steps of one target and workload point."""

    target_name: str
    workload: str
    step_results: list[StepResult]
    capacity: Capacity | None
    metrics_by_step: dict[int, StepMetrics] = field(default_factory=dict)
    """Empty if only the status is known, as for a file from `kubectl get`."""
    slo: Slo = field(default_factory=Slo)

    @property
    def title(self) -> str:
        return f"{self.target_name}: {self.workload}"

    @property
    def table_rows(self) -> list[StepResult]:
        return expand_classes(self.step_results)

    @property
    def capacity_step_result(self) -> StepResult | None:
        """The result of the step in which the capacity was measured."""
        if self.capacity is None:
            return None
        return next(
            (
                step_result
                for step_result in self.step_results
                if step_result.step == self.capacity.step
            ),
            None,
        )


def build_result_series(status: Status) -> list[ResultSeries]:
    results_by_series = defaultdict(list)
    for step_result in status.results:
        results_by_series[step_result.target, step_result.workload].append(step_result)
    capacities = {(capacity.target, capacity.workload): capacity for capacity in status.capacity}
    return [
        ResultSeries(
            target_name=target_name,
            workload=workload,
            step_results=_sort_steps(step_results),
            capacity=capacities.get((target_name, workload)),
        )
        for (target_name, workload), step_results in results_by_series.items()
    ]


def _sort_steps(step_results: list[StepResult]) -> list[StepResult]:
    """Sort search steps by load. Stages keep the spec's order, with their repetitions adjacent."""
    stages = [step_result.stage for step_result in step_results]

    def get_sort_key(step_result: StepResult) -> float:
        if step_result.probe:
            return step_result.load.offered
        return stages.index(step_result.stage) if step_result.repetition else 0

    return sorted(step_results, key=get_sort_key)


def format_capacity_load(series: ResultSeries) -> str:
    if series.capacity is None or series.capacity_step_result is None:
        return "none found"
    load = format_step_load(series.capacity_step_result)
    return f"at least {load}" if series.capacity.limited_by in LOWER_BOUND_FACTORS else load
