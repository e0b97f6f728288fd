"""The policy for exporting runs. A pod does the upload, so the operator calls no bucket.

Each run has an export ConfigMap from its admission until its export ends. The run's final status
is copied there before the task shows it, and its step ConfigMaps are retained. The export is then
independent of the task's spec, of later runs and of the task's deletion.
"""

from collections.abc import Sequence
from dataclasses import replace

from benchtask.coordinator.conditions import set_conditions
from benchtask.errors import Reason
from benchtask.results.status import ExportState, ExportStatus, Phase, Status, format_timestamp
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.task import Spec
from benchtask.storage.exports import build_export_status
from benchtask_operator.controller.actions import (
    CreateObject,
    DeleteObject,
    PatchConfigMap,
    ReconcileAction,
)
from benchtask_operator.controller.export_snapshot import ExportSnapshot, RunExport
from benchtask_operator.controller.pod_failures import MAX_DETAIL_LENGTH, is_instance_running
from benchtask_operator.kube.objects import KubernetesObject, find_condition, parse_timestamp
from benchtask_operator.protocol import names
from benchtask_operator.protocol.export_state import (
    STATUS_KEY,
    compress_text,
)
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources.export_job import build_export_config_map, build_export_job
from benchtask_operator.resources.job import build_owner_reference

POLL_INTERVAL_SECONDS = 2.0
RETRYING_POLL_INTERVAL_SECONDS = 10.0
# After this long, a pod that has not started or is still uploading is reported as a failure.
SLOW_POD_SECONDS = 30
# A deleted task has no status that could show a failure, so its export is not retried forever.
DELETED_TASK_EXPORT_TIMEOUT_SECONDS = 24 * 3600


def _list_pending_exports(status: Status) -> list[ExportStatus]:
    exports = (status.export, *(status.pending_exports or ()))
    return [export for export in exports if export and not export.has_ended]


def get_poll_seconds(status: Status) -> float | None:
    """Return the delay until the exports are read again, because their pods are not watched."""
    states = {export.state for export in _list_pending_exports(status)}
    if ExportState.PENDING in states:
        return POLL_INTERVAL_SECONDS
    return RETRYING_POLL_INTERVAL_SECONDS if states else None


def decide_exports(
    task: KubernetesObject,
    spec: Spec | None,
    previous_status: Status,
    status: Status,
    snapshot: ExportSnapshot,
    *,
    is_new_run: bool,
    settings: Settings,
    now: float,
) -> tuple[Status, list[ReconcileAction]]:
    """Add the exports to `status`, which the run's own decision made from `previous_status`."""
    pending_exports = _list_pending_exports(previous_status)
    pending_runs = {export.run for export in pending_exports}
    actions: list[ReconcileAction] = [
        DeleteObject(kind="ConfigMap", name=run_export.config_map["metadata"]["name"])
        for run, run_export in snapshot.by_run.items()
        if run not in pending_runs
    ]
    was_waiting = _is_waiting(previous_status)
    updates = {}
    for export in pending_exports:
        is_current = export == previous_status.export
        run_export = snapshot.by_run.get(export.run)
        if run_export is None and is_current and was_waiting and is_new_run:
            message = "A new run replaced this run before its admission"
            updates[export.run] = export.replace(state=ExportState.FAILED, message=message)
            continue
        if run_export is None and is_current and not is_new_run:
            if _is_waiting(status):  # Waiting runs must not fill the quota that they wait for.
                continue
            body = spec and build_export_config_map(task, spec, export.run, settings)
            if body:
                # At admission, a rejection stops the run, so no load is sent without an export.
                is_admission = was_waiting and not status.has_ended
                actions.append(CreateObject(body=body, is_optional=not is_admission))
                if snapshot.rejection:
                    updates[export.run] = _mark_retrying(export, snapshot.rejection)
                continue
        if run_export is None:
            message = f"The ConfigMap {names.get_export_name(task, export.run)} does not exist"
            updates[export.run] = export.replace(state=ExportState.FAILED, message=message)
        elif is_current and not (previous_status.has_ended and run_export.has_status):
            if previous_status.has_ended or is_new_run:
                actions.append(_build_status_patch(run_export, previous_status, now))
        else:
            updates[export.run], job_actions = _advance_export(
                task, export, run_export, snapshot.rejection, settings, now
            )
            actions += job_actions
    status = _record_exports(status, previous_status, updates, is_new_run)

    # A requeued run has a new name, so it gets a new directory too.
    export_settings = settings.get_export(spec) if spec and (is_new_run or was_waiting) else None
    if export_settings and status.run and (not status.export or status.export.run != status.run):
        export = build_export_status(export_settings, task["metadata"], status.run, now)
        status = status.replace(export=export)
    return status, actions


