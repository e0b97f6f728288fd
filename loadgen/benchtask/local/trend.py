"""Reads exported runs for `benchtask trend`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchtask.analysis.trend.task_trend import LoadedRun, TaskTrend, analyze_task
from benchtask.errors import InvalidInputError
from benchtask.results.run_result import RunResult
from benchtask.storage.directories import Directory, open_directory
from benchtask.storage.exports import (
    RESULT_FILE,
    ExportedRun,
    iter_exported_files,
    list_exported_runs,
)
from benchtask.storage.result_file import parse_result


def analyze_exported_runs(
    location: str, run_limit: int | None, tolerance_percent: float
) -> list[TaskTrend]:
    """Return the trend of each task under `location`, over its last `run_limit` runs."""
    root = open_directory(location)
    runs_by_task = defaultdict(list)
    for run in list_exported_runs(root):
        runs_by_task[run.task].append(run)
    if not runs_by_task:
        raise InvalidInputError(
            f"{root.location} contains no exported run. Expected a destination of spec.export, "
            f"which has files such as TASK/20270108T020000Z-RUN/{RESULT_FILE}"
        )
    return [
        analyze_task(
            task or root.location,
            _load_runs(root, runs[-run_limit:] if run_limit else runs),
            tolerance_percent,
        )
        for task, runs in sorted(runs_by_task.items())
    ]


def _load_runs(root: Directory, runs: Sequence[ExportedRun]) -> Iterator[LoadedRun]:
    for run, content in zip(runs, iter_exported_files(root, runs), strict=True):
        result: RunResult | InvalidInputError
        try:
            path = f"{run.directory}/{RESULT_FILE}"
            result = parse_result(content, path, with_step_metrics=False)
        except InvalidInputError as error:
            result = error
        yield LoadedRun(name=run.run, time=run.creation_time, result=result)
