"""Runs a task on this machine."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from benchtask.errors import InvalidInputError, RunError
from benchtask.python_api.messages import RunRequest
from benchtask.python_api.process import run_in_subprocess
from benchtask.python_api.results import PathLike, Result, expand_home
from benchtask.results.status import Phase
from benchtask.spec.manifest import BenchmarkTask
from benchtask.spec.overrides import Override, parse_path
from benchtask.spec.task import Spec
from benchtask.storage.result_file import parse_result


class RunFailedError(RunError):
    """A run ended before it completed. `result` contains the steps that it measured."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.outcome.reason, result.outcome.message)
        self.result = result


def run(
    task: PathLike | Mapping[str, Any] | BenchmarkTask | Spec,
    *,
    overrides: Mapping[str, Any] | None = None,
    name: str | None = None,
    labels: Mapping[str, str] | None = None,
    simulate: bool = False,
    baseline: PathLike | None = None,
    output: PathLike | None = None,
    records: PathLike | None = None,
    html: PathLike | None = None,
    verbose: bool = False,
) -> Result:
    """Run a task in a separate process, and return its result, even if it missed its SLO.

    `task` is a manifest's path, or a manifest or a spec as a mapping or a model. `overrides` maps
    paths such as "spec.stages[0].rate" to values, as --set does. `verbose` prints the progress and
    the table to `sys.stderr`. The other parameters are the options of `benchtask run`.

    Raises InvalidInputError for an invalid task, RunFailedError for a run that did not complete,
    and RunError for any other failure. KeyboardInterrupt stops the load before it propagates.
    """
    override_list = [
        Override(parse_path(path, "overrides"), _to_json_value(value), "overrides")
        for path, value in (overrides or {}).items()
    ]
    if name is not None:
        override_list.append(Override(("metadata", "name"), name, "name"))
    for key, value in (labels or {}).items():
        override_list.append(Override(("metadata", "labels", key), value, "labels"))
    if not isinstance(task, str | os.PathLike | Mapping | BenchmarkTask | Spec):
        raise InvalidInputError(
            f"task must be a path, a mapping, a BenchmarkTask or a Spec, not {type(task).__name__}"
        )
    if isinstance(task, str) and task.startswith(("http://", "https://")):
        raise InvalidInputError(
            "task is a URL. Pass a manifest's path, or a spec that has the URL in target.url. "
            "`benchtask run URL --print-task` prints a manifest"
        )
    request = RunRequest(
        task=_to_path(task) if isinstance(task, str | os.PathLike) else _to_json_value(task),
        overrides=override_list,
        simulate=simulate,
        baseline_path=_to_optional_path(baseline),
        result_path=_to_optional_path(output),
        records_path=_to_optional_path(records),
        html_path=_to_optional_path(html),
    )
    response = run_in_subprocess(request, verbose=verbose)
    if error := response.error:
        if error.reason == InvalidInputError.REASON:
            raise InvalidInputError(error.message)
        raise RunError(error.reason, error.message)
    assert response.result_json
    result = Result.from_run_result(parse_result(response.result_json.encode(), "The result"))
    if result.outcome.reason == InvalidInputError.REASON:
        raise InvalidInputError(result.outcome.message)
    if result.status.phase != Phase.COMPLETED:
        raise RunFailedError(result)
    return result


def _to_path(path: PathLike) -> Path:
    return Path(expand_home(path))


def _to_optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else _to_path(path)


def _to_json_value(value: Any) -> Any:
    return to_jsonable_python(value, exclude_none=True, fallback=_convert_unknown_type)


def _convert_unknown_type(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays.
        return value.tolist()
    raise InvalidInputError(f"A task can contain only JSON values, not {type(value).__name__}")
