"""Selects the ConfigMap for a completed step, and builds the action that stores the step."""

from dataclasses import dataclass

from benchtask_operator.controller.actions import CreateObject, PatchConfigMap
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.step_store import can_store_data
from benchtask_operator.resources import job


@dataclass(frozen=True, kw_only=True)
class StepDestination:
    number: int = 1
    config_map: KubernetesObject | None = None
    """None if the ConfigMap does not exist yet."""


async def find_step_destination(
    api: KubernetesClient, task: KubernetesObject, run: str, number: int, data: dict[str, str]
) -> StepDestination:
    """Return the first step ConfigMap from `number` on that is absent or has room for `data`."""
    namespace = task["metadata"]["namespace"]
    while True:
        config_map = await api.get("ConfigMap", namespace, names.get_step_name(task, run, number))
        if config_map is None or can_store_data(config_map, data):
            return StepDestination(number=number, config_map=config_map)
        number += 1


def build_step_action(
    task: KubernetesObject, run: str, destination: StepDestination, data: dict[str, str]
) -> CreateObject | PatchConfigMap:
    if destination.config_map:
        return PatchConfigMap(config_map=destination.config_map, data=data)
    name = names.get_step_name(task, run, destination.number)
    return CreateObject(body=job.build_config_map(task, run, Component.STEP, name, data))
