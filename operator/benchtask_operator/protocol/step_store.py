"""The storage format of a run's completed steps: several steps in each numbered ConfigMap."""

import math
from collections.abc import Iterable

from benchtask.metrics.size_limit import limit_metrics_size
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.results.status import Status
from benchtask.spec.limits import MAX_SEARCH_STEPS, MAX_STEPS
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.names import get_job_name

# Release 0.1 stored one step in each ConfigMap, with this prefix as the whole key.
STEP_KEY_PREFIX = "finished"
MAX_CONFIG_MAP_BYTES = 1024 * 1024
# A step of 40 requests has 5 KB. Its histograms grow with the spread of its latencies.
ESTIMATED_STEP_BYTES = 24 * 1024


def estimate_config_map_count(spec: Spec) -> int:
    """Return how many step ConfigMaps a run reserves before it sends load."""
    stage_count = len(spec.stages) if spec.stages else 1  # Or an inference-perf file has them.
    series_step_count = MAX_SEARCH_STEPS if spec.search else stage_count
    step_count = min(spec.series_count * series_step_count, MAX_STEPS)
    step_bytes = ESTIMATED_STEP_BYTES * (1 + len(spec.workload.mix or ()))
    return math.ceil(step_count * step_bytes / MAX_CONFIG_MAP_BYTES)


def build_step_data(completed_step: CompletedStep) -> dict[str, str]:
    key = f"{STEP_KEY_PREFIX}-{completed_step.step.number}"
    stored_step = completed_step.replace(metrics=limit_metrics_size(completed_step.metrics))
    return {key: stored_step.model_dump_json(exclude_none=True)}


def can_store_data(config_map: KubernetesObject, data: dict[str, str]) -> bool:
    """Return whether `data` is to be patched into `config_map`, and not into the next one."""
    stored_data = config_map.get("data", {})
    size_bytes = sum(len(f"{key}{value}".encode()) for key, value in (stored_data | data).items())
    has_room = not stored_data or size_bytes <= MAX_CONFIG_MAP_BYTES
    return has_room and not config_map.get("immutable")


def filter_step_config_maps(
    task: KubernetesObject, run_id: str, config_maps: Iterable[KubernetesObject]
) -> list[KubernetesObject]:
    """Filter `config_maps` by name, because an instance can put any label on its report."""
    prefix = f"{get_job_name(task, run_id)}-step-"
    return [
        config_map
        for config_map in config_maps
        if config_map["metadata"]["name"].startswith(prefix)
    ]


def parse_completed_steps(
    task: KubernetesObject, run_id: str, config_maps: Iterable[KubernetesObject]
) -> list[CompletedStep]:
    """Return a run's steps in order, from the ConfigMaps that have its step label."""
    return parse_step_data(
        item
        for config_map in filter_step_config_maps(task, run_id, config_maps)
        for item in config_map.get("data", {}).items()
    )


def parse_step_data(items: Iterable[tuple[str, str]]) -> list[CompletedStep]:
    """Return the steps in order, from the keys and values of a run's step ConfigMaps."""
    steps = (
        CompletedStep.model_validate_json(step_json, extra="ignore")
        for key, step_json in items
        if key.startswith(STEP_KEY_PREFIX)
    )
    # A step that was stored again after an operator restart can be in two ConfigMaps.
    steps_by_number = {completed_step.step.number: completed_step for completed_step in steps}
    return [steps_by_number[number] for number in sorted(steps_by_number)]


def select_step_metrics(steps: Iterable[CompletedStep], status: Status) -> list[StepMetrics]:
    """Return the metrics of each row of `status`, or an empty list if any step is missing."""
    metrics_by_number = {step.step.number: step.metrics for step in steps}
    numbers = [step_result.step for step_result in status.results]
    has_all_steps = metrics_by_number.keys() >= set(numbers)
    return [metrics_by_number[number] for number in numbers] if has_all_steps else []
