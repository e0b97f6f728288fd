"""Describes the steps and the traffic of a task, for `benchtask plan`."""

import itertools
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from benchtask.analysis.evidence import predict_evidence_gap
from benchtask.analysis.sizing import format_demand_load
from benchtask.planning.load import (
    count_pass_requests,
    describe_load_shape,
    format_load,
    get_replay_seconds,
    get_total_load,
    get_total_request_count,
)
from benchtask.planning.mix import get_fixed_replay_seconds, list_class_steps
from benchtask.planning.plan import ClassPlan, Plan, Step, WorkloadPoint
from benchtask.reports.formatting import sanitize_text
from benchtask.results.findings import prefix_class_name
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.load import Search, Stage
from benchtask.spec.manifest import Manifest
from benchtask.spec.redaction import redact_spec
from benchtask.spec.schedule import Schedule
from benchtask.spec.sizing import Sizing
from benchtask.spec.source import Source
from benchtask.spec.target import Target
from benchtask.spec.task import Spec, find_models
from benchtask.storage.exports import describe_destination
from benchtask.workloads.resolve import resolve_task

_LISTED_TIME_COUNT = 3


def describe_task(manifest: Manifest) -> Iterator[str]:
    """Validate the files of the task, and yield the lines of its plan."""
    spec = manifest.spec
    yield f"{manifest.metadata['name']} is a valid task."
    if spec.export and spec.export.has_destination:
        yield sanitize_text(f"Each run is exported to {describe_destination(spec.export)}")
    if spec.schedule:
        yield _describe_schedule(spec.schedule)
    if spec.sizing and spec.sizing.needs_capacity:
        yield _describe_sizing(spec.sizing)
    for field_path, source in find_models(Source, spec.workload, "spec.workload"):
        if source.config_map or source.pvc:
            yield f"{field_path} is in the cluster, so its steps can't be planned here."
            return
    with tempfile.TemporaryDirectory(prefix="benchtask-") as temporary_directory:
        fetcher = SourceFetcher(manifest.base_directory, Path(temporary_directory))
        resolved_task = resolve_task(_remove_cluster_settings(spec), fetcher)
    if spec.workload.inference_perf:
        translated_spec = redact_spec(
            resolved_task.spec.model_dump(mode="json", exclude_defaults=True)
        )
        yield "\nThe inference-perf file translates to:\n"
        yield yaml.safe_dump({"spec": translated_spec}, sort_keys=False, default_flow_style=None)
    for resolved_class in resolved_task.classes:
        for line in resolved_class.workload.describe().summary_lines:
            yield sanitize_text(prefix_class_name(resolved_class.name, line))
    yield from map(sanitize_text, _describe_steps(resolved_task.spec, resolved_task.plan))
    yield from (sanitize_text(f"Note: {warning}") for warning in resolved_task.plan.warnings)


def _describe_schedule(schedule: Schedule) -> str:
    times = [schedule.compute_next_time(time.time())]
    while len(times) < _LISTED_TIME_COUNT:
        times.append(schedule.compute_next_time(times[-1].timestamp()))
    listed_times = ", ".join(f"{run_time:%a %Y-%m-%d %H:%M}" for run_time in times)
    state = "is suspended, and would rerun" if schedule.suspend else "reruns"
    return f"In a cluster, the schedule {state} it at {listed_times}, ... ({schedule.time_zone})."


def _describe_sizing(sizing: Sizing) -> str:
    figures = []
    if sizing.demand:
        figures.append(f"the replicas for {format_demand_load(sizing, sizing.demand)}")
    if price := sizing.price_per_replica_hour:
        figures.append(f"the cost at {price:,.10g} per replica-hour")
    replica_source = "must come from the cluster, as sizing.replicas is not set"
    if sizing.replicas:
        replica_source = f"is {sizing.replicas:,}, unless the cluster reports it"
    return (
        f"Sizing scales each capacity linearly, to give {' and '.join(figures)}. "
        f"The measured replica count {replica_source}."
    )


def _remove_cluster_settings(spec: Spec) -> Spec:
    """Remove the settings that can require a cluster, and do not affect the steps."""
    spec = spec.replace(baseline=None, export=None)
    if spec.targets:
        spec = spec.replace(targets=[_to_local_target(target) for target in spec.targets])
    elif spec.target:
        spec = spec.replace(target=_to_local_target(spec.target))
    if spec.tokenizer and spec.tokenizer.mount_path:
        spec = spec.replace(tokenizer=None)
    return spec


def _to_local_target(target: Target) -> Target:
    local_target = target.replace(service_account_token=None, tls=None)
    if target.url or target.service:
        return local_target
    return local_target.replace(
        url=f"http://{target.display_name}", inference_service=None, llm_inference_service=None
    )


def _describe_steps(spec: Spec, plan: Plan) -> Iterator[str]:
    steps: list[Step] = []
    for repetition, target in itertools.product(plan.repetition_numbers, spec.all_targets):
        suffix = f", repetition {repetition}" if repetition else ""
        for point_index, point in enumerate(plan.points):
            yield ""
            yield f"{target.display_name}: {point.label}{suffix}"
            yield from map(_describe_class, plan.classes or ())
            if plan.search:
                yield from _describe_search(plan, point, plan.search)
            for stage in plan.stages:
                step = Step(
                    number=len(steps) + 1,
                    target_index=0,
                    point_index=point_index,
                    stage_index=0,
                    stage=stage,
                )
                steps.append(step)
                yield from _describe_step(plan, step)
    yield ""
    warmup_count = (
        spec.warmup_requests * plan.instance_count * len(spec.all_targets) * plan.class_count
    ) * len(plan.repetition_numbers)
    if plan.search:
        instances = _format_count(plan.instance_count, "instance")
        yield f"Total: the search picks its own steps, on {instances}; {warmup_count} to warm up."
    else:
        yield f"Total: {_describe_total_traffic(plan, steps)}; {warmup_count} more to warm up."


