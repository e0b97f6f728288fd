"""The policy for choosing a run's baseline, and for comparing the completed run with it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from benchtask.analysis.comparison.runs import detect_regression
from benchtask.analysis.outcome import get_measured_outcome
from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.planning.completed_step import CompletedStep
from benchtask.results.run_result import RunResult, build_result, build_result_from_redacted_spec
from benchtask.results.status import Phase, Regression, Status
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.manifest import parse_spec
from benchtask.spec.redaction import redact_spec
from benchtask.spec.task import KIND, Spec
from benchtask.storage.result_file import parse_result
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.export_state import BASELINE_KEY, decompress_text
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.step_store import filter_step_config_maps, parse_completed_steps
from benchtask_operator.resources import job

SUMMARY_KEY = "status"
SPEC_KEY = "spec"


@dataclass(frozen=True, kw_only=True)
class Baseline:
    name: str
    result: RunResult


@dataclass(frozen=True, kw_only=True)
class MissingBaseline:
    name: str
    message: str
    is_first_run: bool = False
    """True if spec.baseline is lastPassing, and no earlier run has passed."""


def _get_baseline_task_name(task: KubernetesObject) -> str | None:
    name: str | None = task["spec"].get("baseline", {}).get("task")
    return name


async def find_unfinished_task(api: KubernetesClient, task: KubernetesObject) -> str | None:
    """Return the name in spec.baseline.task, if that task has not ended.

    Raises RunError if the chain of waiting tasks leads back to `task`.
    """
    namespace = task["metadata"]["namespace"]
    task_name = task["metadata"]["name"]
    baseline_name = _get_baseline_task_name(task)
    if baseline_name == task_name:
        raise InvalidInputError(
            "spec.baseline.task: to compare with this task, use lastPassing: true"
        )
    chain = [task_name]
    unfinished_names = set()
    next_name = baseline_name
    while next_name and next_name not in chain:
        next_task = await api.get(KIND, namespace, next_name)
        if next_task is None:
            break
        status = runs.get_current_status(next_task)
        if not status or not status.has_ended:
            unfinished_names.add(next_name)
        elif status.reason != Reason.BASELINE_CYCLE:  # A failed member must not hide the cycle.
            break
        chain.append(next_name)
        next_name = _get_baseline_task_name(next_task)
    if next_name == task_name:
        cycle = " -> ".join([*chain, task_name])
        message = f"spec.baseline.task forms a cycle: {cycle}. Remove it from one of these tasks"
        raise RunError(Reason.BASELINE_CYCLE, message)
    return baseline_name if baseline_name in unfinished_names else None


def _strip_uncompared_fields(spec: Spec) -> Spec:
    """Remove `rerun` and `baseline`, which do not affect the measurement."""
    return spec.replace(rerun=None, baseline=None)


def _redact_spec(spec: Spec) -> dict[str, Any]:
    redacted_spec: dict[str, Any] = redact_spec(_strip_uncompared_fields(spec).to_dict())
    return redacted_spec


def build_spec_data(spec: Spec) -> dict[str, str]:
    """Return the keys that a run adds to its first step ConfigMap.

    The summary cannot hold the spec: it is written after an edit has replaced the spec.
    """
    return {SPEC_KEY: json.dumps(_redact_spec(spec), ensure_ascii=False)}


def build_summary_config_map(task: KubernetesObject, status: Status) -> KubernetesObject:
    """Preserve the status fields that a passing run's steps lack, before a new run resets them."""
    run = status.run or ""
    summary = status.replace(results=[], history=[], conditions=[])
    data = {SUMMARY_KEY: summary.model_dump_json(exclude_none=True)}
    return job.build_config_map(task, run, Component.STEP, names.get_summary_name(task, run), data)


async def list_step_config_maps(
    api: KubernetesClient, task: KubernetesObject, run: str
) -> list[KubernetesObject]:
    namespace = task["metadata"]["namespace"]
    return await api.list_objects(
        "ConfigMap", namespace, names.build_selector(task, Component.STEP, run)
    )