def add_export_retention(
    actions: Sequence[ReconcileAction],
    previous_status: Status,
    status: Status,
    snapshot: ExportSnapshot,
    now: float,
) -> list[ReconcileAction]:
    """Extend `actions`, so that the task can be deleted as soon as it shows the run's end.

    The export ConfigMap gets the final status first, and is a second owner of each step ConfigMap.
    """
    run_export = snapshot.by_run.get(status.run or "")
    if run_export is None or previous_status.has_ended:
        return list(actions)
    owner = build_owner_reference(run_export.config_map, "v1", "ConfigMap")
    extended_actions = [_add_step_owner(action, owner) for action in actions]
    if status.has_ended:
        extended_actions.append(_build_status_patch(run_export, status, now))
    return extended_actions


def _add_step_owner(action: ReconcileAction, owner: KubernetesObject) -> ReconcileAction:
    if not isinstance(action, CreateObject):
        return action
    metadata = action.body["metadata"]
    if metadata["labels"][names.COMPONENT_LABEL] != Component.STEP:
        return action
    metadata = metadata | {"ownerReferences": [*metadata["ownerReferences"], owner]}
    return replace(action, body=action.body | {"metadata": metadata})


def decide_deleted_task_exports(
    task: KubernetesObject, snapshot: ExportSnapshot, settings: Settings, now: float
) -> list[ReconcileAction]:
    """Continue the exports of ended runs with rows, and delete each ConfigMap after its export.

    A task that is known only from a ConfigMap's labels gets no new Job. Otherwise, the right to
    create a ConfigMap would be enough to run a pod with any Secret of the namespace.
    """
    was_observed = "resourceVersion" in task["metadata"]
    actions: list[ReconcileAction] = []
    for run_export in snapshot.by_run.values():
        status = run_export.parse_status()
        if status and status.export and status.results and (was_observed or run_export.job):
            export, job_actions = _advance_export(
                task, status.export, run_export, None, settings, now
            )
            end_time = parse_timestamp(status.completion_time or "")
            if not export.has_ended and now < end_time + DELETED_TASK_EXPORT_TIMEOUT_SECONDS:
                actions += job_actions
                continue
        name = run_export.config_map["metadata"]["name"]
        actions.append(DeleteObject(kind="ConfigMap", name=name))
    return actions


def _is_waiting(status: Status) -> bool:
    return not status.admitted and not status.has_ended


def _record_exports(
    status: Status, previous_status: Status, updates: dict[str, ExportStatus], is_new_run: bool
) -> Status:
    def get_latest(export: ExportStatus | None) -> ExportStatus | None:
        return export and updates.get(export.run, export)

    earlier_exports = list(previous_status.pending_exports or ())
    if is_new_run and previous_status.export:
        earlier_exports.insert(0, previous_status.export)
    latest_exports = [updates.get(export.run, export) for export in earlier_exports]
    return status.replace(
        export=None if is_new_run else get_latest(previous_status.export),
        pending_exports=[export for export in latest_exports if not export.has_ended] or None,
        history=[run.replace(export=get_latest(run.export)) for run in status.history],
    )


