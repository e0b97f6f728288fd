"""Gives runs and targets unique names, for a report on several results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchtask.reports.run_names import build_run_names
from benchtask.reports.series import ResultSeries, build_result_series
from benchtask.results.run_result import RunResult
from benchtask.results.status import TargetInfo


@dataclass(frozen=True, kw_only=True)
class ReportRun:
    """One result of a report. The target names in `series` and `targets` are unique in it."""

    name: str
    result: RunResult
    series: list[ResultSeries]
    targets: list[TargetInfo]


def build_report_runs(results: Sequence[RunResult], sources: Sequence[str] = ()) -> list[ReportRun]:
    """See `build_run_names` for `sources`."""
    return [
        _build_report_run(name, result, is_only_run=len(results) == 1)
        for name, result in zip(build_run_names(results, sources), results, strict=True)
    ]


def build_run_series(result: RunResult) -> list[ResultSeries]:
    """Return the series of `result`, with its step metrics and its SLO."""
    step_numbers = (step_result.step for step_result in result.status.results)
    metrics_by_step = dict(zip(step_numbers, result.step_metrics, strict=False))
    return [
        replace(series, metrics_by_step=metrics_by_step, slo=result.get_slo())
        for series in build_result_series(result.status)
    ]


def _build_report_run(run_name: str, result: RunResult, *, is_only_run: bool) -> ReportRun:
    status = result.status

    def qualify_name(target_name: str) -> str:
        if is_only_run:
            return target_name
        return f"{run_name} / {target_name}" if len(status.targets) > 1 else run_name

    return ReportRun(
        name=run_name,
        result=result,
        series=[
            replace(series, target_name=qualify_name(series.target_name))
            for series in build_run_series(result)
        ],
        targets=[target.replace(name=qualify_name(target.name)) for target in status.targets],
    )


def collect_series(runs: Sequence[ReportRun]) -> list[ResultSeries]:
    return [series for run in runs for series in run.series]


def collect_targets(runs: Sequence[ReportRun]) -> list[TargetInfo]:
    return [target for run in runs for target in run.targets]
