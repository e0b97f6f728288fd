"""Finds the target, the replicas and the accelerators that served a step of a stored result."""

from typing import NamedTuple

from pydantic import ValidationError

from benchtask.analysis.sizing import count_accelerators, count_replicas
from benchtask.results.run_result import RunResult
from benchtask.results.status import TargetInfo
from benchtask.results.step_result import StepResult
from benchtask.spec.sizing import Sizing


class DeploymentSize(NamedTuple):
    replica_count: int | None
    accelerator_count: int | None


def _parse_sizing(result: RunResult) -> Sizing | None:
    try:
        return Sizing.model_validate(result.spec.get("sizing") or {}, extra="ignore")
    except ValidationError:  # The stored spec is not validated.
        return None


def get_step_target(result: RunResult, step_result: StepResult) -> TargetInfo:
    matches = (target for target in result.status.targets if target.name == step_result.target)
    return next(matches, TargetInfo(name=step_result.target))


def get_deployment_size(result: RunResult, step_result: StepResult) -> DeploymentSize:
    """Return the counts that served a step, from the cluster or else from spec.sizing."""
    deployment = get_step_target(result, step_result).deployment
    sizing = _parse_sizing(result)
    return DeploymentSize(
        replica_count=count_replicas(deployment, step_result, sizing),
        accelerator_count=count_accelerators(deployment, step_result, sizing),
    )
