"""The sentences that qualify a verdict for which each side has one run."""

from benchtask.analysis.comparison.comparison import Comparison, list_regressions
from benchtask.analysis.outcome import can_serve_as_baseline
from benchtask.planning.load import format_load
from benchtask.results.status import RunSummary
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import LatencyMetric, format_metric

RECOMMENDED_RUN_COUNT = 5
MIN_EARLIER_RUN_COUNT = 3


def describe_single_runs(comparison: Comparison) -> str:
    """State what the intervals omit, and how to include it."""
    action = f"Set spec.repetitions or --repetitions to {RECOMMENDED_RUN_COUNT}"
    if any(step_result.probe for step_result in comparison.candidate.status.results):
        # A search cannot have repetitions.
        action = f"Compare the files of {RECOMMENDED_RUN_COUNT} searches on each side"
    return f"Each side has one run, so the noise between runs is unknown. {action} to include it"


def describe_earlier_runs(comparison: Comparison) -> str | None:
    """Give the latencies of the task's earlier passing runs, at a load that regressed.

    They do not widen the intervals: status.history has no record of changes to the server, and a
    real change that was counted as noise would let a later regression pass.
    """
    steps = [step for step in comparison.step_comparisons if step.step_results]
    history = comparison.candidate.status.history
    # A step's last row is the new run's. The history has only one load of each series.
    descriptions = (
        _describe_latency_ranges(step.step_results[-1], history)
        for step, _ in list_regressions(steps)
    )
    return next(filter(None, descriptions), None)


def _describe_latency_ranges(row: StepResult, history: list[RunSummary]) -> str | None:
    if row.name:
        return None  # The history has no figures for the classes of a mix.
    load = format_load(row.stage, row.load.offered)
    earlier_figures = [
        figures
        for run in history
        if can_serve_as_baseline(run)
        for figures in run.figures or ()
        if (figures.target, figures.workload, figures.load) == (row.target, row.workload, load)
    ]
    if len(earlier_figures) < MIN_EARLIER_RUN_COUNT:
        return None
    latencies = [
        (LatencyMetric.TTFT, row.ttft_ms, [figures.ttft_p99_ms for figures in earlier_figures]),
        (LatencyMetric.TPOT, row.tpot_ms, [figures.tpot_p99_ms for figures in earlier_figures]),
        (LatencyMetric.E2E, row.e2e_ms, [figures.e2e_p99_ms for figures in earlier_figures]),
    ]
    ranges = [
        f"{format_metric(metric)} p99 {min(values):,.1f} to {max(values):,.1f} ms "
        f"(now {summary.p99:,.1f})"
        for metric, summary, earlier_values in latencies
        if summary and (values := list(filter(None, earlier_values)))
    ]
    return f"At {load}, {len(earlier_figures)} earlier passing runs had {', '.join(ranges)}"