async def observe_baseline(
    api: KubernetesClient, task: KubernetesObject, spec: Spec, status: Status
) -> Baseline | MissingBaseline:
    """Read the run that spec.baseline selects."""
    assert spec.baseline
    namespace = task["metadata"]["namespace"]
    if spec.baseline.source:
        return await _read_pinned_baseline(api, task, status.run or "")
    if spec.baseline.task:
        return await _read_baseline_task(api, namespace, spec.baseline.task)
    last_passing_run = runs.find_last_passing_run(status.history)
    if last_passing_run is None:
        message = "No earlier run has passed"
        return MissingBaseline(name="lastPassing", message=message, is_first_run=True)
    summary = await api.get(
        "ConfigMap", namespace, names.get_summary_name(task, last_passing_run.run)
    )
    summary_json = summary["data"][SUMMARY_KEY] if summary else "{}"
    baseline_status = Status.model_validate_json(summary_json, extra="ignore")
    return await _read_run(api, task, baseline_status, f"run {last_passing_run.run}", {})


async def _read_pinned_baseline(
    api: KubernetesClient, task: KubernetesObject, run: str
) -> Baseline | MissingBaseline:
    """Read the result that instance 0 fetched from spec.baseline.source before the first step."""
    name = names.get_baseline_name(task, run)
    config_map = await api.get("ConfigMap", task["metadata"]["namespace"], name) or {}
    try:
        result = parse_result(decompress_text(config_map["data"][BASELINE_KEY]), name)
    except KeyError, ValueError, InvalidInputError:
        message = f"The ConfigMap {name} was deleted or changed. {names.RERUN_HINT}"
        return MissingBaseline(name="source", message=message)
    return Baseline(name=sanitize_message(result.name), result=result)


async def _read_baseline_task(
    api: KubernetesClient, namespace: str, name: str
) -> Baseline | MissingBaseline:
    task = await api.get(KIND, namespace, name)
    status = runs.parse_status(task or {})
    if task is None or status.phase != Phase.COMPLETED:
        state = f"is {status.phase}" if task else f"does not exist in {namespace}"
        message = f"The baseline task {name} {state}. Set spec.baseline.task to a completed task"
        return MissingBaseline(name=name, message=message)
    task_spec = {}
    with suppress(InvalidInputError):
        spec = parse_spec(task["spec"])
        if not runs.is_new_run_requested(task, spec, status):
            task_spec = _redact_spec(spec)
    return await _read_run(api, task, status, name, task_spec)


async def _read_run(
    api: KubernetesClient,
    task: KubernetesObject,
    status: Status,
    name: str,
    default_spec: dict[str, Any],
) -> Baseline | MissingBaseline:
    """Read the steps of `status.run`. Release 0.1 stored no spec, so it gets `default_spec`."""
    run = status.run or ""
    config_maps = await list_step_config_maps(api, task, run) if run else []
    steps = parse_completed_steps(task, run, config_maps)
    if not steps or len(steps) < len(status.results):
        message = f"The step ConfigMaps of {name} were deleted. Run the baseline again"
        return MissingBaseline(name=name, message=message)
    step_config_maps = filter_step_config_maps(task, run, config_maps)
    stored_specs = (config_map.get("data", {}).get(SPEC_KEY) for config_map in step_config_maps)
    spec_json = next(filter(None, stored_specs), None)
    result = build_result_from_redacted_spec(
        task["metadata"],
        json.loads(spec_json) if spec_json else default_spec,
        status.replace(results=[step.result for step in steps]),  # A summary has no results.
        [step.metrics for step in steps],
    )
    return Baseline(name=name, result=result)


def compare_with_baseline(
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    steps: list[CompletedStep],
    baseline: Baseline | MissingBaseline,
) -> Regression:
    """Compare a completed run. Without a verdict, `regressed` is None and the task is not Ready."""
    assert spec.baseline
    if isinstance(baseline, MissingBaseline):
        message = baseline.message
        if baseline.is_first_run and get_measured_outcome(status).passed:
            message += ". This run is now the baseline, and a rerun will be compared with it"
        return Regression(baseline=baseline.name, message=message)
    step_metrics = [step.metrics for step in steps]
    result = build_result(task["metadata"], _strip_uncompared_fields(spec), status, step_metrics)
    tolerance_percent = spec.baseline.tolerance_percent
    regression = detect_regression(baseline.result, result, baseline.name, tolerance_percent)
    if regression.regressed is not None:
        return regression
    message = regression.message
    if spec.baseline.last_passing:
        message += ". To accept the change as the new baseline, run once without spec.baseline"
    return regression.replace(inconclusive=True, message=message)