def _build_status_patch(run_export: RunExport, status: Status, now: float) -> PatchConfigMap:
    if not status.has_ended:
        superseded_status = status.replace(
            phase=Phase.CANCELLED,
            reason=Reason.SUPERSEDED,
            message="A new run replaced this run before it ended",
            progress=None,
            heartbeat_time=None,
            completion_time=format_timestamp(now),
        )
        status = set_conditions(superseded_status, status, now)
    data = {STATUS_KEY: compress_text(status.model_dump_json(exclude_none=True))}
    return PatchConfigMap(config_map=run_export.config_map, data=data)


def _advance_export(
    task: KubernetesObject,
    export: ExportStatus,
    run_export: RunExport,
    rejection: str | None,
    settings: Settings,
    now: float,
) -> tuple[ExportStatus, list[ReconcileAction]]:
    """Create the Job of a run whose status is stored, or read the Job's outcome."""
    if run_export.job:
        return _read_job_outcome(export, run_export.job, run_export.pods, now), []
    request = run_export.parse_request()
    run_status = run_export.parse_status()
    if request is None or run_status is None:
        message = f"The ConfigMap {run_export.config_map['metadata']['name']} was changed"
        return export.replace(state=ExportState.FAILED, message=message), []
    if request.records_instance_count and run_export.uploading_instances:
        if now >= parse_timestamp(run_status.completion_time or "") + SLOW_POD_SECONDS:
            pod_name = run_export.uploading_instances[0]["metadata"]["name"]
            export = _mark_retrying(
                export, f"Pod {pod_name} is still uploading records. See its log"
            )
        return export, []
    job = build_export_job(
        task,
        run_export.config_map,
        request,
        run_status,
        step_names=run_export.step_names,
        settings=settings,
    )
    if rejection:
        export = _mark_retrying(export, rejection)
    return export, [CreateObject(body=job, is_optional=True)]


def _read_job_outcome(
    export: ExportStatus, job: KubernetesObject, pods: Sequence[KubernetesObject], now: float
) -> ExportStatus:
    """The container decides success, because a mesh sidecar can keep the Job active."""
    containers = [
        container
        for pod in pods
        for container in pod.get("status", {}).get("containerStatuses", [])
        if container["name"] == names.CONTAINER_NAME
    ]
    terminations = [
        termination
        for container in containers
        for state in (container["state"], container.get("lastState", {}))
        if (termination := state.get("terminated"))
    ]
    success = next((item for item in terminations if item["exitCode"] == 0), None)
    if success or job.get("status", {}).get("succeeded"):
        note = sanitize_message((success or {}).get("message", ""))
        return export.replace(state=ExportState.EXPORTED, message=note or None)
    if failure := find_condition(job, "Failed", "True"):
        return export.replace(state=ExportState.FAILED, message=export.message or failure["reason"])
    if terminations:
        fallback = f"The export pod exited with code {terminations[0]['exitCode']}. See its log"
        return _mark_retrying(export, terminations[0].get("message") or fallback)
    is_slow = now >= parse_timestamp(job["metadata"]["creationTimestamp"]) + SLOW_POD_SECONDS
    if is_slow and not any(map(is_instance_running, pods)):
        details = [container["state"].get("waiting", {}).get("message") for container in containers]
        details += [
            (find_condition(pod, "PodScheduled", "False") or {}).get("message") for pod in pods
        ]
        detail = next(
            filter(None, details), f"see `kubectl describe job {job['metadata']['name']}`"
        )
        return _mark_retrying(export, f"The export pod has not started: {detail}")
    return export


def _mark_retrying(export: ExportStatus, message: str) -> ExportStatus:
    message = sanitize_message(message, MAX_DETAIL_LENGTH)
    return export.replace(state=ExportState.RETRYING, message=message)
