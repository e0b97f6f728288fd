"""The policy for stopping and deleting the objects of runs that are no longer active.

A run's control ConfigMap is deleted last, so its presence marks a run that needs cleanup.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from benchtask.coordinator.messages import Action, Command
from benchtask.errors import Reason
from benchtask.results.status import Status
from benchtask_operator.controller.actions import DeleteObject, PatchConfigMap, ReconcileAction
from benchtask_operator.controller.baseline import list_step_config_maps
from benchtask_operator.controller.pod_failures import is_instance_running
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.control_state import COMMAND_KEY, STOPPED_KEY
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.step_store import filter_step_config_maps
from benchtask_operator.resources.job import TERMINATION_GRACE_SECONDS

# A pod on an unreachable node never terminates, and must not block the next run.
POD_STOP_TIMEOUT_SECONDS = 4 * TERMINATION_GRACE_SECONDS


@dataclass(frozen=True, kw_only=True)
class InactiveRun:
    name: str
    control_config_map: KubernetesObject
    has_stopped: bool


@dataclass(frozen=True, kw_only=True)
class CleanupSnapshot:
    job_names: Sequence[str] = ()
    inactive_runs: Sequence[InactiveRun] = ()
    obsolete_step_names: Sequence[str] = ()

    @property
    def has_load_stopped(self) -> bool:
        return all(run.has_stopped for run in self.inactive_runs)


async def observe_cleanup(
    api: KubernetesClient, task: KubernetesObject, status: Status
) -> CleanupSnapshot:
    """List the objects to clean up. The task must have no active run.

    A deleted task has an empty `status`, and the garbage collector deletes its steps.
    """
    namespace = task["metadata"]["namespace"]
    jobs = await api.list_objects("Job", namespace, names.build_selector(task, Component.INSTANCE))
    inactive_runs = []
    for config_map in await api.list_objects(
        "ConfigMap", namespace, names.build_selector(task, Component.CONTROL)
    ):
        run = config_map["metadata"]["labels"].get(names.RUN_LABEL, "")
        if config_map["metadata"]["name"] != names.get_control_name(task, run):
            continue  # An instance can put any label on its report.
        pods = await api.list_objects(
            "Pod", namespace, names.build_selector(task, Component.INSTANCE, run)
        )
        has_stopped = has_run_stopped(config_map, pods, api.get_server_time())
        inactive_runs.append(
            InactiveRun(name=run, control_config_map=config_map, has_stopped=has_stopped)
        )
    obsolete_steps = []
    retained_runs = runs.list_retained_runs(status)
    stopped_runs = [run.name for run in inactive_runs if run.has_stopped]
    # The steps of the previous run can fill the quota that this run waits for.
    if retained_runs and (stopped_runs or status.reason == Reason.WAITING_FOR_QUOTA):
        run_selector = f"{names.RUN_LABEL} notin ({','.join(retained_runs)})"
        selector = f"{names.build_selector(task, Component.STEP)},{run_selector}"
        obsolete_steps = await api.list_objects(
            "ConfigMap", namespace, selector, only_metadata=True
        )
    for run in set(stopped_runs).intersection(retained_runs):
        obsolete_steps += await _list_unused_step_config_maps(api, task, run)
    return CleanupSnapshot(
        job_names=[job["metadata"]["name"] for job in jobs],
        inactive_runs=inactive_runs,
        obsolete_step_names=[step["metadata"]["name"] for step in obsolete_steps],
    )


async def _list_unused_step_config_maps(
    api: KubernetesClient, task: KubernetesObject, run: str
) -> list[KubernetesObject]:
    config_maps = filter_step_config_maps(task, run, await list_step_config_maps(api, task, run))
    return [config_map for config_map in config_maps if not config_map.get("data")]


def has_run_stopped(
    control_config_map: KubernetesObject, pods: Sequence[KubernetesObject], now: float
) -> bool:
    """Return whether no instance is running, or POD_STOP_TIMEOUT_SECONDS have passed."""
    if not any(map(is_instance_running, pods)):
        return True
    stop_time = float(control_config_map.get("data", {}).get(STOPPED_KEY, now))
    return now >= stop_time + POD_STOP_TIMEOUT_SECONDS


def decide_cleanup(snapshot: CleanupSnapshot, now: float) -> list[ReconcileAction]:
    actions: list[ReconcileAction] = [
        DeleteObject(kind="Job", name=name) for name in snapshot.job_names
    ]
    for run in snapshot.inactive_runs:
        if STOPPED_KEY not in run.control_config_map.get("data", {}):
            command = Command(run=run.name, action=Action.SHUTDOWN)
            data = {COMMAND_KEY: command.model_dump_json(exclude_none=True), STOPPED_KEY: str(now)}
            actions.append(PatchConfigMap(config_map=run.control_config_map, data=data))
    actions += [DeleteObject(kind="ConfigMap", name=name) for name in snapshot.obsolete_step_names]
    actions += [
        DeleteObject(kind="ConfigMap", name=run.control_config_map["metadata"]["name"])
        for run in snapshot.inactive_runs
        if run.has_stopped
    ]
    return actions
