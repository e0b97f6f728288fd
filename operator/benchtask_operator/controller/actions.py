"""The side effects that a reconcile can request. `reconciler.apply` performs them in order."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchtask.coordinator.messages import Command
from benchtask.planning.completed_step import CompletedStep
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.kube.objects import KubernetesObject


@dataclass(frozen=True, kw_only=True)
class CreateObject:
    body: KubernetesObject
    is_optional: bool = False
    """If true, a rejection by a quota or an admission policy does not fail the run."""


@dataclass(frozen=True, kw_only=True)
class DeleteObject:
    kind: str
    name: str


@dataclass(frozen=True, kw_only=True)
class PatchConfigMap:
    """Sets the keys in `data`, unless `config_map` has changed since it was observed."""

    config_map: KubernetesObject
    data: Mapping[str, str | None]
    """None deletes a key."""


@dataclass(frozen=True, kw_only=True)
class SetTargetLock:
    """Acquires or waits for `lock`. None releases the task's lock, or dequeues the task."""

    lock: TargetLock | None


@dataclass(frozen=True, kw_only=True)
class CacheSteps:
    """Caches the steps that had completed when `command` was stored, to avoid listing them."""

    command: Command
    steps: list[CompletedStep]


type ReconcileAction = CreateObject | DeleteObject | PatchConfigMap | SetTargetLock | CacheSteps