def _describe_class(class_plan: ClassPlan) -> str:
    load = f"weight {class_plan.weight:g}" if class_plan.weight else "a fixed load"
    return f"  class {class_plan.name}: {class_plan.plan.points[0].label}, with {load}"


def _describe_step(plan: Plan, step: Step) -> Iterator[str]:
    for class_step in list_class_steps(plan, step):
        class_plan = class_step.plan
        stage = class_step.step.stage
        suffix = f", class {class_step.name}" if class_step.name else ""
        yield f"  step {step.number}{suffix}: {_describe_stage(class_plan, stage)}"
        point = class_plan.points[step.point_index]
        if evidence_gap := predict_evidence_gap(class_plan, point, stage):
            yield f"    {'No verdict' if plan.has_slo else 'Note'}: {evidence_gap}."


def _describe_total_traffic(plan: Plan, steps: Sequence[Step]) -> str:
    request_count = 0
    input_tokens = 0
    output_tokens = 0
    counted_points = []
    class_steps = [class_step for step in steps for class_step in list_class_steps(plan, step)]
    for class_step in class_steps:
        point = class_step.plan.points[class_step.step.point_index]
        count = _estimate_request_count(class_step.plan, class_step.step.stage)
        if count is not None:
            counted_points.append(point)
            request_count += count
            input_tokens += (point.input_tokens or 0) * count
            output_tokens += (point.output_tokens or 0) * count
    text = (
        f"{_format_count(len(steps), 'step')} on {_format_count(plan.instance_count, 'instance')}"
    )
    if counted_points:
        text += f", {_format_count(request_count, 'request')}"
        if all(point.input_tokens and point.output_tokens for point in counted_points):
            text += f" with {input_tokens:,} input and {output_tokens:,} output tokens"
        elif all(point.input_tokens for point in counted_points):
            text += f" with {input_tokens:,} input tokens"
    if len(counted_points) < len(class_steps):
        loads = "fixed classes and timed closed loops" if plan.classes else "timed closed loops"
        text += f", plus the requests of the {loads}, which depend on the server's speed"
    return text


def _describe_stage(plan: Plan, stage: Stage) -> str:
    load = format_load(stage, get_total_load(plan, stage))
    if stage.speedup:
        load += f", sending for {get_replay_seconds(plan, stage):g} s in all"
    if stage.rate:
        load += f" ({stage.arrival_process})"
    parts = [load, *describe_load_shape(stage)]
    if stage.ramp_seconds:
        parts.append(f"{stage.ramp_seconds:g} s of unmeasured ramp")
    if stage.duration_seconds:
        parts.append(f"{stage.duration_seconds:g} s")
    request_count = _estimate_request_count(plan, stage)
    qualifier = ""
    if _has_variable_request_count(stage):
        qualifier = "about " if stage.rate else "at most "
    if request_count is not None:
        parts.append(qualifier + _format_count(request_count, "request"))
    requests_per_pass = count_pass_requests(plan)
    if requests_per_pass and request_count is None:
        parts.append(f"rows repeat after {requests_per_pass:,} requests")
    elif requests_per_pass and request_count and request_count > requests_per_pass:
        parts.append(f"{qualifier}{request_count - requests_per_pass:,} of which repeat a row")
    return ", ".join(parts)


def _describe_search(plan: Plan, point: WorkloadPoint, search: Search) -> Iterator[str]:
    bounds = search.load_range
    step_duration = f"{search.duration_seconds:g} s or more"
    if search.speedup:
        max_seconds = get_replay_seconds(plan, Stage(speedup=search.speedup.min))
        step_duration = f"the whole trace, which takes {max_seconds:g} s at the lowest speedup"
    elif replay_seconds := get_fixed_replay_seconds(plan):
        step_duration = f"the whole fixed trace, which takes {replay_seconds:g} s"
    yield (
        f"  search by {search.load_type} from {bounds.min:g} to "
        f"{bounds.max:g}, to within {search.tolerance_percent:g}%, "
        f"in steps of {step_duration}"
    )
    if search.concurrency:
        highest_stage = Stage(concurrency=search.concurrency.max, duration_seconds=1)
        if evidence_gap := predict_evidence_gap(plan, point, highest_stage):
            yield f"    No verdict at the highest load: {evidence_gap}."


def _estimate_request_count(plan: Plan, stage: Stage) -> int | None:
    """Return the expected request count, or None if it depends only on the server's speed."""
    request_limit = get_total_request_count(plan, stage)
    if stage.rate and stage.duration_seconds and _has_variable_request_count(stage):
        mean_count = math.ceil(get_total_load(plan, stage) * stage.duration_seconds)
        return min(mean_count, request_limit) if request_limit else mean_count
    return request_limit


def _has_variable_request_count(stage: Stage) -> bool:
    if stage.speedup:
        return bool(stage.duration_seconds or stage.ramp_seconds)
    return bool(stage.duration_seconds) and stage.arrival_process in (None, "poisson")


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
