"""Selects the figures that represent a run in status.history."""

from benchtask.planning.load import format_load
from benchtask.results.status import HeadlineFigures, Status
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import select_primary_rate

MAX_HEADLINE_COUNT = 8


def build_headline_figures(status: Status) -> list[HeadlineFigures]:
    """Return the figures of each series: at its capacity, or else at its highest throughput."""
    capacity_steps = {capacity.step for capacity in status.capacity}
    results_by_series: dict[tuple[str, str], list[StepResult]] = {}
    for result in status.results:
        if result.is_conclusive:
            key = (result.target, result.workload_key or result.workload)
            results_by_series.setdefault(key, []).append(result)

    def rank_result(result: StepResult) -> tuple[bool, float]:
        return result.step in capacity_steps, select_primary_rate(result.effective_throughput).value

    best_results = [max(results, key=rank_result) for results in results_by_series.values()]
    return [
        _build_figures(result, is_capacity=result.step in capacity_steps)
        for result in best_results[:MAX_HEADLINE_COUNT]
    ]


def _build_figures(result: StepResult, *, is_capacity: bool) -> HeadlineFigures:
    throughput = result.effective_throughput
    return HeadlineFigures(
        target=result.target,
        workload=result.workload,
        load=format_load(result.stage, result.load.offered),
        is_capacity=is_capacity,
        requests_per_second=throughput.requests_per_second if throughput else None,
        output_tokens_per_second=throughput.output_tokens_per_second if throughput else None,
        ttft_p99_ms=result.ttft_ms.p99 if result.ttft_ms else None,
        tpot_p99_ms=result.tpot_ms.p99 if result.tpot_ms else None,
        e2e_p99_ms=result.e2e_ms.p99 if result.e2e_ms else None,
    )
