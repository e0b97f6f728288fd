"""Merges the results of one side of a comparison into one result that has repetitions."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from benchtask.analysis.comparison.differences import LABELS_KEY, find_differences, get_labels
from benchtask.analysis.outcome import get_measured_outcome
from benchtask.errors import InvalidInputError
from benchtask.results.run_result import RunResult
from benchtask.results.status import Capacity, Phase
from benchtask.results.step_result import Series, StepResult
from benchtask.results.throughput import select_primary_rate


def merge_results(results: Sequence[RunResult], side_name: str) -> RunResult:
    """Return one result with all steps of `results`, and the verdict of the worst of them.

    Raises InvalidInputError unless `results` are distinct runs of the same settings.
    """
    _check_results(results, side_name)
    if len(results) == 1:
        return results[0]
    # The worst result is first, so that the step numbers in its message remain valid.
    results = sorted(results, key=_rank_outcome)
    worst_result = results[0]
    rows: list[StepResult] = []
    capacities_by_series = defaultdict(list)
    for result in results:
        step_offset = max((row.step for row in rows), default=0)
        repetition_offset = max((row.repetition or 0 for row in rows), default=0)
        rows += [
            _renumber_row(_rename_target(row, worst_result), step_offset, repetition_offset)
            for row in result.status.results
        ]
        for capacity in result.status.capacity:
            step = capacity.step and capacity.step + step_offset
            merged_capacity = _rename_target(capacity, worst_result).replace(step=step)
            capacities_by_series[merged_capacity.target, capacity.workload].append(merged_capacity)
    is_search = any(row.probe for row in rows)
    capacities = [_select_capacity(group, is_search) for group in capacities_by_series.values()]
    return worst_result.replace(
        metadata=worst_result.metadata | {LABELS_KEY: _merge_labels(results)},
        status=worst_result.status.replace(results=rows, capacity=capacities),
        step_metrics=[metrics for result in results for metrics in result.step_metrics],
    )


def count_runs(result: RunResult) -> int:
    return len({row.repetition for row in result.status.results})


def _check_results(results: Sequence[RunResult], side_name: str) -> None:
    if not results:
        raise InvalidInputError(f"The {side_name} has no result")
    if any(len(result.step_metrics) != len(result.status.results) for result in results):
        raise InvalidInputError(
            f"The {side_name} has no histograms, as from `kubectl get -o json`. "
            "Save it with `kubectl benchtask results NAME --output FILE`"
        )
    if len(results) > 1 and not all(result.step_metrics for result in results):
        raise InvalidInputError(f"One result of the {side_name} has no finished step")
    if any(
        first.step_metrics[0] == second.step_metrics[0]
        for first, second in itertools.combinations(results, 2)
    ):
        raise InvalidInputError(
            f"The {side_name} contains one run twice, which would understate the noise"
        )
    for first, second in itertools.pairwise(results):
        if difference := _describe_difference(first, second):
            raise InvalidInputError(
                f"The results of the {side_name} must have the same settings, "
                f"but they differ in {difference}"
            )


def _describe_difference(first: RunResult, second: RunResult) -> str | None:
    for difference in find_differences(first, second, by_key=True):
        if not (difference.is_incidental or difference.is_label):
            return str(difference)
    first_row, second_row = (result.status.results[0] for result in (first, second))
    return None if first_row.workload_key == second_row.workload_key else "the workload's data"


def _merge_labels(results: Sequence[RunResult]) -> dict[str, Any]:
    """Return the labels of a side. A label that varies within it gets the list of its values."""
    all_labels = list(map(get_labels, results))
    merged_labels = {}
    for name in dict.fromkeys(itertools.chain.from_iterable(all_labels)):
        values = sorted({str(labels.get(name, "unset")) for labels in all_labels})
        merged_labels[name] = values[0] if len(values) == 1 else values
    return merged_labels


def _rank_outcome(result: RunResult) -> tuple[bool, bool, bool]:
    status = result.status
    passed = get_measured_outcome(status).passed
    return status.phase == Phase.COMPLETED, status.slo_met is not False, passed


def _rename_target[SeriesT: Series](series: SeriesT, reference: RunResult) -> SeriesT:
    """Use the name of the sole target of `reference`, since that name may differ between runs."""
    targets = reference.status.targets
    return series.replace(target=targets[0].name) if len(targets) == 1 else series


def _renumber_row(row: StepResult, step_offset: int, repetition_offset: int) -> StepResult:
    classes = [_renumber_row(item, step_offset, repetition_offset) for item in row.classes or ()]
    return row.replace(
        step=row.step + step_offset,
        repetition=(row.repetition or 1) + repetition_offset,
        classes=classes or None,
    )


def _select_capacity(capacities: Sequence[Capacity], is_search: bool) -> Capacity:
    """Return the median capacity of searches. A stage must pass in every run, so use the lowest."""
    ordered_capacities = sorted(
        capacities, key=lambda capacity: (capacity.load, select_primary_rate(capacity).value)
    )
    return ordered_capacities[(len(capacities) - 1) // 2 if is_search else 0]
