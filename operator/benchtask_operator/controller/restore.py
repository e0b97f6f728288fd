"""The policy for a task that was restored from a backup, and so has a new UID.

The task adopts its restored ConfigMaps and keeps its run. A restore sends no load.
"""

import json
from contextlib import suppress

from benchtask.coordinator.conditions import set_conditions
from benchtask.errors import InvalidInputError, Reason
from benchtask.results.status import Status
from benchtask.spec.manifest import parse_spec
from benchtask.spec.task import Spec
from benchtask_operator.controller.status_writer import write_status
from benchtask_operator.kube.client import KubernetesClient, build_resource_path
from benchtask_operator.kube.objects import KubernetesObject, parse_timestamp
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.names import RERUN_HINT, Component
from benchtask_operator.protocol.run_id import RunId, compute_spec_hash
from benchtask_operator.resources.job import build_metadata

# The API server drops the status of a new object, so a backup tool writes it in a second request.
STATUS_RESTORE_TIMEOUT_SECONDS = 120
# Velero adds its label to every object that it restores.
_RESTORE_LABELS = frozenset({names.RESTORED_LABEL, "velero.io/restore-name"})
_LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
_ADOPTED_COMPONENTS = (Component.STEP, Component.EXPORT, Component.CONTROL)
_UNOBSERVED_GENERATION = 0


async def reconcile_restore(api: KubernetesClient, task: KubernetesObject) -> float | None:
    """Return the seconds until the next reconcile, or None if the normal reconcile can proceed."""
    metadata = task["metadata"]
    status = runs.parse_status(task)
    if status.observed_uid == metadata["uid"] and not status.original_uid:
        return None
    config_maps = await _list_foreign_objects(api, task, "ConfigMap")
    now = api.get_server_time()
    if not status.run:
        if not _is_status_expected(task, config_maps):
            return None
        deadline = parse_timestamp(metadata["creationTimestamp"]) + STATUS_RESTORE_TIMEOUT_SECONDS
        if now < deadline:
            return deadline - now
        await write_status(api, task, status, _build_lost_status(task, now))
        # Otherwise they would also mark the next task with this name as restored.
        for config_map in config_maps:
            if _is_restored_step(config_map):
                await _adopt_config_map(api, task, config_map)
        return 0

    run_names = {*runs.list_retained_runs(status), *(entry.run for entry in status.history)}
    config_maps = [item for item in config_maps if _get_label(item, names.RUN_LABEL) in run_names]
    # Release 0.1 stored no UID in the status, so only the run's ConfigMaps have it.
    labelled_uids = (
        _get_label(config_map, names.TASK_UID_LABEL)
        for config_map in config_maps
        if _get_label(config_map, names.RUN_LABEL) == status.run
    )
    previous_uid = status.observed_uid or next(labelled_uids, metadata["uid"])
    is_restored = previous_uid != metadata["uid"]
    if is_restored:
        for job in await _list_foreign_objects(api, task, "Job"):
            if _get_label(job, names.RUN_LABEL) in run_names:
                await api.delete("Job", metadata["namespace"], job["metadata"]["name"])
        await write_status(api, task, status, _build_restored_status(task, previous_uid, now))
        return 0
    for config_map in config_maps:
        await _adopt_config_map(api, task, config_map)
    return None


def _is_status_expected(task: KubernetesObject, config_maps: list[KubernetesObject]) -> bool:
    """Return whether a task with no status is being restored, and so is not a new task."""
    has_label = not _RESTORE_LABELS.isdisjoint(task["metadata"].get("labels", {}))
    return has_label or _was_applied_with_status(task) or any(map(_is_restored_step, config_maps))


def _is_restored_step(config_map: KubernetesObject) -> bool:
    """The step ConfigMaps of a deleted task with this name still have an owner."""
    is_step = _get_label(config_map, names.COMPONENT_LABEL) == Component.STEP
    return is_step and not config_map["metadata"].get("ownerReferences")


def _was_applied_with_status(task: KubernetesObject) -> bool:
    """`kubectl apply` keeps the dropped status in its annotation. An edited copy is a new task."""
    annotation = task["metadata"].get("annotations", {}).get(_LAST_APPLIED_ANNOTATION, "{}")
    with suppress(ValueError):
        match json.loads(annotation):
            case {"metadata": {"name": name}, "status": {"run": str()}, "spec": spec}:
                return bool(name == task["metadata"]["name"] and spec == task["spec"])
    return False


def _parse_valid_spec(task: KubernetesObject) -> Spec | None:
    try:
        return parse_spec(task["spec"])
    except InvalidInputError:
        return None


def _build_lost_status(task: KubernetesObject, now: float) -> Status:
    """Return a failed run for a restored task whose status did not arrive."""
    status = runs.create_run_status(task, _parse_valid_spec(task), Status())
    status = status.replace(observed_generation=task["metadata"]["generation"])
    message = f"The task was restored from a backup without its status. {RERUN_HINT}"
    return set_conditions(runs.mark_run_failed(status, Reason.STATE_LOST, message, now), None, now)


def _build_restored_status(task: KubernetesObject, previous_uid: str, now: float) -> Status:
    """Return the status under the task's new UID. A spec that differs from the run's is an edit."""
    previous_status = runs.parse_status(task)
    original_uid = previous_status.original_uid or previous_uid
    run_hash = RunId.parse(previous_status.run or "").spec_hash
    is_same_spec = run_hash == compute_spec_hash(task, _parse_valid_spec(task), original_uid)
    status = previous_status.replace(
        observed_uid=task["metadata"]["uid"],
        original_uid=original_uid,
        schedule=None,  # The times that passed since the backup start no catch-up run.
        observed_generation=(
            task["metadata"]["generation"] if is_same_spec else _UNOBSERVED_GENERATION
        ),
    )
    if status.has_ended:
        return status
    message = (
        f"The task was restored from a backup that was made before its run ended. {RERUN_HINT}"
    )
    status = runs.mark_run_failed(status, Reason.STATE_LOST, message, now)
    return set_conditions(status, previous_status, now)


def _get_label(resource: KubernetesObject, label: str) -> str:
    return str(resource["metadata"]["labels"].get(label, ""))


async def _list_foreign_objects(
    api: KubernetesClient, task: KubernetesObject, kind: str
) -> list[KubernetesObject]:
    """List the objects of a task with the same name and another UID."""
    selector = (
        f"{names.TASK_LABEL}={names.get_task_label(task)},"
        f"{names.TASK_UID_LABEL} notin ({task['metadata']['uid']})"
    )
    return await api.list_objects(kind, task["metadata"]["namespace"], selector, only_metadata=True)


async def _adopt_config_map(
    api: KubernetesClient, task: KubernetesObject, config_map: KubernetesObject
) -> None:
    component = _get_label(config_map, names.COMPONENT_LABEL)
    if component not in _ADOPTED_COMPONENTS:
        return
    name = config_map["metadata"]["name"]
    run = _get_label(config_map, names.RUN_LABEL)
    await api.send_request(
        "PATCH",
        build_resource_path("ConfigMap", task["metadata"]["namespace"], name),
        {"Content-Type": "application/merge-patch+json"},
        body={"metadata": build_metadata(task, run, Component(component), name)},
    )
